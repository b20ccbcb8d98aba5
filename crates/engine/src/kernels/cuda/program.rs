//! Our kernels, compiled for one model.

use std::collections::HashMap;
use std::rc::Rc;

use candle_core::cuda_backend::WrapErr;
use candle_core::cuda_backend::cudarc::driver::{CudaFunction, LaunchConfig, PushKernelArg};
use candle_core::{CudaDevice, DType, Device, Result, Tensor, bail};
use spillway_prompt::ModelConfig;

use super::driver;
use super::links::TILE;
use crate::decoder::Decoder;
use crate::inference::PAGE;
use crate::rope;

/// Threads in a block of the kernels that give each warp a head, or a share of the pages.
pub const THREADS: usize = 128;

pub struct Program {
    pub device: Device,
    pub cuda: CudaDevice,
    pub config: ModelConfig,
    pub operand: DType,
    pub frequencies: Tensor,
    kernels: HashMap<&'static str, CudaFunction>,
}

impl Program {
    /// `common.cu`, followed by `source` with the kernels that `names` lists.
    pub fn new(decoder: &Decoder, source: &str, names: &[&'static str]) -> Result<Rc<Self>> {
        let Decoder { config, device, operand, .. } = decoder;
        let cuda = device.as_cuda_device()?.clone();
        let source = [&constants(config, *operand), include_str!("common.cu"), source].concat();
        let names = [&["select_rows", "rms_norm", "swiglu"], names].concat();
        let kernels = driver::compile(&cuda, &source, &names)?;
        Ok(Rc::new(Self {
            device: device.clone(),
            cuda,
            config: config.clone(),
            operand: *operand,
            frequencies: Tensor::new(rope::frequencies(config), device)?,
            kernels: names.into_iter().zip(kernels).collect(),
        }))
    }

    pub fn blank(&self, rows: usize, width: usize, dtype: DType) -> Result<Tensor> {
        // SAFETY: each caller has a kernel write all of it before anything reads it.
        unsafe { Tensor::empty((rows, width), dtype, &self.device) }
    }

    /// # Safety
    ///
    /// `arguments` are the kernel's own, and its addresses are of tensors as large as it expects.
    pub unsafe fn launch(
        &self,
        kernel: &str,
        blocks: [usize; 2],
        threads: usize,
        arguments: &[u64],
    ) -> Result<()> {
        let config = LaunchConfig {
            grid_dim: (blocks[0] as u32, blocks[1] as u32, 1),
            block_dim: (threads as u32, 1, 1),
            shared_mem_bytes: 0,
        };
        let stream = self.cuda.cuda_stream();
        let mut builder = stream.launch_builder(&self.kernels[kernel]);
        for argument in arguments {
            builder.arg(argument);
        }
        // SAFETY: as the caller promises.
        unsafe { builder.launch(config) }.map(drop).w()
    }
}

fn constants(config: &ModelConfig, operand: DType) -> String {
    let constants = [
        ("BF16", (operand == DType::BF16).into()),
        ("WIDTH", config.width),
        ("MLP_WIDTH", config.mlp_width),
        ("VOCABULARY", config.vocabulary),
        ("HEADS", config.heads),
        ("KV_HEADS", config.kv_heads),
        ("HEAD_WIDTH", config.head_width),
        ("PAGE", PAGE),
        ("THREADS", THREADS),
        ("TILE", TILE),
    ];
    let defines = constants.map(|(name, value)| format!("#define {name} {value}\n")).concat();
    format!("{defines}#define NORM_EPS {:e}f\n", config.norm_eps)
}

/// The rows of `tensor`, if it has the width and dtype that a kernel was compiled for.
pub fn rows(tensor: &Tensor, width: usize, dtype: DType) -> Result<usize> {
    match tensor.dims2()? {
        (rows, found) if found == width && tensor.dtype() == dtype => Ok(rows),
        _ => bail!("expected {width} columns of {dtype:?}, but got {tensor:?}"),
    }
}
