//! What a researcher sees and asks for while writing a study.

use serde::{Deserialize, Serialize};

use super::Figure;
use super::TextTable;
use crate::context_list::{Entry, Format, Grid};
use crate::judging::Judge;
use crate::results::{Corner, GateRecord, Prior, StratifiedGate, Tally};
use crate::{Digest, Study};

/// What a new study starts as.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Origin {
    Template {
        template: Template,
        with_candidates: bool,
    },
    /// Of the study with this name.
    Copy(String),
    /// The id of an upload that holds a study file or an export.
    Upload(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Template {
    MatchedMarker,
    MatchedFact,
    StratifiedFact,
}

/// A study that has just been made or imported.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Arrived {
    pub name: String,
    pub exploratory: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DraftView {
    pub study: Study,
    pub version: i64,
}

/// What the model makes of a study's settings.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModelView {
    pub commit: Option<String>,
    pub blocks: usize,
    /// The cosine's and the KL's.
    pub default_layers: [usize; 2],
    pub marker: Vec<Token>,
    /// Why the marker will not do.
    pub marker_fault: Option<String>,
    /// Markers that are one token.
    pub suggestions: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Token {
    pub id: u32,
    pub text: String,
}

/// A measured context, as its row in a table shows it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Measured {
    pub prior: Option<f64>,
    /// To the nearest source other than itself.
    pub similarity: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub prior: Prior,
    /// To each source's context.
    pub similarities: Vec<(String, f64)>,
    pub answers: Vec<TrialAnswer>,
    /// Requests that the cache could not answer.
    pub computed: usize,
    pub seconds: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TrialAnswer {
    pub question: String,
    pub text: String,
    pub capped: bool,
    /// The marker's, at the answer's slot.
    pub logp: Option<f64>,
}

/// Where contexts to be added come from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ContextSource {
    /// Without a format, the name and the text decide.
    Text {
        name: String,
        text: String,
        format: Option<Format>,
    },
    Grid(Grid),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ContextPreview {
    pub format: Option<Format>,
    pub entries: Vec<Entry>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GateView {
    /// Contexts that are new or edited, and so left out.
    pub unmeasured: usize,
    /// Why there is no outcome.
    pub obstacle: Option<String>,
    /// The outcome in words, and whether the study may go on.
    pub outcome: Option<(String, bool)>,
    /// The matched gate; of one teacher, if each has its own.
    pub record: Option<GateRecord>,
    /// Those teachers, each with whether it is let through.
    pub teachers: Vec<(String, bool)>,
    pub stratified: Option<StratifiedGate>,
    pub screen: Option<ScreenView>,
    pub figure: Option<Figure>,
    pub corners: Vec<Corner>,
    pub attempts: Option<TextTable>,
}

/// The false-positive screen.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ScreenView {
    pub summary: String,
    /// The personas with an answer that states the fact or is unjudged, and whether each passes.
    pub flagged: Vec<(String, Tally, bool)>,
}

/// What a new round starts as.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Preset {
    Blank,
    Widen,
    /// Read a fact's teachers under their own personas.
    Teachers,
    /// Count another judge's labels.
    Judge(Judge),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RegisterView {
    /// What this round would freeze, or why it cannot yet; none once it is registered.
    pub proposal: Option<Result<Frozen, String>>,
    /// Newest first.
    pub registered: Vec<Frozen>,
}

/// A registration in plain words.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Frozen {
    pub round: u32,
    pub hash: Digest,
    pub date: String,
    /// Each with its heading.
    pub parts: Vec<(String, String)>,
}
