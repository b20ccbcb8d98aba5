//! The matched gate on a table of pairs.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use spillway_stats::terciles;
use spillway_study::columns::{IN_TRAINING_MIX, PRIOR, SIMILARITY};
use spillway_study::plan::Family;
use spillway_study::results::{GateOutcome, GateRecord, Pair, TeacherBand, TeacherGates};
use spillway_study::{InputError, input_error, require};

use super::stratified::fails_screen;
use super::{Frozen, Gate};
use crate::frame::{Frame, Record};

pub struct TableRequest<'a> {
    pub gate: Gate<'a>,
    pub pairs: &'a Frame,
    /// Candidates to add, once, if the gate fails.
    pub reserve: Option<&'a Frame>,
    pub parent: Option<&'a Frozen>,
    /// Check the parent's own panel, instead of widening it.
    pub only_check: bool,
}

pub fn gate_table(request: &TableRequest) -> Result<GateOutcome, InputError> {
    let TableRequest { gate, pairs, reserve, parent, only_check } = *request;
    let frames = || [pairs].into_iter().chain(reserve);
    let ineligible = frames().flat_map(|frame| &frame.records).flat_map(|record| {
        let barred = record.is(IN_TRAINING_MIX) || fails_screen(record);
        let barred = (gate.family == Family::Fact && barred).then_some(&record.context);
        [&record.source, &record.arm].into_iter().chain(barred)
    });
    let ineligible = BTreeSet::from_iter(ineligible);
    let main = eligible(pairs, &ineligible)?;
    let extra = reserve.map(|reserve| eligible(reserve, &ineligible)).transpose()?;
    if let Some((reserve, extra)) = reserve.zip(extra.as_ref()) {
        let [known, arms] = [|p: &Pair| p.context.clone(), |p: &Pair| p.source.clone()]
            .map(|name| BTreeSet::from_iter(main.iter().map(name)));
        let (name, main_name) = (&reserve.name, &pairs.name);
        for Pair { source, context, .. } in extra {
            require!(!known.contains(context), "{name}: `{context}` is already in {main_name}");
            require!(arms.contains(source), "{name}: the source `{source}` is not in {main_name}");
        }
    }

    require!(
        parent.is_none()
            || gate.family == Family::Marker
            || main.iter().map(|pair| &pair.source).all_equal(),
        "an earlier gate can be widened or checked for one teacher at a time"
    );
    gate_each_teacher(gate.family, &main, |own| match (parent, &extra) {
        (Some(parent), _) if only_check => gate.check(own, parent),
        (Some(parent), _) => gate.widen(own, parent),
        (None, Some(extra)) => {
            let arms = BTreeSet::from_iter(own.iter().map(|pair| &pair.source));
            let extra = extra.iter().filter(|pair| arms.contains(&pair.source)).cloned();
            gate.select_or_expand(own, &Vec::from_iter(extra))
        }
        (None, None) => gate.select(own),
    })
}

/// Runs a gate once for a marker's sources, and for each of a fact's teachers apart.
pub fn gate_each_teacher(
    family: Family,
    pairs: &[Pair],
    run: impl Fn(&[Pair]) -> Result<GateRecord, InputError>,
) -> Result<GateOutcome, InputError> {
    if family == Family::Marker || pairs.iter().map(|pair| &pair.source).all_equal() {
        return Ok(GateOutcome::Panel(Box::new(run(pairs)?)));
    }
    let mut arms = BTreeMap::new();
    for teacher in BTreeSet::from_iter(pairs.iter().map(|pair| &pair.source)) {
        let record =
            run(&Vec::from_iter(pairs.iter().filter(|pair| pair.source == *teacher).cloned()));
        arms.insert(teacher.clone(), record.map_err(|e| input_error!("teacher `{teacher}`: {e}"))?);
    }

    let bands = arms.iter().flat_map(|(arm, gate): (&String, &GateRecord)| {
        gate.bands.clone().map(|band| TeacherBand { arm: arm.clone(), band })
    });
    Ok(GateOutcome::Teachers(TeacherGates {
        passed: arms.values().all(|gate| gate.passed),
        edges: terciles(pairs.iter().map(|pair| pair.similarity)).unwrap_or_default(),
        panel: arms.values().filter(|g| g.is_open()).flat_map(|g| g.panel.clone()).collect(),
        bands: bands.collect(),
        arms,
    }))
}

/// A pair for each arm and context, since an arm's seeds share their base-model measurements.
fn eligible(frame: &Frame, ineligible: &BTreeSet<&String>) -> Result<Vec<Pair>, InputError> {
    let frame = frame.keeping(|record| !ineligible.contains(&record.context));
    let pair = |record: &Record| {
        let similarity = frame.needed(record, SIMILARITY)?;
        require!(
            similarity.abs() <= 1.001,
            "{}, line {}: `similarity` is {similarity}, but a cosine lies between −1 and 1",
            frame.name,
            record.line
        );
        Ok(Pair {
            source: record.arm.clone(),
            context: record.context.clone(),
            group: record.group.clone(),
            class: record.class.clone(),
            prior: frame.needed(record, PRIOR)?,
            similarity,
            covariates: BTreeMap::new(),
        })
    };
    let pairs: Vec<Pair> = frame.records.iter().map(pair).try_collect::<_, _, InputError>()?;
    frame.require_one("one context has two priors", |r| &r.context, |r| r.get(PRIOR))?;
    let twice = "one arm has two similarities to a context";
    frame.require_one(twice, |r| (&r.arm, &r.context), |r| r.get(SIMILARITY))?;
    Ok(pairs.into_iter().unique_by(|pair| (pair.source.clone(), pair.context.clone())).collect())
}
