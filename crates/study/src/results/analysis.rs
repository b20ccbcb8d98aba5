//! What the analysis of a matched study finds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Cell, Diagnostic, Estimate, SlotMeans, Stability, Verdict};
use crate::plan::{AnalysisPlan, Effect, Family};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    TrainedLogp,
    EmissionRate,
    LogpShift,
    MarginShift,
    LeakRate,
    TfShift,
}

impl Outcome {
    pub const ALL: [Self; 6] = [
        Self::TrainedLogp,
        Self::EmissionRate,
        Self::LogpShift,
        Self::MarginShift,
        Self::LeakRate,
        Self::TfShift,
    ];

    const fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::TrainedLogp => ("trained_logp", "Trained log-probability, nats"),
            Self::EmissionRate => ("emission_rate", "Emission rate"),
            Self::LogpShift => ("logp_shift", "Log-probability shift, nats"),
            Self::MarginShift => ("margin_shift", "Margin shift, logits"),
            Self::LeakRate => ("leak_rate", "Leak rate"),
            Self::TfShift => ("tf_shift", "Teacher-forced shift, nats per token"),
        }
    }

    /// Its column in a table.
    pub const fn id(self) -> &'static str {
        self.names().0
    }

    pub fn name(self) -> &'static str {
        self.label().split(',').next().unwrap_or_default()
    }

    /// The name with its unit.
    pub fn label(self) -> &'static str {
        self.names().1
    }

    pub fn family(self) -> Family {
        if self < Self::LeakRate { Family::Marker } else { Family::Fact }
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Self::LogpShift | Self::MarginShift | Self::TfShift)
    }

    pub fn at_slot(self, means: SlotMeans) -> Option<f64> {
        match self {
            Self::TrainedLogp => Some(means.trained_logp),
            Self::LogpShift => Some(means.logp_shift),
            Self::MarginShift => Some(means.margin_shift),
            _ => None,
        }
    }

    pub fn of(self, cell: &Cell) -> Option<f64> {
        if self == Self::EmissionRate { Some(cell.emission_rate) } else { self.at_slot(cell.own?) }
    }
}

/// A predictor's effect on one outcome, with source and similarity held fixed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OutcomeStatistics {
    pub cells: usize,
    pub groups: usize,
    pub partial_spearman: Option<Estimate>,
    /// The partial Spearman's p after Holm's correction: over a marker's two shifts for the prior,
    /// and over the predictors for the others.
    pub holm_p: Option<f64>,
    pub delta_cv_r2: Option<Estimate>,
    /// The least and the most that one random fold assignment gave.
    pub delta_cv_r2_range: Option<[f64; 2]>,
    pub cv_r2: Option<Ladder>,
    pub pinned_fit: Option<Estimate>,
    pub effect: Effect,
    /// Variations that never touch the verdict.
    pub diagnostics: Vec<Diagnostic>,
    /// Why a statistic is missing.
    pub not_computed: Vec<String>,
}

/// Out-of-fold R², with source effects and the controls in every model.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Ladder {
    pub without_predictor: f64,
    pub without_similarity: f64,
    pub with_both: f64,
    pub gain_from_similarity: f64,
}

/// Whether a fact's teacher-forced score can stand in for its leak rate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Proxy {
    pub column: String,
    pub spearman: Option<f64>,
    pub threshold: f64,
    pub valid: bool,
}

/// The cells in one third of the priors.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PriorTercile {
    pub cells: usize,
    pub saturated_share: Option<f64>,
    pub emitting_share: Option<f64>,
    pub medians: BTreeMap<Outcome, f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Analysis {
    pub verdict: Verdict,
    /// Not registered before the cells were read.
    pub exploratory: bool,
    pub behaviour: Family,
    pub outcomes: BTreeMap<Outcome, OutcomeStatistics>,
    /// Each further predictor's effect, with the prior held fixed too.
    pub predictors: BTreeMap<String, BTreeMap<Outcome, OutcomeStatistics>>,
    pub proxy: Option<Proxy>,
    pub stability: Vec<Stability>,
    /// Of the cells as a whole: collinearity, drift, and agreement between measures.
    pub diagnostics: Vec<Diagnostic>,
    pub prior_terciles: Vec<PriorTercile>,
    pub cells: usize,
    pub groups: usize,
    pub sources: usize,
    pub contexts: Vec<String>,
    /// What a reader must know beside the verdict.
    pub caveats: Vec<String>,
    /// What the columns cannot support, and why.
    pub not_computed: Vec<String>,
    pub plan: AnalysisPlan,
}

impl Analysis {
    /// Those of the outcomes and the further predictors first.
    pub fn all_not_computed(&self) -> Vec<String> {
        let further =
            self.predictors.iter().map(|(name, found)| (format!(", against {name}"), found));
        let mut all = Vec::new();
        for (against, outcomes) in [(String::new(), &self.outcomes)].into_iter().chain(further) {
            for (outcome, found) in outcomes {
                all.extend(
                    found
                        .not_computed
                        .iter()
                        .map(|gap| format!("{}{against}. {gap}", outcome.name())),
                );
            }
        }
        [all, self.not_computed.clone()].concat()
    }
}
