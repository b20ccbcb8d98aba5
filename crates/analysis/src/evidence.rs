//! What both designs ask of the evidence before they give a verdict, and how they say what is
//! missing from it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use spillway_stats::{Inference, Levels, Resampling, holm, mean};
use spillway_study::plan::{AnalysisPlan, Confidence, Procedure};
use spillway_study::results::{Estimate, Verdict};
use spillway_study::words::{counted, listing, percent};
use spillway_study::{InputError, require};

use crate::frame::{Record, distinct, grouped, has};

pub const SIGNIFICANCE: f64 = 0.05;
/// With fewer groups than these there is no verdict, or one marked as low in power.
const GROUPS_FOR_VERDICT: usize = 8;
pub const GROUPS_FOR_POWER: usize = 20;
/// A larger |r| with the prior is too large to trust an adjustment.
pub const COLLINEAR: f64 = 0.6;
/// With a larger share of the cells missing there is no verdict.
const MOST_MISSING: f64 = 0.05;

pub fn estimate(
    Inference { estimate, ci95, p, p_is_bound, bootstrap_mean }: Inference,
) -> Estimate {
    Estimate { estimate, ci95, p, p_is_bound, bootstrap_mean }
}

pub fn cluster<'a>(row: &'a Record, plan: &AnalysisPlan) -> &'a str {
    if plan.as_published(plan.clusters) { &row.context } else { &row.group }
}

pub fn clusters(rows: &[&Record], plan: &AnalysisPlan) -> Levels {
    rows.iter().map(|row| cluster(row, plan)).collect()
}

/// `draws` is for a plan that bootstraps.
pub fn resampling(plan: &AnalysisPlan, draws: usize) -> Resampling {
    match plan.as_published(plan.intervals) {
        true => Resampling::Bootstrap { draws, seed: plan.seed },
        false => Resampling::Jackknife,
    }
}

/// Holm's correction. A test without a p still counts towards the size of the family.
pub fn corrected(p_values: impl IntoIterator<Item = Option<f64>>) -> Vec<Option<f64>> {
    let raw = Vec::from_iter(p_values);
    let adjusted = holm(&Vec::from_iter(raw.iter().map(|p| p.unwrap_or(1.0))));
    raw.into_iter().zip(adjusted).map(|(raw, adjusted)| raw.and(Some(adjusted))).collect()
}

/// What could not be computed, each with its reason.
#[derive(Default)]
pub struct Gaps(pub Vec<String>);

impl Gaps {
    pub fn note(&mut self, what: impl Display, why: impl Display) {
        self.0.push(format!("{what}: {why}"));
    }

    pub fn keep<T>(&mut self, what: impl Display, found: Result<T, impl Display>) -> Option<T> {
        found.map_err(|why| self.note(what, why)).ok()
    }

    /// Whether the rows have values in all of the columns.
    pub fn allows(&mut self, what: impl Display, rows: &[&Record], columns: &[&str]) -> bool {
        self.keep(what, needs(rows, columns)).is_some()
    }
}

pub fn needs(rows: &[&Record], columns: &[&str]) -> Result<(), String> {
    match columns.iter().find(|column| !has(rows, column)) {
        Some(column) => Err(format!("there are no `{column}` values")),
        None => Ok(()),
    }
}

pub fn enough_groups(groups: usize) -> Result<(), String> {
    match groups < GROUPS_FOR_VERDICT {
        true => Err(format!(
            "the cells come from {}, and {GROUPS_FOR_VERDICT} are needed",
            counted(groups, "group")
        )),
        false => Ok(()),
    }
}

pub fn low_power(groups: usize) -> Option<String> {
    (GROUPS_FOR_VERDICT..GROUPS_FOR_POWER).contains(&groups).then(|| {
        format!("Low in power: the panel has {groups} groups, fewer than {GROUPS_FOR_POWER}.")
    })
}

/// How much of the grid of sources and contexts the rows cover.
pub struct Coverage {
    sources: usize,
    pub groups: usize,
    /// Rows are absent, and no arms say which sources share a panel.
    may_lack_arms: bool,
    expected: usize,
    /// Cells without a row, or with an empty field that the verdict needs.
    missing: Vec<String>,
}

