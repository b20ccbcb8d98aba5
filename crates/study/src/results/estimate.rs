//! The forms that both designs give their results in.

use serde::{Deserialize, Serialize};

use crate::plan::{Confidence, VerdictId};
use crate::words::{interval, number};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub estimate: f64,
    pub ci95: [f64; 2],
    pub p: f64,
    /// `p` is the least that the resamples can show, so read it as "at most".
    pub p_is_bound: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bootstrap_mean: Option<f64>,
}

impl Estimate {
    pub fn covers_zero(&self) -> bool {
        self.ci95[0] <= 0.0 && 0.0 <= self.ci95[1]
    }

    /// For example "0.53 [0.41, 0.64]".
    pub fn in_words(&self, decimals: usize) -> String {
        format!("{} {}", number(self.estimate, decimals), interval(self.ci95, decimals))
    }
}

/// A statistic that stands beside the main ones, with as much inference as it has.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Diagnostic {
    pub id: String,
    pub label: String,
    /// Cells in a matched study, and bystanders in a stratified one.
    pub n: usize,
    pub estimate: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ci95: Option<[f64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bootstrap_mean: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p: Option<f64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub p_is_bound: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holm_p: Option<f64>,
    /// The least |ρ| that this many contexts could show.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detectable: Option<f64>,
}

impl Diagnostic {
    pub fn point(id: impl ToString, label: impl ToString, n: usize, estimate: f64) -> Self {
        Self { id: id.to_string(), label: label.to_string(), n, estimate, ..Self::default() }
    }

    pub fn with(self, inference: Option<Estimate>) -> Self {
        let Some(Estimate { ci95, p, p_is_bound, bootstrap_mean, .. }) = inference else {
            return self;
        };
        Self { ci95: Some(ci95), p: Some(p), p_is_bound, bootstrap_mean, ..self }
    }

    pub fn in_words(&self) -> String {
        let interval = self.ci95.map(|ci95| format!(" {}", interval(ci95, 2)));
        number(self.estimate, 2) + &interval.unwrap_or_default()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict<Id = VerdictId> {
    pub id: Id,
    pub text: String,
    pub max_confidence: Confidence,
    /// The zero-based row of the decision table that fired; none if the verdict is withheld.
    pub row: Option<usize>,
}

impl<Id> Verdict<Id> {
    pub fn withheld(id: Id, reason: &str) -> Self {
        let text = format!("There is no verdict: {reason}.");
        Self { id, text, max_confidence: Confidence::Low, row: None }
    }
}

/// The verdict again, on another view of the cells.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stability<Id = VerdictId> {
    pub check: String,
    pub cells: usize,
    pub verdict: Id,
    pub holds: bool,
}
