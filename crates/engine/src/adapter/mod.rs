//! LoRA adapters, as PEFT stores them and as the decoder runs them.

mod config;
mod files;

use std::collections::BTreeMap;

use candle_core::{DType, Result, Tensor};
use spillway_prompt::ModelConfig;

pub use files::AdapterFiles;

use crate::decoder::{BlockLora, Decoder, Lora, LowRank, Module, Projection};
use crate::kernels::Matrix;

/// One module's term: scale · B · A.
pub struct Factors {
    pub a: Tensor,
    pub b: Tensor,
    pub scale: f64,
}

pub struct Adapter {
    /// By module name.
    pub(crate) factors: BTreeMap<String, Factors>,
}

/// Every linear module that an adapter may change, with its block.
pub fn modules(config: &ModelConfig) -> impl Iterator<Item = (usize, Module)> {
    (0..config.blocks).flat_map(move |block| {
        let modules = Projection::ALL
            .into_iter()
            .flat_map(move |projection| projection.modules(block, config));
        modules.map(move |module| (block, module))
    })
}

impl Adapter {
    pub(crate) fn freeze(&self, decoder: &Decoder) -> Result<Lora> {
        let frozen = |weight: Tensor| Matrix::frozen(&weight.to_dtype(decoder.operand)?);
        let blocks = (0..decoder.blocks.len()).map(|block| self.fuse(decoder, block, frozen));
        Ok(Lora(blocks.collect::<Result<_>>()?))
    }

    /// A block's terms, fused like its projections: the As stacked, and the Bs along a diagonal.
    pub(crate) fn fuse(
        &self,
        decoder: &Decoder,
        block: usize,
        matrix: impl Fn(Tensor) -> Result<Matrix>,
    ) -> Result<BlockLora> {
        let device = &decoder.device;
        let fuse = |projection: Projection| {
            let modules = projection.modules(block, &decoder.config);
            let present = modules.iter().filter_map(|module| self.factors.get(&module.name));
            let downs =
                present.map(|factors| factors.a.to_device(device)).collect::<Result<Vec<_>>>()?;
            if downs.is_empty() {
                return Ok(None);
            }
            let down = Tensor::cat(&downs, 0)?;
            let (rank, mut before, mut ups) = (down.dim(0)?, 0, Vec::new());
            for module in &modules {
                ups.push(match self.factors.get(&module.name) {
                    Some(Factors { b, scale, .. }) => {
                        let own = b.dim(1)?;
                        before += own;
                        (b.to_device(device)? * *scale)?.pad_with_zeros(
                            1,
                            before - own,
                            rank - before,
                        )?
                    }
                    None => Tensor::zeros((module.outputs, rank), DType::F32, device)?,
                });
            }
            Ok(Some(LowRank { down: matrix(down)?, up: matrix(Tensor::cat(&ups, 0)?)? }))
        };
        Projection::ALL.into_iter().map(fuse).collect()
    }

    /// Each module's gradients, from those of the `down` and `up` that it was fused into.
    pub(crate) fn unfuse_gradients(
        &self,
        modules: Vec<Module>,
        [down, up]: [Tensor; 2],
    ) -> Result<Vec<(String, Factors)>> {
        let (mut first_output, mut first_rank, mut gradients) = (0, 0, Vec::new());
        for Module { name, outputs, .. } in modules {
            if let Some(&Factors { ref a, scale, .. }) = self.factors.get(&name) {
                let rank = a.dim(0)?;
                let a = down.narrow(0, first_rank, rank)?.contiguous()?;
                let b = up.narrow(0, first_output, outputs)?.narrow(1, first_rank, rank)?;
                gradients.push((name, Factors { a, b: (b * scale)?, scale }));
                first_rank += rank;
            }
            first_output += outputs;
        }
        Ok(gradients)
    }
}
