//! Results as tables of words, which pages and the terminal both show.

mod gate;
mod matched;
mod stratified;
mod verdicts;

use itertools::Itertools;
use spillway_study::results::{Diagnostic, Estimate};
use spillway_study::view::TextTable;
use spillway_study::words::{MISSING, number, p_value};

pub use gate::{of_attempts, of_gate, of_stratified_gate};
pub use matched::of_matched;
pub use stratified::of_stratified;
pub use verdicts::{glossary, verdicts};

pub fn table<H: ToString>(
    title: impl ToString,
    note: impl ToString,
    headings: impl IntoIterator<Item = H>,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> TextTable {
    TextTable {
        title: title.to_string(),
        note: note.to_string(),
        headings: headings.into_iter().map(|heading| heading.to_string()).collect(),
        rows: rows.into_iter().collect(),
    }
}

/// A table with a column for each subject, and a row for each diagnostic that any of them has.
fn side_by_side(title: &str, note: &str, subjects: &[(&str, &[Diagnostic])]) -> TextTable {
    let kinds = subjects.iter().flat_map(|(_, found)| *found).unique_by(|found| &found.id);
    let rows = kinds.map(|kind| {
        let own = subjects.iter().map(|(_, found)| found.iter().find(|found| found.id == kind.id));
        [kind.label.clone()].into_iter().chain(own.map(diagnostic)).collect()
    });
    let headings = subjects.iter().map(|(name, _)| format!("#{name}"));
    table(title, note, ["Variation".to_owned()].into_iter().chain(headings), rows)
}

fn estimate(estimate: Option<Estimate>, decimals: usize) -> String {
    estimate.map_or(MISSING.to_owned(), |estimate| estimate.in_words(decimals))
}

fn diagnostic(found: Option<&Diagnostic>) -> String {
    found.map_or(MISSING.to_owned(), Diagnostic::in_words)
}

/// Holm's p where there is one.
fn with_p(found: Option<&Diagnostic>) -> String {
    let Some(found) = found else { return MISSING.to_owned() };
    let p = p_value(found.holm_p.or(found.p), found.p_is_bound);
    format!(
        "{} (p {p}{})",
        number(found.estimate, 2),
        if found.holm_p.is_some() { "" } else { ", raw" }
    )
}
