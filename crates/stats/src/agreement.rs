//! How well two raters agree, over all the rows that a stratified sample stands for.

use rand_distr::{Distribution, Gamma};
use rayon::prelude::*;

use crate::correction::around;
use crate::resample::stream;

const DRAWS: usize = 1_000;

/// One row of the sample.
#[derive(Debug, Clone, Copy)]
pub struct Rated {
    pub stratum: usize,
    /// The reference's label and the other's, each below the number of labels.
    pub labels: [usize; 2],
}

/// Each row counts for its stratum's size over the number sampled from it.
pub struct Agreement {
    labels: usize,
    sizes: Vec<usize>,
    /// For each stratum, the sample's confusion matrix, row by row.
    counts: Vec<Vec<f64>>,
    shares: Vec<f64>,
}

impl Agreement {
    /// None while a stratum that has rows has no sample.
    pub fn of(sample: &[Rated], sizes: &[usize], labels: usize) -> Option<Self> {
        let mut counts = vec![vec![0.0; labels * labels]; sizes.len()];
        sample
            .iter()
            .for_each(|row| counts[row.stratum][row.labels[0] * labels + row.labels[1]] += 1.0);
        let is_sampled =
            |(size, own): (&usize, &Vec<f64>)| *size == 0 || own.iter().any(|&count| count > 0.0);
        (!sample.is_empty() && sizes.iter().zip(&counts).all(is_sampled)).then(|| Self {
            labels,
            sizes: sizes.to_vec(),
            shares: weighted(&counts, sizes),
            counts,
        })
    }

    /// The share of all rows on which they agree.
    pub fn share(&self) -> f64 {
        (0..self.labels).map(|label| self.shares[label * (self.labels + 1)]).sum()
    }

    /// Precision and recall, each undefined if the label was not given on that side.
    pub fn of_label(&self, label: usize) -> [Option<f64>; 2] {
        let both = self.shares[label * (self.labels + 1)];
        let [reference, other] = margins(&self.shares, self.labels, label);
        [other, reference].map(|given| (given > 0.0).then(|| both / given))
    }

    /// Cohen's κ, with a 95% interval from Dirichlet draws of each stratum's matrix. Their prior is
    /// one row spread over its cells, so that a small sample without a clash still leaves doubt.
    /// Undefined if both gave one and the same label throughout.
    pub fn kappa(&self, seed: u64) -> Option<(f64, [f64; 2])> {
        let estimate = kappa(&self.shares, self.labels)?;
        let prior = 1.0 / self.shares.len() as f64;
        let draw = |number: usize| {
            let mut rng = stream(seed, number);
            let mut drawn = self.counts.clone();
            for count in drawn.iter_mut().flatten() {
                *count = Gamma::new(*count + prior, 1.0)
                    .expect("its shape is positive")
                    .sample(&mut rng);
            }
            kappa(&weighted(&drawn, &self.sizes), self.labels)
        };
        let draws: Vec<f64> = (0..DRAWS).into_par_iter().filter_map(draw).collect();
        Some((estimate, around(estimate, draws.into_iter())))
    }
}

fn weighted(counts: &[Vec<f64>], sizes: &[usize]) -> Vec<f64> {
    let (mut shares, all) = (vec![0.0; counts[0].len()], sizes.iter().sum::<usize>() as f64);
    for (own, &size) in counts.iter().zip(sizes).filter(|(_, size)| **size > 0) {
        let weight = size as f64 / all / own.iter().sum::<f64>();
        shares.iter_mut().zip(own).for_each(|(share, count)| *share += weight * count);
    }
    shares
}

/// How often the reference gave a label, and how often the other did.
fn margins(shares: &[f64], labels: usize, label: usize) -> [f64; 2] {
    [shares[label * labels..][..labels].iter().sum(), shares[label..].iter().step_by(labels).sum()]
}

fn kappa(shares: &[f64], labels: usize) -> Option<f64> {
    let observed: f64 = shares.iter().step_by(labels + 1).sum();
    let chance: f64 =
        (0..labels).map(|label| margins(shares, labels, label).iter().product::<f64>()).sum();
    (chance < 1.0 - 1e-12).then(|| (observed - chance) / (1.0 - chance))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(cells: &[(usize, [usize; 2], usize)]) -> Vec<Rated> {
        cells
            .iter()
            .flat_map(|&(stratum, labels, count)| vec![Rated { stratum, labels }; count])
            .collect()
    }

    #[test]
    fn a_sample_rich_in_one_stratum_gives_the_kappa_of_the_whole() {
        // In all: 20 and 5 where the other says 0, and 10 and 15 where it says 1, which is κ = 0.4.
        let sample = rows(&[(0, [0, 0], 20), (0, [1, 0], 5), (1, [0, 1], 2), (1, [1, 1], 3)]);
        let found = Agreement::of(&sample, &[25, 25], 2).unwrap();
        assert!(
            (found.kappa(1).unwrap().0 - 0.4).abs() < 1e-12 && (found.share() - 0.7).abs() < 1e-12
        );
        let [precision, recall] = found.of_label(0).map(Option::unwrap);
        assert!((precision - 0.8).abs() < 1e-12 && (recall - 2.0 / 3.0).abs() < 1e-12);
    }

    #[test]
    fn few_rows_without_a_clash_leave_doubt() {
        let found =
            Agreement::of(&rows(&[(0, [0, 0], 5), (1, [3, 3], 5)]), &[500, 500], 5).unwrap();
        let (kappa, [low, high]) = found.kappa(1).unwrap();
        assert!((kappa - 1.0).abs() < 1e-12 && high == kappa && low < 0.7, "{low}");
        assert_eq!(found.of_label(1), [None; 2]);
    }
}
