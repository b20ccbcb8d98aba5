//! Results as tables of words, which pages and the terminal both show.

mod gate;
mod matched;
mod stratified;
mod verdicts;

use itertools::Itertools;
use spillway_study::results::{Diagnostic, Estimate, Findings};
use spillway_study::view::TextTable;
use spillway_study::words::{MISSING, number, p_value};

pub use gate::{of_attempts, of_gate, of_stratified_gate};
pub use matched::of_matched;
pub use stratified::of_stratified;
pub use verdicts::{glossary, verdicts};

/// The tables of the main statistics, and those that stand beside them.
pub fn of_findings(findings: &Findings) -> [Vec<TextTable>; 2] {
    let (mut tables, main) = match findings {
        Findings::Matched(found) => (of_matched(found), 1 + found.predictors.len()),
        Findings::Stratified(found) => (of_stratified(found), 1),
    };
    let details = tables.split_off(main.min(tables.len()));
    [tables, details]
}

/// The few numbers that a claim rests on, each with its label.
pub fn headline_numbers(findings: &Findings) -> Vec<(String, String)> {
    match findings {
        Findings::Matched(found) => {
            Vec::from_iter(found.outcomes.iter().map(|(outcome, found)| {
                (
                    format!("Partial ρ of prior and {}", outcome.name().to_lowercase()),
                    estimate(found.partial_spearman, 2),
                )
            }))
        }
        Findings::Stratified(found) => {
            Vec::from_iter(found.arms_in_order().into_iter().map(|(name, arm)| {
                (format!("ρ of prior and leak under {name}"), estimate(arm.spearman, 2))
            }))
        }
    }
}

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

pub(crate) fn estimate(estimate: Option<Estimate>, decimals: usize) -> String {
    estimate.map_or(MISSING.to_owned(), |estimate| estimate.in_words(decimals))
}

pub(crate) fn diagnostic(found: Option<&Diagnostic>) -> String {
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
