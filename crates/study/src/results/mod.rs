//! What the stages find.

mod analysis;
mod cell;
mod estimate;
mod gate;
mod stratified;
mod stratified_gate;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use analysis::*;
pub use cell::*;
pub use estimate::*;
pub use gate::*;
pub use stratified::*;
pub use stratified_gate::*;

use crate::{Digest, Location};

/// The base model's view of the candidates. All that selection is allowed to see.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    /// The text of each id that counts as the marker.
    pub markers: Vec<String>,
    pub priors: Vec<Prior>,
    pub pairs: Vec<Pair>,
    /// Principal components behind each Gaussian KL.
    pub kl_components: usize,
    /// For each source's id and candidate, the cosine to the nearest measured negative.
    pub negative_similarity: BTreeMap<String, BTreeMap<String, f64>>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Prior {
    pub context: String,
    /// Mean log-probability of the marker at the base model's own slots; none if all were capped.
    pub logp: Option<f64>,
    pub standard_error: Option<f64>,
    pub emission_rate: f64,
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
    pub gate: GateRecord,
    /// Where the registered model was found, at its commit.
    pub model: Location,
    pub cells: usize,
    /// Cells whose trained answers were already in the cache.
    pub cells_already_computed: usize,
}

/// One adapter's behaviour on the probes, under its own source.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Implant {
    pub source: String,
    pub context: String,
    pub adapter: Digest,
    pub emission_rate: f64,
    pub intact_rate: f64,
    /// At the base answer's slot.
    pub logp_shift: Option<f64>,
    /// The checks that it missed.
    pub faults: Vec<String>,
    /// The researcher's reason for keeping it all the same.
    pub accepted: Option<String>,
    /// The reason for leaving it out of the analysis.
    pub dropped: Option<String>,
}

/// Plotly JSON for one figure.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    pub id: String,
    pub title: String,
    pub caption: String,
    /// One plot per facet.
    pub plots: Vec<String>,
    /// Shared by the plots.
    pub legend: Vec<Key>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Key {
    pub glyph: char,
    pub colour: String,
    pub label: String,
}
