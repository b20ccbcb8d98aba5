use std::collections::BTreeMap;

use crate::{mean, quantile, ranks};

/// Quantiles of the covariate at which its effect may bend.
const KNOTS: [f64; 3] = [0.25, 0.5, 0.75];

/// Every statistic here asks what `predictor` says about `outcome`, given a fixed effect for
/// each `stratum` and a linear spline in `covariate`.
#[derive(Debug, Clone, Copy)]
pub struct Observation {
    pub outcome: f64,
    pub predictor: f64,
    pub covariate: f64,
    pub stratum: usize,
    /// Observations of one cluster are resampled and held out together.
    pub cluster: usize,
    /// The true outcome is at least the one given.
    pub censored: bool,
}

pub fn ranked(sample: &[Observation]) -> Vec<Observation> {
    let column =
        |value: fn(&Observation) -> f64| ranks(&sample.iter().map(value).collect::<Vec<_>>());
    let [outcomes, predictors, covariates] =
        [column(|o| o.outcome), column(|o| o.predictor), column(|o| o.covariate)];
    let replaced = sample.iter().enumerate().map(|(i, observation)| Observation {
        outcome: outcomes[i],
        predictor: predictors[i],
        covariate: covariates[i],
        ..*observation
    });
    replaced.collect()
}

/// Numbers the distinct values from zero, in sorted order.
pub fn levels(values: impl Iterator<Item = usize>) -> BTreeMap<usize, usize> {
    let mut levels: BTreeMap<usize, usize> = values.map(|value| (value, 0)).collect();
    levels.values_mut().enumerate().for_each(|(index, level)| *level = index);
    levels
}

/// A row per observation: intercept, stratum dummies, spline, predictor, and last the outcome.
/// Numeric columns are centred, which changes no slope.
pub struct Design {
    pub width: usize,
    values: Vec<f64>,
}

impl Design {
    /// `sample` is not empty.
    pub fn new(sample: &[Observation]) -> Self {
        let strata = levels(sample.iter().map(|o| o.stratum));
        let mut covariates: Vec<f64> = sample.iter().map(|o| o.covariate).collect();
        covariates.sort_by(f64::total_cmp);
        let knots = KNOTS.map(|p| quantile(&covariates, p));
        let centred = |value: fn(&Observation) -> f64| {
            // Measured from one of its values, a constant column is exactly zero.
            let offsets: Vec<f64> = sample.iter().map(|o| value(o) - value(&sample[0])).collect();
            let mean = mean(&offsets).unwrap_or_default();
            move |index: usize| offsets[index] - mean
        };
        let (covariate, predictor, outcome) =
            (centred(|o| o.covariate), centred(|o| o.predictor), centred(|o| o.outcome));

        let mut values = Vec::new();
        for (index, observation) in sample.iter().enumerate() {
            let own = strata[&observation.stratum];
            values.extend((0..strata.len()).map(|level| f64::from(level == 0 || level == own)));
            values.push(covariate(index));
            values.extend(knots.map(|knot| (observation.covariate - knot).max(0.0)));
            values.extend([predictor(index), outcome(index)]);
        }
        Self { width: values.len() / sample.len(), values }
    }

    pub fn rows(&self) -> impl Iterator<Item = &[f64]> {
        self.values.chunks(self.width)
    }

    pub fn predictor(&self) -> usize {
        self.width - 2
    }

    pub fn outcome(&self) -> usize {
        self.width - 1
    }
}
