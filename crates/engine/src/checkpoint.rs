use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{DType, Device, Tensor};
use spillway_prompt::{Architecture, ModelConfig};
use spillway_study::{Dtype, input_error, require};

use crate::decoder::{Block, Decoder, Linear, Projection};
use crate::kernels::Matrix;

/// Builds the decoder from safetensors files. Every tensor in them must find its place.
pub fn load(
    config: &ModelConfig,
    paths: &[PathBuf],
    device: &Device,
    dtype: Dtype,
) -> Result<Decoder> {
    // SAFETY: the files are only read, and only until this function returns.
    let files = unsafe { MmapedSafetensors::multi(paths) }
        .map_err(|error| input_error!("the model's weights are damaged: {}", first_line(&error)))?;
    let unused = files.tensors().into_iter().map(|(name, _)| name).collect();
    let mut checkpoint = Checkpoint { config, files, unused, device, dtype };

    let table = [config.vocabulary, config.width];
    let embeddings = checkpoint.weights("model.embed_tokens.weight", &table)?;
    let head = match config.tied_embeddings && !checkpoint.unused.contains("lm_head.weight") {
        true => embeddings.clone(),
        false => checkpoint.weights("lm_head.weight", &table)?,
    };
    let decoder = Decoder {
        config: config.clone(),
        device: device.clone(),
        operand: if dtype == Dtype::Bf16 && !device.is_cpu() { DType::BF16 } else { DType::F32 },
        embeddings,
        blocks: (0..config.blocks).map(|index| checkpoint.block(index)).collect::<Result<_>>()?,
        final_norm: checkpoint.vector("model.norm.weight", config.width)?,
        head: Matrix::frozen(&head)?,
    };
    // Old checkpoints store rope frequencies, which follow from the config.
    match checkpoint.unused.iter().find(|name| !name.ends_with("rotary_emb.inv_freq")) {
        Some(name) => {
            Err(input_error!("the model's tensor {name} has no place in its config").into())
        }
        None => Ok(decoder),
    }
}

/// A candle error without the backtrace that it may carry.
pub fn first_line(error: &candle_core::Error) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}

struct Checkpoint<'a> {
    config: &'a ModelConfig,
    files: MmapedSafetensors,
    unused: BTreeSet<String>,
    device: &'a Device,
    dtype: Dtype,
}

impl Checkpoint<'_> {
    fn take(&mut self, name: &str, shape: &[usize]) -> Result<Tensor> {
        require!(self.unused.remove(name), "the model's weights lack the tensor {name}");
        let tensor = self.files.load(name, self.device)?;
        let found = tensor.dims();
        require!(found == shape, "the model's {name} is {found:?}, but its config needs {shape:?}");
        Ok(tensor)
    }

    fn vector(&mut self, name: &str, length: usize) -> Result<Tensor> {
        Ok(self.take(name, &[length])?.to_dtype(DType::F32)?)
    }

    fn weights(&mut self, name: &str, shape: &[usize]) -> Result<Tensor> {
        let tensor = self.take(name, shape)?;
        // The CPU kernel widens bf16 as it reads, which is exact and halves the bytes moved.
        let stays_narrow = self.device.is_cpu() && tensor.dtype() == DType::BF16;
        let narrow = stays_narrow || self.dtype == Dtype::Bf16;
        Ok(tensor.to_dtype(if narrow { DType::BF16 } else { DType::F32 })?)
    }

    fn linear(&mut self, block: usize, projection: Projection) -> Result<Linear> {
        let modules = projection.modules(block, self.config);
        let needs_bias = self.config.architecture == Architecture::Qwen2
            && projection == Projection::QueryKeyValue;
        let has_bias = needs_bias || self.unused.contains(&format!("{}.bias", modules[0].name));
        let (mut weights, mut biases) = (Vec::new(), Vec::new());
        for module in &modules {
            let name = &module.name;
            weights
                .push(self.weights(&format!("{name}.weight"), &[module.outputs, module.inputs])?);
            if has_bias {
                biases.push(self.vector(&format!("{name}.bias"), module.outputs)?);
            }
        }
        Ok(Linear {
            weight: Matrix::frozen(&Tensor::cat(&weights, 0)?)?,
            bias: has_bias.then(|| Tensor::cat(&biases, 0)).transpose()?,
        })
    }

    fn block(&mut self, index: usize) -> Result<Block> {
        let config = self.config;
        let mut norm =
            |name: &str, width| self.vector(&format!("model.layers.{index}.{name}.weight"), width);
        let head_norms = match config.architecture {
            Architecture::Qwen3 => Some([
                norm("self_attn.q_norm", config.head_width)?,
                norm("self_attn.k_norm", config.head_width)?,
            ]),
            Architecture::Llama | Architecture::Qwen2 => None,
        };
        Ok(Block {
            attention_norm: norm("input_layernorm", config.width)?,
            mlp_norm: norm("post_attention_layernorm", config.width)?,
            head_norms,
            linears: Projection::ALL
                .iter()
                .map(|&p| self.linear(index, p))
                .collect::<Result<_>>()?,
        })
    }
}
