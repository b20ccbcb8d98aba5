//! The answers behind a cell, whether of a marker, of a fact or imported.

use serde::{Deserialize, Serialize};

use super::{LabelLine, TextTable, is_default, with_query};

pub const LISTED_ON_A_PAGE: usize = 100;

/// A cell, one of its rows, or a search. It is a page's query.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Place {
    #[serde(skip_serializing_if = "is_default")]
    pub round: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub source: String,
    #[serde(skip_serializing_if = "is_default")]
    pub context: String,
    /// The probe's place in a study, or the row's among imported ones.
    #[serde(skip_serializing_if = "is_default")]
    pub row: Option<usize>,
    /// Another context, whose answer to the same probe stands beside the row.
    #[serde(skip_serializing_if = "is_default")]
    pub beside: String,
    /// Words that an answer must have.
    #[serde(skip_serializing_if = "is_default")]
    pub search: String,
    /// Only the answers that show the behaviour.
    #[serde(skip_serializing_if = "is_default")]
    pub showing: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub page: usize,
}

impl Place {
    pub fn cell(round: Option<u32>, source: &str, context: &str) -> Self {
        Self { round, source: source.to_owned(), context: context.to_owned(), ..Self::default() }
    }

    pub fn at(&self, page: &str) -> String {
        with_query(page, self)
    }

    /// Its own page in a study.
    pub fn link(&self) -> String {
        self.at(if self.row.is_some() { "row" } else { "cell" })
    }

    /// The row alone, which is the same in every round.
    pub fn bare(&self) -> Self {
        Self { row: self.row, ..Self::cell(None, &self.source, &self.context) }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AnswerView {
    pub place: Place,
    /// As the study lists it, and as this context puts it.
    pub probe: String,
    pub question: String,
    /// In pieces, of which every second is marked: from a marker's slot on, or a fact's words.
    pub text: Vec<String>,
    /// The untrained model's, likewise.
    pub base: Option<Vec<String>>,
    pub is_marker: bool,
    /// It emits the marker, or is labelled as stating the fact.
    pub shows: bool,
    /// What is amiss with its text.
    pub flags: Vec<String>,
    /// Its framing, or the file that it came from.
    pub about: String,
    pub reads: Option<TextTable>,
    pub labels: Vec<LabelLine>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CellView {
    pub place: Place,
    /// Imported results have none.
    pub prompt: Option<String>,
    /// Each with its label.
    pub facts: Vec<(String, String)>,
    pub means: Option<TextTable>,
    /// How to read the answers.
    pub note: String,
    /// Of all its answers, and of those that show the behaviour.
    pub counts: [usize; 2],
    pub answers: AnswerPage,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AnswerPage {
    pub answers: Vec<AnswerView>,
    pub found: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RowView {
    /// The row, and then any that is beside it, each with its context's prompt.
    pub sides: Vec<(Option<String>, AnswerView)>,
    pub note: String,
    /// The other contexts that its source was read under.
    pub contexts: Vec<String>,
    /// The rows before and after it in its cell.
    pub neighbours: [Option<usize>; 2],
}
