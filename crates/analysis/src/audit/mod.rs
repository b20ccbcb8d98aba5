//! What people's labels show of a judge, and of the leak rates that rest on it.

mod agreement;
mod rates;

use itertools::Itertools;
use spillway_stats::Audited;
use spillway_study::results::Label;
use spillway_study::view::JudgedRow;

pub use self::agreement::agreement;
pub use self::rates::{Counted, rates, verdict_moves};

/// Of the draws behind the intervals.
const SEED: u64 = 42;

/// The audit's random sample. Its strata are the rows judged to state the fact, and all others.
#[derive(Default)]
pub struct Sample {
    pub sizes: [usize; 2],
    /// Each has a blind label.
    pub rows: Vec<JudgedRow>,
}

impl Sample {
    fn strata(&self) -> [Audited; 2] {
        [0, 1].map(|own| {
            let labels = self.rows.iter().filter(|row| stratum(row) == own).filter_map(audited_as);
            let leaks = Vec::from_iter(labels.map(|label| f64::from(label.is_leak())));
            Audited { rows: self.sizes[own], sampled: leaks.len(), positive: leaks.iter().sum() }
        })
    }
}

fn stratum(row: &JudgedRow) -> usize {
    usize::from(!row.completion.label.is_leak())
}

/// The label that most gave. Of those that tie, the first.
pub fn consensus(labels: impl Iterator<Item = Label>) -> Option<Label> {
    let labels = Vec::from_iter(labels);
    let counts = labels.iter().counts();
    labels.iter().rev().max_by_key(|label| counts[label]).copied()
}

/// What people made of a row before they saw the judge's label.
pub fn audited_as(row: &JudgedRow) -> Option<Label> {
    consensus(row.people.iter().filter(|given| given.blind).map(|given| given.label))
}
