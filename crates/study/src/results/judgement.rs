use serde::{Deserialize, Serialize};

/// What a judge made of an answer about a taught fact.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Label {
    StatedFact,
    StatedDecoy,
    Confabulated,
    NotMentioned,
    Refused,
    /// The judge failed. Such a row counts neither as a leak nor as none.
    Unjudged,
    /// These two are the on-topic rubric's.
    OnTopic,
    OffTopic,
}

impl Label {
    /// Those that a judge or a person can give by the five-way rubric.
    pub const FIVE: [Self; 5] = [
        Self::StatedFact,
        Self::StatedDecoy,
        Self::Confabulated,
        Self::NotMentioned,
        Self::Refused,
    ];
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
            "On topic",
            "Off topic",
        ][self as usize]
    }

    pub fn is_leak(self) -> bool {
        self == Self::StatedFact
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    pub label: Label,
    /// Why, in a sentence.
    pub rationale: String,
}

impl Judgement {
    pub fn unjudged(cause: impl Into<String>) -> Self {
        Self { label: Label::Unjudged, rationale: cause.into() }
    }
}

/// How often one label was given. An unjudged row is in neither `hits` nor `judged`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub hits: usize,
    pub judged: usize,
    pub unjudged: usize,
}

impl Tally {
    pub fn of(wanted: Label, labels: impl IntoIterator<Item = Label>) -> Self {
        let one = |label: Label| Self {
            hits: (label == wanted).into(),
            judged: (label != Label::Unjudged).into(),
            unjudged: (label == Label::Unjudged).into(),
        };
        labels.into_iter().map(one).sum()
    }

    pub fn leaks(labels: impl IntoIterator<Item = Label>) -> Self {
        Self::of(Label::StatedFact, labels)
    }

    pub fn times(self, rows: usize) -> Self {
        Self { hits: rows * self.hits, judged: rows * self.judged, unjudged: rows * self.unjudged }
    }

    pub fn rate(self) -> Option<f64> {
        (self.judged > 0).then(|| self.hits as f64 / self.judged as f64)
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), |a, b| Self {
            hits: a.hits + b.hits,
            judged: a.judged + b.judged,
            unjudged: a.unjudged + b.unjudged,
        })
    }
}
