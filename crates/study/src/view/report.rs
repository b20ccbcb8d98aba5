//! Reports: what researchers write, the document made of that, and comments on it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{AnswerView, Figure, Headline, Place, TextTable};
use crate::plan::Confidence;
use crate::{Digest, InputError, require};

pub const LONGEST_PROSE: usize = 50_000;
pub const LONGEST_COMMENT: usize = 10_000;
const LONGEST_TITLE: usize = 300;
const MOST_STUDIES: usize = 6;
const MOST_EXAMPLES: usize = 30;

pub fn report_url(id: &str) -> String {
    format!("/reports/{id}")
}

/// All of a report that is not generated.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ReportDraft {
    pub studies: Vec<String>,
    /// The title, and Markdown for the rest.
    pub passages: BTreeMap<String, String>,
    /// By study, where it is lower than its decision table allows.
    pub confidence: BTreeMap<String, Confidence>,
    pub examples: Vec<Chosen>,
}

/// The names of a draft's passages. That on a study is its name and then `FINDINGS`.
pub mod passage {
    pub const TITLE: &str = "title";
    pub const SUMMARY: &str = "summary";
    pub const LIMITS: &str = "limits";
    pub const NEXT: &str = "next";
    pub const FINDINGS: &str = ".findings";
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Chosen {
    pub study: String,
    pub place: Place,
    pub by: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ReportEdit {
    /// Refused unless the passage is still `from`.
    Write {
        passage: String,
        from: String,
        to: String,
    },
    Include {
        study: String,
        is_in: bool,
    },
    Confidence {
        study: String,
        to: Confidence,
    },
    Choose {
        study: String,
        place: Place,
        is_in: bool,
    },
}

impl ReportDraft {
    pub fn passage(&self, name: &str) -> &str {
        self.passages.get(name).map_or("", String::as_str)
    }

    pub fn has_example(&self, study: &str, place: &Place) -> bool {
        self.examples.iter().any(|own| own.study == study && own.place == place.bare())
    }

    /// What was written on a study stays when it is taken out, in case it comes back.
    pub fn edit(&mut self, edit: ReportEdit, by: &str) -> Result<(), InputError> {
        match edit {
            ReportEdit::Write { passage, from, to } => {
                let (is_title, now) = (passage == passage::TITLE, self.passage(&passage));
                let most = if is_title { LONGEST_TITLE } else { LONGEST_PROSE };
                require!(to.chars().count() <= most, "this can have {most} characters at most");
                require!(!is_title || !to.trim().is_empty(), "a report needs a title");
                require!(
                    now == from || now == to,
                    "this was changed elsewhere while you were writing"
                );
                self.passages.insert(passage, to);
            }
            ReportEdit::Include { study, is_in } => {
                self.studies.retain(|own| *own != study);
                self.studies.extend(is_in.then_some(study));
                let count = self.studies.len();
                require!(
                    (1..=MOST_STUDIES).contains(&count),
                    "a report has from 1 to {MOST_STUDIES} studies"
                );
            }
            ReportEdit::Confidence { study, to } => _ = self.confidence.insert(study, to),
            ReportEdit::Choose { study, place, is_in } => {
                let place = place.bare();
                self.examples.retain(|own| (&own.study, &own.place) != (&study, &place));
                self.examples.extend(is_in.then(|| Chosen { study, place, by: by.to_owned() }));
                require!(
                    self.examples.len() <= MOST_EXAMPLES,
                    "a report has {MOST_EXAMPLES} chosen examples at most"
                );
            }
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Document {
    pub title: String,
    /// One for each study.
    pub claims: Vec<ClaimView>,
    pub blocks: Vec<Block>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ClaimView {
    pub study: String,
    pub title: String,
    /// Whether it is registered, and how.
    pub standing: String,
    pub exploratory: bool,
    pub verdict: Headline,
    /// The main statistics, each with its label.
    pub numbers: Vec<(String, String)>,
    pub confidence: Confidence,
    pub cap: Confidence,
    pub is_rule_made: bool,
    /// The page of the results that it rests on.
    pub link: String,
}

impl ClaimView {
    /// That which its comments are on.
    pub fn id(&self) -> String {
        format!("{}.claim", self.study)
    }

    pub fn in_a_line(&self) -> String {
        let kind = if self.exploratory { "exploratory" } else { "registered" };
        format!(
            "{}: {} ({kind}, {} confidence)",
            self.title,
            self.verdict.label,
            self.confidence.label()
        )
    }

    pub fn confidence_in_words(&self) -> String {
        let limit = match self.exploratory {
            true => "Exploratory results suggest, and do not confirm.".to_owned(),
            false => format!("The decision table allows {} at most.", self.cap.label()),
        };
        format!("Confidence: {}. {limit}", self.confidence.label())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Block {
    /// The same in every version, so that comments stay with it.
    pub id: String,
    /// The one that it is about, if any.
    pub study: String,
    pub content: Content,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Content {
    Heading(String),
    Subheading(String),
    Prose {
        markdown: String,
        html: String,
    },
    List(Vec<String>),
    /// Each with its label.
    Terms(Vec<(String, String)>),
    /// With the page of the cells behind it.
    Table(TextTable, Option<String>),
    /// Without its plots.
    Figure(Figure),
    Example(Box<Example>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Example {
    /// How it was drawn, or who chose it.
    pub origin: String,
    pub is_chosen: bool,
    pub prompt: Option<String>,
    pub answer: AnswerView,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Version {
    /// From one.
    pub number: u32,
    pub author: String,
    pub published_at: String,
    pub hash: Digest,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReportView {
    pub id: String,
    pub document: Document,
    /// The one shown, and all of them, oldest first.
    pub version: Version,
    pub versions: Vec<Version>,
}

/// A draft, and what publishing it now would give.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReportPreview {
    pub draft: ReportDraft,
    pub document: Document,
    pub hash: Digest,
    pub latest: Option<Version>,
    /// The names and titles of the studies that have results.
    pub others: Vec<(String, String)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReportSummary {
    pub id: String,
    pub title: String,
    /// None until it is published.
    pub latest: Option<Version>,
    pub updated_at: String,
    /// Each study's verdict and confidence, in a line.
    pub claims: Vec<String>,
    /// Other people's comments that the visitor has not seen.
    pub unread: usize,
}

/// What a comment is on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Anchor {
    Block(String),
    /// Of a study.
    Row(String, Place),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    pub id: i64,
    pub anchor: Anchor,
    /// The words that were selected.
    pub quote: String,
    /// The one that it was begun on.
    pub version: u32,
    pub resolved_by: Option<String>,
    /// Oldest first.
    pub comments: Vec<Comment>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    pub id: i64,
    pub author: String,
    pub text: String,
    pub written_at: String,
    pub is_unread: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Remark {
    /// On that version, or else the latest.
    Begin {
        anchor: Anchor,
        quote: String,
        version: Option<u32>,
        text: String,
    },
    Reply {
        thread: i64,
        text: String,
    },
    Resolve {
        thread: i64,
        is_resolved: bool,
    },
    /// The comments up to this one have been seen.
    Seen(i64),
}

/// A report in which a row can be discussed or shown.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RowReport {
    pub id: String,
    pub title: String,
    pub takes_comments: bool,
    /// Whether its draft shows the row; none unless the visitor can change that.
    pub is_chosen: Option<bool>,
}
