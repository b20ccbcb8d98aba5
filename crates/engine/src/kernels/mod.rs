//! The operations that the decoder is made of: a plain set built from candle's own, and a fast
//! set for each device that is checked against it.

mod check;
pub mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod plain;
mod tree;

use candle_core::{DType, Device, Result, Tensor};

pub use check::{check_inference, check_training};
pub use plain::Plain;
pub use tree::Tree;

use crate::decoder::Decoder;
use crate::inference::Batch;

/// A weight of shape [outputs, inputs].
#[derive(Clone)]
pub enum Matrix {
    Packed(std::sync::Arc<cpu::Packed>),
    Dense(Tensor),
    /// Dense, and its gradient is wanted.
    Trained(Tensor),
}

impl Matrix {
    pub fn frozen(weight: &Tensor) -> Result<Self> {
        Ok(match weight.device() {
            Device::Cpu => Self::Packed(cpu::Packed::new(weight)?.into()),
            _ => Self::Dense(weight.detach().contiguous()?),
        })
    }

    pub fn transposed(&self) -> Result<Self> {
        Ok(match self {
            Self::Packed(packed) => Self::Packed(packed.transposed().clone()),
            Self::Dense(weight) | Self::Trained(weight) => Self::Dense(weight.t()?),
        })
    }
}

/// Where a matrix product goes.
pub enum Output {
    F32,
    /// A new tensor of the input's dtype.
    Operand,
    /// Onto this tensor, which may be overwritten.
    AddTo(Tensor),
}

impl Output {
    pub fn dtype(&self, input: &Tensor) -> DType {
        match self {
            Self::F32 => DType::F32,
            Self::Operand => input.dtype(),
            Self::AddTo(sum) => sum.dtype(),
        }
    }
}

/// Every tensor is [tokens, channels]. The results of `norm`, `swiglu` and `attend` are
/// ready to be multiplied.
pub trait Kernels {
    /// x · matrixᵀ
    fn multiply(&self, x: &Tensor, matrix: &Matrix, output: Output) -> Result<Tensor>;

    /// What the product of `x` must be added to, for `output` to get the bias as well.
    fn biased(&self, x: &Tensor, bias: &Tensor, output: Output) -> Result<Tensor> {
        let dtype = output.dtype(x);
        match output {
            Output::AddTo(sum) => sum.broadcast_add(&bias.to_dtype(dtype)?),
            _ => self.repeat(bias, x.dim(0)?)?.to_dtype(dtype),
        }
    }

    /// A new tensor with an f32 vector as each of its rows.
    fn repeat(&self, vector: &Tensor, rows: usize) -> Result<Tensor> {
        vector.broadcast_left(rows)?.force_contiguous()
    }

    /// Copies of the table's rows, in f32.
    fn select(&self, table: &Tensor, rows: &[u32]) -> Result<Tensor> {
        table.index_select(&Tensor::new(rows, table.device())?, 0)?.to_dtype(DType::F32)
    }

    fn norm(&self, stream: &Tensor, weight: &Tensor) -> Result<Tensor>;

    /// silu(first half) · second half
    fn swiglu(&self, gate_up: &Tensor) -> Result<Tensor>;

    /// Norms and rotates the queries and keys, then lets each token attend to itself and to
    /// those before it in its own sequence.
    fn attend(
        &mut self,
        block: usize,
        qkv: &Tensor,
        head_norms: Option<&[Tensor; 2]>,
    ) -> Result<Tensor>;
}

/// What is kept of one row of logits.
#[derive(Debug, Clone)]
pub struct Summary {
    pub argmax: u32,
    pub log_z: f32,
    pub picked: Vec<f32>,
}

/// Kernels for inference, which keep keys and values in pages from step to step.
pub trait Cached: Kernels {
    /// How many pages fit.
    fn capacity(&self) -> usize;

    /// Sets the tokens that the following calls are about.
    fn begin(&mut self, batch: Batch) -> Result<()>;

    /// `picks` has the same number of ids for each row.
    fn summarise(&self, logits: &Tensor, picks: &[u32]) -> Result<Vec<Summary>>;
}

