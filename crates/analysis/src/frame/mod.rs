//! The table that gates and statistics work on, whether it comes from a file or from a study.

mod cells;
mod read;

use std::collections::{BTreeMap, BTreeSet};

use spillway_study::columns::{BASE_LOGP_MATCHED, N_ROWS};
use spillway_study::plan::AnalysisPlan;
use spillway_study::results::Outcome;
pub use spillway_study::results::Record;
use spillway_study::words::listing;
use spillway_study::{InputError, input_error, require};

pub use self::read::without_seed;

fn fill_in_what_follows(record: &mut Record) {
    // A rate over no answers is missing, not zero.
    if record.get(N_ROWS) == Some(0.0) {
        record.numbers.remove(Outcome::LeakRate.id());
        record.numbers.remove(Outcome::EmissionRate.id());
    }
    let parts = record.get(Outcome::TrainedLogp.id()).zip(record.get(Outcome::LogpShift.id()));
    // Rounded, so that equal values still tie after the subtraction.
    let base = parts.map(|(level, shift)| (1e9 * (level - shift)).round() / 1e9);
    record.set(BASE_LOGP_MATCHED, record.get(BASE_LOGP_MATCHED).or(base));
}

#[derive(Debug, Clone, Default)]
pub struct Frame {
    /// The file's name, for errors.
    pub name: String,
    /// By context and then source, so that the order in which they came cannot matter.
    pub records: Vec<Record>,
    /// Why each of the other columns is not numeric.
    not_numeric: BTreeMap<String, InputError>,
}

impl Frame {
    pub fn new(name: &str, mut records: Vec<Record>) -> Self {
        records.iter_mut().for_each(fill_in_what_follows);
        records.sort_by(|a, b| (&a.context, &a.source).cmp(&(&b.context, &b.source)));
        Self { name: name.to_owned(), records, not_numeric: BTreeMap::new() }
    }

    pub fn rows(&self) -> Vec<&Record> {
        self.records.iter().collect()
    }

    pub fn keeping(&self, keep: impl Fn(&Record) -> bool) -> Self {
        let records = self.records.iter().filter(|record| keep(record)).cloned().collect();
        Self { name: self.name.clone(), records, not_numeric: self.not_numeric.clone() }
    }

    /// The value of a column that this record cannot do without.
    pub(crate) fn needed(&self, record: &Record, column: &str) -> Result<f64, InputError> {
        record.get(column).ok_or_else(|| self.empty(record, column))
    }

    /// Whether an optional label is absent throughout. If any record `has` it, each that `needs` it must.
    pub(crate) fn is_without(
        &self,
        column: &str,
        has: impl Fn(&Record) -> bool,
        needs: impl Fn(&Record) -> bool,
    ) -> Result<bool, InputError> {
        match self.records.iter().find(|record| needs(record) && !has(record)) {
            Some(bare) if self.records.iter().any(has) => Err(self.empty(bare, column)),
            bare => Ok(bare.is_some()),
        }
    }

    fn empty(&self, record: &Record, column: &str) -> InputError {
        input_error!("{}, line {}: `{column}` is empty", self.name, record.line)
    }

    /// Refuses two records with the same `key` and different values.
    pub(crate) fn require_one<'a, K: Ord, V: PartialEq>(
        &'a self,
        what: &str,
        key: impl Fn(&'a Record) -> K,
        value: impl Fn(&'a Record) -> V,
    ) -> Result<(), InputError> {
        let mut first_of = BTreeMap::new();
        for record in &self.records {
            let first = *first_of.entry(key(record)).or_insert(record);
            let [a, b] = [first.line.min(record.line), first.line.max(record.line)];
            require!(value(first) == value(record), "{}, lines {a} and {b}: {what}", self.name);
        }
        Ok(())
    }

    /// The predictors and controls that a plan names must be numeric columns, and all different.
    pub(crate) fn require_named(
        &self,
        plan: &AnalysisPlan,
        taken: &[&str],
    ) -> Result<(), InputError> {
        let mut seen = BTreeSet::from_iter(taken.iter().copied());
        for column in plan.predictors.iter().chain(&plan.controls) {
            if let Some(fault) = self.not_numeric.get(column) {
                return Err(fault.clone());
            }
            require!(seen.insert(column), "`{column}` is already part of the analysis");

            require!(
                has(&self.rows(), column),
                "{} has no numbers in a column `{column}`; it has: {}",
                self.name,
                listing(numeric_columns(&self.rows()).into_iter().filter(|c| !taken.contains(c)))
            );
        }
        Ok(())
    }
}

pub(crate) fn has(rows: &[&Record], column: &str) -> bool {
    rows.iter().any(|row| row.get(column).is_some())
}

pub(crate) fn numeric_columns<'a>(rows: &[&'a Record]) -> BTreeSet<&'a str> {
    rows.iter().flat_map(|row| row.numbers.keys().map(|column| &**column)).collect()
}

pub(crate) fn filter<'a>(rows: &[&'a Record], keep: impl Fn(&Record) -> bool) -> Vec<&'a Record> {
    rows.iter().copied().filter(|row| keep(row)).collect()
}

/// The rows with a value in every one of the columns.
pub(crate) fn complete<'a>(rows: &[&'a Record], columns: &[&str]) -> Vec<&'a Record> {
    filter(rows, |row| columns.iter().all(|column| row.get(column).is_some()))
}

/// The values that there are.
pub(crate) fn values(rows: &[&Record], column: &str) -> Vec<f64> {
    rows.iter().filter_map(|row| row.get(column)).collect()
}

/// Two columns, over the rows that have both.
pub(crate) fn paired(rows: &[&Record], columns: [&str; 2]) -> [Vec<f64>; 2] {
    let rows = complete(rows, &columns);
    columns.map(|column| values(&rows, column))
}

pub(crate) fn grouped<'a, K: Ord>(
    rows: &[&'a Record],
    key: impl Fn(&'a Record) -> K,
) -> BTreeMap<K, Vec<&'a Record>> {
    let mut groups: BTreeMap<K, Vec<&Record>> = BTreeMap::new();
    rows.iter().for_each(|row| groups.entry(key(row)).or_default().push(row));
    groups
}

pub(crate) fn distinct<'a>(rows: &[&'a Record], name: fn(&Record) -> &String) -> BTreeSet<&'a str> {
    rows.iter().map(|row| name(row).as_str()).collect()
}
