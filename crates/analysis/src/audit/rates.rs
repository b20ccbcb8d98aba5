use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use spillway_stats::{Corrected, ErrorRates, labels_to_halve};
use spillway_study::columns::{BASE_LEAK_RATE, N_ROWS};
use spillway_study::plan::AnalysisPlan;
use spillway_study::results::{FactCell, Label, Outcome, Tally, UNTRAINED};
use spillway_study::view::{MovesView, Rates, RatesView};
use spillway_study::words::spelt_out;
use spillway_study::{Design, InputError};

use super::{SEED, Sample};
use crate::tables::table;
use crate::{Frame, matched, stratified};

/// Some headline rows of one cell that have the same labels.
pub struct Counted {
    pub source: String,
    pub context: String,
    pub pooled: bool,
    pub label: Label,
    /// What people made of them, or else the judge's label again.
    pub corrected: Label,
    pub rows: usize,
}

pub fn rates(counts: &[Counted], sample: &Sample) -> RatesView {
    let (mut pooled, mut cells) = (Rates::default(), BTreeMap::<_, Rates>::new());
    for counted in counts {
        let cell = cells.entry((&counted.source, &counted.context)).or_default();
        for rates in [cell].into_iter().chain(counted.pooled.then_some(&mut pooled)) {
            for (tally, label) in [
                (&mut rates.judged, counted.label),
                (&mut rates.with_corrections, counted.corrected),
            ] {
                *tally = [*tally, Tally::leaks([label]).times(counted.rows)].into_iter().sum();
            }
        }
    }
    let found = Corrected::of(sample.strata(), SEED);
    let errors = found.as_ref().and_then(Corrected::errors);
    // Many cells have the same counts.
    let counts =
        BTreeSet::from_iter(cells.values().map(|rates| (rates.judged.hits, rates.judged.judged)));
    let by_counts: BTreeMap<_, _> = counts
        .into_par_iter()
        .filter_map(|(hits, rows)| Some(((hits, rows), found.as_ref()?.of_part(hits, rows)?)))
        .collect();
    let cell = |((source, context), rates): ((&String, &String), Rates)| {
        let corrected = by_counts.get(&(rates.judged.hits, rates.judged.judged)).copied();
        (source.clone(), context.clone(), Rates { corrected, ..rates })
    };
    RatesView {
        pooled: Rates {
            corrected: found.as_ref().map(|found| (found.rate(), found.ci95())),
            ..pooled
        },
        labels_to_halve: labels_to_halve(sample.strata(), SEED),
        sampled: sample.rows.len(),
        sensitivity: errors.map(|errors| errors.sensitivity),
        specificity: errors.map(|errors| errors.specificity),
        cells: cells.into_iter().map(cell).collect(),
    }
}

/// The registered verdicts again, on the corrected rates. Those for the judge's error are taken at
/// the estimate and at both ends of its interval.
pub fn verdict_moves(
    design: Design,
    plan: &AnalysisPlan,
    cells: &[FactCell],
    rates: &RatesView,
    sample: &Sample,
) -> Result<MovesView, InputError> {
    let by_cell = rates
        .cells
        .iter()
        .map(|(source, context, own)| ((&**source, &**context), own.with_corrections));
    let by_cell = BTreeMap::from_iter(by_cell);
    let by_people = Vec::from_iter(cells.iter().map(|cell| {
        let tally = |source: &str, judged| {
            by_cell.get(&(source, &*cell.context)).copied().unwrap_or(judged)
        };
        FactCell {
            stated: tally(&cell.source, cell.stated),
            untrained: tally(UNTRAINED, cell.untrained),
            ..cell.clone()
        }
    }));
    let mut views = vec![
        ("As judged", Frame::of_fact_cells(cells)),
        ("With people's corrections", Frame::of_fact_cells(&by_people)),
    ];
    if let Some(found) = Corrected::of(sample.strata(), SEED) {
        let [low, high] = found.errors_at_ends();
        let errors = [
            ("Corrected for judge error", found.errors()),
            ("… at the interval's low end", low),
            ("… at its high end", high),
        ];
        views.extend(
            errors
                .into_iter()
                .filter_map(|(name, errors)| Some((name, corrected(cells, errors?)?))),
        );
    }

    let found: Vec<_> = views.par_iter().map(|(_, frame)| verdicts(design, plan, frame)).collect();
    let found: Vec<_> = found.into_iter().collect::<Result<_, _>>()?;
    let rows = found[0].iter().enumerate().map(|(place, (question, _))| {
        [question.to_string()]
            .into_iter()
            .chain(found.iter().map(|own| own[place].1.clone()))
            .collect()
    });
    let note = "Exploratory: the registered verdict stays the one on the judge's labels.";
    let headings = ["Question"].into_iter().chain(views.iter().map(|(name, _)| *name));
    Ok(MovesView {
        moves: found.iter().any(|own| *own != found[0]),
        table: table("Verdicts under each rate", note, headings, rows),
    })
}

fn corrected(cells: &[FactCell], errors: ErrorRates) -> Option<Frame> {
    let mut frame = Frame::of_fact_cells(cells);
    for record in &mut frame.records {
        // These rates are no longer counts over rows.
        record.numbers.remove(N_ROWS);
        for column in [Outcome::LeakRate.id(), BASE_LEAK_RATE] {
            if let Some(rate) = record.get(column) {
                record.set(column, errors.correct(rate)?);
            }
        }
    }
    Some(frame)
}

fn verdicts(
    design: Design,
    plan: &AnalysisPlan,
    frame: &Frame,
) -> Result<Vec<(&'static str, String)>, InputError> {
    if design == Design::Matched {
        return Ok(vec![("Verdict", matched::decide(frame, plan)?.0.id.label().to_owned())]);
    }
    let found = stratified::analyse(
        frame,
        plan,
        stratified::Extras { verdicts_only: true, ..Default::default() },
    )?;
    Ok(found
        .verdicts
        .iter()
        .map(|(question, verdict)| (question.label(), spelt_out(&verdict.id)))
        .collect())
}