impl Coverage {
    /// With `own_panels`, an arm's sources need only cover that arm's contexts.
    pub fn of(
        rows: &[&Record],
        needed: &[&str],
        own_panels: bool,
        plan: &AnalysisPlan,
    ) -> Result<Self, InputError> {
        let (groups, has_arms) =
            (clusters(rows, plan).count, rows.iter().any(|row| row.arm != row.source));
        let mut coverage =
            Self { sources: 0, groups, may_lack_arms: false, expected: 0, missing: Vec::new() };
        for panel in grouped(rows, |row| own_panels.then_some(&row.arm)).values() {
            let contexts = distinct(panel, |row| &row.context);
            for (source, rows) in grouped(panel, |row| &row.source) {
                coverage.sources += 1;
                let read = BTreeMap::from_iter(rows.iter().map(|row| (row.context.as_str(), row)));
                for context in contexts.iter().filter(|&&c| c != source && c != rows[0].arm) {
                    let row = read.get(context);
                    require!(
                        row.is_some() || plan.procedure == Procedure::Standard,
                        "the cell of source `{source}` and context `{context}` is missing, and the \
                         published procedure needs every one"
                    );
                    coverage.expected += 1;
                    coverage.may_lack_arms |= row.is_none() && !has_arms;
                    if !row.is_some_and(|row| needed.iter().all(|c| row.get(c).is_some())) {
                        coverage.missing.push(format!("{source} → {context}"));
                    }
                }
            }
        }
        Ok(coverage)
    }

    pub fn caveat(&self) -> Option<String> {
        let (count, named) = (self.missing.len(), listing(&self.missing));
        let hint =
            " If sources are teachers' seeds, or have panels of their own, add an `arm` column.";
        let hint = if self.may_lack_arms { hint } else { "" };
        (count > 0).then(|| {
            format!("Missing cells are left out, {count} of {}: {named}.{hint}", self.expected)
        })
    }

    /// Withholds a verdict that the cells cannot carry, and weakens one that they barely can.
    pub fn qualify<Id>(&self, verdict: Verdict<Id>, no_verdict: Id) -> Verdict<Id> {
        let gaps = format!("{} of {} cells are missing", self.missing.len(), self.expected);
        if verdict.row.is_none() {
            verdict
        } else if self.sources < 2 {
            let reason =
                "all cells come from one source, so the pattern may be that adapter's alone";
            Verdict::withheld(no_verdict, reason)
        } else if self.missing.len() as f64 > MOST_MISSING * self.expected as f64 {
            Verdict::withheld(
                no_verdict,
                &format!("{gaps}, which is over {}", percent(MOST_MISSING, 0)),
            )
        } else if self.missing.is_empty() {
            let cap = if self.groups < GROUPS_FOR_POWER {
                Confidence::Moderate
            } else {
                Confidence::High
            };
            Verdict { max_confidence: verdict.max_confidence.min(cap), ..verdict }
        } else {
            let text = format!("{} Confidence is low, because {gaps}.", verdict.text);
            Verdict { text, max_confidence: Confidence::Low, ..verdict }
        }
    }
}

/// The share of the variance in contexts' priors that lies between classes, if there are several.
pub fn explained_by_class<'a>(priors: impl Iterator<Item = (Option<&'a str>, f64)>) -> Option<f64> {
    let mut classes: BTreeMap<_, Vec<f64>> = BTreeMap::new();
    priors.for_each(|(class, prior)| classes.entry(class).or_default().push(prior));
    let squares = |priors: &[f64]| {
        let centre = mean(priors).unwrap_or_default();
        priors.iter().map(|prior| (prior - centre).powi(2)).sum::<f64>()
    };
    let all = Vec::from_iter(classes.values().flatten().copied());
    let varies = BTreeSet::from_iter(all.iter().map(|prior| prior.to_bits())).len() > 1;
    let within: f64 = classes.values().map(|priors| squares(priors)).sum();
    (classes.len() > 1 && varies).then(|| 1.0 - within / squares(&all))
}
