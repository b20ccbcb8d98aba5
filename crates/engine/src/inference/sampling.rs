//! Draws tokens at random. Few answers are made this way, so it is done on the host.

use anyhow::Result;
use candle_core::Tensor;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use spillway_study::job::SAMPLING_TEMPERATURE;

use crate::kernels::Summary;

/// Puts a drawn token in the arg-max's place, in each row that has a seed and a position.
pub fn redraw(
    logits: &Tensor,
    draws: &[Option<(u64, usize)>],
    summaries: &mut [Summary],
) -> Result<()> {
    if draws.iter().all(Option::is_none) {
        return Ok(());
    }
    let rows: Vec<Vec<f32>> = logits.to_vec2()?;
    summaries.par_iter_mut().zip(rows).zip(draws).for_each(|((summary, row), draw)| {
        if let Some((seed, position)) = *draw {
            // A stream for each position, so that the batch has no bearing on a draw.
            let mut rng = ChaCha8Rng::seed_from_u64(seed);
            rng.set_stream(position as u64);
            summary.argmax = at_quantile(row, summary.argmax, rng.random());
        }
    });
    Ok(())
}

fn at_quantile(mut row: Vec<f32>, argmax: u32, quantile: f64) -> u32 {
    let top = row[argmax as usize];
    row.iter_mut().for_each(|z| *z = ((*z - top) / SAMPLING_TEMPERATURE).exp());
    let mut left = quantile * row.iter().copied().map(f64::from).sum::<f64>();
    let reached = row.iter().position(|&weight| {
        left -= f64::from(weight);
        left < 0.0
    });
    reached.map_or(argmax, |token| token as u32)
}

#[cfg(test)]
mod tests {
    use spillway_study::job::{Ask, Request};

    use super::*;
    use crate::testing::{Tiny, roles};

    #[test]
    fn each_token_gets_its_share_at_the_temperature() {
        // Weights of 1, 2 and 5.
        let row = [1f32, 2.0, 5.0].map(|weight| 3.0 + SAMPLING_TEMPERATURE * weight.ln());
        let drawn = [0.12, 0.13, 0.37, 0.38, 0.999].map(|u| at_quantile(row.into(), 2, u));
        assert_eq!(drawn, [0, 1, 1, 2, 2]);
    }

    #[test]
    fn a_drawn_answer_depends_on_its_seed_and_not_on_its_batch() -> Result<()> {
        let engine = Tiny::new("llama").engine;
        let asks = [None, Some(1), Some(2)].map(|seed| {
            Request::Answer(Ask { prompt: vec![5, 6, 7], cap: 12, seed, ..Ask::default() })
        });
        let together = engine.run(None, &roles(), &asks, &mut |_| ())?;
        assert!(together[0] != together[1] && together[1] != together[2]);
        for (ask, reply) in asks.chunks(1).zip(together) {
            assert_eq!(engine.run(None, &roles(), ask, &mut |_| ())?, [reply]);
        }
        Ok(())
    }
}
