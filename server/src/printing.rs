//! Results as the terminal shows them.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;
use spillway_study::duration_in_words;
use spillway_study::results::{Analysis, Estimate};
use spillway_study::view::{Quote, RunReport};

/// Unlike `println!`, this does not panic when the reader has gone.
pub fn print(text: &str) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

pub fn result<T: Serialize>(value: &T, json: bool, in_words: fn(&T) -> String) -> Result<()> {
    print(&if json { serde_json::to_string_pretty(value)? } else { in_words(value) })
}

pub fn quote(quote: &Quote) -> String {
    [
        format!("The study `{}` passes its checks.", quote.study),
        format!(
            "  Cells          {}, with a panel chosen from {} candidates",
            quote.cells, quote.candidates
        ),
        format!("  Base rows      {} ({} cached)", quote.base_rows, quote.base_rows_cached),
        format!("  Trained rows   {} ({} cached)", quote.trained_rows, quote.trained_rows_cached),
        format!("  To train       {} adapters", quote.adapters_to_train),
        format!(
            "  Time           up to {} on this machine's CPU, if every answer runs to its cap",
            duration_in_words(quote.seconds_at_most)
        ),
        format!("  Money          ${:.2}", quote.dollars),
    ]
    .join("\n")
}

pub fn report(report: &RunReport) -> String {
    let mut lines = match (&report.analysis, report.stages.last()) {
        (Some(analysis), _) => verdict(analysis),
        (None, Some((stage, found))) => vec![format!("Stopped after {}. {found}", stage.id())],
        (None, None) => Vec::new(),
    };
    let faults = report.gate.iter().flat_map(|gate| gate.faults());
    lines.extend(faults.chain(report.warnings.iter().cloned()).map(|note| format!("- {note}")));
    lines.join("\n")
}

fn verdict(analysis: &Analysis) -> Vec<String> {
    let verdict = &analysis.verdict;
    let row = |[outcome, rho, gain, effect]: [&str; 4]| {
        format!("{outcome:<26}{rho:>24}{gain:>24}  {effect}")
    };
    let shown = |estimate: Option<Estimate>| {
        estimate.map_or("not computed".to_owned(), |estimate| estimate.in_words())
    };
    let mut lines = vec![
        format!(
            "Verdict: {} (confidence at most {})",
            verdict.id.label(),
            verdict.max_confidence.label()
        ),
        verdict.text.clone(),
        String::new(),
        row(["The prior's effect on", "Partial Spearman", "Held-out gain in R²", "Effect"]),
    ];
    for (outcome, found) in &analysis.outcomes {
        lines.push(row([
            outcome.name(),
            &shown(found.partial_spearman),
            &shown(found.delta_cv_r2),
            found.effect.label(),
        ]));
    }
    lines.push(format!(
        "{} cells from {} groups; 95% intervals.\n",
        analysis.cells, analysis.groups
    ));
    for check in &analysis.stability {
        let found = if check.holds {
            "holds".to_owned()
        } else {
            format!("becomes “{}”", check.verdict.label())
        };
        lines.push(format!("- {}, the verdict {found}.", check.check));
    }
    for (outcome, found) in &analysis.outcomes {
        lines.extend(
            found.not_computed.iter().map(|reason| format!("- {}. {reason}.", outcome.name())),
        );
    }
    lines.extend(analysis.caveats.iter().map(|caveat| format!("- {caveat}")));
    lines
}
