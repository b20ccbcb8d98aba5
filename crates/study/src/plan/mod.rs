//! The rules that are fixed before any trained model is read.

mod decision;

use serde::{Deserialize, Serialize};

pub use decision::{Confidence, DecisionRow, Effect, VerdictId, matched_table};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GatePlan {
    /// Contexts in the panel.
    pub size: usize,
    /// Width of each band's window, in cosine.
    pub window_width: f64,
    /// Contexts that each window must hold; by default a quarter of the panel.
    pub fill: Option<usize>,
    /// The least p90 − p10 of the priors in a window, in nats.
    pub min_spread: f64,
    /// The most |r(similarity, prior)| in a window.
    pub max_correlation: f64,
}

impl Default for GatePlan {
    fn default() -> Self {
        Self { size: 40, window_width: 0.06, fill: None, min_spread: 6.0, max_correlation: 0.3 }
    }
}

impl GatePlan {
    pub fn fill(&self) -> usize {
        self.fill.unwrap_or((self.size as f64 / 4.0).round_ties_even() as usize)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AnalysisPlan {
    pub seed: u64,
    pub resamples: usize,
    /// The first row that matches gives the verdict.
    pub decision_table: Vec<DecisionRow>,
}

impl Default for AnalysisPlan {
    fn default() -> Self {
        Self { seed: 42, resamples: 1000, decision_table: matched_table() }
    }
}
