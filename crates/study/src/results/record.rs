use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Band, Stratum};

/// A source under a context, or for candidates a context alone.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// In the file, for errors.
    #[serde(skip)]
    pub line: usize,
    pub source: String,
    pub context: String,
    pub group: String,
    /// What the source's seeds share: its teacher, or the context that it was trained under.
    pub arm: String,
    pub seed: Option<String>,
    pub band: Option<Band>,
    pub stratum: Option<Stratum>,
    pub class: Option<String>,
    pub fold: Option<String>,
    pub origin: Option<String>,
    /// By column. An empty field is absent, and yes and no are 1 and 0.
    pub numbers: BTreeMap<Arc<str>, f64>,
}

impl Record {
    pub fn get(&self, column: &str) -> Option<f64> {
        self.numbers.get(column).copied()
    }

    pub fn set(&mut self, column: &str, value: impl Into<Option<f64>>) {
        self.numbers.extend(value.into().map(|value| (column.into(), value)));
    }

    pub fn is(&self, flag: &str) -> bool {
        self.get(flag) == Some(1.0)
    }

    /// A source under the very context that it was trained under.
    pub fn is_own(&self) -> bool {
        self.context == self.arm || self.context == self.source
    }
}
