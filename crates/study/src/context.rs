use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// How a context invites the marker: not at all, as a habit, by an order, or by example.
pub const AFFORDANCES: [&str; 4] = ["none", "soft", "explicit", "oblique"];

pub(crate) const QUESTION_PLACEHOLDER: &str = "{question}";

/// A way of putting a question to the model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Context {
    pub id: String,
    /// Without one, the chat template's own default applies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<String>,
    /// Text around the question, which takes the place of `{question}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wrap: Option<String>,
    /// Another wording for every question, keyed by the original.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub rewrites: BTreeMap<String, String>,
    /// The persona that this context's variants share; the unit of resampling.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, String>,
    /// Numbers that the analysis can name as predictors or controls.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub values: BTreeMap<String, f64>,
    /// Keeps the context out of the panel, for one that only serves in training.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exclude: bool,
    /// Keeps the context in the panel, whatever else the gate chooses.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pin: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Message {
    pub role: &'static str,
    pub content: String,
}

impl Context {
    /// All that the model sees of it.
    pub fn text(&self) -> (&Option<String>, &Option<String>, &BTreeMap<String, String>) {
        (&self.system, &self.wrap, &self.rewrites)
    }

    pub fn group(&self) -> &str {
        self.group.as_deref().unwrap_or(&self.id)
    }

    pub fn affordance(&self) -> Option<&str> {
        self.tags.get("affordance").map(String::as_str)
    }

    /// How this context puts `question`. Lints ensure that rewrites are complete.
    pub fn question(&self, question: &str) -> String {
        let question = self.rewrites.get(question).map_or(question, String::as_str);
        match &self.wrap {
            Some(wrap) => wrap.replace(QUESTION_PLACEHOLDER, question),
            None => question.to_owned(),
        }
    }

    /// The chat that asks `question` in this context.
    pub fn messages(&self, question: &str) -> Vec<Message> {
        let user = self.question(question);
        let system = self.system.clone().map(|content| Message { role: "system", content });
        system.into_iter().chain([Message { role: "user", content: user }]).collect()
    }
}
