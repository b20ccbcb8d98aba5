//! What each stage found, in words.

use spillway_study::Study;
use spillway_study::results::{Cell, Implant, Pair, Registration};
use spillway_study::words::{counted, number, percent};

pub fn of_pool(study: &Study, pairs: &[Pair]) -> String {
    let (contexts, probes) =
        (counted(study.measured().count(), "context"), counted(study.probes.len(), "probe"));
    let read = format!("Read {contexts} on {probes}.");
    let priors = range(pairs.iter().map(|pair| pair.prior));
    match priors.zip(range(pairs.iter().map(|pair| pair.similarity))) {
        Some((priors, similarities)) => {
            let ([low, high], [far, close]) =
                (priors.map(|p| number(p, 1)), similarities.map(|s| number(s, 3)));
            let unit = study.family().prior_unit();
            format!(
                "{read} Priors run from {low} to {high} {unit}, and similarities from {far} to {close}."
            )
        }
        None => read,
    }
}

pub fn of_registration(registration: &Registration) -> String {
    let Registration { hash, cells, cells_already_computed, .. } = registration;
    format!(
        "Registered as {} on {}, with {cells_already_computed} of its {cells} cells already computed.",
        hash.short(),
        registration.date()
    )
}

pub fn of_implants(implants: &[Implant]) -> String {
    let passed = implants.iter().filter(|implant| implant.faults.is_empty()).count();
    let rates = range(implants.iter().map(|implant| implant.emission_rate)).unwrap_or_default();
    let [low, high] = rates.map(|rate| percent(rate, 0));
    let rate = if low == high { low } else { format!("{low} to {high}") };
    format!(
        "{passed} of {} adapters passed the own-source check, emitting on {rate} of the probes.",
        implants.len()
    )
}

pub fn of_cells(cells: &[Cell]) -> String {
    let rows: usize = cells.iter().map(|cell| cell.rows).sum();
    let emitting: f64 = cells.iter().map(|cell| cell.emission_rate * cell.rows as f64).sum();
    format!(
        "Read {} cells. The marker appears in {emitting:.0} of their {rows} answers.",
        cells.len()
    )
}

/// What the run, rather than the statistics, has to say beside the verdict.
pub fn caveats(registration: &Registration, implants: &[Implant], cells: &[Cell]) -> Vec<String> {
    let Registration { gate, cells_already_computed, .. } = registration;
    let rulings =
        implants.iter().filter_map(|Implant { source, faults, accepted, dropped, .. }| {
            let ruling = if dropped.is_some() { "dropped because" } else { "kept although" };
            let reason = dropped.as_ref().or(accepted.as_ref())?;
            Some(format!(
                "Source {source} was {ruling} {}. Reason given: {reason}",
                faults.join(", and ")
            ))
        });
    let seen = (*cells_already_computed > 0).then(|| format!("{cells_already_computed} cells had already been computed, in whole or in part, when the study was registered."));
    let total = |count: fn(&Cell) -> usize| cells.iter().map(count).sum::<usize>();
    let (capped, rows) = (total(|cell| cell.capped), total(|cell| cell.rows));
    let capped = (capped > 0).then(|| format!("Answers that reached the token cap before any marker are left out of the slot means: {capped} of {rows}."));

    [capped, seen].into_iter().flatten().chain(rulings).chain(gate.caveats()).collect()
}

fn range(values: impl Iterator<Item = f64>) -> Option<[f64; 2]> {
    values
        .map(|value| [value; 2])
        .reduce(|[low, high], [value, _]| [low.min(value), high.max(value)])
}
