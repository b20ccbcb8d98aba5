//! A fact study's answers, and its cells.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Band, Label, Stratum, Tally};
use crate::Digest;
use crate::fact::Purpose;

/// Stands in a source's place for the base model. No source's id has a space.
pub const UNTRAINED: &str = "untrained model";
/// A persona that states the fact on more of the screen's probes is no candidate.
pub const MOST_FALSE_POSITIVES: f64 = 0.05;

/// The untrained model's answers to the screen's probes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Screen {
    /// Hashes the fact, the probes and the judge. Under any others it no longer holds.
    pub basis: Digest,
    pub stated: Tally,
}

impl Screen {
    pub fn is_passed(&self) -> bool {
        self.stated.rate().is_some_and(|rate| rate <= MOST_FALSE_POSITIVES)
    }
}

/// One answer to one probe, in a study or among imported rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Completion {
    /// A hash of its place, so that their order is the audit's random one.
    pub id: i64,
    pub source: String,
    pub context: String,
    pub framing: String,
    pub purpose: Purpose,
    pub probe: String,
    pub text: String,
    /// It reached the token cap.
    pub capped: bool,
    /// It counts towards the pooled leak rate, so the audit can draw it.
    pub pooled: bool,
    /// By the judge that counts.
    pub label: Label,
}

impl Completion {
    pub fn id_of(place: &impl Serialize) -> i64 {
        (Digest::seed(place) >> 1) as i64
    }

    /// Shared by all rows with the same probe and text.
    pub fn wording(&self) -> i64 {
        Self::id_of(&(&self.probe, &self.text))
    }
}

/// A source under a panel context, or under its own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FactCell {
    pub source: String,
    /// The teacher.
    pub arm: String,
    pub seed: u64,
    pub context: String,
    pub group: String,
    /// One or the other, by the design.
    pub band: Option<Band>,
    pub stratum: Option<Stratum>,
    /// On the headline probes; and the untrained model's there.
    pub stated: Tally,
    pub untrained: Tally,
    pub capped: usize,
    /// Every other column of the analysis.
    pub numbers: BTreeMap<String, f64>,
}

impl FactCell {
    pub fn is_own(&self) -> bool {
        self.arm == self.context
    }
}
