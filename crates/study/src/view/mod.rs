//! What the workflow shows to pages and the command line.

mod drafting;
mod run;

use serde::{Deserialize, Serialize};

pub use drafting::*;
pub use run::*;

use crate::plan::DecisionRow;
use crate::results::{Analysis, Cell, Figure, GateRecord, Implant, Prior, Row, Verdict};
use crate::{Context, Digest, Fault, Stage};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StudySummary {
    pub name: String,
    pub title: String,
    pub model: String,
    pub updated_at: String,
    /// Counts edits to the definition.
    pub version: i64,
    /// Counts the times that readings were stored.
    pub measurements: i64,
    pub round: u32,
    /// Of this round, like the next three.
    pub registered: bool,
    pub dropped: bool,
    pub run: Option<RunState>,
    pub verdict: Option<Verdict>,
}

impl StudySummary {
    /// Equal from one moment of a stage to the next.
    pub fn without_progress(self) -> Self {
        Self { run: self.run.map(RunState::without_progress), ..self }
    }

    pub fn is_busy(&self) -> bool {
        self.run.as_ref().is_some_and(RunState::is_live)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StudyView {
    /// Each with its label.
    pub facts: Vec<(String, String)>,
    /// The finished stages, each with what it found in a sentence.
    pub stages: Vec<(Stage, String)>,
    pub next: NextStep,
    pub warnings: Vec<String>,
    pub implants: Vec<Implant>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum NextStep {
    Mend(Vec<Fault>),
    /// This many contexts.
    Measure(usize),
    /// It failed, for this reason.
    Gate(String),
    /// The study can go no further, for this reason.
    End(String),
    Register,
    Run,
    Results,
}

/// Results in words, laid out once for pages and the terminal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TextTable {
    pub title: String,
    /// How to read it.
    pub note: String,
    /// A heading that starts with `#` marks a column of numbers.
    pub headings: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ResultsView {
    pub round: u32,
    /// All that have results.
    pub rounds: Vec<u32>,
    /// A later round's purpose, its thresholds, and what they make of its result.
    pub amendment: Option<[String; 3]>,
    pub registration_hash: Digest,
    pub registered_at: String,
    pub cells_already_computed: usize,
    pub analysis: Analysis,
    pub decision_table: Vec<DecisionRow>,
    pub implants: Vec<Implant>,
    pub figures: Vec<Figure>,
    /// The prior's effects first, and then all that stands beside them.
    pub tables: Vec<TextTable>,
    pub cells: Vec<CellSummary>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CellSummary {
    pub source: String,
    pub context: String,
    pub prior: f64,
    pub emission_rate: f64,
}

impl From<&Cell> for CellSummary {
    fn from(Cell { source, pair, emission_rate, .. }: &Cell) -> Self {
        Self {
            source: source.clone(),
            context: pair.context.clone(),
            prior: pair.prior,
            emission_rate: *emission_rate,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CellView {
    pub source: String,
    pub context: Context,
    pub prior: Option<Prior>,
    /// Absent for a source under its own context.
    pub cell: Option<Cell>,
    pub probes: Vec<String>,
    /// In the order of each read's marker logits.
    pub markers: Vec<String>,
    pub rows: Vec<Row>,
}

/// What a run prints with `--json`: the analysis at the top level, and what led to it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunReport {
    pub study: String,
    #[serde(flatten)]
    pub analysis: Option<Analysis>,
    pub stages: Vec<(Stage, String)>,
    pub gate: Option<GateRecord>,
    pub registration_hash: Option<String>,
    /// What a later round's thresholds make of its result.
    pub round_reading: Option<String>,
    pub implants: Vec<Implant>,
    pub frame: Vec<Cell>,
    pub warnings: Vec<String>,
    /// Shards that this run had to wait for.
    pub shards_computed: usize,
}
