use spillway_study::results::{GateOutcome, GateRecord, GateStatus, StratifiedGate};
use spillway_study::words::{counted, number, percent};
use spillway_workflow::tables;

use super::{list, paragraphs, table};

pub fn matched(outcome: &GateOutcome) -> String {
    match outcome {
        GateOutcome::Panel(gate) => one_panel(gate),
        GateOutcome::Stratified(gate) => stratified(gate),
        GateOutcome::Teachers(teachers) => paragraphs(
            teachers.arms.iter().map(|(arm, gate)| format!("Teacher {arm}. {}", one_panel(gate))),
        ),
    }
}

fn one_panel(gate: &GateRecord) -> String {
    let next =
        match (gate.status, &gate.before_expansion, gate.bands.iter().any(|band| band.passed)) {
            (GateStatus::Failed, None, _) => {
                " Measure such candidates as are named below, and give them with --reserve."
            }
            (GateStatus::Failed, Some(_), true) => {
                " To go on with the windows that pass, add --descope."
            }
            _ => "",
        };
    let [low, high] = gate.edges.map(|edge| number(edge, 3));
    let [lowest, middle, highest] = gate.prior_thirds;
    let facts = [
        Some(format!(
            "The {} procedure chose from {}, with bands cut at {low} and {high}",
            gate.plan.procedure.label(),
            counted(gate.candidates, "candidate")
        )),
        gate.before_expansion.as_ref().map(|first| {
            format!(
                "The first {} were not enough, so the reserve was added",
                counted(first.candidates, "candidate")
            )
        }),
        (gate.plan.descope && !gate.passed && gate.before_expansion.is_none())
            .then(|| "No reserve was tried first".to_owned()),
        (!gate.inherited.is_empty()).then(|| {
            format!("It keeps the parent's windows and its {} contexts", gate.inherited.len())
        }),
        Some(format!(
            "The low, middle and high third of the prior's range hold {lowest}, {middle} and {highest} contexts"
        )),
        gate.prior_explained_by_class.map(|share| {
            format!(
                "The class explains {} of the variance in the candidates' priors",
                percent(share, 0)
            )
        }),
    ];
    let panel = if gate.is_open() {
        format!("Panel\n  {}", gate.panel.join("\n  "))
    } else {
        String::new()
    };
    paragraphs([
        gate.summary() + next,
        table(&tables::of_gate(gate)),
        list("Failed checks", gate.faults()),
        list("Missed aims", &gate.missed_aims),
        list("How it was chosen", facts.into_iter().flatten()),
        panel,
    ])
}

pub fn stratified(gate: &StratifiedGate) -> String {
    let chosen = [
        format!("Teachers, by rising prior: {}.", gate.teachers.join(", ")),
        table(&tables::of_stratified_gate(gate)),
    ];
    paragraphs([
        gate.summary(),
        paragraphs(chosen.into_iter().filter(|_| gate.passed)),
        list("Out, for stating the fact untrained or for lacking a rate", &gate.screened_out),
        list("Notes", &gate.notes),
    ])
}
