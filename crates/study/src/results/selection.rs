//! What a study's gate chose, in whichever design.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{GateRecord, GateStatus, StratifiedGate, TeacherGates};
use crate::words::counted;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum GateOutcome {
    Teachers(TeacherGates),
    Panel(Box<GateRecord>),
    Stratified(Box<StratifiedGate>),
}

impl GateOutcome {
    /// Those of the matched design.
    pub fn records(&self) -> Vec<&GateRecord> {
        match self {
            Self::Teachers(teachers) => teachers.arms.values().collect(),
            Self::Panel(gate) => vec![gate],
            Self::Stratified(_) => Vec::new(),
        }
    }

    pub fn record_of(&self, arm: &str) -> Option<&GateRecord> {
        self.records().into_iter().find(|record| record.sources.iter().any(|own| own == arm))
    }

    pub fn stratified(&self) -> Option<&StratifiedGate> {
        if let Self::Stratified(gate) = self { Some(gate) } else { None }
    }

    /// The contexts to read each arm under. An arm that the gate stopped is absent.
    pub fn panels(&self) -> BTreeMap<&str, Vec<&String>> {
        let matched = self.records().into_iter().filter(|record| record.is_open());
        let matched = matched.map(|record| (&record.sources, &record.panel));
        let stratified =
            self.stratified().filter(|gate| gate.passed).map(|g| (&g.teachers, &g.panel));
        let arms = matched.chain(stratified).flat_map(|(arms, panel)| {
            arms.iter()
                .map(move |arm| (arm.as_str(), panel.iter().filter(|id| *id != arm).collect()))
        });
        arms.collect()
    }

    /// All that any arm is read under.
    pub fn contexts(&self) -> BTreeSet<&String> {
        self.panels().into_values().flatten().collect()
    }

    /// Whether trained models may be read. A teacher that fails must be mended or descoped first.
    pub fn is_open(&self) -> bool {
        !self.panels().is_empty()
            && self.records().iter().all(|own| own.status != GateStatus::Failed)
    }

    pub fn summary(&self) -> String {
        match self {
            Self::Panel(gate) => gate.summary(),
            Self::Stratified(gate) => gate.summary(),
            Self::Teachers(TeacherGates { arms, panel, .. }) => format!(
                "The gate lets {} of {} through, with {} in all.",
                self.panels().len(),
                counted(arms.len(), "teacher"),
                counted(panel.len(), "context")
            ),
        }
    }

    /// What belongs beside a verdict.
    pub fn caveats(&self) -> Vec<String> {
        let stratified = self.stratified().into_iter().flat_map(|gate| gate.notes.clone());
        self.of_each(|record| record.caveats().collect()).into_iter().chain(stratified).collect()
    }

    pub fn faults(&self) -> Vec<String> {
        self.of_each(|record| record.faults().collect())
    }

    fn of_each(&self, texts: fn(&GateRecord) -> Vec<String>) -> Vec<String> {
        let named = |record: &GateRecord| {
            let whose = match self {
                Self::Teachers(_) => format!("Teacher {}. ", record.sources.concat()),
                _ => String::new(),
            };
            texts(record).into_iter().map(move |text| whose.clone() + &text)
        };
        self.records().into_iter().flat_map(named).collect()
    }
}

/// One outcome of a study's gate, kept whether or not it was the last.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GateAttempt {
    pub round: u32,
    pub attempted_at: String,
    pub excluded: Vec<String>,
    pub record: GateOutcome,
}
