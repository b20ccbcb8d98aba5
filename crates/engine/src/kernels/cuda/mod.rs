//! Fast kernels for NVIDIA GPUs: cuBLAS for the products, and `kernels.cu` for the rest.

mod driver;

use candle_core::cuda_backend::cudarc::driver::CudaFunction;
use candle_core::{CudaDevice, DType, Device, Result, Tensor, bail};
use spillway_prompt::ModelConfig;

pub use driver::{bind, open};

use self::driver::{address, launch};
use super::{Cached, Kernels, Matrix, Output, Summary};
use crate::decoder::Decoder;
use crate::inference::{Batch, PAGE};
use crate::rope;

/// Threads in a block of the attention kernels.
const THREADS: usize = 128;
/// Memory left free for a step's intermediate results.
const WORKSPACE_BYTES: usize = 4 << 30;

pub struct CudaKernels {
    device: Device,
    cuda: CudaDevice,
    config: ModelConfig,
    operand: DType,
    rms_norm: CudaFunction,
    swiglu: CudaFunction,
    keep: CudaFunction,
    attend: CudaFunction,
    summarise: CudaFunction,
    frequencies: Tensor,
    pages: usize,
    /// Each block's keys and values.
    tiles: Vec<Tensor>,
    /// The batch's places and spans.
    batch: Option<[Tensor; 2]>,
}

impl CudaKernels {
    pub fn new(decoder: &Decoder, pages: usize) -> Result<Self> {
        let Decoder { config, device, operand, .. } = decoder;
        let cuda = device.as_cuda_device()?.clone();
        let names = ["rms_norm", "swiglu", "keep", "attend", "summarise"];
        let [rms_norm, swiglu, keep, attend, summarise] =
            driver::compile(&cuda, &source(config, *operand), names)?;

        let per_page = 2 * PAGE * config.kv_width();
        let free = driver::free_memory(&cuda)?;
        let room = free - WORKSPACE_BYTES.min(free / 2);
        let pages = pages.min(room / (config.blocks * per_page * operand.size_in_bytes())).max(1);
        // Zeroed, because masked values are still multiplied, by zero.
        let tiles = (0..config.blocks).map(|_| Tensor::zeros((pages, per_page), *operand, device));
        Ok(Self {
            device: device.clone(),
            cuda,
            config: config.clone(),
            operand: *operand,
            rms_norm,
            swiglu,
            keep,
            attend,
            summarise,
            frequencies: Tensor::new(rope::frequencies(config), device)?,
            pages,
            tiles: tiles.collect::<Result<_>>()?,
            batch: None,
        })
    }

    fn blank(&self, rows: usize, width: usize, dtype: DType) -> Result<Tensor> {
        // SAFETY: each caller has a kernel write all of it before anything reads it.
        unsafe { Tensor::empty((rows, width), dtype, &self.device) }
    }
}

fn source(config: &ModelConfig, operand: DType) -> String {
    let bf16 = operand == DType::BF16;
    let tensor_cores =
        bf16 && config.heads / config.kv_heads <= 8 && config.head_width.is_multiple_of(32);
    let constants = [
        ("BF16", bf16.into()),
        ("TENSOR_CORES", tensor_cores.into()),
        ("WIDTH", config.width),
        ("MLP_WIDTH", config.mlp_width),
        ("VOCABULARY", config.vocabulary),
        ("HEADS", config.heads),
        ("KV_HEADS", config.kv_heads),
        ("HEAD_WIDTH", config.head_width),
        ("PAGE", PAGE),
        ("THREADS", THREADS),
    ];
    let defines = constants.map(|(name, value)| format!("#define {name} {value}\n")).concat();
    format!("{defines}#define NORM_EPS {:e}f\n{}", config.norm_eps, include_str!("kernels.cu"))
}

/// The rows of `tensor`, if it has the width and dtype that a kernel was compiled for.
fn rows(tensor: &Tensor, width: usize, dtype: DType) -> Result<usize> {
    match tensor.dims2()? {
        (rows, found) if found == width && tensor.dtype() == dtype => Ok(rows),
        _ => bail!("expected {width} columns of {dtype:?}, but got {tensor:?}"),
    }
}

impl Kernels for CudaKernels {
    fn multiply(&self, x: &Tensor, matrix: &Matrix, output: Output) -> Result<Tensor> {
        let Matrix::Dense(weight) = matrix else { bail!("the CUDA kernels need dense weights") };
        let (product, add) = match output {
            Output::AddTo(sum) => (sum, true),
            new => (self.blank(x.dim(0)?, weight.dim(0)?, new.dtype(x))?, false),
        };
        driver::multiply(&self.cuda, x, weight, &product, add)?;
        Ok(product)
    }

