//! Kernels made of candle's operations: what the fast ones must match, and what training runs on
//! where there are no fast ones.

use candle_core::{D, DType, Device, Result, Tensor};
use candle_nn::ops::{log_softmax, rms_norm, sigmoid, softmax_last_dim};
use spillway_prompt::ModelConfig;

use super::{Differentiable, Kernels, Matrix, Output, Pullback, TrainingLimits, Tree, Wanted};
use crate::rope;

/// Attention over a pack is dense, so a longer one would spend too much on masked pairs.
const PACK_TOKENS_PER_CHANNEL: f64 = 0.2;

/// Works in f32 throughout, except inside products with frozen bf16 weights.
pub struct Plain {
    config: ModelConfig,
    mask: Tensor,
    cos: Tensor,
    sin: Tensor,
}

impl Plain {
    pub fn new(config: &ModelConfig, tree: &Tree, device: &Device) -> Result<Self> {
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

    pub fn limits(config: &ModelConfig) -> TrainingLimits {
        TrainingLimits {
            pack_tokens: (PACK_TOKENS_PER_CHANNEL * config.width as f64).ceil() as usize,
            head_rows: 256,
            kept_bytes: 12 << 30,
        }
    }

    /// `heads` is [heads, tokens, channels].
    fn norm_and_rotate(&self, heads: Tensor, norm: Option<&Tensor>) -> Result<(Tensor, Pullback)> {
        let (normed, undo_norm): (_, Pullback) = match norm {
            Some(weight) => self.norm_with_pullback(&heads, weight)?,
            None => (heads, Box::new(|same| Ok(same.clone()))),
        };
        let rotate = |x: &Tensor, cos: &Tensor, sin: &Tensor| {
            candle_nn::rotary_emb::rope(&x.contiguous()?.unsqueeze(0)?, cos, sin)?.squeeze(0)
        };
        let (cos, sin) = (self.cos.clone(), self.sin.clone());
        let rotated = rotate(&normed, &cos, &sin)?;
        Ok((rotated, Box::new(move |gradient| undo_norm(&rotate(gradient, &cos, &sin.neg()?)?))))
    }
}

impl Kernels for Plain {
    fn multiply(&self, x: &Tensor, matrix: &Matrix, output: Output) -> Result<Tensor> {
        let product = match matrix {
            Matrix::Dense(weight) | Matrix::Trained(weight) => {
                x.to_dtype(weight.dtype())?.matmul(&weight.t()?)?.to_dtype(DType::F32)?
            }
            Matrix::Packed(packed) => packed.multiply(x, None)?,
        };
        match output {
            Output::AddTo(sum) => sum + product,
            Output::F32 | Output::Operand => Ok(product),
        }
    }

    fn norm(&self, stream: &Tensor, weight: &Tensor) -> Result<Tensor> {
        rms_norm(&stream.contiguous()?, weight, self.config.norm_eps)
    }

    fn swiglu(&self, gate_up: &Tensor) -> Result<Tensor> {
        Ok(self.swiglu_with_pullback(gate_up)?.0)
    }

    fn attend(
        &mut self,
        _block: usize,
        qkv: &Tensor,
        head_norms: Option<&[Tensor; 2]>,
    ) -> Result<Tensor> {
        Ok(self.attend_with_pullback(qkv, head_norms)?.0)
    }
}

impl Differentiable for Plain {
    fn operand(&self) -> DType {
        DType::F32
    }

    fn kept_bytes(&self) -> usize {
        let (config, tokens) = (&self.config, self.mask.dims()[0]);
        let attention = 4 * config.query_width() + config.heads * tokens;
        tokens * (5 * config.width + attention + 4 * config.mlp_width) * size_of::<f32>()
    }

    fn norm_with_pullback(&self, stream: &Tensor, weight: &Tensor) -> Result<(Tensor, Pullback)> {
        let normed = self.norm(stream, weight)?;
        let (x, weight, eps) = (stream.clone(), weight.clone(), self.config.norm_eps);
        let pullback = move |gradient: &Tensor| {
            let mean_square = (x.sqr()?.mean_keepdim(D::Minus1)? + f64::from(eps))?;
            let weighted = gradient.broadcast_mul(&weight)?;
            let along = ((&weighted * &x)?.mean_keepdim(D::Minus1)? / &mean_square)?;
            (weighted - x.broadcast_mul(&along)?)?.broadcast_div(&mean_square.sqrt()?)
        };
        Ok((normed, Box::new(pullback)))
    }

