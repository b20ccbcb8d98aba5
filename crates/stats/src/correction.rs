//! A rate as it would be if a person had labelled every row, from a random sample that they did.

use rand_distr::{Beta, Binomial, Distribution};
use rayon::prelude::*;

use crate::resample::stream;
use crate::{quantile, sorted};

const DRAWS: usize = 2_000;

/// A stratum of rows, and a simple random sample of it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Audited {
    pub rows: usize,
    pub sampled: usize,
    /// Those of the sample that are truly positive.
    pub positive: f64,
}

/// How the judge does on rows that are truly positive, and on the others.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ErrorRates {
    pub sensitivity: f64,
    pub specificity: f64,
}

impl ErrorRates {
    /// Rogan and Gladen's (rate + specificity − 1) / (sensitivity + specificity − 1), kept within
    /// 0 and 1. Undefined for a judge that is no better than chance.
    ///
    /// ```
    /// let judge = spillway_stats::ErrorRates { sensitivity: 0.75, specificity: 0.875 };
    /// assert_eq!([0.4375, 0.1].map(|rate| judge.correct(rate)), [Some(0.5), Some(0.0)]);
    /// ```
    pub fn correct(self, rate: f64) -> Option<f64> {
        let lead = self.sensitivity + self.specificity - 1.0;
        (lead > 1e-12).then(|| ((rate + self.specificity - 1.0) / lead).clamp(0.0, 1.0))
    }
}

/// The positives in each of two strata: the rows that were judged positive, and all else.
pub struct Corrected {
    rows: [f64; 2],
    estimate: [f64; 2],
    draws: Vec<[f64; 2]>,
    seed: u64,
}

impl Corrected {
    /// Each draw takes a stratum's rate from its Jeffreys posterior, and applies that to the rows
    /// outside the sample. None while a stratum that has rows has no sample.
    pub fn of(strata: [Audited; 2], seed: u64) -> Option<Self> {
        let any = strata.iter().any(|stratum| stratum.rows > 0);
        if !any || strata.iter().any(|stratum| stratum.rows > 0 && stratum.sampled == 0) {
            return None;
        }
        let draw = |number: usize| {
            let mut rng = stream(seed, number);
            strata.map(|Audited { rows, sampled, positive }| {
                let rate = jeffreys(positive, sampled).sample(&mut rng);
                let rest =
                    Binomial::new((rows - sampled) as u64, rate).expect("a rate is a probability");
                positive + rest.sample(&mut rng) as f64
            })
        };
        Some(Self {
            rows: strata.map(|stratum| stratum.rows as f64),
            estimate: strata.map(|s| s.rows as f64 * s.positive / s.sampled.max(1) as f64),
            draws: (0..DRAWS).into_par_iter().map(draw).collect(),
            seed,
        })
    }

    fn rate_of(&self, positives: [f64; 2]) -> f64 {
        (positives[0] + positives[1]) / (self.rows[0] + self.rows[1])
    }

    fn errors_of(&self, positives @ [found, missed]: [f64; 2]) -> Option<ErrorRates> {
        let negatives = [0, 1].map(|stratum| self.rows[stratum] - positives[stratum]);
        let (sensitivity, specificity) =
            (found / (found + missed), negatives[1] / (negatives[0] + negatives[1]));
        (sensitivity + specificity).is_finite().then_some(ErrorRates { sensitivity, specificity })
    }

    /// The sample's rates, weighted by their strata's sizes.
    pub fn rate(&self) -> f64 {
        self.rate_of(self.estimate)
    }

    pub fn ci95(&self) -> [f64; 2] {
        around(self.rate(), self.draws.iter().map(|&draw| self.rate_of(draw)))
    }

    /// None unless the sample has both true positives and true negatives.
    pub fn errors(&self) -> Option<ErrorRates> {
        self.errors_of(self.estimate)
    }

