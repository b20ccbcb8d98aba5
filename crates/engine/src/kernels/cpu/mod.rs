//! Fast kernels for the CPU, with the instruction set chosen at run time. A token's sums run in
//! the same order whatever else is in the batch, so its results are the same to the bit.

mod attention;
mod product;
mod vector;

use candle_core::{
    CpuStorage, Device, InplaceOp1, Layout, Result, Storage, Tensor, WithDType, bail,
};
use pulp::Simd;
use rayon::prelude::*;
use spillway_prompt::ModelConfig;

pub use product::{Packed, measure_flops};

use self::attention::KeyValueCache;
use self::vector::{RowKernel, vectorised};
use super::{Cached, Kernels, Matrix, Output, Summary};
use crate::inference::Batch;

/// The most memory that keys and values may take.
const CACHE_BYTES: usize = 4 << 30;

pub struct CpuKernels {
    norm_eps: f32,
    cache: KeyValueCache,
    capacity: usize,
}

impl CpuKernels {
    pub fn new(config: &ModelConfig, pages: usize) -> Self {
        let cache = KeyValueCache::new(config);
        Self {
            norm_eps: config.norm_eps,
            capacity: pages.min(CACHE_BYTES / cache.page_bytes()),
            cache,
        }
    }
}

impl Kernels for CpuKernels {
    fn multiply(&self, x: &Tensor, matrix: &Matrix, output: Output) -> Result<Tensor> {
        let Matrix::Packed(packed) = matrix else { bail!("the CPU kernels need packed weights") };
        packed.multiply(x, if let Output::AddTo(sum) = output { Some(sum) } else { None })
    }

    fn norm(&self, stream: &Tensor, weight: &Tensor) -> Result<Tensor> {
        read(weight, |weight| map_rows(stream, weight.len(), &Norm { weight, eps: self.norm_eps }))?
    }

    fn swiglu(&self, gate_up: &Tensor) -> Result<Tensor> {
        map_rows(gate_up, gate_up.dim(1)? / 2, &SwiGlu)
    }

    fn attend(
        &mut self,
        block: usize,
        qkv: &Tensor,
        head_norms: Option<&[Tensor; 2]>,
    ) -> Result<Tensor> {
        let head_norms = match head_norms {
            Some([queries, keys]) => Some([queries.to_vec1()?, keys.to_vec1()?]),
            None => None,
        };
        let attended = read(qkv, |qkv| self.cache.attend(block, qkv, head_norms.as_ref()))?;
        Tensor::from_vec(attended, (qkv.dim(0)?, ()), &Device::Cpu)
    }
}

impl Cached for CpuKernels {
    fn capacity(&self) -> usize {
        self.capacity
    }

    fn begin(&mut self, batch: Batch) -> Result<()> {
        self.cache.begin(batch);
        Ok(())
    }

    fn summarise(&self, logits: &Tensor, picks: &[u32]) -> Result<Vec<Summary>> {
        let (rows, vocabulary) = logits.dims2()?;
        read(logits, |logits: &[f32]| {
            (logits.par_chunks(vocabulary).zip(picks.par_chunks(picks.len() / rows)))
                .map(|(row, picks)| {
                    let mut found = [0.0; 2];
                    vectorised(&TopAndLogSumExp, row, &mut found);
                    let [top, log_z] = found;
                    Summary {
                        argmax: row.iter().position(|&z| z == top).unwrap_or(0) as u32,
                        log_z,
                        picked: picks.iter().map(|&id| row[id as usize]).collect(),
                    }
                })
                .collect()
        })
    }
}

struct Norm<'a> {
    weight: &'a [f32],
    eps: f32,
}

impl RowKernel for Norm<'_> {
    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, input: &[f32], output: &mut [f32]) {
        let scale =
            (vector::sum_of_squares(simd, input) / input.len() as f32 + self.eps).sqrt().recip();
        for ((output, x), weight) in output.iter_mut().zip(input).zip(self.weight) {
            *output = x * scale * weight;
        }
    }
}

struct SwiGlu;

impl RowKernel for SwiGlu {
    #[inline(always)]
    fn run<S: Simd>(&self, _: S, input: &[f32], output: &mut [f32]) {
        let (gate, up) = input.split_at(output.len());
        for ((output, gate), up) in output.iter_mut().zip(gate).zip(up) {
            *output = gate / (1.0 + vector::exp(-gate)) * up;
        }
    }
}

struct TopAndLogSumExp;

impl RowKernel for TopAndLogSumExp {
    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, input: &[f32], output: &mut [f32]) {
        let top = vector::max(simd, input);
        let (mut sum, mut buffer) = (0.0, [0.0; 1024]);
        for chunk in input.chunks(buffer.len()) {
            let buffer = &mut buffer[..chunk.len()];
            buffer.copy_from_slice(chunk);
            sum += f64::from(vector::exponentiate(simd, buffer, top));
        }
        output.copy_from_slice(&[top, top + sum.ln() as f32]);
    }
}

fn map_rows(x: &Tensor, width: usize, kernel: &impl RowKernel) -> Result<Tensor> {
    let (rows, input_width) = x.dims2()?;
    let mut output = vec![0.0; rows * width];
    read(x, |x: &[f32]| {
        (output.par_chunks_mut(width).zip(x.par_chunks(input_width)))
            .with_min_len(16_384 / width + 1)
            .for_each(|(output, input)| vectorised(kernel, input, output));
    })?;
    Tensor::from_vec(output, (rows, width), &Device::Cpu)
}

/// Lends a CPU tensor's values, in row-major order.
fn read<T: WithDType, R>(tensor: &Tensor, with: impl FnOnce(&[T]) -> R) -> Result<R> {
    let tensor = tensor.contiguous()?;
    let (storage, layout) = tensor.storage_and_layout();
    let Storage::Cpu(storage) = &*storage else { bail!("expected a tensor on the CPU") };
    Ok(with(&storage.as_slice()?[layout.start_offset()..][..tensor.elem_count()]))
}

/// Lends a contiguous f32 tensor's values for overwriting.
fn overwrite(tensor: &Tensor, with: impl Fn(&mut [f32])) -> Result<()> {
    struct Overwrite<F>(F);
    impl<F: Fn(&mut [f32])> InplaceOp1 for Overwrite<F> {
        fn name(&self) -> &'static str {
            "overwrite"
        }

        fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> Result<()> {
            let (CpuStorage::F32(values), Some((start, end))) =
                (storage, layout.contiguous_offsets())
            else {
                bail!("expected a contiguous f32 tensor");
            };
            (self.0)(&mut values[start..end]);
            Ok(())
        }
    }
    tensor.inplace_op1(&Overwrite(with))
}
