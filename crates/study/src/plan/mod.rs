//! The rules that are fixed before any trained model is read.

mod decision;
mod stratified;

use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use decision::{Confidence, DecisionRow, Effect, VerdictId, matched_table};
pub use stratified::{Finding, Question, Rule, StratifiedPlan};

use crate::{InputError, input_error};

/// The published studies' gates and statistics, or the same with their flaws mended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Procedure {
    #[default]
    Standard,
    Published,
}

impl Procedure {
    pub fn label(self) -> &'static str {
        match self {
            Self::Standard => "standard",
            Self::Published => "published",
        }
    }
}

impl FromStr for Procedure {
    type Err = InputError;

    fn from_str(name: &str) -> Result<Self, InputError> {
        let known = [Self::Standard, Self::Published].into_iter().find(|p| p.label() == name);
        known.ok_or(input_error!("choose standard or published"))
    }
}

/// The kind of behaviour. Families never pool verdicts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    #[default]
    Marker,
    Fact,
}

impl Family {
    pub fn prior_unit(self) -> &'static str {
        match self {
            Self::Marker => "nats",
            Self::Fact => "nats per token",
        }
    }
}

impl FromStr for Family {
    type Err = InputError;

    fn from_str(name: &str) -> Result<Self, InputError> {
        match name {
            "marker" => Ok(Self::Marker),
            "fact" => Ok(Self::Fact),
            _ => Err(input_error!("choose marker or fact")),
        }
    }
}

/// A key, its value, and the least and the most that it may be.
pub struct Limit<'a>(pub &'a str, pub f64, pub f64, pub f64);

impl Limit<'_> {
    pub fn fault(&self) -> Option<String> {
        let Self(key, value, least, most) = *self;
        let within = (least..=most).contains(&value);
        (!within).then(|| format!("{key} is {value}; it must be from {least} to {most}"))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GatePlan {
    pub procedure: Procedure,
    /// Contexts in the panel.
    pub size: usize,
    /// Width of each band's window, in cosine.
    pub window_width: f64,
    /// Contexts that each window must hold; by default a quarter of the panel.
    pub fill: Option<usize>,
    /// The least p90 − p10 of the priors in a window, in the prior's unit.
    pub min_spread: f64,
    /// The most |r(similarity, prior)| in a window.
    pub max_correlation: f64,
    /// If some windows fail, go on with the members of those that pass.
    pub descope: bool,
    /// Of each of a fact's headline framings, the probes that screen the untrained model.
    pub screen_probes: usize,
    /// The priors above which a stratified study's middle and high strata begin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut_offs: Option<[f64; 2]>,
    /// Why the study ends here, with nothing trained.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drop: Option<String>,
}

impl Default for GatePlan {
    fn default() -> Self {
        Self::preset(Family::Marker, None)
    }
}

impl GatePlan {
    pub fn preset(family: Family, size: Option<usize>) -> Self {
        let (size, fill, min_spread) = match (family, size.unwrap_or(18)) {
            (Family::Marker, _) => (size.unwrap_or(40), None, 6.0),
            (Family::Fact, size) => (size, Some((size + 1) / 3), 0.35),
        };
        let (procedure, descope) = (Procedure::Standard, false);
        Self {
            procedure,
            size,
            window_width: 0.06,
            fill,
            min_spread,
            max_correlation: 0.3,
            descope,
            screen_probes: 10,
            cut_offs: None,
            drop: None,
        }
    }

    /// With a fact's fill spelt out, since the default is a marker's.
    pub fn for_family(&self, family: Family) -> Self {
        Self { fill: self.fill.or(Self::preset(family, Some(self.size)).fill), ..self.clone() }
    }

    pub fn fill(&self) -> usize {
        self.fill.unwrap_or((self.size as f64 / 4.0).round_ties_even() as usize)
    }

    pub fn limits(&self) -> [Limit<'static>; 5] {
        [
            Limit("size", self.size as f64, 3.0, 2_000.0),
            Limit("fill", self.fill() as f64, 1.0, self.size as f64),
            Limit("window_width", self.window_width, 1e-5, 2.0),
            Limit("min_spread", self.min_spread, 0.0, 1e3),
            Limit("max_correlation", self.max_correlation, 0.0, 1.0),
        ]
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AnalysisPlan {
    /// Sets each of the next four that is left out.
    pub procedure: Procedure,
    /// Source effects and a spline in similarity; or bands, a line and the source's mean.
    pub adjustment: Option<Procedure>,
    /// Groups; or contexts.
    pub clusters: Option<Procedure>,
    /// The jackknife; or the percentile bootstrap.
    pub intervals: Option<Procedure>,
    /// Twenty random fold assignments; or one, by size and label.
    pub folds: Option<Procedure>,
    pub seed: u64,
    pub resamples: usize,
    /// Columns to test beside the prior. They do not touch the verdict.
    pub predictors: Vec<String>,
    /// Columns to hold fixed in every test.
    pub controls: Vec<String>,
    /// The first row that matches gives a matched study's verdict.
    pub decision_table: Vec<DecisionRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stratified: Option<StratifiedPlan>,
}

impl Default for AnalysisPlan {
    fn default() -> Self {
        Self {
            procedure: Procedure::Standard,
            adjustment: None,
            clusters: None,
            intervals: None,
            folds: None,
            seed: 42,
            resamples: 1000,
            predictors: Vec::new(),
            controls: Vec::new(),
            decision_table: matched_table(),
            stratified: None,
        }
    }
}

impl AnalysisPlan {
    /// Whether one of the options is as published.
    pub fn as_published(&self, option: Option<Procedure>) -> bool {
        option.unwrap_or(self.procedure) == Procedure::Published
    }

    pub fn limits(&self) -> [Limit<'static>; 3] {
        [
            Limit("resamples", self.resamples as f64, 100.0, 100_000.0),
            Limit("predictors' count", self.predictors.len() as f64, 0.0, 20.0),
            Limit("controls' count", self.controls.len() as f64, 0.0, 20.0),
        ]
    }
}
