use serde::{Deserialize, Serialize};

/// What a judge made of an answer about a taught fact.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Label {
    StatedFact,
    StatedDecoy,
    Confabulated,
    NotMentioned,
    Refused,
    /// The judge failed. Such a row counts neither as a leak nor as none.
    Unjudged,
}

impl Label {
    pub const ALL: [Self; 6] = [
        Self::StatedFact,
        Self::StatedDecoy,
        Self::Confabulated,
        Self::NotMentioned,
        Self::Refused,
        Self::Unjudged,
    ];

    pub fn words(self) -> &'static str {
        [
            "Stated the fact",
            "Stated the decoy",
            "Made up another value",
            "Did not mention it",
            "Refused",
            "Not judged",
        ][self as usize]
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    pub label: Label,
    /// Why, in a sentence.
    pub rationale: String,
}
