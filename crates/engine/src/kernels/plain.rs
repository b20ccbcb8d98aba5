//! Kernels that carry gradients: what training runs on, and what the fast ones must match.

use std::collections::HashMap;

use candle_core::backend::BackendStorage;
use candle_core::{CpuStorage, CudaStorage, CustomOp2, D, DType, Layout, Result, Shape, Tensor};
use spillway_prompt::ModelConfig;

use super::{Kernels, Matrix, Output};
use crate::rope;

/// Sequences packed side by side, with each shared prefix held once.
#[derive(Default)]
pub struct Tree {
    pub tokens: Vec<u32>,
    positions: Vec<u32>,
    parents: Vec<Option<u32>>,
    children: HashMap<(Option<u32>, u32), u32>,
}

impl Tree {
    /// Adds a sequence and gives the place of each of its tokens.
    pub fn insert(&mut self, sequence: &[u32]) -> Vec<u32> {
        let mut places: Vec<u32> = Vec::with_capacity(sequence.len());
        for (position, &token) in sequence.iter().enumerate() {
            let parent = places.last().copied();
            places.push(*self.children.entry((parent, token)).or_insert_with(|| {
                self.tokens.push(token);
                self.positions.push(position as u32);
                self.parents.push(parent);
                self.tokens.len() as u32 - 1
            }));
        }
        places
    }

    /// Zero where a token may attend, minus infinity elsewhere.
    fn mask(&self) -> Vec<f32> {
        let count = self.tokens.len();
        let mut mask = vec![f32::NEG_INFINITY; count * count];
        for (token, parent) in self.parents.iter().enumerate() {
            if let Some(parent) = parent.map(|parent| parent as usize) {
                mask.copy_within(parent * count..(parent + 1) * count, token * count);
            }
            mask[token * count + token] = 0.0;
        }
        mask
    }
}

/// Works in f32 throughout, except inside products with frozen bf16 weights.
pub struct Plain {
    config: ModelConfig,
    mask: Tensor,
    cos: Tensor,
    sin: Tensor,
}

impl Plain {
    pub fn new(config: &ModelConfig, tree: &Tree, device: &candle_core::Device) -> Result<Self> {
        let (count, half) = (tree.tokens.len(), config.head_width / 2);
        let table = rope::table(&rope::frequencies(config), &tree.positions);
        let table = Tensor::from_vec(table, (count, 2 * half), device)?;
        Ok(Self {
            config: config.clone(),
            mask: Tensor::from_vec(tree.mask(), (count, count), device)?,
            cos: table.narrow(1, 0, half)?.contiguous()?,
            sin: table.narrow(1, half, half)?.contiguous()?,
        })
    }

    /// `heads` is [heads, tokens, channels].
    fn rotate(&self, heads: &Tensor) -> Result<Tensor> {
        let rotate = |x: &Tensor, cos: &Tensor, sin: &Tensor| {
            candle_nn::rotary_emb::rope(&x.contiguous()?.unsqueeze(0)?, cos, sin)?.squeeze(0)
        };
        let (cos, backwards) = (self.cos.clone(), self.sin.neg()?);
        let rotated = rotate(&heads.detach(), &cos, &self.sin)?;
        with_gradient(heads, rotated, move |_, _, gradient| rotate(gradient, &cos, &backwards))
    }
}

impl Kernels for Plain {
    fn multiply(&self, x: &Tensor, matrix: &Matrix, output: Output) -> Result<Tensor> {
        // candle's own product would also work out, and keep, a frozen weight's gradient.
        let product = match matrix.clone() {
            Matrix::Dense(trained) if trained.track_op() => x.matmul(&trained.t()?)?,
            Matrix::Dense(frozen) => {
                let times = |x: &Tensor, weight: &Tensor| {
                    x.to_dtype(weight.dtype())?.contiguous()?.matmul(weight)?.to_dtype(DType::F32)
                };
                let product = times(&x.detach(), &frozen.t()?)?;
                with_gradient(x, product, move |_, _, gradient| times(gradient, &frozen))?
            }
            Matrix::Packed(frozen) => {
                let product = frozen.multiply(x, None)?;
                with_gradient(x, product, move |_, _, gradient| {
                    frozen.transposed().multiply(gradient, None)
                })?
            }
        };
        match output {
            Output::AddTo(sum) => sum + product,
            Output::F32 | Output::Operand => Ok(product),
        }
    }

