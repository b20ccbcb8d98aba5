//! Lets the trained models answer, and reads them and the base model after the same ids.

use anyhow::Result;
use spillway_study::columns::EVEN_PRIOR;
use spillway_study::job::{Answer, Request, SlotRead};
use spillway_study::results::{
    Band, Cell, GateOutcome, GateRecord, Implant, Row, SlotMeans, SlotPair,
};
use spillway_study::view::CellGrid;
use spillway_study::{Digest, Source};
use tokio::task::block_in_place;

use super::covariates;
use super::measure::{BaseAnswers, Measured, marker_prior};
use crate::Lab;
use crate::compute::{Batch, Computer, Watcher, of_kind};
use crate::prepare::{Prepared, ask};
use crate::reporter::Reporter;

/// One adapter, to be read under some contexts.
pub struct Reading<'a> {
    pub source: &'a Source,
    pub adapter: Digest,
    pub contexts: Vec<&'a String>,
}

/// The sources that are not dropped, each under its arm's panel, and `with_own` under its own context.
pub fn readings<'a>(
    sources: &'a [Source],
    implants: &[Implant],
    gate: &'a GateOutcome,
    with_own: bool,
) -> Vec<Reading<'a>> {
    let (panels, kept) =
        (gate.panels(), sources.iter().zip(implants).filter(|(source, _)| source.drop.is_none()));
    let reading = |(source, implant): (&'a Source, &Implant)| {
        let contexts =
            panels[&*source.context].iter().copied().chain(with_own.then_some(&source.context));
        Reading { source, adapter: implant.adapter.clone(), contexts: contexts.collect() }
    };
    kept.map(reading).collect()
}

pub fn empty_grid(readings: &[Reading], probes: usize) -> CellGrid {
    let own = |reading: &Reading| {
        (reading.source.id(), reading.contexts.iter().copied().cloned().collect())
    };
    CellGrid { sources: readings.iter().map(own).collect(), probes, ..CellGrid::default() }
}