    fn norm(&self, stream: &Tensor, weight: &Tensor) -> Result<Tensor> {
        let tokens = rows(stream, self.config.width, DType::F32)?;
        let normed = self.blank(tokens, self.config.width, self.operand)?;
        let arguments = [address(stream)?, address(weight)?, address(&normed)?];
        // SAFETY: `rows` checked the stream, and the checkpoint's reader the weight.
        unsafe { launch(&self.cuda, &self.rms_norm, [tokens, 1], 512, &arguments) }?;
        Ok(normed)
    }

    fn swiglu(&self, gate_up: &Tensor) -> Result<Tensor> {
        let width = self.config.mlp_width;
        let tokens = rows(gate_up, 2 * width, self.operand)?;
        let gated = self.blank(tokens, width, self.operand)?;
        let arguments = [address(gate_up)?, address(&gated)?];
        // SAFETY: `rows` checked the input.
        unsafe {
            launch(&self.cuda, &self.swiglu, [tokens, width.div_ceil(8 * 256)], 256, &arguments)
        }?;
        Ok(gated)
    }

    fn attend(
        &mut self,
        block: usize,
        qkv: &Tensor,
        head_norms: Option<&[Tensor; 2]>,
    ) -> Result<Tensor> {
        let ModelConfig { heads, kv_heads, head_width, .. } = self.config;
        let tokens = rows(qkv, (heads + 2 * kv_heads) * head_width, DType::F32)?;
        let Some([places, spans]) =
            self.batch.as_ref().filter(|[places, _]| places.dims()[0] == tokens)
        else {
            bail!("these tokens are not the batch that was begun");
        };
        let [query_norm, key_norm] = match head_norms {
            Some([queries, keys]) => [address(queries)?, address(keys)?],
            None => [0, 0],
        };
        let (queries, attended) = (
            self.blank(tokens, heads * head_width, self.operand)?,
            self.blank(tokens, heads * head_width, self.operand)?,
        );
        let (places, tiles) = (address(places)?, address(&self.tiles[block])?);
        let to_keep = [
            address(qkv)?,
            places,
            address(&self.frequencies)?,
            query_norm,
            key_norm,
            address(&queries)?,
            tiles,
        ];
        let to_attend = [address(&queries)?, places, address(spans)?, tiles, address(&attended)?];
        let head_blocks = (heads + 2 * kv_heads).div_ceil(THREADS / 32);
        // SAFETY: `rows` checked the input, and `begin` that every page of the batch exists.
        unsafe {
            launch(&self.cuda, &self.keep, [tokens, head_blocks], THREADS, &to_keep)?;
            launch(&self.cuda, &self.attend, [tokens, kv_heads], THREADS, &to_attend)?;
        }
        Ok(attended)
    }
}

impl Cached for CudaKernels {
    /// A little under the truth, since the scheduler cannot foresee every branch.
    fn capacity(&self) -> usize {
        self.pages - self.pages / 20
    }

    fn begin(&mut self, batch: Batch) -> Result<()> {
        if batch.pages() > self.pages {
            bail!("the GPU has too little free memory for these prompts and answers");
        }
        let places =
            batch.places.iter().flat_map(|p| [p.position, p.slot, p.first_span, p.earlier_spans]);
        let spans = batch.spans.iter().flat_map(|span| [span.page, span.count]);
        self.batch = Some([
            Tensor::from_vec(places.collect(), ((), 4), &self.device)?,
            Tensor::from_vec(spans.collect(), ((), 2), &self.device)?,
        ]);
        Ok(())
    }

    fn summarise(&self, logits: &Tensor, picks: &[u32]) -> Result<Vec<Summary>> {
        let count = rows(logits, self.config.vocabulary, DType::F32)?;
        let per_row = picks.len() / count;
        let (picks, summaries) =
            (Tensor::new(picks, &self.device)?, self.blank(count, 2 + per_row, DType::F32)?);
        let arguments = [address(logits)?, address(&picks)?, per_row as u64, address(&summaries)?];
        // SAFETY: `rows` checked the logits, and each sequence checked its ids when it was made.
        unsafe { launch(&self.cuda, &self.summarise, [count, 1], 1024, &arguments) }?;
        let summary = |row: Vec<f32>| Summary {
            argmax: row[0] as u32,
            log_z: row[1],
            picked: row[2..].to_vec(),
        };
        Ok(summaries.to_vec2()?.into_iter().map(summary).collect())
    }
}
