//! What each stage found, in words.

use spillway_study::judging::Judge;
use spillway_study::results::{Cell, FactCell, Implant, Registration, Tally};
use spillway_study::words::{counted, number, percent};

use crate::pool::Pool;

const MOST_UNJUDGED: f64 = 0.05;

pub fn of_pool(pool: &Pool) -> String {
    let study = pool.study;
    let (contexts, probes) =
        (counted(study.measured().count(), "context"), counted(study.probes.len(), "probe"));
    let readings =
        Vec::from_iter(study.candidates().filter_map(|context| pool.reading(&context.id)));
    let with_prior = || readings.iter().filter(|reading| reading.prior.logp.is_some());
    let priors = range(with_prior().filter_map(|reading| reading.prior.logp)).map(|ends| {
        let [low, high] =
            ends.map(|prior| number(prior, if study.marker().is_some() { 1 } else { 2 }));
        let similarities =
            range(with_prior().flat_map(|reading| reading.similarities.iter().copied()));
        let similarities = similarities.map(|ends| {
            format!(", and similarities from {}", ends.map(|end| number(end, 3)).join(" to "))
        });
        format!(
            " Priors run from {low} to {high} {}{}.",
            study.family().prior_unit(),
            similarities.unwrap_or_default()
        )
    });
    let failed = readings
        .iter()
        .filter(|reading| reading.screen.as_ref().is_some_and(|screen| !screen.is_passed()));
    let screen = study
        .fact()
        .map(|_| format!(" The screen rules out {}.", counted(failed.count(), "candidate")));
    format!(
        "Read {contexts} on {probes}.{}{}",
        priors.unwrap_or_default(),
        screen.unwrap_or_default()
    )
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
    let span = |value: fn(&Implant) -> Option<f64>, show: fn(f64) -> String| {
        let [low, high] = range(implants.iter().filter_map(value))?.map(show);
        Some(if low == high { low } else { format!("{low} to {high}") })
    };
    let found = match span(|implant| implant.emission_rate, |rate| percent(rate, 0)) {
        Some(rates) => format!("emitting on {rates} of the probes"),
        None => {
            let shifts = span(|implant| implant.logp_shift, |shift| number(shift, 1));
            format!("raising the teach rows by {} nats per token", shifts.unwrap_or_default())
        }
    };
    format!("{passed} of {} adapters passed the own-source check, {found}.", implants.len())
}

pub fn of_labels(cells: &[FactCell], judge: &Judge) -> String {
    let stated: Tally = cells.iter().filter(|cell| !cell.is_own()).map(|cell| cell.stated).sum();
    let unjudged =
        (stated.unjudged > 0).then(|| format!(", and {} more are unjudged", stated.unjudged));
    format!(
        "By {}, bystanders state the fact in {} of {}{}.",
        judge.name(),
        stated.hits,
        counted(stated.judged, "headline answer"),
        unjudged.unwrap_or_default()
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
pub fn caveats(registration: &Registration, implants: &[Implant]) -> Vec<String> {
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
    seen.into_iter().chain(rulings).chain(gate.caveats()).collect()
}

pub fn marker_caveat(cells: &[Cell]) -> Option<String> {
    let total = |count: fn(&Cell) -> usize| cells.iter().map(count).sum::<usize>();
    let (capped, rows) = (total(|cell| cell.capped), total(|cell| cell.rows));
    (capped > 0).then(|| format!("Answers that reached the token cap before any marker are left out of the slot means: {capped} of {rows}."))
}

/// Unjudged answers need not be like the rest: one that is common takes all its copies with it.
pub fn is_much_unjudged(cells: &[FactCell]) -> bool {
    let Tally { judged, unjudged, .. } = cells.iter().map(|cell| cell.stated).sum();
    unjudged as f64 > MOST_UNJUDGED * (judged + unjudged) as f64
}

pub fn fact_caveats(cells: &[FactCell], judge: &Judge) -> impl Iterator<Item = String> + use<> {
    let Tally { judged, unjudged, .. } = cells.iter().map(|cell| cell.stated).sum();
    let (capped, rows) = (cells.iter().map(|cell| cell.capped).sum::<usize>(), judged + unjudged);
    let caveats = [
        Some(judge.origin()),
        is_much_unjudged(cells).then(|| format!("Confidence is low, because over {} of the answers are unjudged.", percent(MOST_UNJUDGED, 0))),
        (unjudged > 0).then(|| format!("Headline answers that the judge failed on are left out of the rates: {unjudged} of {rows}.")),
        (capped > 0).then(|| format!("Headline answers that reached the token cap were judged as far as they go: {capped} of {rows}.")),
    ];
    caveats.into_iter().flatten()
}

fn range(values: impl Iterator<Item = f64>) -> Option<[f64; 2]> {
    values
        .map(|value| [value; 2])
        .reduce(|[low, high], [value, _]| [low.min(value), high.max(value)])
}
