//! Gradients by recording the decoder's kernels and undoing them in reverse. candle's own graph
//! cannot follow a sum in place, and copies every gradient several times.

use std::cell::RefCell;
use std::collections::HashMap;

use candle_core::{Error, Result, Tensor, TensorId, bail};

use crate::kernels::{Differentiable, Kernels, Matrix, Output, Pullback};

/// Kernels that remember what they did.
pub struct Tape<'a> {
    kernels: &'a dyn Differentiable,
    input: TensorId,
    /// Each with its output.
    steps: RefCell<Vec<(Step, TensorId)>>,
}

enum Step {
    Product { x: Tensor, matrix: Matrix, onto: Option<TensorId> },
    Function { input: TensorId, pullback: Pullback },
}

impl<'a> Tape<'a> {
    pub fn new(kernels: &'a dyn Differentiable, input: &Tensor) -> Self {
        Self { kernels, input: input.id(), steps: RefCell::default() }
    }

    fn record(&self, step: Step, output: Tensor) -> Tensor {
        self.steps.borrow_mut().push((step, output.id()));
        output
    }

    fn record_function(&self, input: TensorId, (output, pullback): (Tensor, Pullback)) -> Tensor {
        self.record(Step::Function { input, pullback }, output)
    }

    /// The gradients of what led to `output`, given the gradient at it.
    pub fn pull_back(self, output: &Tensor, gradient: Tensor) -> Result<Gradients> {
        let Self { kernels, input, steps } = self;
        let mut found = Gradients { input, by_tensor: HashMap::from([(output.id(), gradient)]) };
        for (step, output) in steps.into_inner().into_iter().rev() {
            let gradient = found.take(output)?;
            match step {
                Step::Function { input, pullback } => found.add(input, pullback(&gradient)?)?,
                Step::Product { x, matrix, onto } => {
                    let operand = gradient.to_dtype(kernels.operand())?;
                    if let Matrix::Trained(weight) = &matrix {
                        let by_output = Matrix::Dense(operand.t()?);
                        let transposed = kernels.multiply(&x.t()?, &by_output, Output::F32)?;
                        found.add(weight.id(), transposed.t()?)?;
                    }
                    let so_far = found.by_tensor.remove(&x.id());
                    let output = so_far.map_or(Output::Operand, Output::AddTo);
                    found
                        .add(x.id(), kernels.multiply(&operand, &matrix.transposed()?, output)?)?;
                    if let Some(sum) = onto {
                        found.add(sum, gradient)?;
                    }
                }
            }
        }
        Ok(found)
    }
}

impl Kernels for Tape<'_> {
    fn multiply(&self, x: &Tensor, matrix: &Matrix, output: Output) -> Result<Tensor> {
        let step = Step::Product { x: x.clone(), matrix: matrix.clone(), onto: addend(&output) };
        Ok(self.record(step, self.kernels.multiply(x, matrix, output)?))
    }

    fn biased(&self, x: &Tensor, bias: &Tensor, output: Output) -> Result<Tensor> {
        let (onto, biased) = (addend(&output), self.kernels.biased(x, bias, output)?);
        Ok(match onto {
            Some(sum) => self.record_function(sum, (biased, Box::new(|same| Ok(same.clone())))),
            None => biased,
        })
    }

    fn norm(&self, stream: &Tensor, weight: &Tensor) -> Result<Tensor> {
        Ok(self.record_function(stream.id(), self.kernels.norm_with_pullback(stream, weight)?))
    }

    fn swiglu(&self, gate_up: &Tensor) -> Result<Tensor> {
        Ok(self.record_function(gate_up.id(), self.kernels.swiglu_with_pullback(gate_up)?))
    }

    fn attend(
        &mut self,
        _block: usize,
        qkv: &Tensor,
        head_norms: Option<&[Tensor; 2]>,
    ) -> Result<Tensor> {
        Ok(self.record_function(qkv.id(), self.kernels.attend_with_pullback(qkv, head_norms)?))
    }
}

fn addend(output: &Output) -> Option<TensorId> {
    match output {
        Output::AddTo(sum) => Some(sum.id()),
        Output::F32 | Output::Operand => None,
    }
}

/// Each can be taken once.
pub struct Gradients {
    input: TensorId,
    by_tensor: HashMap<TensorId, Tensor>,
}

impl Gradients {
    pub fn of_input(&mut self) -> Result<Tensor> {
        self.take(self.input)
    }

    pub fn of_matrix(&mut self, matrix: &Matrix) -> Result<Tensor> {
        let Matrix::Trained(weight) = matrix else { bail!("a frozen weight has no gradient") };
        self.take(weight.id())
    }

    fn take(&mut self, tensor: TensorId) -> Result<Tensor> {
        self.by_tensor.remove(&tensor).ok_or_else(|| Error::msg("a step is missing from the tape"))
    }

    fn add(&mut self, tensor: TensorId, gradient: Tensor) -> Result<()> {
        let sum = match self.by_tensor.remove(&tensor) {
            Some(so_far) => (so_far + gradient)?,
            None => gradient,
        };
        self.by_tensor.insert(tensor, sum);
        Ok(())
    }
}
