//! Attention over a tree of tokens, the gradients and the loss.

use std::rc::Rc;

use candle_core::{DType, Result, Tensor, bail};
use spillway_prompt::ModelConfig;

use super::driver::{self, address};
use super::links::{Links, TILE};
use super::program::{Program, THREADS, rows};
use super::{Attention, CudaKernels, norm_addresses};
use crate::decoder::Decoder;
use crate::kernels::{Differentiable, Kernels, Pullback, TrainingLimits, Tree, Wanted};

const KERNELS: [&str; 9] = [
    "rms_norm_back",
    "swiglu_back",
    "rotate",
    "rotate_back",
    "attend_tree",
    "expect_slopes",
    "attend_back_to_queries",
    "attend_back_to_keys",
    "diverge",
];
/// A warp takes 16 of a tile's rows.
const TILE_THREADS: usize = TILE / 16 * 32;

/// The tensor cores take 16 bf16 channels at a time, and a wider head would not fit in registers.
pub fn suits(Decoder { config, operand, .. }: &Decoder) -> bool {
    *operand == DType::BF16 && config.head_width.is_multiple_of(16) && config.head_width <= 128
}

pub fn limits(decoder: &Decoder) -> Result<TrainingLimits> {
    let free = driver::free_memory(decoder.device.as_cuda_device()?)?;
    // Packs do not depend on the free memory, because their size changes the rounding.
    Ok(TrainingLimits { pack_tokens: 8192, head_rows: 1024, kept_bytes: free / 4 * 3 })
}

pub fn differentiable(decoder: &Decoder, tree: &Tree) -> Result<CudaKernels<TreeAttention>> {
    let upload = |links: &Links| {
        let [starts, words] = links.flattened();
        Result::Ok([Tensor::new(starts, &decoder.device)?, Tensor::new(words, &decoder.device)?])
    };
    let links = Links::new(tree);
    let attention = TreeAttention {
        positions: Tensor::new(&tree.positions[..], &decoder.device)?,
        from_queries: upload(&links)?,
        from_keys: upload(&links.transposed())?,
    };
    let program = Program::new(decoder, include_str!("training.cu"), &KERNELS)?;
    Ok(CudaKernels { program, attention })
}

#[derive(Clone)]
pub struct TreeAttention {
    positions: Tensor,
    /// Flattened [`Links`].
    from_queries: [Tensor; 2],
    from_keys: [Tensor; 2],
}

/// What attention's gradient needs of the forward pass.
struct Attended {
    rotated: Tensor,
    output: Tensor,
    /// The log-sum-exp of the scores, by head and token.
    log_totals: Tensor,
    /// The input and the norms' weights, for a model with head norms.
    normed: Option<(Tensor, [Tensor; 2])>,
}

impl TreeAttention {
    fn tokens(&self) -> usize {
        self.positions.elem_count()
    }

    fn forward(
        &self,
        program: &Program,
        qkv: &Tensor,
        head_norms: Option<&[Tensor; 2]>,
    ) -> Result<Attended> {
        let ModelConfig { heads, kv_heads, head_width, .. } = program.config;
        let (tokens, all_heads) = (self.tokens(), heads + 2 * kv_heads);
        expect_shape(qkv, [tokens, all_heads * head_width], DType::F32)?;
        let rotated = program.blank(tokens, all_heads * head_width, program.operand)?;
        let output = program.blank(tokens, heads * head_width, program.operand)?;
        let log_totals = program.blank(heads, tokens, DType::F32)?;
        let to_rotate = [
            &addresses([qkv, &self.positions, &program.frequencies, &rotated])?[..],
            &norm_addresses(head_norms)?,
        ];
        let [starts, links] = &self.from_queries;
        let to_attend = addresses([&rotated, starts, links, &output, &log_totals])?;
        let (by_head, by_tile) =
            ([tokens, all_heads.div_ceil(THREADS / 32)], [heads, tokens.div_ceil(TILE)]);
        // SAFETY: the input has the tree's tokens, and so do the links and the rest.
        unsafe {
            program.launch("rotate", by_head, THREADS, &to_rotate.concat())?;
            let arguments = [&[tokens as u64], &to_attend[..]].concat();
            program.launch("attend_tree", by_tile, TILE_THREADS, &arguments)?;
        }
        let normed = head_norms.map(|weights| (qkv.clone(), weights.clone()));
        Ok(Attended { rotated, output, log_totals, normed })
    }

    fn backward(&self, program: &Program, attended: Attended, gradient: &Tensor) -> Result<Tensor> {
        let Attended { rotated, output, log_totals, normed } = attended;
        let ModelConfig { heads, kv_heads, head_width, .. } = program.config;
        let (tokens, all_heads) = (self.tokens(), heads + 2 * kv_heads);
        expect_shape(gradient, [tokens, heads * head_width], program.operand)?;
        let expected = program.blank(heads, tokens, DType::F32)?;
        let by_query_head = program.blank(tokens, 3 * heads * head_width, DType::F32)?;
        let at_qkv = program.blank(tokens, all_heads * head_width, program.operand)?;

        let to_expect = addresses([&output, gradient, &expected])?;
        let to_rotate = [
            &addresses([&by_query_head, &self.positions, &program.frequencies, &at_qkv])?[..],
            &norm_addresses(normed.as_ref().map(|(_, weights)| weights))?,
            &[normed.as_ref().map_or(Ok(0), |(qkv, _)| address(qkv))?],
        ];
        let by_head = |heads: usize| [tokens, heads.div_ceil(THREADS / 32)];
        // SAFETY: the gradient has the tree's tokens, and so does all that the forward pass left.
        unsafe {
            program.launch("expect_slopes", by_head(heads), THREADS, &to_expect)?;
            for (kernel, [starts, links]) in [
                ("attend_back_to_queries", &self.from_queries),
                ("attend_back_to_keys", &self.from_keys),
            ] {
                let tensors =
                    [&rotated, starts, links, gradient, &log_totals, &expected, &by_query_head];
                let arguments = [&[tokens as u64], &addresses(tensors)?[..]].concat();
                program.launch(kernel, [heads, tokens.div_ceil(TILE)], TILE_THREADS, &arguments)?;
            }
            program.launch("rotate_back", by_head(all_heads), THREADS, &to_rotate.concat())?;
        }
        Ok(at_qkv)
    }
}

