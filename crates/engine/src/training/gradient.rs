//! The loss of one optimiser step and its gradient.

use candle_core::backprop::GradStore;
use candle_core::{D, Result, Tensor, Var};
use candle_nn::ops::{log_softmax, softmax_last_dim};
use spillway_study::job::TrainingRow;

use super::Trainer;
use crate::decoder::Decoder;
use crate::kernels::{Matrix, Plain, Tree};

/// Rows are packed until a pass has this many tokens per channel of the model's width.
/// Attention over a pack is dense, so a longer one would spend too much on masked pairs.
const PACK_TOKENS_PER_CHANNEL: f64 = 0.2;

/// Rows of logits held at once.
const HEAD_ROWS: usize = 256;

/// Mean cross-entropy over the rows' endings, plus `kl_weight` times the mean
/// KL(base ‖ adapter) over their answers.
pub fn of_loss(
    trainer: &Trainer,
    rows: &[&TrainingRow],
    kl_weight: f64,
) -> Result<(f32, GradStore)> {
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
    let (mut loss, mut gradients, mut pack) = (0.0, GradStore::default(), Pack::default());
    for (index, row) in rows.iter().enumerate() {
        pack.add(row, kl_weight > 0.0);
        let full = pack.tree.tokens.len() as f64
            >= PACK_TOKENS_PER_CHANNEL * trainer.decoder.config.width as f64;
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

    /// Goes back one block at a time, which keeps candle's graphs small and lets a large
    /// model hold only one block's intermediate results.
    fn backpropagate(
        &self,
        Trainer { decoder, adapter, most_kept_bytes }: &Trainer,
        weights: &Weights,
        gradients: &mut GradStore,
    ) -> Result<f32> {
        let (config, tokens) = (&decoder.config, self.tree.tokens.len());
        let mut kernels = Plain::new(config, &self.tree, &decoder.device)?;
        let floats_per_token =
            30 * config.width + 14 * config.mlp_width + 3 * config.heads * tokens;
        let keep = tokens * config.blocks * floats_per_token * size_of::<f32>() <= *most_kept_bytes;
        let forward = |kernels: &mut Plain, block: usize, input: &Var| {
            let lora = adapter.fuse(decoder, block, |weight| Ok(Matrix::Dense(weight)))?;
            decoder.block(kernels, block, Some(&lora), input.as_tensor().clone())
        };

        let embedded = decoder.embed(&self.tree.tokens)?;
        let (mut stream, mut passes) = (embedded.clone(), Vec::new());
        for block in 0..config.blocks {
            let input = Var::from_tensor(&stream)?;
            let output = forward(&mut kernels, block, &input)?;
            stream = output.detach();
            passes.push((input, keep.then_some(output)));
        }
        let mut base = embedded;
        for block in (0..config.blocks).filter(|_| !self.answers.is_empty()) {
            base = decoder.block(&mut kernels, block, None, base)?;
        }

        let (loss, mut upstream) = self.loss(decoder, &kernels, &stream, &base, weights)?;
        for (block, (input, output)) in passes.into_iter().enumerate().rev() {
            let output = output.map_or_else(|| forward(&mut kernels, block, &input), Ok)?;
            let mut found = pull_back(&output, &upstream)?;
            upstream = take(&mut found, &input)?;
            // The store also holds gradients of constants, which are of no use.
            let mut wanted = GradStore::default();
            for factor in adapter.tensors() {
                if let Some(gradient) = found.remove(factor) {
                    wanted.insert(factor, gradient.detach());
                }
            }
            gradients.extend(wanted)?;
        }
        Ok(loss)
    }

    /// The loss, and its gradient at the last block's output. The head runs only where there is loss.
    fn loss(
        &self,
        decoder: &Decoder,
        kernels: &Plain,
        stream: &Tensor,
        base: &Tensor,
        weights: &Weights,
    ) -> Result<(f32, Tensor)> {
        let (mut loss, mut upstream) = (0.0, stream.zeros_like()?);
        let ids = |ids: &[u32]| Tensor::new(ids, &decoder.device);
        // Both terms are a divergence from a wanted distribution, whose gradient at the logits
        // is the difference of the two. `term` gives the divergence and that distribution.
        let mut add = |places: &Tensor,
                       weight: f64,
                       term: &dyn Fn(&Tensor) -> Result<(Tensor, Tensor)>| {
            let rows = Var::from_tensor(&stream.index_select(places, 0)?)?;
            let logits = decoder.logits(kernels, &rows)?;
            let logp = log_softmax(&logits.detach(), D::Minus1)?;
            let (divergence, wanted) = term(&logp)?;
            loss += weight as f32 * divergence.sum_all()?.to_scalar::<f32>()?;
            let slope = ((softmax_last_dim(&logp)? - wanted)? * weight)?;
            upstream =
                upstream.index_add(places, &take(&mut pull_back(&logits, &slope)?, &rows)?, 0)?;
            Result::Ok(())
        };

        for (places, targets) in self.endings.chunks(HEAD_ROWS).zip(self.targets.chunks(HEAD_ROWS))
        {
            let targets = ids(targets)?.unsqueeze(1)?;
            add(&ids(places)?, weights.ending, &|logp| {
                let picked = logp.gather(&targets, 1)?;
                Ok((
                    picked.neg()?,
                    logp.zeros_like()?.scatter_add(&targets, &picked.ones_like()?, 1)?,
                ))
            })?;
        }
        for places in self.answers.chunks(HEAD_ROWS) {
            let places = ids(places)?;
            let base_logp =
                log_softmax(&decoder.logits(kernels, &base.index_select(&places, 0)?)?, D::Minus1)?;
            add(&places, weights.answer, &|logp| {
                let wanted = softmax_last_dim(&base_logp)?;
                Ok((((&base_logp - logp)? * &wanted)?.sum(1)?, wanted))
            })?;
        }
        Ok((loss, upstream))
    }
}

/// The gradients of everything behind `output`, given the gradient at it.
fn pull_back(output: &Tensor, upstream: &Tensor) -> Result<GradStore> {
    // `backward` starts from ones, which is the gradient of a sum.
    (output * upstream)?.backward()
}

fn take(gradients: &mut GradStore, variable: &Var) -> Result<Tensor> {
    let gradient = gradients.remove(variable).map(|gradient| gradient.detach());
    gradient.ok_or_else(|| candle_core::Error::msg("a kernel cut the gradient"))
}
