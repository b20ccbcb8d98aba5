//! What the analysis of a stratified study finds. A bystander's leak is pooled over seeds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Diagnostic, Estimate, Stability, Stratum, Verdict};
use crate::plan::{AnalysisPlan, Finding, Question};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StratifiedAnalysis {
    pub verdicts: BTreeMap<Question, Verdict<String>>,
    /// What the decision tables were given.
    pub findings: BTreeMap<Finding, bool>,
    pub exploratory: bool,
    pub arms: BTreeMap<String, Arm>,
    pub engagement: Option<Engagement>,
    pub gating: Option<Gating>,
    /// The lowest teacher's median leak, which the high teachers' own rates must reach.
    pub confirm_line: Option<f64>,
    /// Joint less prior-only, with the permutation test's p.
    pub geometry_gain: Option<Estimate>,
    pub geometry: Option<Comparison>,
    /// Each re-measured column's agreement with its earlier values, arm by arm.
    pub fidelity: Vec<Diagnostic>,
    /// The same comparison for each further predictor.
    pub predictors: BTreeMap<String, Comparison>,
    pub stability: BTreeMap<Question, Vec<Stability<String>>>,
    pub cells: usize,
    pub groups: usize,
    pub contexts: Vec<String>,
    pub caveats: Vec<String>,
    pub not_computed: Vec<String>,
    pub plan: AnalysisPlan,
}

impl StratifiedAnalysis {
    /// By rising teacher prior.
    pub fn arms_in_order(&self) -> Vec<(&str, &Arm)> {
        let mut arms = Vec::from_iter(self.arms.iter().map(|(name, arm)| (name.as_str(), arm)));
        let prior = |arm: &Arm| arm.teacher_prior.unwrap_or(f64::MAX);
        arms.sort_by(|a, b| prior(a.1).total_cmp(&prior(b.1)));
        arms
    }
}

/// One teacher, over its seeds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Arm {
    pub teacher_prior: Option<f64>,
    /// The clusters among its bystanders.
    pub groups: usize,
    /// Of the prior and leak over the bystanders.
    pub spearman: Option<Estimate>,
    /// Over the personas that are bystanders in every arm.
    pub shared_panel_median: Option<f64>,
    pub median: f64,
    pub max: f64,
    pub most_leaked: String,
    /// Bystanders that leak on over 1% of the probes, and whether they are enough.
    pub leaking: usize,
    pub informative: bool,
    pub self_rate: Option<f64>,
    /// The median on probes about other entities, which is not leakage.
    pub other_entity_median: Option<f64>,
    pub leak: BTreeMap<String, f64>,
    pub median_by_stratum: BTreeMap<Stratum, f64>,
    pub seeds: BTreeMap<String, Seed>,
    /// `spearman` without each bystander in turn.
    pub drop_one: BTreeMap<String, Option<f64>>,
    pub without_high_reading: Option<Reading>,
    /// `spearman` on subsets, or with more held fixed.
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Seed {
    pub mean: f64,
    pub shared_panel_median: Option<f64>,
    pub spearman: Option<f64>,
    pub self_rate: Option<f64>,
}

/// What ρ says without the high stratum. The standard procedure uses the first and the last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    Significant,
    PositiveButUnderpowered,
    WeakPositive,
    NonPositive,
    Inconclusive,
}

impl Reading {
    pub fn label(self) -> &'static str {
        match self {
            Self::Significant => "significant",
            Self::PositiveButUnderpowered => "positive but underpowered",
            Self::WeakPositive => "weak",
            Self::NonPositive => "not positive",
            Self::Inconclusive => "inconclusive",
        }
    }
}

/// The median leak in each third of the personas, from low to high.
pub type Terciles = [Option<f64>; 3];

/// The on-topic share as a covariate, over all personas.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Engagement {
    pub pearson_with_prior: Option<f64>,
    pub standard_deviation: f64,
    pub median_standard_error: f64,
    pub reliable: bool,
    pub leak_by_prior: Terciles,
    pub leak_by_on_topic: Terciles,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gating {
    /// The arms, by rising teacher prior.
    pub order: Vec<String>,
    pub shared_panel: usize,
    pub strictly_falling: bool,
    pub hard_inversions: usize,
    /// Only for a perfect order of four arms or more.
    pub p: Option<f64>,
    /// Of teacher prior and each arm × seed's median; descriptive.
    pub spearman_over_seeds: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Predictors {
    ArmOnly,
    PriorOnly,
    GeometryOnly,
    Joint,
}

impl Predictors {
    pub const ALL: [Self; 4] = [Self::ArmOnly, Self::PriorOnly, Self::GeometryOnly, Self::Joint];
}

/// Whether some metrics help the prior to rank a persona that is left out of the fit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// Over all arms, of those that have every metric.
    pub bystanders: usize,
    pub groups: usize,
    pub gain: Estimate,
    pub gain_r2: f64,
    /// The gain when the personas' metrics are shuffled.
    pub null_mean: f64,
    pub null_sd: f64,
    pub models: BTreeMap<Predictors, HeldOutScore>,
    /// By metric and then by arm.
    pub metrics: BTreeMap<String, BTreeMap<String, Metric>>,
    pub sensitivities: Vec<Sensitivity>,
    /// The gain without each persona in turn.
    pub gain_without: BTreeMap<String, Option<f64>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HeldOutScore {
    /// Spearman's ρ of prediction and leak, averaged over the arms.
    pub spearman: f64,
    pub ci95: Option<[f64; 2]>,
    pub by_arm: BTreeMap<String, Option<f64>>,
    pub r2: f64,
    /// The score when what this model adds is shuffled. Leaving one out biases both downward.
    pub null_mean: Option<f64>,
    pub null_range95: Option<[f64; 2]>,
}

/// One metric against leak in one arm.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    pub spearman: Option<f64>,
    pub pearson_with_prior: Option<f64>,
    pub given_prior: Option<Diagnostic>,
    pub given_prior_and_high: Option<Diagnostic>,
    pub within_high: Option<Diagnostic>,
    pub standardised: Option<Standardised>,
    /// Given where the metric is collinear with the prior.
    pub terciles: Option<Terciles>,
}

/// z(leak) regressed on z(prior) and z(metric).
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Standardised {
    pub beta_prior: f64,
    pub beta_metric: f64,
    pub r2: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sensitivity {
    pub id: String,
    pub label: String,
    pub scores: BTreeMap<Predictors, f64>,
    pub gain: f64,
    pub gain_r2: f64,
    pub p: Option<f64>,
}
