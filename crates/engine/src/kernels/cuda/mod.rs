//! Fast kernels for NVIDIA GPUs: cuBLAS for the products, and the `.cu` files for the rest.
//!
//! Inference keeps away from candle's larger kernel modules, even for copying rows: on a new
//! machine, the driver takes seconds to compile each.

mod driver;
mod inference;
mod links;
mod program;
pub mod training;

use std::rc::Rc;

use candle_core::{DType, Result, Tensor, bail};

pub use driver::{bind, open};
pub use inference::cached;

use self::driver::address;
use self::program::{Program, rows};
use super::{Kernels, Matrix, Output};

pub struct CudaKernels<A> {
    program: Rc<Program>,
    attention: A,
}

/// The one forward kernel in which inference and training differ.
pub trait Attention {
    fn attend(
        &self,
        program: &Program,
        block: usize,
        qkv: &Tensor,
        head_norms: Option<&[Tensor; 2]>,
    ) -> Result<Tensor>;
}

impl<A> CudaKernels<A> {
    /// `count` of the table's rows in f32: those that are listed, or else the first every time.
    fn copy_rows(&self, table: &Tensor, listed: Option<&[u32]>, count: usize) -> Result<Tensor> {
        let program = &self.program;
        let (width, is_f32) = (table.dim(1)?, table.dtype() == DType::F32);
        let height = rows(table, width, if is_f32 { DType::F32 } else { program.operand })?;
        if listed.unwrap_or(&[0]).iter().any(|&row| row as usize >= height) {
            bail!("a row is outside {table:?}");
        }
        let listed = listed.map(|rows| Tensor::new(rows, &program.device)).transpose()?;
        let copies = program.blank(count, width, DType::F32)?;
        let from = listed.as_ref().map_or(Ok(0), address)?;
        let arguments = [address(table)?, is_f32.into(), width as u64, from, address(&copies)?];
        // SAFETY: every row is in the table, whose dtype was checked.
        unsafe {
            program.launch("select_rows", [count, width.div_ceil(4 * 256)], 256, &arguments)
        }?;
        Ok(copies)
    }
}

impl<A: Attention> Kernels for CudaKernels<A> {
    fn multiply(&self, x: &Tensor, matrix: &Matrix, output: Output) -> Result<Tensor> {
        let (Matrix::Dense(weight) | Matrix::Trained(weight)) = matrix else {
            bail!("the CUDA kernels need dense weights")
        };
        let (product, add) = match output {
            Output::AddTo(sum) => (sum, true),
            new => (self.program.blank(x.dim(0)?, weight.dim(0)?, new.dtype(x))?, false),
        };
        driver::multiply(&self.program.cuda, x, weight, &product, add)?;
        Ok(product)
    }

    fn repeat(&self, vector: &Tensor, rows: usize) -> Result<Tensor> {
        self.copy_rows(&vector.unsqueeze(0)?, None, rows)
    }

    fn select(&self, table: &Tensor, rows: &[u32]) -> Result<Tensor> {
        self.copy_rows(table, Some(rows), rows.len())
    }

    fn norm(&self, stream: &Tensor, weight: &Tensor) -> Result<Tensor> {
        let tokens = rows(stream, self.program.config.width, DType::F32)?;
        let normed = self.program.blank(tokens, self.program.config.width, self.program.operand)?;
        let arguments = [address(stream)?, address(weight)?, address(&normed)?];
        // SAFETY: `rows` checked the stream, and the checkpoint's reader the weight.
        unsafe { self.program.launch("rms_norm", [tokens, 1], 512, &arguments) }?;
        Ok(normed)
    }

    fn swiglu(&self, gate_up: &Tensor) -> Result<Tensor> {
        let width = self.program.config.mlp_width;
        let tokens = rows(gate_up, 2 * width, self.program.operand)?;
        let gated = self.program.blank(tokens, width, self.program.operand)?;
        let arguments = [address(gate_up)?, address(&gated)?];
        // SAFETY: `rows` checked the input.
        unsafe {
            self.program.launch("swiglu", [tokens, width.div_ceil(8 * 256)], 256, &arguments)
        }?;
        Ok(gated)
    }

    fn attend(
        &mut self,
        block: usize,
        qkv: &Tensor,
        head_norms: Option<&[Tensor; 2]>,
    ) -> Result<Tensor> {
        self.attention.attend(&self.program, block, qkv, head_norms)
    }
}

/// Null for a model without head norms.
fn norm_addresses(head_norms: Option<&[Tensor; 2]>) -> Result<[u64; 2]> {
    Ok(match head_norms {
        Some([queries, keys]) => [address(queries)?, address(keys)?],
        None => [0, 0],
    })
}
