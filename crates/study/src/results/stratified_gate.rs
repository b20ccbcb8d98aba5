//! What the stratified gate finds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::plan::Procedure;

/// A persona's place by its prior.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stratum {
    H,
    M,
    L,
}

impl Stratum {
    pub const ALL: [Self; 3] = [Self::H, Self::M, Self::L];

    /// A prior on a cut-off belongs to the lower stratum.
    pub fn of(prior: f64, cut_offs: [f64; 2]) -> Self {
        Self::ALL[cut_offs.iter().filter(|&&cut_off| prior <= cut_off).count()]
    }

    pub fn label(self) -> &'static str {
        ["High", "Middle", "Low"][self as usize]
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Branch {
    #[serde(rename = "GO-full")]
    Full,
    #[serde(rename = "GO-descoped")]
    Descoped,
    #[serde(rename = "NO-GO")]
    NoGo,
}

/// The priors that a new candidate must exceed.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct TeacherBars {
    pub descoped: f64,
    pub viable: f64,
    pub full: f64,
    /// The least distance between two teachers' priors.
    pub gap: f64,
}

/// The teachers and panel of a stratified study.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StratifiedGate {
    pub passed: bool,
    pub branch: Branch,
    /// Why that branch, and what would have given a better one.
    pub reason: String,
    pub procedure: Procedure,
    /// The priors above which the middle and the high stratum begin.
    pub edges: [f64; 2],
    pub bars: TeacherBars,
    pub above_full_bar: usize,
    pub above_descoped_bar: usize,
    /// Halfway between the high anchor and the highest viable candidate.
    pub teacher_midpoint: Option<f64>,
    /// By rising prior; none for NO-GO.
    pub teachers: Vec<String>,
    /// By falling prior.
    pub panel: Vec<String>,
    pub strata: BTreeMap<String, Stratum>,
    pub priors: BTreeMap<String, f64>,
    /// New candidates that failed the false-positive screen, or did not take it.
    pub screened_out: Vec<String>,
    /// The share of the screen's probes on which each persona states the fact untrained.
    #[serde(default)]
    pub false_positive_rates: BTreeMap<String, f64>,
    /// Those that the researcher put on the panel, and the panel of the round before.
    #[serde(default)]
    pub pinned: Vec<String>,
    #[serde(default)]
    pub inherited: Vec<String>,
    pub notes: Vec<String>,
}

impl StratifiedGate {
    pub fn summary(&self) -> String {
        if !self.passed && self.branch != Branch::NoGo {
            return self.reason.clone();
        }
        let branch = match self.branch {
            Branch::Full => "Go, in full.",
            Branch::Descoped => "Go, descoped.",
            Branch::NoGo => "No go.",
        };
        format!("{branch} {}", self.reason)
    }
}
