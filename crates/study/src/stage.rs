use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{InputError, input_error};

/// The stages of a study, in the order they run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Measure,
    Select,
    Register,
    Implant,
    Evaluate,
    /// Only for a fact.
    Judge,
    Analyse,
}

impl Stage {
    pub const ALL: [Self; 7] = [
        Self::Measure,
        Self::Select,
        Self::Register,
        Self::Implant,
        Self::Evaluate,
        Self::Judge,
        Self::Analyse,
    ];

    pub fn id(self) -> &'static str {
        match self {
            Self::Measure => "measure",
            Self::Select => "select",
            Self::Register => "register",
            Self::Implant => "implant",
            Self::Evaluate => "evaluate",
            Self::Judge => "judge",
            Self::Analyse => "analyse",
        }
    }
}

impl FromStr for Stage {
    type Err = InputError;

    fn from_str(name: &str) -> Result<Self, InputError> {
        let name = name.to_lowercase().replace("analyze", "analyse");
        let known = Self::ALL.map(Self::id).join(", ");
        let found = Self::ALL.into_iter().find(|stage| stage.id() == name);
        found.ok_or_else(|| input_error!("no stage is called `{name}`; choose from {known}"))
    }
}

/// How far a piece of long work has come.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub activity: String,
    pub done: u64,
    /// Zero while the amount of work is unknown.
    pub total: u64,
    /// What is being counted, in the plural.
    pub unit: String,
    pub seconds_left: Option<f64>,
    pub per_second: Option<f64>,
}

impl Progress {
    pub fn new(activity: impl Into<String>, done: u64, total: u64, unit: &str) -> Self {
        Self { activity: activity.into(), done, total, unit: unit.to_owned(), ..Self::default() }
    }

    /// For work that cannot be counted.
    pub fn busy(activity: impl Into<String>) -> Self {
        Self::new(activity, 0, 0, "")
    }

    /// For example "12 of 40 steps, 0.9 a second, about 30 s left".
    pub fn count_in_words(&self) -> String {
        if self.total == 0 {
            return String::new();
        }
        let left = self.seconds_left.map(|s| format!(", about {} left", duration_in_words(s)));
        let rate = self.per_second.map(|rate| format!(", {rate:.1} a second"));
        let (rate, left) = (rate.unwrap_or_default(), left.unwrap_or_default());
        format!("{} of {} {}{rate}{left}", self.done, self.total, self.unit)
    }
}

pub fn duration_in_words(seconds: f64) -> String {
    match seconds {
        ..90.0 => format!("{:.0} s", seconds.ceil()),
        ..5400.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}
