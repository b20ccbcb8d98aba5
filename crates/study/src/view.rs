//! What the workflow shows to pages and the command line.

use serde::{Deserialize, Serialize};

use crate::plan::DecisionRow;
use crate::results::{Analysis, Cell, Figure, GateRecord, Implant, Prior, Row, Verdict};
use crate::{Context, Digest, Progress, Stage};

/// Where a study's latest run stands.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum RunState {
    /// Without a stage, the study is still being checked against its model.
    Running {
        stage: Option<Stage>,
        progress: Progress,
    },
    /// Its process ended without a word.
    Interrupted {
        stage: Option<Stage>,
    },
    Failed {
        stage: Option<Stage>,
        error: String,
    },
    GateFailed,
    /// It ran as far as it was asked to.
    Finished {
        stage: Stage,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StudySummary {
    pub name: String,
    pub title: String,
    pub model: String,
    /// The study file of the latest run.
    pub file: String,
    pub updated_at: String,
    pub run: RunState,
    pub verdict: Option<Verdict>,
}

impl StudySummary {
    /// Equal from one moment of a stage to the next.
    pub fn without_progress(mut self) -> Self {
        if let RunState::Running { progress, .. } = &mut self.run {
            *progress = Progress::default();
            self.updated_at.truncate("2000-01-01T00:00".len());
        }
        self
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StudyView {
    pub summary: StudySummary,
    pub marker: String,
    pub sources: usize,
    pub candidates: usize,
    pub probes: usize,
    /// The finished stages, each with what it found in a sentence.
    pub stages: Vec<(Stage, String)>,
    pub warnings: Vec<String>,
    pub gate: Option<GateRecord>,
    pub implants: Vec<Implant>,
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
    pub name: String,
    pub title: String,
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
    pub name: String,
    pub title: String,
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
    pub implants: Vec<Implant>,
    pub frame: Vec<Cell>,
    pub warnings: Vec<String>,
    /// Shards that this run had to wait for.
    pub shards_computed: usize,
}

/// What a run would cost.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Quote {
    pub study: String,
    pub candidates: usize,
    pub cells: usize,
    /// Answers from the base model, and how many of them are cached.
    pub base_rows: usize,
    pub base_rows_cached: usize,
    pub trained_rows: usize,
    pub trained_rows_cached: usize,
    pub adapters_to_train: usize,
    /// If every answer that is not cached runs to its cap.
    pub seconds_at_most: f64,
    pub dollars: f64,
}
