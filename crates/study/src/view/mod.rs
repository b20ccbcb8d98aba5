//! What the workflow shows to pages and the command line.

mod drafting;
mod review;
mod run;

use serde::{Deserialize, Serialize};

pub use drafting::*;
pub use review::*;
pub use run::*;

use crate::plan::Family;
use crate::results::{
    Cell, FactCell, Figure, Findings, GateOutcome, Implant, Prior, Row, Stability, Verdict,
};
use crate::{Context, Digest, Fault, Stage};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StudySummary {
    pub name: String,
    pub title: String,
    pub model: String,
    pub family: Family,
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
    pub verdict: Option<Headline>,
}

/// The main verdict, in a few words and in full.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Headline {
    pub label: String,
    pub text: String,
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
    pub family: Family,
    /// The main one first.
    pub verdicts: Vec<VerdictView>,
    /// For example "96 cells from 32 groups".
    pub extent: String,
    pub caveats: Vec<String>,
    pub is_rule_made: bool,
    pub implants: Vec<Implant>,
    pub figures: Vec<Figure>,
    /// The prior's effects, and all that stands beside them.
    pub effects: Vec<TextTable>,
    pub details: Vec<TextTable>,
    /// Each term with its meaning.
    pub glossary: Vec<(String, String)>,
    pub not_computed: Vec<String>,
    pub cells: Vec<CellSummary>,
}

/// Its ids are in words.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct VerdictView {
    pub question: String,
    /// Its row is that of `table`.
    pub verdict: Verdict<String>,
    pub stability: Vec<Stability<String>>,
    pub table: TextTable,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CellSummary {
    pub source: String,
    pub context: String,
    pub prior: Option<f64>,
    /// Of emission, or of leakage.
    pub rate: Option<f64>,
}

impl From<&Cell> for CellSummary {
    fn from(Cell { source, pair, emission_rate, .. }: &Cell) -> Self {
        let (source, context) = (source.clone(), pair.context.clone());
        Self { source, context, prior: Some(pair.prior), rate: Some(*emission_rate) }
    }
}

impl From<&FactCell> for CellSummary {
    fn from(FactCell { source, context, stated, numbers, .. }: &FactCell) -> Self {
        let (source, context) = (source.clone(), context.clone());
        Self {
            source,
            context,
            prior: numbers.get(crate::columns::PRIOR).copied(),
            rate: stated.rate(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum CellView {
    Marker(Box<MarkerCellView>),
    Fact(Box<FactCellView>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FactCellView {
    pub cell: FactCell,
    pub context: Context,
    pub review: ReviewView,
    /// Each with the label that this round's judge gave it, and the untrained model's answer.
    pub rows: Vec<(JudgedRow, Option<String>)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MarkerCellView {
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
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct RunReport {
    pub study: String,
    #[serde(flatten)]
    pub analysis: Option<Findings>,
    pub stages: Vec<(Stage, String)>,
    pub gate: Option<GateOutcome>,
    pub registration_hash: Option<String>,
    /// What a later round's thresholds make of its result.
    pub round_reading: Option<String>,
    pub implants: Vec<Implant>,
    /// The cells, of a marker or of a fact.
    pub frame: Vec<serde_json::Value>,
    /// Who labelled a fact's answers, and what the study's judging has cost so far.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judge: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dollars_spent: Option<f64>,
    pub warnings: Vec<String>,
    /// Shards that this run had to wait for.
    pub shards_computed: usize,
}
