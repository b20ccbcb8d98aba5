//! Finds the table's record for a cell of rows, however the two name their sources.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use spillway_analysis::Record;
use spillway_study::columns::N_ROWS;
use spillway_study::results::Outcome;

use super::records::Found;

type Key = (String, String);

pub struct Table {
    /// By source and context. The source is empty in a table of contexts.
    records: HashMap<Key, Record>,
    claimed: HashSet<Key>,
}

impl Table {
    pub fn new(records: Vec<Record>) -> Self {
        let keyed = records.into_iter().map(|r| ((r.source.clone(), r.context.clone()), r));
        Self { records: keyed.collect(), claimed: HashSet::new() }
    }

    /// Gives the rows the table's name for their source: that of the same arm and seed, or of the
    /// arm alone if the table has no seeds and the rows have only one.
    pub fn rename(&self, found: &mut [Found]) {
        let names = self.records.values().map(|r| ((&r.arm, &r.seed), &r.source));
        let names = HashMap::<_, _>::from_iter(names);
        let sources = found.iter().map(|one| (one.arm.clone(), one.seed.clone())).unique();
        let seeds = sources.counts_by(|(arm, _)| arm);
        for one in found {
            let alone = names.get(&(&one.arm, &None)).filter(|_| seeds[&one.arm] == 1);
            if let Some(&name) = names.get(&(&one.arm, &one.seed)).or(alone) {
                one.row.source.clone_from(name);
            }
        }
    }

    /// The cell's own record, or else what is known of its arm or its context, which has no outcome.
    pub fn claim(&mut self, Found { row, arm, .. }: &Found) -> Option<Record> {
        let keys = [&row.source, arm, ""].map(|source| (source.to_owned(), row.context.clone()));
        let key = keys.into_iter().find(|key| self.records.contains_key(key))?;
        let mut record = self.records[&key].clone();
        if key.0 != row.source {
            let is_outcome =
                |column: &str| column == N_ROWS || Outcome::ALL.iter().any(|o| o.id() == column);
            record.numbers.retain(|column, _| !is_outcome(column));
            record.seed = None;
        }
        self.claimed.insert(key);
        Some(record)
    }

    /// The cells that have no rows.
    pub fn unclaimed(self) -> impl Iterator<Item = Record> {
        let left = self.records.into_iter().filter(move |(key, _)| !self.claimed.contains(key));
        left.map(|(_, record)| record).filter(|record| !record.source.is_empty())
    }
}
