use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::fits::Fit;
use crate::gram::Gram;
use crate::inference::{clusters, from_draws};
use crate::{Inference, Observation, Undefined, mean};

const FOLDS: usize = 5;
const ASSIGNMENTS: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct HeldOutGain {
    pub gain: Inference,
    /// The least and the most that a single fold assignment gave.
    pub range: [f64; 2],
}

/// ΔCV-R²: how much the predictor raises the pooled out-of-fold R² of a least-squares fit.
///
/// Clusters are dealt into five folds, and the gain is averaged over 20 deals. The interval is a
/// cluster bootstrap of that same average, in which the copies of a cluster share a fold.
pub fn held_out_gain(
    sample: &[Observation],
    resamples: usize,
    seed: u64,
) -> Result<HeldOutGain, Undefined> {
    let clusters = clusters(sample)?;
    let design = Fit::of(sample)?.design;
    let mut sums = vec![Gram::zeros(design.width); clusters.len()];
    for (row, observation) in design.rows().zip(sample) {
        sums[clusters[&observation.cluster]].add_row(row, 1.0);
    }
    let stream = |number: usize| {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(number as u64);
        rng
    };

    let once = vec![1.0; sums.len()];
    let observed =
        gains(&sums, &once, design.width, &mut stream(0)).ok_or(Undefined::ConstantOutcome)?;
    let draws = (1..resamples + 1).into_par_iter().filter_map(|number| {
        let (mut rng, mut copies) = (stream(number), vec![0.0; sums.len()]);
        for _ in 0..sums.len() {
            copies[rng.random_range(0..sums.len())] += 1.0;
        }
        mean(&gains(&sums, &copies, design.width, &mut rng)?)
    });
    Ok(HeldOutGain {
        gain: from_draws(mean(&observed).unwrap_or_default(), draws.collect())?,
        range: [f64::min, f64::max].map(|pick| observed.iter().copied().fold(observed[0], pick)),
    })
}

/// The gain under each deal, with each cluster counted `copies` times.
fn gains(sums: &[Gram], copies: &[f64], width: usize, rng: &mut ChaCha8Rng) -> Option<Vec<f64>> {
    let mut present: Vec<usize> =
        (0..sums.len()).filter(|&cluster| copies[cluster] > 0.0).collect();
    let pooled = |clusters: &mut dyn Iterator<Item = &usize>| {
        let mut pooled = Gram::zeros(width);
        clusters.for_each(|&cluster| pooled.add(&sums[cluster], copies[cluster]));
        pooled
    };
    let (all, outcome) = (pooled(&mut present.iter()), width - 1);
    let squares = all.row(outcome)[outcome];
    let variation = squares - all.row(outcome)[0].powi(2) / all.row(0)[0];
    if present.len() < 2 || variation <= 1e-12 * squares {
        return None;
    }

    let folds = FOLDS.min(present.len());
    let deals = (0..ASSIGNMENTS).map(|_| {
        present.shuffle(rng);
        let held_out: Vec<Gram> =
            (0..folds).map(|fold| pooled(&mut present[fold..].iter().step_by(folds))).collect();
        let saved = (0..folds).map(|fold| {
            // Summed, not subtracted from `all`, so that a column absent here is exactly zero.
            let mut training = Gram::zeros(width);
            (0..folds)
                .filter(|&other| other != fold)
                .for_each(|other| training.add(&held_out[other], 1.0));
            let factor = training.factor();
            let error = |columns: usize| {
                let mut residual = factor.regress(outcome, columns);
                residual.resize(outcome, 0.0);
                residual.push(-1.0);
                held_out[fold].squares(&residual)
            };
            error(outcome - 1) - error(outcome)
        });
        saved.sum::<f64>() / variation
    });
    Some(deals.collect())
}
