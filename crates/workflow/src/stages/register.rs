//! Freezes the plan before any trained model is read on the panel.

use anyhow::Result;
use serde_json::{Map, Value, json};
use spillway_prompt::Report;
use spillway_study::results::{GateRecord, Registration};
use spillway_study::{Digest, require};

use crate::Lab;
use crate::prepare::{Prepared, StudyFile};
use crate::quote::Stock;

pub async fn run(lab: &Lab, prepared: &Prepared, gate: &GateRecord) -> Result<Registration> {
    let plan = plan(prepared);
    let registration = Registration {
        round: 1,
        hash: Digest::of(&(&plan, &gate.panel)),
        registered_at: spillway_store::now(),
        plan,
        gate: gate.clone(),
        model: prepared.job.model.clone(),
        cells: prepared.study.sources.len() * gate.panel.len(),
        cells_already_computed: Stock::take(lab, prepared, &gate.panel).await?.cells,
    };
    lab.store.register(&prepared.study.name, &registration).await?;
    Ok(registration)
}

/// Prepares the study, and refuses it if it is no longer what was registered.
pub fn prepare(
    file: &StudyFile,
    registration: Option<&Registration>,
    report: &Report,
) -> Result<Prepared> {
    let prepared = Prepared::new(file, registration, report)?;
    if let Some(registration) = registration {
        let changed = plan(&prepared)
            .into_iter()
            .filter(|(part, value)| registration.plan.get(part) != Some(value));
        let changed: Vec<String> = changed.map(|(part, _)| part).collect();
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

/// Everything that the verdict depends on. Titles and paths are free to change, and so are the
/// reasons for accepting or dropping an adapter, which show beside the verdict.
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
