//! Runs the matched gate on a study's readings, and keeps every outcome on record.

use anyhow::Result;
use spillway_analysis::{Frozen, Gate};
use spillway_store::StoredStudy;
use spillway_study::results::{GateAttempt, GateRecord, Pair, Registration};
use spillway_study::{InputError, Stage, Study, require};
use tokio::task::block_in_place;

use crate::Lab;

/// A registered round's gate is as it was frozen.
pub async fn run(lab: &Lab, stored: &StoredStudy, pairs: &[Pair]) -> Result<GateRecord> {
    let (study, round) = (&stored.study, stored.study.round_number());
    let latest = lab.store.registration(&study.name, None).await?;
    if let Some(registered) = latest.as_ref().filter(|latest| latest.round == round) {
        return Ok(registered.gate.clone());
    }
    let record = block_in_place(|| choose(study, pairs, latest.as_ref()))?;
    let excluded = study.contexts.iter().filter(|context| context.exclude);
    let attempt = GateAttempt {
        round,
        attempted_at: spillway_store::now(),
        excluded: excluded.map(|context| context.id.clone()).collect(),
        record,
    };
    lab.store.record_attempt(&study.name, &attempt).await?;
    lab.store.save_stage(stored, Stage::Select, &attempt.record.summary(), &attempt.record).await?;
    Ok(attempt.record)
}

fn choose(
    study: &Study,
    pairs: &[Pair],
    parent: Option<&Registration>,
) -> Result<GateRecord, InputError> {
    require!(
        !pairs.is_empty(),
        "no candidate has a prior; raise model.max_new_tokens so that answers can end"
    );
    let pinned = Vec::from_iter(study.candidates().filter(|c| c.pin).map(|c| c.id.clone()));
    let gate = Gate { pinned: &pinned, ..Gate::new(study.family(), &study.gate) };
    let Some(Registration { gate: earlier, .. }) = parent else { return gate.select(pairs) };

    let (size, had) = (study.gate.size, earlier.plan.size);
    require!(size >= had, "gate.size is {size}, but a round cannot shrink the last one's {had}");
    if size > had {
        return gate.widen(pairs, &Frozen::from(earlier));
    }
    let are_there = pinned.iter().all(|id| earlier.panel.contains(id));
    require!(are_there, "raise gate.size to make room for the pinned contexts");
    // New probes or sources move the pairs, so the same panel is checked again.
    let checked = gate.check(pairs, &Frozen::from(earlier))?;
    require!(
        checked.panel == earlier.panel,
        "descoping would take contexts off the last round's panel"
    );
    Ok(GateRecord { inherited: earlier.panel.clone(), ..checked })
}
