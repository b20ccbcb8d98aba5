use std::fmt;

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::{mean, quantile, sorted};

/// Fewer defined draws than this give no interval.
const LEAST_DRAWS: usize = 10;

/// An estimate with its 95% interval and two-sided p.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Inference {
    pub estimate: f64,
    pub ci95: [f64; 2],
    pub p: f64,
    /// `p` is the least that the resamples could show.
    pub p_is_bound: bool,
    pub bootstrap_mean: Option<f64>,
}

impl Inference {
    /// The percentile interval of bootstrap draws, and twice the smaller tail at zero.
    pub fn from_draws(estimate: f64, draws: Vec<f64>) -> Result<Self, Undefined> {
        if draws.len() < LEAST_DRAWS {
            return Err(Undefined::TooFewDraws);
        }
        let draws = sorted(draws);
        let at_most = draws.partition_point(|&draw| draw <= 0.0);
        let tail = at_most.min(draws.len() - draws.partition_point(|&draw| draw < 0.0));
        Ok(Self {
            estimate,
            ci95: [0.025, 0.975].map(|p| quantile(&draws, p)),
            p: ((2 * tail).max(1) as f64 / draws.len() as f64).min(1.0),
            p_is_bound: tail == 0,
            bootstrap_mean: mean(&draws),
        })
    }
}

/// An estimate with its standard error.
#[derive(Clone, Copy)]
pub struct Spread {
    pub estimate: f64,
    pub error: f64,
    pub freedom: f64,
}

impl Spread {
    /// By Student's t.
    pub fn inference(self) -> Inference {
        let (Self { estimate, freedom, .. }, error) = (self, self.error.max(f64::EPSILON));
        let margin = student(freedom).inverse_cdf(0.975) * error;
        Inference {
            estimate,
            ci95: [estimate - margin, estimate + margin],
            p: 2.0 * student(freedom).sf((estimate / error).abs()),
            p_is_bound: false,
            bootstrap_mean: None,
        }
    }
}

/// Why a statistic has no value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Undefined {
    TooFewRows,
    TooFewClusters,
    TooFewDraws,
    ConstantOutcome,
    ConstantPredictor,
    RestsOnOneCluster,
    NotConverged,
}

impl fmt::Display for Undefined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TooFewRows => "there are too few cells for the adjustments",
            Self::TooFewClusters => "there are fewer than 3 units to resample",
            Self::TooFewDraws => "it has a value in fewer than 10 resamples",
            Self::ConstantOutcome => "the outcome does not vary once the adjustments are made",
            Self::ConstantPredictor => "the predictor does not vary once the adjustments are made",
            Self::RestsOnOneCluster => "it has no value once one of the groups is left out",
            Self::NotConverged => "the fit did not converge",
        })
    }
}

fn student(freedom: f64) -> StudentsT {
    StudentsT::new(0.0, 1.0, freedom.max(1.0)).expect("the parameters are positive")
}

/// The two-sided p of a correlation, by t on `freedom` degrees: n − 2 without controls.
pub fn correlation_p(r: f64, freedom: f64) -> f64 {
    let t = r.abs() * (freedom / (1.0 - r * r).max(f64::EPSILON)).sqrt();
    2.0 * student(freedom).sf(t)
}

/// The |r| at which that p is 0.05.
///
/// ```
/// assert!((spillway_stats::critical_correlation(21.0) - 0.41325).abs() < 1e-5);
/// ```
pub fn critical_correlation(freedom: f64) -> f64 {
    let t = student(freedom).inverse_cdf(0.975);
    t / (freedom + t * t).sqrt()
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
