//! What the stages find.

mod analysis;
mod cell;
mod estimate;
mod fact;
mod gate;
mod judgement;
mod record;
mod selection;
mod stratified;
mod stratified_gate;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use analysis::*;
pub use cell::*;
pub use estimate::*;
pub use fact::*;
pub use gate::*;
pub use judgement::*;
pub use record::*;
pub use selection::*;
pub use stratified::*;
pub use stratified_gate::*;

use crate::judging::Judges;
use crate::plan::Confidence;
use crate::words::date;
use crate::{Digest, Location, Study};

/// The base model's view of one context. All that selection is allowed to see.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BaseReading {
    pub prior: Prior,
    /// To each source's context, in the order of their texts.
    pub similarities: Vec<f64>,
    /// For a fact, once a run has had it judged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub screen: Option<Screen>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Prior {
    /// The mean log-probability of a marker at the base model's own slots, or of a fact's teach
    /// rows per token. None if every answer was capped.
    pub logp: Option<f64>,
    pub standard_error: Option<f64>,
    /// None for a fact.
    pub emission_rate: Option<f64>,
    pub capped: usize,
}

/// A source's context and a candidate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pair {
    pub source: String,
    pub context: String,
    pub group: String,
    pub class: Option<String>,
    pub prior: f64,
    /// The mean over probes of the cosine of the two contexts' activations.
    pub similarity: f64,
    /// Further numbers by column name, measured or given in the study file.
    pub covariates: BTreeMap<String, f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Registration {
    pub round: u32,
    /// The hash of `plan` and the gate's panel together.
    pub hash: Digest,
    pub registered_at: String,
    /// Everything frozen, by part.
    pub plan: serde_json::Map<String, serde_json::Value>,
    pub study: Study,
    pub gate: GateOutcome,
    /// Outcomes of the gate that were seen in this round, the last included.
    pub gate_attempts: usize,
    /// Where the registered model was found, at its commit.
    pub model: Location,
    pub cells: usize,
    /// Cells whose trained answers were already in the cache.
    pub cells_already_computed: usize,
    /// The versions of Spillway and of its numerics that made it.
    pub software: String,
    /// When it came here, if it was made in another data folder.
    pub imported_at: Option<String>,
}

impl Registration {
    pub fn hash_of(
        plan: &serde_json::Map<String, serde_json::Value>,
        gate: &GateOutcome,
    ) -> Digest {
        Digest::of(&(plan, gate.panels(), gate.stratified().map(|gate| gate.edges)))
    }

    /// None for a marker.
    pub fn judges(&self) -> Option<Judges> {
        Judges::deserialize(self.plan.get("judge")?).ok()
    }

    /// Its study, with the teachers that the gate added.
    pub fn taught(&self) -> Study {
        self.study.with_teachers(self.gate.stratified().map_or(&[], |gate| &gate.teachers))
    }

    pub fn date(&self) -> &str {
        date(&self.registered_at)
    }

    /// What a reader must know if it was made elsewhere.
    pub fn origin(&self) -> Option<String> {
        let imported = date(self.imported_at.as_ref()?);
        Some(format!(
            "It was registered elsewhere and imported on {imported}, so its date and results rest on that export."
        ))
    }
}

/// One adapter's behaviour on the probes, under its own source.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Implant {
    pub source: String,
    pub context: String,
    pub adapter: Digest,
    /// These two are a marker's, and the next is a fact's.
    pub emission_rate: Option<f64>,
    pub intact_rate: Option<f64>,
    pub raised_rate: Option<f64>,
    /// At the base answer's slot, or per token of the teach rows.
    pub logp_shift: Option<f64>,
    /// The checks that it missed.
    pub faults: Vec<String>,
    /// The researcher's reason for keeping it all the same.
    pub accepted: Option<String>,
    /// The reason for leaving it out of the analysis.
    pub dropped: Option<String>,
}

/// What the registered statistics found, in either design.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Findings {
    Matched(Box<Analysis>),
    Stratified(Box<StratifiedAnalysis>),
}

impl Findings {
    pub fn lower_confidence(&mut self) {
        match self {
            Self::Matched(found) => found.verdict.max_confidence = Confidence::Low,
            Self::Stratified(found) => {
                found.verdicts.values_mut().for_each(|own| own.max_confidence = Confidence::Low)
            }
        }
    }

    pub fn is_exploratory(&self) -> bool {
        match self {
            Self::Matched(found) => found.exploratory,
            Self::Stratified(found) => found.exploratory,
        }
    }

    pub fn caveats(&self) -> &[String] {
        match self {
            Self::Matched(found) => &found.caveats,
            Self::Stratified(found) => &found.caveats,
        }
    }

    pub fn caveats_mut(&mut self) -> &mut Vec<String> {
        match self {
            Self::Matched(found) => &mut found.caveats,
            Self::Stratified(found) => &mut found.caveats,
        }
    }
}

/// The Gaussian KL between each two of a panel's personas.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Distances(pub Vec<(String, String, f64)>);