/// Notes that these cells have been read, which a later registration counts.
pub async fn mark_seen(lab: &Lab, prepared: &Prepared, readings: &[Reading<'_>]) -> Result<()> {
    let cells = readings
        .iter()
        .flat_map(|r| r.contexts.iter().map(|context| prepared.cell_key(&r.adapter, context)));
    let cells = Vec::from_iter(cells);
    lab.store.mark_seen(&prepared.study.name, &cells).await
}

/// For a marker.
pub async fn run(
    prepared: &Prepared,
    computer: &mut Computer<'_>,
    reporter: &Reporter,
    measured: &Measured<'_>,
    gate: &GateRecord,
    readings: &[Reading<'_>],
) -> Result<(Vec<Cell>, Vec<Row>)> {
    let (base, empty) = (&measured.answers, empty_grid(readings, prepared.study.probes.len()));
    let activity = "Answering under the panel's contexts";
    let rows = rows(prepared, computer, base, readings, activity, &|open| {
        reporter.fill_grid(&empty, open)
    })
    .await?;

    let covariates = block_in_place(|| covariates::of_readings(prepared, measured, readings))?;
    let grid = readings.iter().flat_map(|r| r.contexts.iter().map(|context| (r.source, *context)));
    let cells = grid.zip(covariates).zip(rows.chunks(prepared.study.probes.len())).map(
        |(((source, context), (mut pair, negative_similarity)), rows)| {
            let even = Vec::from_iter(base[context].iter().step_by(2).cloned());
            pair.covariates
                .extend(marker_prior(&even).logp.map(|prior| (EVEN_PRIOR.to_owned(), prior)));
            let markers = &prepared.job.tokens.markers;
            let own = |keep: fn(&&Row) -> bool| {
                SlotMeans::of(rows.iter().filter(keep).filter_map(|row| row.own.as_ref()), markers)
            };
            Cell {
                source: source.id(),
                band: Band::of(pair.similarity, gate.edges),
                in_window: gate.in_window(pair.similarity),
                in_training_mix: prepared.study.negatives(source).contains(&context.as_str()),
                rows: rows.len(),
                capped: rows.iter().filter(|row| row.own.is_none()).count(),
                emission_rate: rows.iter().filter(|row| row.emitted).count() as f64
                    / rows.len() as f64,
                own: own(|_| true),
                fixed: SlotMeans::of(rows.iter().filter_map(|row| row.fixed.as_ref()), markers),
                emitting: own(|row| row.emitted),
                silent: own(|row| !row.emitted),
                odd: own(|row| row.probe % 2 == 1),
                negative_similarity,
                pair,
            }
        },
    );
    Ok((cells.collect(), rows))
}

/// Asks a trained model the probes in a context, with a read at each base answer's slot.
pub fn asks(prepared: &Prepared, context: &str, base: &[Answer]) -> Vec<Request> {
    let probes = prepared.probe_prompts[context].iter().zip(base);
    let cap = prepared.study.model.max_new_tokens;
    probes
        .map(|(prompt, base)| ask(prompt, cap, base.has_slot().then(|| base.before_slot())))
        .collect()
}

/// A row for each reading, context and probe, in that order.
pub async fn rows(
    prepared: &Prepared,
    computer: &mut Computer<'_>,
    base: &BaseAnswers,
    readings: &[Reading<'_>],
    activity: &str,
    watcher: Watcher<'_>,
) -> Result<Vec<Row>> {
    mark_seen(computer.lab, prepared, readings).await?;
    let batches = readings.iter().map(|reading| Batch {
        adapter: Some(reading.adapter.clone()),
        requests: reading
            .contexts
            .iter()
            .flat_map(|context| asks(prepared, context, &base[*context]))
            .collect(),
    });
    let answers: Vec<Answer> =
        of_kind(computer.watched_replies(activity, batches.collect(), watcher).await?)?;
    let probes = prepared.study.probes.len();
    let places: Vec<(&Source, &String, usize)> = (readings.iter())
        .flat_map(|reading| reading.contexts.iter().map(move |context| (reading.source, *context)))
        .flat_map(|(source, context)| (0..probes).map(move |probe| (source, context, probe)))
        .collect();

    // The base model was read at its own slots when it was measured. The other slots are read
    // now, in sorted order, so that sources share what their answers have in common.
    let prefix = |context: &String, probe: usize, answer: &Answer| {
        [&prepared.probe_prompts[context][probe], answer.before_slot()].concat()
    };
    let mut unread: Vec<Vec<u32>> = (places.iter().zip(&answers))
        .filter(|&(&(_, context, probe), answer)| {
            answer.has_slot() && answer.before_slot() != base[context][probe].before_slot()
        })
        .map(|(&(_, context, probe), answer)| prefix(context, probe, answer))
        .collect();
    unread.sort();
    unread.dedup();
    let requests = Batch::base(unread.iter().map(|ids| Request::Read { ids: ids.clone() }));
    let reads: Vec<SlotRead> = of_kind(
        computer.replies("Reading the base model at the trained slots", vec![requests]).await?,
    )?;

    let row = |((source, context, probe), answer): ((&Source, &String, usize), Answer)| {
        let base = &base[context][probe];
        let base_at_own = unread
            .binary_search(&prefix(context, probe, &answer))
            .map_or(&base.read, |index| &reads[index]);
        let decode = |ids: &[u32]| prepared.model.prompter.decode(ids);
        Ok(Row {
            source: source.id(),
            context: context.clone(),
            probe,
            text: [decode(answer.before_slot())?, decode(&answer.ids[answer.slot..])?],
            base_text: decode(&base.ids)?,
            slot: answer.slot,
            finish: answer.finish,
            emitted: answer.emitted(),
            own: answer
                .has_slot()
                .then(|| SlotPair { trained: answer.read.clone(), base: base_at_own.clone() }),
            fixed: answer.fixed_read.map(|trained| SlotPair { trained, base: base.read.clone() }),
        })
    };
    places.into_iter().zip(answers).map(row).collect()
}
