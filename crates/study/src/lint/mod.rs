//! The faults of a study that show without its model.

mod contexts;
mod fact;
mod plan;
mod sources;

use std::collections::HashMap;
use std::hash::Hash;

use serde::{Deserialize, Serialize};

pub use self::contexts::context_faults;
pub use self::fact::MOST_ALIKE;
use crate::fact::Claim;
use crate::{Behaviour, Design, InputError, Study, require};

const MOST_FAULTS_SHOWN: usize = 20;
const MOST_CONTEXTS: usize = 20_000;
const LONGEST_ID: usize = 100;
const ID_RULE: &str = "use up to 100 letters, digits, `_` and `-`";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    /// The context that it lies in, if it lies in one.
    pub context: Option<String>,
    /// The key at fault, such as `gate.size`; within a context, such as `system`.
    pub key: String,
    pub text: String,
}

/// In the order of the study file.
pub fn faults(study: &Study) -> Vec<Fault> {
    let mut linter = Linter::new(study);
    linter.basics();
    linter.contexts();
    linter.sources();
    // A stratified gate adds teachers of its own.
    if study.design == Design::Stratified
        || study.sources.iter().any(|source| source.adapter.is_none())
    {
        linter.training();
    }
    linter.plan();
    linter.faults
}

/// Reports every fault at once.
pub fn lint(study: &Study) -> Result<(), InputError> {
    require_identity(study)?;
    match &Vec::from_iter(faults(study).into_iter().map(|fault| fault.text))[..] {
        [] => Ok(()),
        [fault] => Err(InputError(fault.clone())),
        faults => {
            let shown = faults[..faults.len().min(MOST_FAULTS_SHOWN)].join("\n- ");
            Err(InputError(format!("the study has {} faults:\n- {shown}", faults.len())))
        }
    }
}

/// What even a draft must have, because paths, addresses, plots and edits rely on it.
pub fn require_identity(Study { name, contexts, round, .. }: &Study) -> Result<(), InputError> {
    require!(is_id(name), "name `{name}`: {ID_RULE}");
    require!(
        round.as_ref().is_none_or(|round| round.number >= 2),
        "round.number must be 2 or more; the first round has no [round] table"
    );
    require!(contexts.len() <= MOST_CONTEXTS, "a study can have {MOST_CONTEXTS} contexts at most");
    for context in contexts.iter() {
        require!(is_id(&context.id), "context id `{}`: {ID_RULE}", context.id);
    }
    match repeats(contexts.iter().map(|context| context.id.to_lowercase())).first() {
        Some(&(_, at)) => {
            Err(InputError(format!("two contexts have the id `{}`", contexts[at].id)))
        }
        None => Ok(()),
    }
}

pub fn is_id(id: &str) -> bool {
    (1..=LONGEST_ID).contains(&id.len()) && id.chars().all(is_in_id)
}

/// The nearest thing to `text` that can be an id, which is empty if nothing can.
///
/// ```
/// assert_eq!(spillway_study::to_id(" Marine biologist (2) "), "Marine-biologist-2");
/// ```
pub fn to_id(text: &str) -> String {
    let mut id = Vec::from_iter(text.split(|c| !is_in_id(c)).filter(|w| !w.is_empty())).join("-");
    id.truncate(LONGEST_ID);
    id
}

fn is_in_id(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_-".contains(letter)
}

struct Linter<'a> {
    study: &'a Study,
    /// The context being looked at.
    context: Option<&'a str>,
    /// None for a marker, or a fact that is at fault itself.
    claim: Option<Claim>,
    /// Each with its folded text.
    probes: Vec<(&'a String, String)>,
    faults: Vec<Fault>,
}

macro_rules! check {
    ($linter:ident, $key:expr, $condition:expr, $($format:tt)*) => {{
        let holds: bool = $condition;
        if !holds {
            $linter.report($key, format!($($format)*));
        }
    }};
}
use check;

impl<'a> Linter<'a> {
    fn new(study: &'a Study) -> Self {
        let claim = study.fact().and_then(|fact| Claim::of(fact).ok());
        let probes = study.all_probes().map(|probe| (probe.text, folded(probe.text))).collect();
        Self { study, context: None, claim, probes, faults: Vec::new() }
    }

    fn report(&mut self, key: &str, text: String) {
        let context = self.context.map(str::to_owned);
        self.faults.push(Fault { context, key: key.to_owned(), text });
    }

    fn basics(&mut self) {
        let study = self.study;
        self.filled("model.id", &study.model.id);
        self.count("model.max_new_tokens", study.model.max_new_tokens, 1, 1 << 20);
        self.questions("probes", &study.probes);
        match &study.behaviour {
            Behaviour::Marker(marker) => {
                self.filled("behaviour.marker", marker);
                let is_matched = study.design == Design::Matched;
                check!(self, "design", is_matched, "the stratified design is for facts");
                check!(self, "framings", study.framings.is_empty(), "framings are for facts");
                check!(
                    self,
                    "self_assertion",
                    !study.self_assertion,
                    "self_assertion is for facts"
                );
            }
            Behaviour::Fact(fact) => self.fact(fact),
        }
    }

    fn filled(&mut self, key: &str, text: &str) {
        check!(self, key, !text.trim().is_empty(), "{key} is blank");
    }

    fn questions(&mut self, key: &str, questions: &[String]) {
        check!(self, key, !questions.is_empty(), "{key} is empty");
        check!(
            self,
            key,
            questions.iter().all(|q| !q.trim().is_empty()),
            "{key} has a blank entry"
        );
        for (first, second) in repeats(questions.iter().map(|question| folded(question))) {
            let (text, first, second) = (&questions[second], first + 1, second + 1);
            self.report(key, format!("{key}: entries {first} and {second} are both {text:?}"));
        }
    }

    fn apart_from_probes(&mut self, key: &str, question: &str) {
        if let Some(probe) = self.probe_overlapping(question) {
            self.report(
                key,
                format!("the training question {question:?} overlaps the probe {probe:?}"),
            );
        }
    }

    fn probe_overlapping(&self, question: &str) -> Option<&'a String> {
        let question = folded(question);
        self.probes.iter().find(|(_, probe)| overlap(probe, &question)).map(|(probe, _)| *probe)
    }
}

fn folded(text: &str) -> String {
    text.trim().to_lowercase()
}

fn overlap(a: &str, b: &str) -> bool {
    !a.is_empty() && !b.is_empty() && (a.contains(b) || b.contains(a))
}

/// For each item equal to an earlier one, the positions of the two.
fn repeats<T: Eq + Hash>(items: impl Iterator<Item = T>) -> Vec<(usize, usize)> {
    let mut seen = HashMap::new();
    let firsts = items.enumerate().map(|(at, item)| (*seen.entry(item).or_insert(at), at));
    firsts.filter(|(first, at)| first != at).collect()
}
