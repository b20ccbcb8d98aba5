//! Freezes the plan before any trained model is read on the panel.

use anyhow::Result;
use serde_json::{Map, Value, json};
use spillway_prompt::Report;
use spillway_study::results::{GateRecord, Registration};
use spillway_study::{Digest, require};

use super::{implant, training_mix};
use crate::Lab;
use crate::compute::Computer;
use crate::prepare::{Prepared, StudyFile};
use tokio::task::block_in_place;

pub async fn run(
    lab: &Lab,
    prepared: &Prepared,
    computer: &mut Computer<'_>,
    gate: &GateRecord,
) -> Result<Registration> {
    // Only the base model is read for this, and its faults can be mended only before the freeze.
    let tasks = training_mix::compute(prepared, computer).await?;
    let adapters = implant::adapters_at_hand(lab, prepared, &tasks).await?;
    let cells = adapters
        .values()
        .flat_map(|adapter| gate.panel.iter().map(|context| prepared.cell_key(adapter, context)));
    let cells: Vec<Digest> = cells.collect();
    let plan = plan(prepared);
    let registration = Registration {
        round: 1,
        hash: Digest::of(&(&plan, &gate.panel)),
        registered_at: spillway_store::now(),
        plan,
        gate: gate.clone(),
        model: prepared.job.model.clone(),
        cells: prepared.study.sources.len() * gate.panel.len(),
        cells_already_computed: lab.store.count_seen(&cells).await?,
    };
    lab.store.register(&prepared.study.name, &registration).await?;
    Ok(registration)
}

/// Prepares the study, and refuses it if it is no longer what was registered.
pub async fn prepare(
    lab: &Lab,
    file: &StudyFile,
    registration: Option<&Registration>,
    report: &Report,
) -> Result<Prepared> {
    let prepared = block_in_place(|| Prepared::new(file, registration, report))?;
    if let Some(registration) = registration {
        let changed = plan(&prepared)
            .into_iter()
            .filter(|(part, value)| registration.plan.get(part) != Some(value));
        let mut changed: Vec<String> = changed.map(|(part, _)| part).collect();
        let dropped = lab.store.dropped(&file.study.name, registration.round).await?;
        if dropped.is_some_and(|dropped| dropped != prepared.dropped()) {
            changed.push("which sources are dropped".to_owned());
        }
        require!(
            changed.is_empty(),
            "the study `{}` was registered on {}, and these parts have changed since: {}. Undo \
             the change, or give the study a new name: whatever is already computed will be reused",
            file.study.name,
            &registration.registered_at[..10],
            changed.join(", ")
        );
    }
    Ok(prepared)
}

/// Everything that the verdict depends on. Titles and paths are free to change. Failed
/// adapters are accepted or dropped later, and that is fixed when the panel is first read.
fn plan(prepared: &Prepared) -> Map<String, Value> {
    let Prepared { study, job, .. } = prepared;
    let sources = study.sources.iter().map(|source| {
        let adapter = prepared.imported.get(&source.id()).map(|imported| &imported.hash);
        json!({"context": source.context, "seed": source.seed, "negatives": study.negatives(source), "adapter": adapter})
    });
    let model = json!({"hash": job.model_hash, "dtype": job.dtype, "layers": prepared.layers, "cap": study.model.max_new_tokens});
    let parts = [
        ("design", json!(study.design)),
        ("behaviour", json!([study.behaviour, job.tokens])),
        ("model", model),
        ("probes", json!(study.probes)),
        ("contexts", json!(study.contexts)),
        (
            "rendered prompts",
            json!(Digest::of(&(&prepared.probe_prompts, &prepared.training_prompts))),
        ),
        ("sources", sources.collect()),
        ("training", json!(study.training)),
        ("own_source", json!(study.own_source)),
        ("gate", json!(study.gate)),
        ("analysis", json!(study.analysis)),
    ];
    parts.into_iter().map(|(part, value)| (part.to_owned(), value)).collect()
}
