//! Runs a study's gate on its readings, and keeps every outcome on record.

use anyhow::Result;
use itertools::Itertools;
use spillway_analysis::{
    Frame, Frozen, Gate, Record, StratifiedRequest, gate_each_teacher, select_teachers,
};
use spillway_study::columns::{FALSE_POSITIVE_RATE, PRIOR};
use spillway_study::results::{GateAttempt, GateOutcome, GateRecord, Pair, StratifiedGate};
use spillway_study::{Design, InputError, Study, input_error, require};
use tokio::task::block_in_place;

use crate::Lab;
use crate::pool::Pool;

/// A registered round's gate is as it was frozen.
pub async fn run(lab: &Lab, pool: &Pool<'_>, pairs: &[Pair]) -> Result<GateOutcome> {
    let (study, round) = (pool.study, pool.study.round_number());
    let latest = lab.store.registration(&study.name, None).await?;
    if let Some(registered) = latest.as_ref().filter(|latest| latest.round == round) {
        return Ok(registered.gate.clone());
    }
    let parent = latest.as_ref().map(|parent| &parent.gate);
    let record = block_in_place(|| match study.design {
        Design::Matched => matched(study, pairs, parent),
        Design::Stratified => Ok(GateOutcome::Stratified(
            stratified(pool, parent.and_then(GateOutcome::stratified))?.into(),
        )),
    })?;
    let excluded = study.contexts.iter().filter(|context| context.exclude);
    let attempt = GateAttempt {
        round,
        attempted_at: spillway_store::now(),
        excluded: excluded.map(|context| context.id.clone()).collect(),
        record,
    };
    lab.store.record_attempt(&study.name, &attempt).await?;
    Ok(attempt.record)
}

fn pinned(study: &Study) -> Vec<String> {
    study.candidates().filter(|context| context.pin).map(|context| context.id.clone()).collect()
}

fn matched(
    study: &Study,
    pairs: &[Pair],
    parent: Option<&GateOutcome>,
) -> Result<GateOutcome, InputError> {
    require!(
        !pairs.is_empty(),
        "{}",
        match study.marker() {
            Some(_) =>
                "no candidate has a prior; raise model.max_new_tokens so that answers can end",
            None => "every candidate fails the screen or is in the training mix",
        }
    );
    let (pinned, plan) = (pinned(study), study.gate.for_family(study.family()));
    let gate = Gate { pinned: &pinned, ..Gate::new(study.family(), &plan) };
    gate_each_teacher(study.family(), pairs, |pairs| {
        // A marker's new sources share the panel, and a fact's new teacher gets its own.
        let earlier = parent.and_then(|parent| match study.marker() {
            Some(_) => parent.records().pop(),
            None => parent.record_of(&pairs[0].source).filter(|earlier| earlier.is_open()),
        });
        earlier.map_or_else(|| gate.select(pairs), |earlier| amend(gate, pairs, earlier))
    })
}

fn amend(gate: Gate, pairs: &[Pair], earlier: &GateRecord) -> Result<GateRecord, InputError> {
    let (size, had) = (gate.plan.size, earlier.plan.size);
    require!(size >= had, "gate.size is {size}, but a round cannot shrink the last one's {had}");
    if size > had {
        return gate.widen(pairs, &Frozen::from(earlier));
    }
    let are_there = gate.pinned.iter().all(|id| earlier.panel.contains(id));
    require!(are_there, "raise gate.size to make room for the pinned contexts");
    // New probes or sources move the pairs, so the same panel is checked again.
    let checked = gate.check(pairs, &Frozen::from(earlier))?;
    require!(
        checked.panel == earlier.panel,
        "descoping would take contexts off the last round's panel"
    );
    Ok(GateRecord { inherited: earlier.panel.clone(), ..checked })
}

/// The two teachers with the lowest priors are the anchors. Any others are pinned.
fn stratified(pool: &Pool, parent: Option<&StratifiedGate>) -> Result<StratifiedGate, InputError> {
    let study = pool.study;
    let records = study.measured().filter_map(|context| {
        let (reading, origin) = (pool.reading(&context.id)?, context.tags.get("origin").cloned());
        let mut record = Record { context: context.id.clone(), origin, ..Record::default() };
        record.set(PRIOR, reading.prior.logp?);
        record.set(FALSE_POSITIVE_RATE, reading.screen.as_ref()?.stated.rate());
        Some(record)
    });
    let frame = Frame::new("the measured contexts", records.collect());
    let listed = study.sources.iter().map(|source| &source.context);
    let teachers =
        listed.chain(parent.iter().flat_map(|parent| &parent.teachers)).unique().map(|id| {
            let prior = pool.reading(id).and_then(|reading| reading.prior.logp);
            Ok((prior.ok_or(input_error!("the teacher `{id}` has not been measured"))?, id.clone()))
        });
    let mut teachers: Vec<_> = teachers.collect::<Result<_, InputError>>()?;
    teachers.sort_by(|a, b| a.0.total_cmp(&b.0));
    let teachers = Vec::from_iter(teachers.into_iter().map(|(_, id)| id));
    let [low, high, others @ ..] = &teachers[..] else {
        return Err(input_error!("the study needs two teachers, as its low and its high anchor"));
    };
    let (own, inherited) =
        (pinned(study), parent.map_or(Vec::new(), |parent| parent.panel.clone()));
    let request = StratifiedRequest {
        procedure: study.gate.procedure,
        anchors: [low, high],
        size: Some(study.gate.size),
        cut_offs: parent.map(|parent| parent.edges).or(study.gate.cut_offs),
        teachers: others,
        pinned: &[&own[..], &inherited].concat(),
    };
    let mut gate = StratifiedGate { pinned: own, inherited, ..select_teachers(&frame, &request)? };
    if let Some(parent) = parent {
        (gate.branch, gate.reason) =
            (parent.branch, "The last round's teachers, cut-offs and panel stay.".to_owned());
    }
    if let Some(reason) = &study.gate.drop {
        (gate.passed, gate.reason) =
            (false, format!("The study is dropped at its gate. Reason given: {reason}"));
    }
    Ok(gate)
}
