//! Results as the terminal shows them.

pub mod analysis;
pub mod gate;

use std::io::Write;

use anyhow::Result;
use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

use spillway_study::results::Findings;
use spillway_study::view::{Check, PodView, Quote, RunReport, TextTable};
use spillway_study::words::{counted, dollars};

/// Unlike `println!`, this does not panic when the reader has gone.
pub fn print(text: &str) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

pub fn result<T: Serialize>(value: &T, json: bool, in_words: fn(&T) -> String) -> Result<()> {
    print(&if json { serde_json::to_string_pretty(value)? } else { in_words(value) })
}

pub fn quote(quote: &Quote) -> String {
    let lines = quote.in_words().map(|(label, value)| format!("\n  {label:18}{value}"));
    format!("The study `{}` passes its checks.{}", quote.study, lines.concat())
}

pub fn checks(checks: &[Check]) -> String {
    let line = |Check { name, passed, detail }: &Check| {
        format!("{:6} {name:9}{detail}", if *passed { "ok" } else { "FAILED" })
    };
    Vec::from_iter(checks.iter().map(line)).join("\n")
}

pub fn pods(pods: &[PodView]) -> String {
    let row = |pod: &PodView| {
        let standing = pod
            .trouble
            .as_ref()
            .map_or(pod.standing.clone(), |trouble| format!("{}; {trouble}", pod.standing));
        vec![
            pod.name.clone(),
            pod.study.clone(),
            pod.gpus.clone(),
            dollars(pod.dollars_an_hour),
            dollars(pod.dollars),
            standing,
        ]
    };
    table(&TextTable {
        title: format!(
            "{} of {} billing",
            pods.iter().filter(|pod| !pod.has_ended).count(),
            counted(pods.len(), "pod")
        ),
        note: "Costs are from RunPod's hourly price and this machine's clock.".to_owned(),
        headings: ["Name", "Study", "GPUs", "#An hour", "#Cost", "State"].map(str::to_owned).into(),
        rows: pods.iter().map(row).collect(),
    })
}

pub fn report(report: &RunReport) -> String {
    let outcome = match (&report.analysis, report.stages.last()) {
        (Some(Findings::Matched(found)), _) => analysis::matched_in_brief(found),
        (Some(Findings::Stratified(found)), _) => analysis::stratified_in_brief(found),
        (None, Some((stage, found))) => format!("Stopped after {}. {found}", stage.id()),
        (None, None) => String::new(),
    };
    let faults = report.gate.iter().flat_map(|gate| gate.faults());
    let round = report
        .round_reading
        .as_ref()
        .map(|reading| format!("By this round's thresholds: {reading}"));
    paragraphs([
        outcome,
        round.unwrap_or_default(),
        report
            .dollars_spent
            .filter(|spent| *spent > 0.0)
            .map(|spent| format!("Judging has cost {} so far.", dollars(spent)))
            .unwrap_or_default(),
        list("Warnings", faults.chain(report.warnings.iter().cloned())),
    ])
}

/// Those that are not empty, with a blank line between them.
fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n")
}

/// Empty if there are no items.
fn list(title: &str, items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let lines =
        items.into_iter().map(|item| format!("\n- {}.", item.as_ref().trim_end_matches('.')));
    let lines = String::from_iter(lines);
    if lines.is_empty() { lines } else { format!("{title}{lines}") }
}

fn table(text: &TextTable) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).add_rows(text.rows.clone());
    table.set_header(text.headings.iter().map(|heading| heading.trim_start_matches('#')));
    for (column, heading) in table.column_iter_mut().zip(&text.headings) {
        column.set_padding((2, 0));
        if heading.starts_with('#') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    format!("{}\n{}\n  {}", text.title, table.trim_fmt(), text.note)
}
