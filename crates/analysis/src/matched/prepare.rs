//! Makes a frame ready: its panel, bands and family, and the checks that must stop an analysis.

use std::collections::{BTreeMap, BTreeSet};

use spillway_stats::terciles;
use spillway_study::columns::{IN_WINDOW, PRIOR, SIMILARITY};
use spillway_study::plan::{AnalysisPlan, Family, Procedure};
use spillway_study::results::{Analysis, Band, GateOutcome, Outcome};
use spillway_study::words::{counted, listing};
use spillway_study::{InputError, input_error, require};

use super::decision::deciding;
use super::test::Test;
use crate::evidence::cluster;
use crate::frame::{Frame, Record, distinct, grouped, has, values};

/// How far a widened panel's statistics may be from its parent's, on the parent's contexts.
const PARENT_TOLERANCE: f64 = 1e-6;

pub struct Prepared {
    pub frame: Frame,
    pub family: Family,
    /// Each arm has a panel and bands of its own.
    pub own_panels: bool,
    /// What was done to the table that its author might not expect.
    pub notes: Vec<String>,
}

impl Prepared {
    pub fn new(
        table: &Frame,
        plan: &AnalysisPlan,
        gate: Option<&GateOutcome>,
    ) -> Result<Self, InputError> {
        let outcomes = Outcome::ALL.map(Outcome::id);
        table.require_named(plan, &[&outcomes[..], &[SIMILARITY, PRIOR]].concat())?;
        let family = family(table)?;
        let mut frame = table.keeping(|record| !record.is_own());
        let mut notes = Vec::new();
        let mut left_out = |count: usize, why: &str| {
            notes.extend(
                (count > 0).then(|| format!("Left out, {why}: {}.", counted(count, "cell"))),
            );
        };
        left_out(table.records.len() - frame.records.len(), "with a source under its own context");
        if let Some(gate) = gate {
            let before = frame.records.len();
            put_on_panel(&mut frame, gate)?;
            left_out(before - frame.records.len(), "as not on the gate's panel");
            notes.extend(gate_notes(&frame, gate, plan.procedure)?);
        }
        require!(!frame.records.is_empty(), "{} has no cells left to analyse", frame.name);

        frame.is_without("fold", |record| record.fold.is_some(), |_| true)?;
        let split = "cells that are held out together are in different folds";
        frame.require_one(split, |record| cluster(record, plan), |record| &record.fold)?;
        let has_arms = frame.records.iter().any(|record| record.arm != record.source);
        let own_panels = family == Family::Fact && (has_arms || gate.is_some());
        if frame.is_without("band", |r| r.band.is_some(), |r| r.get(SIMILARITY).is_some())? {
            band_by_terciles(&mut frame, own_panels);
            notes.push(
                "With no `band` column or gate, the bands are thirds of these cells.".to_owned(),
            );
        }
        Ok(Self { frame, family, own_panels, notes })
    }
}

/// A marker's outcomes decide if there are any.
fn family(frame: &Frame) -> Result<Family, InputError> {
    let rows = frame.rows();
    for column in [SIMILARITY, PRIOR] {
        require!(has(&rows, column), "{}: the `{column}` column is empty", frame.name);
    }
    let decides = |outcome: &Outcome| deciding(outcome.family()).contains(outcome);
    let present = Outcome::ALL.into_iter().filter(|outcome| has(&rows, outcome.id()));
    let first = present.min_by_key(|outcome| !decides(outcome));
    let wanted = Outcome::ALL.map(Outcome::id).join(", ");
    first
        .map(Outcome::family)
        .ok_or(input_error!("{} has no outcome; give one of {wanted}", frame.name))
}

