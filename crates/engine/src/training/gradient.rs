//! The loss of one optimiser step and its gradient.

use std::collections::BTreeMap;

use candle_core::{Result, Tensor};
use spillway_study::job::TrainingRow;

use super::Trainer;
use super::tape::Tape;
use crate::Adapter;
use crate::adapter::Factors;
use crate::decoder::{LowRank, Projection};
use crate::kernels::{self, Differentiable, Matrix, Tree, Wanted};

/// Mean cross-entropy over the rows' endings, plus `kl_weight` times the mean
/// KL(base ‖ adapter) over their answers.
pub fn of_loss(trainer: &Trainer, rows: &[&TrainingRow], kl_weight: f64) -> Result<(f32, Adapter)> {
    let count = |part: fn(&TrainingRow) -> usize| {
        rows.iter().map(|row| part(row)).sum::<usize>().max(1) as f64
    };
    let weights = Weights {
        ending: count(|row| row.ending.len()).recip(),
        answer: kl_weight / count(|row| row.answer.len()),
    };
    // Sorted, so that rows with a common prefix land in the same pack.
    let mut rows = rows.to_vec();
    rows.sort();
    let (mut loss, mut pack) = (0.0, Pack::default());
    let mut gradients = Adapter { factors: BTreeMap::new() };
    for (index, row) in rows.iter().enumerate() {
        pack.add(row, kl_weight > 0.0);
        let full = pack.tree.tokens.len() >= trainer.limits.pack_tokens;
        if full || index + 1 == rows.len() {
            loss += std::mem::take(&mut pack).backpropagate(trainer, &weights, &mut gradients)?;
        }
    }
    Ok((loss, gradients))
}

/// What one token adds to the loss, per nat.
struct Weights {
    ending: f64,
    answer: f64,
}

/// Rows that go through the model together.
#[derive(Default)]
struct Pack {
    tree: Tree,
    /// The tokens that predict an ending's, and what they should predict.
    endings: Vec<u32>,
    targets: Vec<u32>,
    /// The tokens that predict an answer's.
    answers: Vec<u32>,
}

impl Pack {
    fn add(&mut self, row: &TrainingRow, with_kl: bool) {
        let tokens = [&row.prompt[..], &row.answer, &row.ending].concat();
        let places = self.tree.insert(&tokens[..tokens.len() - 1]);
        let (answers, endings) = places[row.prompt.len() - 1..].split_at(row.answer.len());
        self.endings.extend(endings);
        self.targets.extend(&row.ending);
        if with_kl {
            self.answers.extend(answers);
        }
    }

    /// Gives the pack's share of the loss, and adds its share of the gradient to `total`.
    fn backpropagate(
        &self,
        trainer: &Trainer,
        weights: &Weights,
        total: &mut Adapter,
    ) -> Result<f32> {
        let Trainer { decoder, adapter, limits } = trainer;
        let blocks = decoder.config.blocks;
        let mut kernels = kernels::differentiable(decoder, &self.tree)?;
        let mut base = decoder.embed(&*kernels, &self.tree.tokens)?;
        for block in (0..blocks).filter(|_| !self.answers.is_empty()) {
            base = decoder.block(&mut *kernels, block, None, base)?;
        }

        let kernels = &*kernels;
        let forward = |block: usize, input: Tensor| {
            let trained = |weight: Tensor| weight.to_dtype(kernels.operand()).map(Matrix::Trained);
            let lora = adapter.fuse(decoder, block, trained)?;
            let mut tape = Tape::new(kernels, &input);
            let output = decoder.block(&mut tape, block, Some(&lora), input)?;
            Result::Ok((lora, tape, output))
        };
        let keep = blocks * kernels.kept_bytes() <= limits.kept_bytes;
        let mut stream = decoder.embed(kernels, &self.tree.tokens)?;
        let (mut kept, mut inputs) = (Vec::new(), Vec::new());
        for block in 0..blocks {
            if !keep {
                inputs.push(stream.copy()?);
            }
            let pass = forward(block, stream)?;
            stream = pass.2.clone();
            kept.extend(keep.then_some(pass));
        }

        let (loss, mut upstream) = self.loss(trainer, kernels, &stream, &base, weights)?;
        for block in (0..blocks).rev() {
            let (lora, tape, output) = match inputs.pop() {
                Some(input) => forward(block, input)?,
                None => kept.pop().expect("each block left its input or its tape"),
            };
            let mut found = tape.pull_back(&output, upstream)?;
            upstream = found.of_input()?;
            for (projection, term) in Projection::ALL.into_iter().zip(&lora) {
                let Some(LowRank { down, up }) = term else { continue };
                let modules = projection.modules(block, &decoder.config);
                let fused = [found.of_matrix(down)?, found.of_matrix(up)?];
                for (name, gradient) in adapter.unfuse_gradients(modules, fused)? {
                    accumulate(total, name, gradient)?;
                }
            }
        }
        Ok(loss)
    }

    /// The loss, and its gradient at the last block's output. The head runs only where there is loss.
    fn loss(
        &self,
        Trainer { decoder, limits, .. }: &Trainer,
        kernels: &dyn Differentiable,
        stream: &Tensor,
        base: &Tensor,
        weights: &Weights,
    ) -> Result<(f32, Tensor)> {
        let (mut loss, mut upstream) = (0.0, stream.zeros_like()?);
        let mut add = |places: &[u32], wanted: Wanted, weight: f64| {
            let rows = kernels.select(stream, places)?;
            let tape = Tape::new(kernels, &rows);
            let logits = decoder.logits(&tape, &rows)?;
            let [divergences, slope] = kernels.divergence(&logits, wanted, weight)?;
            let at_rows = tape.pull_back(&logits, slope)?.of_input()?;
            upstream = upstream.index_add(&Tensor::new(places, &decoder.device)?, &at_rows, 0)?;
            loss += weight as f32 * divergences.sum_all()?.to_scalar::<f32>()?;
            Result::Ok(())
        };

        let rows = limits.head_rows;
        for (places, targets) in self.endings.chunks(rows).zip(self.targets.chunks(rows)) {
            add(places, Wanted::Tokens(targets), weights.ending)?;
        }
        for places in self.answers.chunks(rows) {
            let base_logits = decoder.logits(kernels, &kernels.select(base, places)?)?;
            add(places, Wanted::Logits(&base_logits), weights.answer)?;
        }
        Ok((loss, upstream))
    }
}

fn accumulate(total: &mut Adapter, module: String, gradient: Factors) -> Result<()> {
    let sum = match total.factors.remove(&module) {
        Some(Factors { a, b, scale }) => {
            Factors { a: (a + gradient.a)?, b: (b + gradient.b)?, scale }
        }
        None => gradient,
    };
    total.factors.insert(module, sum);
    Ok(())
}