impl Attention for TreeAttention {
    fn attend(
        &self,
        program: &Program,
        _block: usize,
        qkv: &Tensor,
        head_norms: Option<&[Tensor; 2]>,
    ) -> Result<Tensor> {
        Ok(self.forward(program, qkv, head_norms)?.output)
    }
}

impl Differentiable for CudaKernels<TreeAttention> {
    fn operand(&self) -> DType {
        self.program.operand
    }

    fn kept_bytes(&self) -> usize {
        let config = &self.program.config;
        let qkv = config.query_width() + 2 * config.kv_width();
        let operands = 2 * config.width + qkv + config.query_width() + 3 * config.mlp_width;
        let floats = 2 * config.width + qkv;
        self.attention.tokens()
            * (operands * self.operand().size_in_bytes() + floats * size_of::<f32>())
    }

    fn norm_with_pullback(&self, stream: &Tensor, weight: &Tensor) -> Result<(Tensor, Pullback)> {
        let normed = self.norm(stream, weight)?;
        // The stream is about to be added to in place.
        let (program, stream, weight) = (Rc::clone(&self.program), stream.copy()?, weight.clone());
        let pullback = move |gradient: &Tensor| {
            let (tokens, width) = stream.dims2()?;
            expect_shape(gradient, [tokens, width], program.operand)?;
            let at_stream = program.blank(tokens, width, DType::F32)?;
            let arguments = addresses([&stream, &weight, gradient, &at_stream])?;
            // SAFETY: the gradient has the shape of the stream, which `norm` checked.
            unsafe { program.launch("rms_norm_back", [tokens, 1], 512, &arguments) }?;
            Ok(at_stream)
        };
        Ok((normed, Box::new(pullback)))
    }

    fn swiglu_with_pullback(&self, gate_up: &Tensor) -> Result<(Tensor, Pullback)> {
        let gated = self.swiglu(gate_up)?;
        let (program, gate_up) = (Rc::clone(&self.program), gate_up.clone());
        let pullback = move |gradient: &Tensor| {
            let (tokens, width) = (gate_up.dim(0)?, program.config.mlp_width);
            expect_shape(gradient, [tokens, width], program.operand)?;
            let at_input = program.blank(tokens, 2 * width, program.operand)?;
            let (blocks, arguments) =
                ([tokens, width.div_ceil(8 * 256)], addresses([&gate_up, gradient, &at_input])?);
            // SAFETY: the gradient has the shape of the output, and `swiglu` checked the input.
            unsafe { program.launch("swiglu_back", blocks, 256, &arguments) }?;
            Ok(at_input)
        };
        Ok((gated, Box::new(pullback)))
    }

    fn attend_with_pullback(
        &self,
        qkv: &Tensor,
        head_norms: Option<&[Tensor; 2]>,
    ) -> Result<(Tensor, Pullback)> {
        let (program, attention) = (Rc::clone(&self.program), self.attention.clone());
        let attended = attention.forward(&program, qkv, head_norms)?;
        let output = attended.output.clone();
        Ok((output, Box::new(move |gradient| attention.backward(&program, attended, gradient))))
    }

    fn divergence(&self, logits: &Tensor, wanted: Wanted, weight: f64) -> Result<[Tensor; 2]> {
        let program = &self.program;
        let vocabulary = program.config.vocabulary;
        let count = rows(logits, vocabulary, DType::F32)?;
        let (wanted, is_token) = match wanted {
            Wanted::Tokens(tokens) => {
                if tokens.len() != count || tokens.iter().any(|&id| id as usize >= vocabulary) {
                    bail!("each row of logits needs one id from the vocabulary");
                }
                (Tensor::new(tokens, &program.device)?, true)
            }
            Wanted::Logits(wanted) => {
                expect_shape(wanted, [count, vocabulary], DType::F32)?;
                (wanted.clone(), false)
            }
        };
        let divergences = program.blank(count, 1, DType::F32)?.squeeze(1)?;
        let slopes = program.blank(count, vocabulary, program.operand)?;
        let arguments = [
            &addresses([logits, &wanted, &divergences, &slopes])?[..],
            &[is_token.into(), weight.to_bits()],
        ];
        // SAFETY: the logits and what is wanted of them were checked above.
        unsafe { program.launch("diverge", [count, 1], 1024, &arguments.concat()) }?;
        Ok([divergences, slopes])
    }
}

fn expect_shape(tensor: &Tensor, [count, width]: [usize; 2], dtype: DType) -> Result<()> {
    if rows(tensor, width, dtype)? != count {
        bail!("expected {count} rows, but got {tensor:?}");
    }
    Ok(())
}

fn addresses<const N: usize>(tensors: [&Tensor; N]) -> Result<Vec<u64>> {
    tensors.into_iter().map(address).collect()
}
