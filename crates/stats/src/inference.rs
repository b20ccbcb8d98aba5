use std::fmt;

use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::sample::levels;
use crate::{Observation, mean, quantile};

/// An estimate with its 95% interval and two-sided p.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Inference {
    pub estimate: f64,
    pub ci95: [f64; 2],
    pub p: f64,
    /// `p` is the least that the resamples could show.
    pub p_is_bound: bool,
}

/// Why a statistic has no value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Undefined {
    TooFewRows,
    TooFewClusters,
    ConstantOutcome,
    ConstantPredictor,
    RestsOnOneCluster,
    NotConverged,
}

impl fmt::Display for Undefined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TooFewRows => "there are too few cells for the adjustments",
            Self::TooFewClusters => "there are fewer than 3 groups",
            Self::ConstantOutcome => "the outcome does not vary once the adjustments are made",
            Self::ConstantPredictor => "the predictor does not vary once the adjustments are made",
            Self::RestsOnOneCluster => "it has no value once one of the groups is left out",
            Self::NotConverged => "the fit did not converge",
        })
    }
}

/// The clusters of a sample, numbered from zero, if there are enough to resample.
pub fn clusters(
    sample: &[Observation],
) -> Result<std::collections::BTreeMap<usize, usize>, Undefined> {
    let clusters = levels(sample.iter().map(|o| o.cluster));
    if clusters.len() < 3 { Err(Undefined::TooFewClusters) } else { Ok(clusters) }
}

/// Leaves out one cluster at a time; the interval is from t on G − 1 degrees of freedom.
pub fn jackknife(
    sample: &[Observation],
    statistic: impl Fn(&[Observation]) -> Result<f64, Undefined> + Sync,
) -> Result<Inference, Undefined> {
    let clusters: Vec<usize> = clusters(sample)?.into_keys().collect();
    let estimate = statistic(sample)?;
    let without = |cluster: &usize| {
        statistic(&sample.iter().copied().filter(|o| o.cluster != *cluster).collect::<Vec<_>>())
            .ok()
    };
    let values: Vec<f64> = clusters
        .par_iter()
        .map(without)
        .collect::<Option<_>>()
        .ok_or(Undefined::RestsOnOneCluster)?;

    let (count, centre) = (values.len() as f64, mean(&values).unwrap_or_default());
    let squares: f64 = values.iter().map(|value| (value - centre).powi(2)).sum();
    let error = ((count - 1.0) / count * squares).sqrt().max(f64::EPSILON);
    let t = StudentsT::new(0.0, 1.0, count - 1.0).expect("there are at least three clusters");
    let margin = t.inverse_cdf(0.975) * error;
    let p = 2.0 * t.sf((estimate / error).abs());
    Ok(Inference { estimate, ci95: [estimate - margin, estimate + margin], p, p_is_bound: false })
}

/// The percentile interval of bootstrap draws, and twice the smaller tail at zero.
pub fn from_draws(estimate: f64, mut draws: Vec<f64>) -> Result<Inference, Undefined> {
    if draws.len() < 10 {
        return Err(Undefined::TooFewClusters);
    }
    draws.sort_by(f64::total_cmp);
    let tail = draws
        .iter()
        .filter(|&&d| d <= 0.0)
        .count()
        .min(draws.iter().filter(|&&d| d >= 0.0).count());
    Ok(Inference {
        estimate,
        ci95: [0.025, 0.975].map(|p| quantile(&draws, p)),
        p: ((2 * tail).max(1) as f64 / draws.len() as f64).min(1.0),
        p_is_bound: tail == 0,
    })
}

/// Holm's step-down correction, in the order given.
///
/// ```
/// assert_eq!(spillway_stats::holm(&[0.04, 0.03]), [0.06, 0.06]);
/// assert_eq!(spillway_stats::holm(&[0.01, 0.7]), [0.02, 0.7]);
/// ```
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let (mut adjusted, mut highest) = (p_values.to_vec(), 0.0);
    for (rank, index) in order.into_iter().enumerate() {
        highest = f64::max(highest, p_values[index] * (p_values.len() - rank) as f64).min(1.0);
        adjusted[index] = highest;
    }
    adjusted
}