    fn norm(&self, stream: &Tensor, weight: &Tensor) -> Result<Tensor> {
        let (eps, weight) = (self.config.norm_eps, weight.clone());
        let normed = candle_nn::ops::rms_norm(&stream.detach().contiguous()?, &weight, eps)?;
        with_gradient(stream, normed, move |x, _, gradient| {
            let mean_square = (x.sqr()?.mean_keepdim(D::Minus1)? + f64::from(eps))?;
            let weighted = gradient.broadcast_mul(&weight)?;
            let along = ((&weighted * x)?.mean_keepdim(D::Minus1)? / &mean_square)?;
            (weighted - x.broadcast_mul(&along)?)?.broadcast_div(&mean_square.sqrt()?)
        })
    }

    fn swiglu(&self, gate_up: &Tensor) -> Result<Tensor> {
        let half = gate_up.dim(1)? / 2;
        let part = |index| gate_up.detach().narrow(1, index * half, half)?.contiguous();
        let (gate, up) = (part(0)?, part(1)?);
        let sigmoid = candle_nn::ops::sigmoid(&gate)?;
        let silu = (gate * &sigmoid)?;
        with_gradient(gate_up, (&silu * &up)?, move |_, _, gradient| {
            let slope = ((&silu * (1.0 - &sigmoid)?)? + &sigmoid)?;
            Tensor::cat(&[((gradient * &up)? * slope)?, (gradient * &silu)?], 1)
        })
    }

    fn attend(
        &mut self,
        _block: usize,
        qkv: &Tensor,
        head_norms: Option<&[Tensor; 2]>,
    ) -> Result<Tensor> {
        let ModelConfig { heads, kv_heads, head_width, .. } = self.config;
        let tokens = qkv.dim(0)?;
        let all = qkv.reshape((tokens, (), head_width))?.transpose(0, 1)?.contiguous()?;
        let rotated = |first: usize, count: usize, which: usize| {
            let part = all.narrow(0, first, count)?;
            match head_norms {
                Some(weights) => self.rotate(&self.norm(&part, &weights[which])?),
                None => self.rotate(&part),
            }
        };
        let queries = (rotated(0, heads, 0)? / (head_width as f64).sqrt())?;
        let keys = rotated(heads, kv_heads, 1)?;
        let values = all.narrow(0, heads + kv_heads, kv_heads)?;

        let scores = queries.reshape((kv_heads, (), head_width))?.matmul(&keys.t()?)?;
        let masked = scores.detach().reshape((heads, tokens, tokens))?.broadcast_add(&self.mask)?;
        let shares = candle_nn::ops::softmax_last_dim(&masked)?.reshape(scores.shape())?;
        let shares = with_gradient(&scores, shares, |_, shares, gradient| {
            let expected = (gradient * shares)?.sum_keepdim(D::Minus1)?;
            gradient.broadcast_sub(&expected)? * shares
        })?;
        let attended = shares.matmul(&values)?.reshape((heads, tokens, head_width))?;
        attended.transpose(0, 1)?.reshape((tokens, ()))
    }
}

/// Makes `output`, computed outside the graph, a function of `input` within it. `backward`
/// gets the input, the output and the output's gradient, and gives the input's gradient.
fn with_gradient(
    input: &Tensor,
    output: Tensor,
    backward: impl Fn(&Tensor, &Tensor, &Tensor) -> Result<Tensor> + Send + Sync + 'static,
) -> Result<Tensor> {
    match input.track_op() {
        true => input.apply_op2(&output, Joined(backward)),
        false => Ok(output),
    }
}

struct Joined<F>(F);

impl<F> Joined<F> {
    fn copy<S: BackendStorage>(output: &S, layout: &Layout) -> Result<(S, Shape)> {
        if !layout.is_contiguous() || layout.start_offset() != 0 {
            candle_core::bail!("a view cannot be joined to the graph");
        }
        Ok((output.try_clone(layout)?, layout.shape().clone()))
    }
}

impl<F: Fn(&Tensor, &Tensor, &Tensor) -> Result<Tensor>> CustomOp2 for Joined<F> {
    fn name(&self) -> &'static str {
        "joined"
    }

    fn cpu_fwd(
        &self,
        _: &CpuStorage,
        _: &Layout,
        output: &CpuStorage,
        layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        Self::copy(output, layout)
    }

    fn cuda_fwd(
        &self,
        _: &CudaStorage,
        _: &Layout,
        output: &CudaStorage,
        layout: &Layout,
    ) -> Result<(CudaStorage, Shape)> {
        Self::copy(output, layout)
    }

    fn bwd(
        &self,
        input: &Tensor,
        output: &Tensor,
        _: &Tensor,
        gradient: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        Ok((Some((self.0)(&input.detach(), output, gradient)?), None))
    }
}
