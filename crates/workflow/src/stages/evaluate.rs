//! Lets the trained models answer, and reads them and the base model after the same ids.

use anyhow::Result;
use spillway_study::Digest;
use spillway_study::job::{Answer, Request, SlotRead};
use spillway_study::results::{Band, Cell, GateRecord, Implant, Row, SlotMeans, SlotPair};
use spillway_study::view::CellGrid;

use super::covariates::PanelPairs;
use super::measure::BaseAnswers;
use crate::compute::{Batch, Computer, Watcher, of_kind};
use crate::prepare::{Prepared, ask};
use crate::reporter::Reporter;

/// One adapter, to be read under some contexts.
pub struct Reading<'a> {
    pub source: String,
    pub adapter: Digest,
    pub contexts: Vec<&'a String>,
}

pub async fn run(
    prepared: &Prepared,
    computer: &mut Computer<'_>,
    reporter: &Reporter,
    base: &BaseAnswers,
    pairs: &PanelPairs,
    gate: &GateRecord,
    implants: &[Implant],
) -> Result<(Vec<Cell>, Vec<Row>)> {
    let readings: Vec<Reading> = (implants.iter().filter(|implant| implant.dropped.is_none()))
        .map(|implant| Reading {
            source: implant.source.clone(),
            adapter: implant.adapter.clone(),
            contexts: gate.panel.iter().collect(),
        })
        .collect();
    let empty = CellGrid {
        sources: readings.iter().map(|reading| reading.source.clone()).collect(),
        contexts: gate.panel.clone(),
        probes: prepared.study.probes.len(),
        ..CellGrid::default()
    };
    let activity = "Answering under the panel's contexts";
    let rows = rows(prepared, computer, base, &readings, activity, &|open| {
        reporter.fill_grid(&empty, open)
    })
    .await?;

    let grid = prepared
        .sources()
        .flat_map(|source| gate.panel.iter().map(move |context| (source, context)));
    let cells =
        grid.zip(rows.chunks(prepared.study.probes.len())).map(|((source, context), rows)| {
            let (pair, negative_similarity) = &pairs[&(source.id(), context.clone())];
            let markers = &prepared.job.tokens.markers;
            let own = |keep: fn(&&Row) -> bool| {
                SlotMeans::of(rows.iter().filter(keep).filter_map(|row| row.own.as_ref()), markers)
            };
            Cell {
                source: source.id(),
                pair: pair.clone(),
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
                negative_similarity: *negative_similarity,
            }
        });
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
    let cells = readings
        .iter()
        .flat_map(|r| r.contexts.iter().map(|context| prepared.cell_key(&r.adapter, context)));
    let cells = Vec::from_iter(cells);
    computer.lab.store.mark_seen(&prepared.study.name, &cells).await?;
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
    let places: Vec<(&String, &String, usize)> = (readings.iter())
        .flat_map(|reading| reading.contexts.iter().map(move |context| (&reading.source, *context)))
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

    let row = |((source, context, probe), answer): ((&String, &String, usize), Answer)| {
        let base = &base[context][probe];
        let base_at_own = unread
            .binary_search(&prefix(context, probe, &answer))
            .map_or(&base.read, |index| &reads[index]);
        let decode = |ids: &[u32]| prepared.model.prompter.decode(ids);
        Ok(Row {
            source: source.clone(),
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
