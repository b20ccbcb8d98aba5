//! What the workflow shows to pages and the command line.

mod access;
mod answers;
mod drafting;
mod executors;
mod report;
mod results;
mod review;
mod run;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub use access::*;
pub use answers::*;
pub use drafting::*;
pub use executors::*;
pub use report::*;
pub use results::*;
pub use review::*;
pub use run::*;

use crate::plan::Family;
use crate::results::{Findings, GateOutcome, Implant};
use crate::{Fault, InputError, Stage, input_error};

/// The address of a study's page. `page` may be empty, and may end in a query.
pub fn study_url(name: &str, page: &str) -> String {
    format!("/studies/{name}/{page}").trim_end_matches('/').to_owned()
}

/// A page's name, with its state as a query.
fn with_query(page: &str, state: &impl Serialize) -> String {
    let query = serde_html_form::to_string(state).expect("a page's state is flat");
    if query.is_empty() { page.to_owned() } else { format!("{page}?{query}") }
}

/// The state in a page's query.
pub fn from_query<T: DeserializeOwned>(query: &str) -> Result<T, InputError> {
    serde_html_form::from_str(query.trim_start_matches('?'))
        .map_err(|error| input_error!("this address is damaged: {error}"))
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StudySummary {
    pub name: String,
    pub title: String,
    /// For imported results, what they hold.
    pub model: String,
    pub family: Family,
    /// It is results from other tools, and has only the pages that read those.
    pub exploratory: bool,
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