/// The device's fast kernels, with room for `pages` if memory allows.
pub fn cached(decoder: &Decoder, pages: usize) -> Result<Box<dyn Cached>> {
    match &decoder.device {
        #[cfg(feature = "cuda")]
        Device::Cuda(_) => Ok(Box::new(cuda::cached(decoder, pages)?)),
        _ => Ok(Box::new(cpu::CpuKernels::new(&decoder.config, pages))),
    }
}

/// Turns the gradient at a kernel's output into the gradient at its input.
pub type Pullback = Box<dyn FnOnce(&Tensor) -> Result<Tensor>>;

/// The distribution that each row of logits should give.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    Tokens(&'a [u32]),
    Logits(&'a Tensor),
}

/// Kernels for training, over one [`Tree`] of tokens. Their `multiply` takes transposes too, which
/// is all that a product's gradients need.
pub trait Differentiable: Kernels {
    /// The dtype of what is multiplied.
    fn operand(&self) -> DType;

    /// About how much memory one block's products and pullbacks hold.
    fn kept_bytes(&self) -> usize;

    fn norm_with_pullback(&self, stream: &Tensor, weight: &Tensor) -> Result<(Tensor, Pullback)>;

    fn swiglu_with_pullback(&self, gate_up: &Tensor) -> Result<(Tensor, Pullback)>;

    fn attend_with_pullback(
        &self,
        qkv: &Tensor,
        head_norms: Option<&[Tensor; 2]>,
    ) -> Result<(Tensor, Pullback)>;

    /// Each row's KL(wanted ‖ softmax(logits)), and `weight` times its gradient at the logits.
    fn divergence(&self, logits: &Tensor, wanted: Wanted, weight: f64) -> Result<[Tensor; 2]>;
}

/// How much of a training step is computed at once.
#[derive(Debug, Clone, Copy)]
pub struct TrainingLimits {
    /// Rows are packed into one tree until it has this many tokens.
    pub pack_tokens: usize,
    /// Rows of logits held at once.
    pub head_rows: usize,
    /// Past this much in intermediate results, blocks are run again for the backward pass.
    pub kept_bytes: usize,
}

impl TrainingLimits {
    /// The first time only stops keeping blocks, which saves the most and changes no bit.
    pub fn halved(self, times: usize) -> Self {
        let Some(times) = times.checked_sub(1) else { return self };
        let [pack_tokens, head_rows] =
            [self.pack_tokens, self.head_rows].map(|most| (most >> times).max(1));
        Self { pack_tokens, head_rows, kept_bytes: 0 }
    }
}

pub fn training_limits(decoder: &Decoder) -> Result<TrainingLimits> {
    #[cfg(feature = "cuda")]
    if cuda::training::suits(decoder) {
        return cuda::training::limits(decoder);
    }
    Ok(Plain::limits(&decoder.config))
}

/// The device's fast kernels where they suit the model, and otherwise the plain ones.
pub fn differentiable(decoder: &Decoder, tree: &Tree) -> Result<Box<dyn Differentiable>> {
    #[cfg(feature = "cuda")]
    if cuda::training::suits(decoder) {
        return Ok(Box::new(cuda::training::differentiable(decoder, tree)?));
    }
    Ok(Box::new(Plain::new(&decoder.config, tree, &decoder.device)?))
}

/// Runs `work` on a thread that suits the device.
pub fn on_device<T: Send>(
    device: &Device,
    work: impl FnOnce() -> anyhow::Result<T> + Send,
) -> anyhow::Result<T> {
    match device {
        #[cfg(feature = "cuda")]
        Device::Cuda(cuda) => cuda::bind(cuda).map(|()| work())?,
        // From inside the pool, each kernel's fan-out need not wake it first.
        _ => rayon::scope(|_| work()),
    }
}

#[cfg(feature = "cuda")]
pub use cuda::open as open_cuda;

#[cfg(not(feature = "cuda"))]
pub fn open_cuda(_ordinal: usize) -> anyhow::Result<Device> {
    let advice = "use a spillway-worker built with `--features cuda`";
    Err(spillway_study::input_error!("this program was built without CUDA; {advice}").into())
}
