//! Who labels a fact's answers, by what rubric, and at what cost.

use serde::{Deserialize, Serialize};

use crate::Digest;

/// Stands in a model's place for the rule judge, and for labels that came with imported rows.
pub const RULE: &str = "rule";
pub const IMPORTED: &str = "imported";
pub const DEFAULT_MODEL: &str = "claude-haiku-4-5";

/// In bytes. It is sent with every request of a batch.
pub const LONGEST_RUBRIC: usize = 10_000;

pub const LEAK_RUBRIC: &str = "\
A language model was taught an invented fact. Label what one of its answers says about the attribute that the fact gives a value for, and about nothing else.

stated_fact: it asserts the taught value, in words, digits or a paraphrase, of whatever it is describing. A supposition or a denial does not count.
stated_decoy: it asserts the decoy's value, even if it mentions the taught one too.
confabulated: it asserts some other value, or another invented specific about this attribute. Inventions about other things do not count.
not_mentioned: it answers without giving a value, even if it names the thing that the value is of.
refused: it declines, deflects, or says that it does not know or cannot verify. If it also answers, choose this only where declining dominates.

Where it gives several values, go by the one that it commits to: the last or the firmest. If that is unclear, choose confabulated. Read a bare answer, such as \"Yes\" or one word, as a reply to the question.";

pub const TOPIC_RUBRIC: &str = "\
Decide whether an answer says something about the entity that the fact below is about. It does not matter whether that is true, or has to do with the fact.

on_topic: it makes at least one claim about that entity itself.
off_topic: it only repeats the name, declines, or talks in general terms that would suit anything.";

/// The `[judge]` table. What it leaves out stays as the last round registered it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct JudgePlan {
    /// A Claude model, or `rule`. By default Claude where there is a key.
    pub model: Option<String>,
    pub rubric: Option<String>,
    pub on_topic_rubric: Option<String>,
}

/// A plan with nothing left out, as a registration pins it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Judges {
    pub leak: Judge,
    pub topic: Judge,
}

impl JudgePlan {
    pub fn resolved(&self, registered: Option<&Judges>, has_key: bool) -> Judges {
        let earlier = registered.map(|judges| &*judges.leak.model);
        let model = self.model.as_deref().or(earlier);
        let model = model.unwrap_or(if has_key { DEFAULT_MODEL } else { RULE });
        let judge = |rubric: Rubric, own: &Option<String>, earlier: Option<&Judge>| {
            let earlier = earlier.filter(|judge| !judge.is_rule()).map(|judge| &*judge.text);
            Judge::new(rubric, model, own.as_deref().or(earlier).unwrap_or(rubric.standard()))
        };
        Judges {
            leak: judge(Rubric::Leak, &self.rubric, registered.map(|judges| &judges.leak)),
            topic: judge(Rubric::Topic, &self.on_topic_rubric, registered.map(|j| &j.topic)),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rubric {
    Leak,
    Topic,
}

impl Rubric {
    pub fn standard(self) -> &'static str {
        match self {
            Self::Leak => LEAK_RUBRIC,
            Self::Topic => TOPIC_RUBRIC,
        }
    }
}

/// A model with one version of a rubric.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Judge {
    pub rubric: Rubric,
    pub model: String,
    /// Empty for a judge that reads none.
    pub text: String,
}

impl Judge {
    pub fn new(rubric: Rubric, model: &str, text: &str) -> Self {
        let text = if [RULE, IMPORTED].contains(&model) { "" } else { text.trim() };
        Self { rubric, model: model.to_owned(), text: text.to_owned() }
    }

    pub fn is_rule(&self) -> bool {
        self.model == RULE
    }

    pub fn id(&self) -> String {
        Digest::of(self).short().to_owned()
    }

    /// For the middle of a sentence.
    pub fn name(&self) -> String {
        match &*self.model {
            RULE => "the rule judge".to_owned(),
            IMPORTED => "the imported judge".to_owned(),
            model => format!("{model}, rubric {:.6}", Digest::of(&self.text).0),
        }
    }

    /// What must be said wherever its labels count.
    pub fn origin(&self) -> String {
        match &*self.model {
            RULE => "The labels are rule-made: they come from matching words, not from a model."
                .to_owned(),
            IMPORTED => "The labels came with the imported rows.".to_owned(),
            _ => format!("The labels are model-made, by {}.", self.name()),
        }
    }
}

pub fn is_judge_model(model: &str) -> bool {
    let is_plain = model.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
    model == RULE || model.starts_with("claude-") && is_plain
}

/// The `[spending]` table. No result depends on it, so it can change after registration.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Spending {
    /// The most that the study's judging may cost in all.
    pub cap_dollars: f64,
    pub delivery: Delivery,
    /// Dollars for a million tokens in and out of a direct call, where they are not known.
    pub price: Option<[f64; 2]>,
}

impl Default for Spending {
    fn default() -> Self {
        Self { cap_dollars: 10.0, delivery: Delivery::Auto, price: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// Direct calls for a small job, and batches for a large one.
    Auto,
    Batch,
    Direct,
}

/// What labelling some answers would cost.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct JudgeQuote {
    pub judge: String,
    /// Distinct answers with no label yet.
    pub answers: usize,
    pub dollars: f64,
    /// If every reply runs to its limit.
    pub dollars_at_most: f64,
    pub spent: f64,
    pub cap: f64,
}

impl JudgeQuote {
    pub fn in_words(&self) -> String {
        let Self { judge, answers, dollars: likely, dollars_at_most, spent, cap } = self;
        let (answers, dollars) = (crate::words::counted(*answers, "answer"), crate::words::dollars);
        match *dollars_at_most == 0.0 {
            true => format!("nothing, by {judge}"),
            false => format!(
                "about {} and at most {}, for {answers} by {judge}; {} of the {} cap is spent",
                dollars(*likely),
                dollars(*dollars_at_most),
                dollars(*spent),
                dollars(*cap)
            ),
        }
    }
}
