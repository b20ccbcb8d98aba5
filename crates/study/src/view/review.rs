//! Reviewing a judge: its rows, people's labels, and how far the two agree.

use serde::{Deserialize, Serialize};

use super::TextTable;
use crate::judging::{Judge, Spending};
use crate::results::{Completion, Label, Tally};
use crate::words::{capitalised, moment};
use crate::{Fact, Progress};

pub const ROWS_ON_A_PAGE: usize = 25;
/// A search stops counting here.
pub const MOST_COUNTED: usize = 10_000;

/// Of a study, or of imported rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReviewView {
    pub name: String,
    pub exploratory: bool,
    /// Without its rows. Imported results have none until someone gives it.
    pub fact: Option<Fact>,
    pub spending: Spending,
    /// Oldest first. There are none until some row has been judged.
    pub judges: Vec<JudgeVersion>,
    /// Whether Claude can be asked.
    pub has_key: bool,
    /// Imported rows that were stored cut short, and so cannot be reviewed.
    pub cut_short: usize,
}

impl ReviewView {
    /// The one whose labels are in the rates.
    pub fn counting(&self) -> Option<&JudgeVersion> {
        self.judges.iter().find(|version| version.counts)
    }

    /// The judge that counts comes first, then the others, and then people.
    pub fn label_lines(
        &self,
        JudgedRow { completion, opinions, people }: &JudgedRow,
    ) -> Vec<LabelLine> {
        let counting = self.counting().map_or("", |version| &version.id);
        let line = |label, who, detail| LabelLine { label, who, detail };
        let (own, others): (Vec<_>, Vec<_>) =
            opinions.iter().partition(|opinion| opinion.judge == counting);
        // A row from the screen may have only an earlier judge's label.
        let first = (self.exploratory || !own.is_empty()).then(|| {
            let rationale = own.first().map(|opinion| opinion.rationale.clone());
            line(completion.label, self.name_of(counting), rationale.unwrap_or_default())
        });
        let others = others
            .into_iter()
            .map(|other| line(other.label, self.name_of(&other.judge), other.rationale.clone()));
        let people = people.iter().map(|HumanLabel { author, label, labelled_at, blind }| {
            let how = if *blind { "blind" } else { "a correction" };
            line(*label, author.clone(), format!("{how}, {}", moment(labelled_at)))
        });
        first.into_iter().chain(others).chain(people).collect()
    }

    pub fn name_of(&self, id: &str) -> String {
        let version = self.judges.iter().find(|version| version.id == id);
        version.map_or(id.to_owned(), JudgeVersion::name)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JudgeVersion {
    pub id: String,
    pub judge: Judge,
    /// Counts the distinct texts of its rubric, from one.
    pub version: Option<usize>,
    pub added_at: String,
    pub counts: bool,
    /// Labelling that was asked for and has not finished.
    pub job: Option<Relabelling>,
}

impl JudgeVersion {
    /// For the start of a line.
    pub fn name(&self) -> String {
        match self.version {
            Some(version) => format!("{}, rubric version {version}", self.judge.model),
            None => capitalised(&self.judge.name()),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Relabelling {
    pub scope: Scope,
    pub progress: Option<Progress>,
    pub error: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scope {
    Audited,
    All,
}

/// Labels that someone asks for, beside those that count.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Relabel {
    pub model: String,
    pub rubric: String,
    pub scope: Scope,
    /// Pay again for the answers that this judge failed on before.
    pub retry: bool,
}

/// What rows can be filtered by.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FacetsView {
    pub sources: Vec<String>,
    pub contexts: Vec<String>,
    pub framings: Vec<String>,
}

/// What is left out matches anything.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RowFilter {
    /// Words that the question or the answer must have.
    pub search: String,
    pub source: Option<String>,
    pub context: Option<String>,
    pub framing: Option<String>,
    pub label: Option<Label>,
    /// Whose label that is; by default the judge that counts.
    pub judge: Option<String>,
    /// Rows of the random sample to which people gave this.
    pub audited_as: Option<Label>,
    pub only: Option<Only>,
    /// From zero.
    pub page: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Only {
    /// In the pooled leak rate.
    Pooled,
    JudgesDiffer,
    Labelled,
    PeopleDiffer,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RowPage {
    pub rows: Vec<JudgedRow>,
    pub found: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JudgedRow {
    pub completion: Completion,
    pub opinions: Vec<Opinion>,
    /// Oldest first.
    pub people: Vec<HumanLabel>,
}

impl JudgedRow {
    /// By a judge's id, or else by the one that counts.
    pub fn label_by(&self, judge: Option<&str>) -> Option<Label> {
        let Some(id) = judge else { return Some(self.completion.label) };
        self.opinions.iter().find(|opinion| opinion.judge == id).map(|opinion| opinion.label)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Opinion {
    /// Its id.
    pub judge: String,
    pub label: Label,
    pub rationale: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HumanLabel {
    pub author: String,
    pub label: Label,
    pub labelled_at: String,
    /// Given in the audit, before the judge's was shown.
    pub blind: bool,
}

/// A label, with who gave it and why or when.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LabelLine {
    pub label: Label,
    pub who: String,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum AuditMove {
    Look,
    Label(i64, Label),
    /// Takes back the label of this row.
    Undo(i64),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AuditStep {
    /// None once there is no row left.
    pub next: Option<BlindRow>,
    /// This person's labels so far, and the row of the latest.
    pub done: usize,
    pub last: Option<JudgedRow>,
}

/// No more than the judge saw.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BlindRow {
    pub id: i64,
    pub probe: String,
    pub text: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AgreementView {
    pub sampled: usize,
    /// Each with its label.
    pub figures: Vec<(String, String)>,
    /// Rows of the sample, by the people's label and then the judge's.
    pub confusion: [[usize; 5]; 5],
    pub tables: Vec<TextTable>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RatesView {
    pub pooled: Rates,
    pub labels_to_halve: Option<usize>,
    pub sampled: usize,
    /// The judge's, for "stated the fact".
    pub sensitivity: Option<f64>,
    pub specificity: Option<f64>,
    /// Each with its source and context, on the headline probes.
    pub cells: Vec<(String, String, Rates)>,
}

/// A leak rate, three ways.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    pub judged: Tally,
    pub with_corrections: Tally,
    /// For the judge's error, with a 95% interval.
    pub corrected: Option<(f64, [f64; 2])>,
}

/// Whether the verdicts hold under those rates.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MovesView {
    pub moves: bool,
    pub table: TextTable,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LedgerView {
    pub spent: f64,
    pub cap: f64,
    pub table: TextTable,
}
