use spillway_study::results::{GateAttempt, GateOutcome, GateRecord, StratifiedGate};
use spillway_study::view::TextTable;
use spillway_study::words::{listing, moment, number};

use super::table;

pub fn of_gate(gate: &GateRecord) -> TextTable {
    let rows = gate.bands.iter().map(|band| {
        vec![
            band.name.label().to_owned(),
            band.window.map(|end| number(end, 3)).join(" to "),
            band.contexts.to_string(),
            number(band.spread, 2),
            number(band.correlation, 2),
            number(band.band_correlation, 2),
            if band.passed { "Passed" } else { "Failed" }.to_owned(),
        ]
    });
    let spread = format!("#Prior spread, {}", gate.behaviour.prior_unit());
    let note = format!(
        "Each band's window needs {} contexts, priors that span {}, and a correlation (r) of similarity and prior within ±{}.",
        gate.plan.fill(),
        gate.plan.min_spread,
        gate.plan.max_correlation
    );
    let headings =
        ["Band", "#Window, cosine", "#Contexts", &spread, "#r in window", "#r in band", "Result"];
    table("Gate", note, headings, rows)
}

/// Newest first.
pub fn of_attempts(attempts: &[GateAttempt], current: Option<&GateOutcome>) -> TextTable {
    let rows = attempts.iter().enumerate().rev().map(|(index, attempt)| {
        let GateAttempt { round, attempted_at, excluded, record } = attempt;
        let matched =
            record.records().first().map(|GateRecord { candidates, plan, pinned, .. }| {
                let constants = format!(
                    "{}, size {}, width {}, fill {}, spread {}, r {}",
                    plan.procedure.label(),
                    plan.size,
                    plan.window_width,
                    plan.fill(),
                    plan.min_spread,
                    plan.max_correlation
                );
                [candidates.to_string(), constants, listing(pinned)]
            });
        let stratified = record.stratified().map(|gate| {
            let [low, high] = gate.edges.map(|edge| number(edge, 3));
            let teachers = Some(listing(&gate.teachers)).filter(|ids| !ids.is_empty());
            let teachers = teachers.map(|ids| format!(", teachers {ids}")).unwrap_or_default();
            let constants =
                format!("{}, cut at {low} and {high}{teachers}", gate.procedure.label());
            [gate.priors.len().to_string(), constants, listing(&gate.pinned)]
        });
        let place =
            format!("{}{}", index + 1, if current == Some(record) { " (current)" } else { "" });
        let first = [place, moment(attempted_at), round.to_string(), record.summary()];
        first
            .into_iter()
            .chain(matched.or(stratified).unwrap_or_default())
            .chain([listing(excluded)])
            .collect()
    });
    let headings =
        ["Attempt", "When", "#Round", "Outcome", "#Candidates", "Constants", "Pinned", "Excluded"];
    let note = "Every outcome that was seen stays here, and a registration counts them.";
    table("Attempts", note, headings, rows)
}

pub fn of_stratified_gate(gate: &StratifiedGate) -> TextTable {
    let rows = gate.panel.iter().map(|id| {
        let role = if gate.teachers.contains(id) { "teacher" } else { "" };
        vec![
            id.clone(),
            number(gate.priors[id], 3),
            gate.strata[id].label().to_owned(),
            role.to_owned(),
        ]
    });
    let [low, high] = gate.edges.map(|edge| number(edge, 3));
    let note = format!("The strata are cut at {low} and {high}.");
    table("Panel", note, ["Persona", "#Prior, nats per token", "Stratum", "Role"], rows)
}