    fn swiglu_with_pullback(&self, gate_up: &Tensor) -> Result<(Tensor, Pullback)> {
        let half = gate_up.dim(1)? / 2;
        let part = |index| gate_up.narrow(1, index * half, half)?.contiguous();
        let (gate, up) = (part(0)?, part(1)?);
        let sigmoid = sigmoid(&gate)?;
        let silu = (gate * &sigmoid)?;
        let gated = (&silu * &up)?;
        let pullback = move |gradient: &Tensor| {
            let slope = ((&silu * (1.0 - &sigmoid)?)? + &sigmoid)?;
            Tensor::cat(&[((gradient * &up)? * slope)?, (gradient * &silu)?], 1)
        };
        Ok((gated, Box::new(pullback)))
    }

    fn attend_with_pullback(
        &self,
        qkv: &Tensor,
        head_norms: Option<&[Tensor; 2]>,
    ) -> Result<(Tensor, Pullback)> {
        let ModelConfig { heads, kv_heads, head_width, .. } = self.config;
        let (tokens, root_width) = (qkv.dim(0)?, (head_width as f64).sqrt());
        let by_head =
            move |x: &Tensor| x.reshape((tokens, (), head_width))?.transpose(0, 1)?.contiguous();
        let by_token = move |x: Tensor| {
            x.reshape(((), tokens, head_width))?.transpose(0, 1)?.reshape((tokens, ()))
        };
        // The query heads that share a key-value head become one long matrix.
        let by_group = move |x: Tensor| x.reshape((kv_heads, (), head_width));

        let all = by_head(qkv)?;
        let rotated = |first: usize, count: usize, which: usize| {
            self.norm_and_rotate(
                all.narrow(0, first, count)?,
                head_norms.map(|norms| &norms[which]),
            )
        };
        let (queries, undo_queries) = rotated(0, heads, 0)?;
        let queries = by_group((queries / root_width)?)?;
        let (keys, undo_keys) = rotated(heads, kv_heads, 1)?;
        let values = all.narrow(0, heads + kv_heads, kv_heads)?;
        let scores = queries.matmul(&keys.t()?)?;
        let masked = scores.reshape((heads, tokens, tokens))?.broadcast_add(&self.mask)?;
        let shares = softmax_last_dim(&masked)?.reshape(scores.shape())?;
        let attended = by_token(shares.matmul(&values)?)?;

        let pullback = move |gradient: &Tensor| {
            let gradient = by_group(by_head(gradient)?)?;
            let at_shares = gradient.matmul(&values.t()?)?;
            let expected = (&at_shares * &shares)?.sum_keepdim(D::Minus1)?;
            let at_scores = (at_shares.broadcast_sub(&expected)? * &shares)?;
            let at_queries = at_scores.matmul(&keys)?.reshape((heads, tokens, head_width))?;
            let parts = [
                undo_queries(&(at_queries / root_width)?)?,
                undo_keys(&queries.t()?.matmul(&at_scores)?.t()?)?,
                shares.t()?.matmul(&gradient)?,
            ];
            by_token(Tensor::cat(&parts, 0)?)
        };
        Ok((attended, Box::new(pullback)))
    }

    fn divergence(&self, logits: &Tensor, wanted: Wanted, weight: f64) -> Result<[Tensor; 2]> {
        let logp = log_softmax(logits, D::Minus1)?;
        let (divergences, wanted) = match wanted {
            Wanted::Tokens(tokens) => {
                let tokens = Tensor::new(tokens, logits.device())?.unsqueeze(1)?;
                let picked = logp.gather(&tokens, 1)?;
                let certain = logp.zeros_like()?.scatter_add(&tokens, &picked.ones_like()?, 1)?;
                (picked.neg()?.squeeze(1)?, certain)
            }
            Wanted::Logits(wanted) => {
                let wanted_logp = log_softmax(wanted, D::Minus1)?;
                let wanted = softmax_last_dim(&wanted_logp)?;
                (((wanted_logp - &logp)? * &wanted)?.sum(1)?, wanted)
            }
        };
        Ok([divergences, ((softmax_last_dim(&logp)? - wanted)? * weight)?])
    }
}
