//! Jackknife, bootstrap and permutation. Each draw has a random stream of its own, so it does not
//! matter which thread takes it.

use std::collections::BTreeMap;

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::inference::Spread;
use crate::{
    Inference, Levels, Undefined, mean, quantile, sorted, standard_deviation, standard_error,
};

pub const LEAST_CLUSTERS: usize = 3;
/// Past this many clusters the jackknife leaves out several at a time, which keeps it linear.
const MOST_JACKKNIFE_BLOCKS: usize = 500;
const LEAST_IN_SIZE_CLASS: usize = 6;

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
        let Self::Bootstrap { draws, seed } = self else {
            return Ok(jackknife(clusters, statistic)?.inference());
        };
        let estimate = whole(clusters, &statistic)?;
        let draws = bootstrap(clusters, draws, seed, |copies, _| statistic(copies).ok());
        Inference::from_draws(estimate, draws)
    }
}

fn whole(
    clusters: usize,
    statistic: impl Fn(&[f64]) -> Result<f64, Undefined>,
) -> Result<f64, Undefined> {
    if clusters < LEAST_CLUSTERS {
        Err(Undefined::TooFewClusters)
    } else {
        statistic(&vec![1.0; clusters])
    }
}

/// Leaves out each of G clusters in turn, which gives G − 1 degrees of freedom.
pub fn jackknife(
    clusters: usize,
    statistic: impl Fn(&[f64]) -> Result<f64, Undefined> + Sync,
) -> Result<Spread, Undefined> {
    let (estimate, blocks) = (whole(clusters, &statistic)?, clusters.min(MOST_JACKKNIFE_BLOCKS));
    let without = |block: usize| {
        let copies: Vec<f64> = (0..clusters).map(|c| f64::from(c % blocks != block)).collect();
        statistic(&copies).ok()
    };
    let left_out: Option<Vec<f64>> = (0..blocks).into_par_iter().map(without).collect();
    let error =
        left_out.and_then(|values| standard_error(&values)).ok_or(Undefined::RestsOnOneCluster)?;
    let freedom = blocks as f64 - 1.0;
    Ok(Spread { estimate, error: freedom * error, freedom })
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

/// Shuffles whole clusters among those of the same `kind` and size, and keeps the draws on which
/// `statistic` is defined. It is given, for each row, the row whose place it takes.
///
/// Clusters of a rare size mix with the next larger, so that they move too. A cluster still draws
/// on one other alone, skipping or repeating rows: splitting clusters up gave false positives.
pub fn permutations<T: Send>(
    clusters: &Levels,
    kinds: &Levels,
    draws: usize,
    seed: u64,
    statistic: impl Fn(&[usize]) -> Option<T> + Sync,
) -> Vec<T> {
    let mut by_kind: BTreeMap<usize, Vec<Vec<usize>>> = BTreeMap::new();
    clusters
        .members()
        .into_iter()
        .for_each(|rows| by_kind.entry(kinds.of_row[rows[0]]).or_default().push(rows));
    let alike = Vec::from_iter(by_kind.into_values().flat_map(size_classes));
    let draw = |number: usize| {
        let (mut rng, mut order) = (stream(seed, number), vec![0; clusters.of_row.len()]);
        for clusters in &alike {
            let mut shuffled = Vec::from_iter(clusters);
            shuffled.shuffle(&mut rng);
            for (rows, others) in clusters.iter().zip(shuffled) {
                let start =
                    if rows.len() == others.len() { 0 } else { rng.random_range(0..others.len()) };
                let moves = rows.iter().zip(others.iter().cycle().skip(start));
                moves.for_each(|(&row, &other)| order[row] = other);
            }
        }
        statistic(&order)
    };
    (1..draws + 1).into_par_iter().filter_map(draw).collect()
}

fn size_classes(mut clusters: Vec<Vec<usize>>) -> Vec<Vec<Vec<usize>>> {
    clusters.sort_by_key(Vec::len);
    let (mut classes, mut open) = (Vec::new(), Vec::new());
    let mut left = clusters.len();
    for same_size in clusters.chunk_by(|a, b| a.len() == b.len()) {
        open.extend_from_slice(same_size);
        left -= same_size.len();
        if left == 0 || open.len().min(left) >= LEAST_IN_SIZE_CLASS {
            classes.push(std::mem::take(&mut open));
        }
    }
    classes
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
