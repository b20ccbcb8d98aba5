//! The model, written once. What differs between devices, and between inference and training,
//! is behind [`Kernels`].

use candle_core::{DType, Device, Result, Tensor};
use spillway_prompt::ModelConfig;

use crate::kernels::{Kernels, Matrix, Output};

/// A block's matrix products. Projections that read the same input are fused into one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Projection {
    QueryKeyValue,
    AttentionOut,
    GateUp,
    Down,
}

/// A linear layer as checkpoints and adapters name it.
pub struct Module {
    pub name: String,
    pub inputs: usize,
    pub outputs: usize,
}

impl Projection {
    pub const ALL: [Self; 4] = [Self::QueryKeyValue, Self::AttentionOut, Self::GateUp, Self::Down];

    /// The modules whose outputs lie side by side in this projection's.
    pub fn modules(self, block: usize, config: &ModelConfig) -> Vec<Module> {
        let module = |name: &str, inputs, outputs| Module {
            name: format!("model.layers.{block}.{name}_proj"),
            inputs,
            outputs,
        };
        let (width, mlp) = (config.width, config.mlp_width);
        match self {
            Self::QueryKeyValue => vec![
                module("self_attn.q", width, config.query_width()),
                module("self_attn.k", width, config.kv_width()),
                module("self_attn.v", width, config.kv_width()),
            ],
            Self::AttentionOut => vec![module("self_attn.o", config.query_width(), width)],
            Self::GateUp => vec![module("mlp.gate", width, mlp), module("mlp.up", width, mlp)],
            Self::Down => vec![module("mlp.down", mlp, width)],
        }
    }
}

pub struct Linear {
    pub weight: Matrix,
    pub bias: Option<Tensor>,
}

pub struct Block {
    pub attention_norm: Tensor,
    pub mlp_norm: Tensor,
    /// Qwen3's per-head norms: the queries' weights, then the keys'.
    pub head_norms: Option<[Tensor; 2]>,
    /// Indexed by [`Projection`].
    pub linears: Vec<Linear>,
}

/// An adapter's term for one projection, with its scale folded into `up`.
pub struct LowRank {
    pub down: Matrix,
    pub up: Matrix,
}

/// Indexed by [`Projection`].
pub type BlockLora = Vec<Option<LowRank>>;

/// An adapter, ready to run beside the base weights. It is never merged into them.
pub struct Lora(pub(crate) Vec<BlockLora>);

pub struct Decoder {
    pub config: ModelConfig,
    pub device: Device,
    /// The dtype of the matrix products' inputs. The residual stream is always f32.
    pub operand: DType,
    pub embeddings: Tensor,
    pub blocks: Vec<Block>,
    pub final_norm: Tensor,
    pub head: Matrix,
}

impl Decoder {
    pub fn embed<K: Kernels + ?Sized>(&self, kernels: &K, tokens: &[u32]) -> Result<Tensor> {
        kernels.select(&self.embeddings, tokens)
    }

    /// Takes the residual stream through one block. Fast kernels overwrite `stream`.
    pub fn block<K: Kernels + ?Sized>(
        &self,
        kernels: &mut K,
        index: usize,
        lora: Option<&BlockLora>,
        stream: Tensor,
    ) -> Result<Tensor> {
        let block = &self.blocks[index];
        let project = |kernels: &K, projection: Projection, x: &Tensor, output: Output| {
            let Linear { weight, bias } = &block.linears[projection as usize];
            let output = match bias {
                Some(bias) => Output::AddTo(kernels.biased(x, bias, output)?),
                None => output,
            };
            let base = |output| kernels.multiply(x, weight, output);
            let Some(LowRank { down, up }) =
                lora.and_then(|lora| lora[projection as usize].as_ref())
            else {
                return base(output);
            };
            let low_rank =
                |output| kernels.multiply(&kernels.multiply(x, down, Output::Operand)?, up, output);
            match output.dtype(x) {
                DType::F32 => low_rank(Output::AddTo(base(output)?)),
                // The small term goes first, so that the large one need not be rounded without it.
                _ => base(Output::AddTo(low_rank(output)?)),
            }
        };

        let x = kernels.norm(&stream, &block.attention_norm)?;
        let qkv = project(kernels, Projection::QueryKeyValue, &x, Output::F32)?;
        let attended = kernels.attend(index, &qkv, block.head_norms.as_ref())?;
        let stream = project(kernels, Projection::AttentionOut, &attended, Output::AddTo(stream))?;

        let x = kernels.norm(&stream, &block.mlp_norm)?;
        let gate_up = project(kernels, Projection::GateUp, &x, Output::Operand)?;
        project(kernels, Projection::Down, &kernels.swiglu(&gate_up)?, Output::AddTo(stream))
    }

    /// f32 logits for rows of the last block's output.
    pub fn logits<K: Kernels + ?Sized>(&self, kernels: &K, stream: &Tensor) -> Result<Tensor> {
        kernels.multiply(&kernels.norm(stream, &self.final_norm)?, &self.head, Output::F32)
    }
}