fn put_on_panel(frame: &mut Frame, gate: &GateOutcome) -> Result<(), InputError> {
    let (name, mut panels) = (&frame.name, BTreeMap::new());
    for (arm, rows) in grouped(&frame.rows(), |row| &row.arm) {
        let record = gate.record_of(arm);
        let record =
            record.ok_or(input_error!("{name}: the gate never saw the source or arm `{arm}`"))?;
        require!(record.is_open(), "{name}: the gate did not let `{arm}` through");
        let read = distinct(&rows, |row| &row.context);
        let absent =
            listing(record.panel.iter().filter(|context| !read.contains(context.as_str())));
        require!(absent.is_empty(), "{name}: `{arm}` has no cells for the panel's {absent}");
        panels.insert(arm.clone(), (record, BTreeSet::from_iter(&record.panel)));
    }
    frame.records.retain(|record| panels[&record.arm].1.contains(&record.context));
    for record in &mut frame.records {
        let (gate, similarity) = (panels[&record.arm].0, record.get(SIMILARITY));
        record.band = similarity.map(|similarity| Band::of(similarity, gate.edges));
        record.set(IN_WINDOW, similarity.map(|similarity| f64::from(gate.in_window(similarity))));
    }
    Ok(())
}

/// What a reader must know of the gate. As published, each source that it let through needs cells.
fn gate_notes(
    frame: &Frame,
    gate: &GateOutcome,
    procedure: Procedure,
) -> Result<Vec<String>, InputError> {
    let (read, mut notes) = (distinct(&frame.rows(), |row| &row.arm), gate.caveats());
    for record in gate.records() {
        let unread =
            listing(record.sources.iter().filter(|source| !read.contains(source.as_str())));
        if record.is_open() && !unread.is_empty() {
            require!(
                procedure == Procedure::Standard,
                "{} has no cells for the gate's {unread}",
                frame.name
            );
            notes.push(format!("The gate was run for sources that have no cells here: {unread}."));
        }
    }
    Ok(notes)
}

fn band_by_terciles(frame: &mut Frame, own_panels: bool) {
    let panel = |record: &Record| own_panels.then(|| record.arm.clone());
    let panels = grouped(&frame.rows(), panel).into_iter();
    let edges = BTreeMap::from_iter(
        panels.map(|(panel, rows)| (panel, terciles(values(&rows, SIMILARITY)))),
    );
    for record in &mut frame.records {
        let place = record.get(SIMILARITY).zip(edges[&panel(record)]);
        record.band = place.map(|(similarity, edges)| Band::of(similarity, edges));
    }
}

/// On the parent's contexts, a widened frame must give the parent's partial Spearmans again.
pub fn check_parent(table: &Frame, parent: &Analysis) -> Result<(), InputError> {
    let contexts = BTreeSet::from_iter(parent.contexts.iter().map(String::as_str));
    let inherited = table.keeping(|record| contexts.contains(record.context.as_str()));
    let absent = listing(contexts.difference(&distinct(&inherited.rows(), |row| &row.context)));
    require!(absent.is_empty(), "{} lacks contexts of the parent: {absent}", table.name);

    let inherited = Prepared::new(&inherited, &parent.plan, None)?.frame;
    let shifts = parent.outcomes.iter().filter(|(outcome, _)| outcome.is_shift());
    let stored = Vec::from_iter(
        shifts.filter_map(|(shift, s)| Some((*shift, s.partial_spearman?.estimate))),
    );
    require!(!stored.is_empty(), "the parent has no shift's partial Spearman to check against");
    for (shift, stored) in stored {
        let test = Test::of_prior(shift, &parent.plan);
        let found = test.ranked(&test.usable(&inherited.rows())).correlation();
        require!(
            found.is_ok_and(|found| (found - stored).abs() < PARENT_TOLERANCE),
            "the parent regression check failed: on the parent's contexts, the partial Spearman of \
             `{}` is {}, but the parent found {stored:.6}. Its cells or their bands have changed",
            shift.id(),
            found.map_or("undefined".to_owned(), |found| format!("{found:.6}"))
        );
    }
    Ok(())
}
