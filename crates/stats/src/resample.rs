//! Jackknife, bootstrap and permutation. Each draw has a random stream of its own, so it does not
//! matter which thread takes it.

use std::collections::BTreeMap;

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::{Inference, Levels, Undefined, mean, quantile, sorted, standard_deviation};

pub const LEAST_CLUSTERS: usize = 3;
/// Past this many clusters the jackknife leaves out several at a time, which keeps it linear.
const MOST_JACKKNIFE_BLOCKS: usize = 500;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resampling {
    Jackknife,
    Bootstrap { draws: usize, seed: u64 },
}

impl Resampling {
    /// `statistic` is given how many copies of each cluster to count.
    pub(crate) fn infer(
        self,
        clusters: usize,
        statistic: impl Fn(&[f64]) -> Result<f64, Undefined> + Sync,
    ) -> Result<Inference, Undefined> {
        if clusters < LEAST_CLUSTERS {
            return Err(Undefined::TooFewClusters);
        }
        let estimate = statistic(&vec![1.0; clusters])?;
        if let Self::Bootstrap { draws, seed } = self {
            let draws = bootstrap(clusters, draws, seed, |copies, _| statistic(copies).ok());
            return Inference::from_draws(estimate, draws);
        }
        let blocks = clusters.min(MOST_JACKKNIFE_BLOCKS);
        let without = |block: usize| {
            let copies: Vec<f64> = (0..clusters).map(|c| f64::from(c % blocks != block)).collect();
            statistic(&copies).ok()
        };
        let left_out: Option<Vec<f64>> = (0..blocks).into_par_iter().map(without).collect();
        Ok(Inference::from_jackknife(estimate, &left_out.ok_or(Undefined::RestsOnOneCluster)?))
    }
}

pub fn stream(seed: u64, number: usize) -> ChaCha8Rng {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    rng.set_stream(number as u64);
    rng
}

/// Draws the clusters with replacement, and keeps the draws on which `statistic` is defined.
pub fn bootstrap<T: Send>(
    clusters: usize,
    draws: usize,
    seed: u64,
    statistic: impl Fn(&[f64], &mut ChaCha8Rng) -> Option<T> + Sync,
) -> Vec<T> {
    let draw = |number: usize| {
        let (mut rng, mut copies) = (stream(seed, number), vec![0.0; clusters]);
        (0..clusters).for_each(|_| copies[rng.random_range(0..clusters)] += 1.0);
        statistic(&copies, &mut rng)
    };
    (1..draws + 1).into_par_iter().filter_map(draw).collect()
}

/// Shuffles whole clusters among those of the same size and `kind`, and keeps the draws on which
/// `statistic` is defined. It is given, for each row, the row whose place it takes.
pub fn permutations<T: Send>(
    clusters: &Levels,
    kinds: &Levels,
    draws: usize,
    seed: u64,
    statistic: impl Fn(&[usize]) -> Option<T> + Sync,
) -> Vec<T> {
    let mut alike: BTreeMap<_, Vec<Vec<usize>>> = BTreeMap::new();
    for rows in clusters.members() {
        alike.entry((kinds.of_row[rows[0]], rows.len())).or_default().push(rows);
    }
    let draw = |number: usize| {
        let (mut rng, mut order) = (stream(seed, number), vec![0; clusters.of_row.len()]);
        for clusters in alike.values() {
            let mut shuffled = Vec::from_iter(clusters);
            shuffled.shuffle(&mut rng);
            let moves = clusters.iter().flatten().zip(shuffled.into_iter().flatten());
            moves.for_each(|(&row, &other)| order[row] = other);
        }
        statistic(&order)
    };
    (1..draws + 1).into_par_iter().filter_map(draw).collect()
}

/// A statistic beside what shuffling gave.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Permutation {
    /// (1 + hits) / (1 + draws), where a hit is at least as large as what was observed.
    pub p: f64,
    pub p_is_bound: bool,
    pub null_mean: f64,
    pub null_sd: f64,
    pub null_range95: [f64; 2],
}

impl Permutation {
    pub fn of(observed: f64, null: impl IntoIterator<Item = f64>) -> Result<Self, Undefined> {
        let null = sorted(null);
        let (null_mean, null_sd) =
            mean(&null).zip(standard_deviation(&null)).ok_or(Undefined::TooFewDraws)?;
        let hits = null.iter().filter(|&&value| value >= observed - 1e-12).count();
        Ok(Self {
            p: (1 + hits) as f64 / (1 + null.len()) as f64,
            p_is_bound: hits == 0,
            null_mean,
            null_sd,
            null_range95: [0.025, 0.975].map(|p| quantile(&null, p)),
        })
    }
}
