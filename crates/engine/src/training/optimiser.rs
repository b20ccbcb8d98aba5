//! Clipped AdamW, over a few long vectors: a GPU would spend longer starting the work on each
//! small factor than doing it.

use candle_core::backprop::GradStore;
use candle_core::{Result, Tensor, Var};
use candle_nn::{AdamW, Optimizer, ParamsAdamW};

use crate::Adapter;

const MAX_GRADIENT_NORM: f64 = 1.0;
/// About a block's worth, which is short enough to stay in cache.
const FACTORS_PER_VECTOR: usize = 14;

pub struct Optimiser {
    adam: AdamW,
    vectors: Vec<Var>,
}

impl Optimiser {
    /// Turns the adapter's factors into views of the vectors that each step changes.
    pub fn new(adapter: &mut Adapter) -> Result<Self> {
        let vectors = joined(adapter)?.iter().map(Var::from_tensor).collect::<Result<Vec<_>>>()?;
        let mut factors: Vec<_> =
            adapter.factors.values_mut().flat_map(|term| [&mut term.a, &mut term.b]).collect();
        for (group, vector) in factors.chunks_mut(FACTORS_PER_VECTOR).zip(&vectors) {
            let mut start = 0;
            for factor in group {
                let view = vector.detach().narrow(0, start, factor.elem_count())?;
                start += factor.elem_count();
                **factor = view.reshape(factor.shape())?;
            }
        }
        let settings = ParamsAdamW { weight_decay: 0.0, ..ParamsAdamW::default() };
        Ok(Self { adam: AdamW::new(vectors.clone(), settings)?, vectors })
    }

    /// Gives the gradient's norm before clipping.
    pub fn step(&mut self, gradient: &Adapter, learning_rate: f64) -> Result<f64> {
        let squares = gradient.tensors().map(sum_of_squares).collect::<Result<Vec<_>>>()?;
        let norm = f64::from(Tensor::stack(&squares, 0)?.sum_all()?.to_scalar::<f32>()?).sqrt();
        let mut clipped = GradStore::default();
        for (vector, gradient) in self.vectors.iter().zip(joined(gradient)?) {
            clipped.insert(vector, (gradient * (MAX_GRADIENT_NORM / (norm + 1e-6)).min(1.0))?);
        }
        self.adam.set_learning_rate(learning_rate);
        self.adam.step(&clipped)?;
        Ok(norm)
    }
}

fn joined(adapter: &Adapter) -> Result<Vec<Tensor>> {
    let flat = adapter.tensors().map(Tensor::flatten_all).collect::<Result<Vec<_>>>()?;
    flat.chunks(FACTORS_PER_VECTOR).map(|group| Tensor::cat(group, 0)).collect()
}

fn sum_of_squares(tensor: &Tensor) -> Result<Tensor> {
    if tensor.device().is_cpu() {
        return tensor.sqr()?.sum_all();
    }
    // candle would sum it all on one of the GPU's multiprocessors.
    let row = tensor.reshape((1, ()))?;
    row.matmul(&row.t()?)
}
