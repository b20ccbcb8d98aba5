//! Results that were made by other tools, and how their files map to rows and cells.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Fact;
use crate::judging::Spending;
use crate::plan::Family;
use crate::results::{Findings, Label, Outcome, Record};
use crate::view::{AnswerView, StudySummary};
use crate::words::counted;

/// What a field or a part of a path can stand for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Source,
    Seed,
    Context,
    Group,
    Probe,
    Framing,
    Completion,
    Label,
    Emitted,
    Capped,
    TrainedLogp,
    BaseLogp,
    TrainedZMarker,
    TrainedZEos,
    BaseZMarker,
    BaseZEos,
    /// From here on, numbers that may be given for a whole cell.
    TfShift,
    LeakRate,
    EmissionRate,
    LogpShift,
    MarginShift,
    Prior,
    Similarity,
}

impl Role {
    pub const LABELS: [(Self, &str); 23] = [
        (Self::Source, "Source or teacher"),
        (Self::Seed, "Seed"),
        (Self::Context, "Context"),
        (Self::Group, "Group"),
        (Self::Probe, "Question"),
        (Self::Framing, "Framing"),
        (Self::Completion, "Completion"),
        (Self::Label, "Judge's label"),
        (Self::Emitted, "Emitted the marker"),
        (Self::Capped, "Reached the token cap"),
        (Self::TrainedLogp, "Trained log-probability"),
        (Self::BaseLogp, "Base log-probability"),
        (Self::TrainedZMarker, "Trained marker logit"),
        (Self::TrainedZEos, "Trained end-of-turn logit"),
        (Self::BaseZMarker, "Base marker logit"),
        (Self::BaseZEos, "Base end-of-turn logit"),
        (Self::TfShift, "Teacher-forced shift"),
        (Self::LeakRate, "Leak rate"),
        (Self::EmissionRate, "Emission rate"),
        (Self::LogpShift, "Log-probability shift"),
        (Self::MarginShift, "Margin shift"),
        (Self::Prior, "Prior"),
        (Self::Similarity, "Similarity"),
    ];
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mapping {
    /// A file is read as the first kind whose pattern its path fits.
    pub kinds: Vec<FileKind>,
    pub labels: BTreeMap<String, Label>,
    /// Other names for sources, as the files have them.
    pub sources: BTreeMap<String, String>,
    /// A completion of this many characters or more was cut short when it was stored.
    pub cut_at: Option<usize>,
    /// Analyse by the stratified design instead of the matched one.
    pub stratified: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FileKind {
    /// The end of a path, with `{name}` for a part to use and `*` for one to ignore.
    pub pattern: String,
    /// The field that lists a file's rows; empty if each file, line or list entry is one.
    pub rows: String,
    /// A dotted field of the row or else of its file, or a `{name}` from the pattern.
    pub fields: BTreeMap<Role, String>,
}

/// What a mapping makes of the files.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Preview {
    pub mapping: Mapping,
    /// One for each kind in the mapping.
    pub kinds: Vec<KindPreview>,
    /// The table of cells, if there is one.
    pub table: Option<String>,
    pub unused_files: Vec<String>,
    /// The names found, each with its number of rows.
    pub labels: BTreeMap<String, usize>,
    pub sources: BTreeMap<String, usize>,
    pub totals: Totals,
    pub sample: Vec<AnswerView>,
    /// Nothing is imported while there are any.
    pub faults: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct KindPreview {
    pub files: usize,
    pub example: String,
    /// The fields that hold lists of objects.
    pub lists: Vec<String>,
    /// Each field and part of the path, with a value that it has.
    pub fields: Vec<(String, String)>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    pub cells: usize,
    pub rows: usize,
    pub cut_short: usize,
    pub unjudged: usize,
}

impl Totals {
    /// Each with its label.
    pub fn in_words(self) -> Vec<(String, String)> {
        let counts = [
            ("Cells", self.cells),
            ("Rows", self.rows),
            ("Stored cut short", self.cut_short),
            ("Not judged", self.unjudged),
        ];
        counts.map(|(label, count)| (label.to_owned(), count.to_string())).into()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub source: String,
    pub context: String,
    /// The file, and the place in it.
    pub origin: String,
    pub probe: Option<String>,
    pub framing: Option<String>,
    pub completion: Option<Completion>,
    pub label: Option<Label>,
    pub numbers: BTreeMap<Role, f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Completion {
    Whole(String),
    /// Only its start was stored. Its label was given to text that is lost, so it must never be
    /// audited or judged again.
    CutShort(String),
}

/// An exploratory study: all of it but its rows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Import {
    pub name: String,
    pub title: String,
    pub imported_at: String,
    pub mapping: Mapping,
    pub totals: Totals,
    pub cells: Vec<Cell>,
    /// Those of each context, from the tables' columns of text.
    pub tags: BTreeMap<String, BTreeMap<String, String>>,
    /// The table of cells as it was given.
    pub table: Option<String>,
    pub findings: Option<Findings>,
    pub notes: Vec<String>,
    /// What its labels are about, once someone has said.
    #[serde(default)]
    pub fact: Option<Fact>,
    #[serde(default)]
    pub spending: Spending,
}

impl Import {
    pub fn family(&self) -> Family {
        let has = |family| {
            let outcomes =
                Outcome::ALL.into_iter().filter(move |outcome| outcome.family() == family);
            self.cells
                .iter()
                .any(|cell| outcomes.clone().any(|outcome| cell.record.get(outcome.id()).is_some()))
        };
        match &self.findings {
            Some(Findings::Matched(found)) => found.behaviour,
            Some(Findings::Stratified(_)) => Family::Fact,
            None if self.mapping.labels.is_empty()
                && (has(Family::Marker) || !has(Family::Fact)) =>
            {
                Family::Marker
            }
            None => Family::Fact,
        }
    }

    pub fn summary(&self) -> StudySummary {
        StudySummary {
            name: self.name.clone(),
            title: self.title.clone(),
            model: format!(
                "{} and {}",
                counted(self.totals.cells, "cell"),
                counted(self.totals.rows, "row")
            ),
            family: if self.mapping.labels.is_empty() { self.family() } else { Family::Fact },
            exploratory: true,
            updated_at: self.imported_at.clone(),
            ..StudySummary::default()
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    #[serde(flatten)]
    pub record: Record,
    /// Those that were imported; a table alone has none.
    pub rows: usize,
}