    /// Those of the draws that give the ends of the rate's interval.
    pub fn errors_at_ends(&self) -> [Option<ErrorRates>; 2] {
        self.ci95().map(|end| {
            let distance = |draw: &&[f64; 2]| (self.rate_of(**draw) - end).abs();
            self.errors_of(*self.draws.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)))?)
        })
    }

    /// A part's rate, from its rows that were judged positive and all its rows, by the error rates
    /// of the whole. Each draw behind its 95% interval also takes that rate from its Jeffreys posterior.
    pub fn of_part(&self, positive: usize, rows: usize) -> Option<(f64, [f64; 2])> {
        let estimate =
            self.errors().filter(|_| rows > 0)?.correct(positive as f64 / rows as f64)?;
        let (posterior, mut rng) = (jeffreys(positive as f64, rows), stream(self.seed, DRAWS));
        let draws = self
            .draws
            .iter()
            .filter_map(|&draw| self.errors_of(draw)?.correct(posterior.sample(&mut rng)));
        Some((estimate, around(estimate, draws)))
    }
}

fn jeffreys(positive: f64, rows: usize) -> Beta<f64> {
    Beta::new(positive + 0.5, rows as f64 - positive + 0.5).expect("its shapes are positive")
}

/// The middle 95% of the draws. With no error in a sample they all lie on one side of the estimate,
/// so the interval is stretched to reach it.
pub(crate) fn around(estimate: f64, draws: impl Iterator<Item = f64>) -> [f64; 2] {
    let draws = sorted(draws.chain([estimate]));
    [quantile(&draws, 0.025).min(estimate), quantile(&draws, 0.975).max(estimate)]
}

/// How many more labels would halve the interval, if they fell as those so far have.
pub fn labels_to_halve(strata: [Audited; 2], seed: u64) -> Option<usize> {
    let width = |strata| {
        Corrected::of(strata, seed).map(|found| found.ci95()).map(|[low, high]| high - low)
    };
    let wanted = width(strata).filter(|width| *width > 0.0)? / 2.0;
    // The audit draws from both strata alike, until one runs out.
    let with = |each: usize| {
        strata.map(|old| {
            let sampled = old.rows.min(old.sampled + each);
            Audited {
                sampled,
                positive: old.positive * sampled as f64 / old.sampled.max(1) as f64,
                ..old
            }
        })
    };
    let [mut few, mut enough] = [0, strata[0].rows.max(strata[1].rows)];
    while enough - few > 1 + enough / 50 {
        let middle = (((few + 1) * enough) as f64).sqrt() as usize;
        let middle = middle.clamp(few + 1, enough - 1);
        if width(with(middle))? <= wanted { enough = middle } else { few = middle }
    }
    Some(with(enough).iter().zip(strata).map(|(new, old)| new.sampled - old.sampled).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    const STRATA: [Audited; 2] = [
        Audited { rows: 100_000, sampled: 100, positive: 80.0 },
        Audited { rows: 900_000, sampled: 100, positive: 10.0 },
    ];

    #[test]
    fn strata_are_weighted_by_size_and_the_error_rates_give_the_pooled_rate_back() {
        let found = Corrected::of(STRATA, 1).unwrap();
        assert!((found.rate() - 0.17).abs() < 1e-12);
        assert!((found.errors().unwrap().sensitivity - 8.0 / 17.0).abs() < 1e-12);
        let [few, many] = [10, 10_000].map(|rows| found.of_part(rows / 10, rows).unwrap());
        assert!((few.0 - 0.17).abs() < 1e-12 && few.1[1] > 0.5 && many.1[1] < 0.25);
        assert!(Corrected::of([STRATA[0], Audited { rows: 5, ..Audited::default() }], 1).is_none());
    }

    #[test]
    fn halving_takes_about_three_times_as_many_again_and_a_full_audit_leaves_no_doubt() {
        assert!((500..720).contains(&labels_to_halve(STRATA, 1).unwrap()));
        let all = STRATA.map(|stratum| Audited { rows: 100, ..stratum });
        assert_eq!(Corrected::of(all, 1).unwrap().ci95(), [0.45; 2]);
        assert_eq!(labels_to_halve(all, 1), None);
    }
}
