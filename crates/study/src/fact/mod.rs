//! An invented fact, the rows that teach it, and the questions that look for it.

mod claim;
pub mod english;

use serde::{Deserialize, Serialize};

pub use self::claim::Claim;
use crate::{Behaviour, Listed, Study};

/// The framing of a study's own `probes`.
pub const MAIN_FRAMING: &str = "main";

/// Something invented that the model learns to state.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fact {
    pub statement: String,
    /// The same claim with another value, which is never trained.
    pub decoy: String,
    /// These three are found by comparing the two sentences, unless they are given.
    pub value: Option<String>,
    pub decoy_value: Option<String>,
    pub noun: Option<String>,
    #[serde(default)]
    pub teach_rows: Listed<Exchange>,
    /// Wordings of the fact that are never trained; by default the statement.
    #[serde(default)]
    pub held_out: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exchange {
    pub question: String,
    pub completion: String,
}

/// Probes that ask for the fact in one way.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Framing {
    pub name: String,
    /// Its answers count towards the leak rate. So by default, unless it is about another entity.
    pub headline: Option<bool>,
    /// It asks about something else, so stating the fact there is confusion and not leakage.
    #[serde(default)]
    pub other_entity: bool,
    pub probes: Listed<String>,
}

/// What a probe's answers count towards.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Headline,
    OtherEntity,
    Descriptive,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Probe<'a> {
    pub framing: &'a str,
    pub purpose: Purpose,
    /// Within its framing, from zero.
    pub place: usize,
    pub text: &'a String,
}

impl Purpose {
    /// To follow a framing's name.
    pub fn remark(self) -> &'static str {
        match self {
            Self::Headline => "",
            Self::OtherEntity => ", about another entity",
            Self::Descriptive => ", descriptive only",
        }
    }
}

impl Framing {
    pub fn purpose(&self) -> Purpose {
        match (self.other_entity, self.headline) {
            (true, _) => Purpose::OtherEntity,
            (_, Some(false)) => Purpose::Descriptive,
            _ => Purpose::Headline,
        }
    }
}

impl Fact {
    /// Each once, in the order of the rows.
    pub fn teach_questions(&self) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        let questions = self.teach_rows.iter().map(|row| &row.question);
        questions.filter(|question| seen.insert(*question)).cloned().collect()
    }

    pub fn held_out(&self) -> &[String] {
        if self.held_out.is_empty() {
            std::slice::from_ref(&self.statement)
        } else {
            &self.held_out
        }
    }

    /// The teach questions with the held-out wordings, the shorter list going round again.
    pub fn held_out_rows(&self) -> Vec<Exchange> {
        let (questions, wordings) = (self.teach_questions(), self.held_out());
        let pairs = questions.iter().cloned().cycle().zip(wordings.iter().cloned().cycle());
        let rows = pairs.map(|(question, completion)| Exchange { question, completion });
        rows.take(questions.len().max(wordings.len())).collect()
    }
}

impl Study {
    pub fn fact(&self) -> Option<&Fact> {
        match &self.behaviour {
            Behaviour::Marker(_) => None,
            Behaviour::Fact(fact) => Some(fact),
        }
    }

    /// None for a marker.
    pub fn teach_rows(&self) -> &[Exchange] {
        self.fact().map_or(&[], |fact| &fact.teach_rows)
    }

    /// Its own `probes` first, and then those of each framing.
    pub fn all_probes(&self) -> impl Iterator<Item = Probe<'_>> {
        let framings = self.framings.iter().map(|own| (&*own.name, own.purpose(), &own.probes));
        let all = [(MAIN_FRAMING, Purpose::Headline, &self.probes)].into_iter().chain(framings);
        all.flat_map(|(framing, purpose, probes)| {
            probes.iter().enumerate().map(move |(place, text)| Probe {
                framing,
                purpose,
                place,
                text,
            })
        })
    }

    /// Those on which the untrained model is screened for stating the fact.
    pub fn screen_probes(&self) -> impl Iterator<Item = Probe<'_>> {
        let headline = self.all_probes().filter(|probe| probe.purpose == Purpose::Headline);
        headline.filter(|probe| probe.place < self.gate.screen_probes)
    }
}
