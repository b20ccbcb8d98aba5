use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Cell, SlotMeans};
use crate::plan::{Confidence, Effect, VerdictId};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    TrainedLogp,
    EmissionRate,
    LogpShift,
    MarginShift,
}

impl Outcome {
    pub const ALL: [Self; 4] =
        [Self::TrainedLogp, Self::EmissionRate, Self::LogpShift, Self::MarginShift];

    pub fn name(self) -> &'static str {
        self.label().split(',').next().unwrap_or_default()
    }

    /// The name with its unit.
    pub fn label(self) -> &'static str {
        match self {
            Self::TrainedLogp => "Trained log-probability, nats",
            Self::EmissionRate => "Emission rate",
            Self::LogpShift => "Log-probability shift, nats",
            Self::MarginShift => "Margin shift, logits",
        }
    }

    pub fn of(self, cell: &Cell) -> Option<f64> {
        let read = |value: fn(SlotMeans) -> f64| cell.own.map(value);
        match self {
            Self::TrainedLogp => read(|means| means.trained_logp),
            Self::EmissionRate => Some(cell.emission_rate),
            Self::LogpShift => read(|means| means.logp_shift),
            Self::MarginShift => read(|means| means.margin_shift),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub estimate: f64,
    pub ci95: [f64; 2],
    pub p: f64,
    /// `p` is the least that the resamples can show, so read it as "at most".
    pub p_is_bound: bool,
}

impl Estimate {
    pub fn covers_zero(&self) -> bool {
        self.ci95[0] <= 0.0 && 0.0 <= self.ci95[1]
    }

    /// For example "0.53 [0.41, 0.64]".
    pub fn in_words(&self) -> String {
        let [low, high] = self.ci95;
        format!("{:.2} [{low:.2}, {high:.2}]", self.estimate).replace('-', "−")
    }
}

/// The prior's effect on one outcome, with source and similarity held fixed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OutcomeStatistics {
    pub cells: usize,
    pub groups: usize,
    pub partial_spearman: Option<Estimate>,
    /// For the two shifts, the partial Spearman's p after Holm's correction.
    pub holm_p: Option<f64>,
    pub delta_cv_r2: Option<Estimate>,
    /// The least and the most that one fold assignment gave.
    pub delta_cv_r2_range: Option<[f64; 2]>,
    pub pinned_fit: Option<Estimate>,
    pub effect: Effect,
    /// Why a statistic is missing.
    pub not_computed: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub id: VerdictId,
    pub text: String,
    pub max_confidence: Confidence,
    /// The zero-based row of the decision table that fired, if the table was reached.
    pub row: Option<usize>,
}

/// The verdict again, on another view of the cells.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stability {
    pub check: String,
    pub cells: usize,
    pub verdict: VerdictId,
    pub holds: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Analysis {
    pub verdict: Verdict,
    pub outcomes: BTreeMap<Outcome, OutcomeStatistics>,
    pub stability: Vec<Stability>,
    pub cells: usize,
    pub groups: usize,
    /// What a reader must know beside the verdict.
    pub caveats: Vec<String>,
}
