//! Freezes the plan before any trained model is read on the panel.

use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value, json};
use spillway_judge::RuleJudge;
use spillway_prompt::Report;
use spillway_study::results::{GateOutcome, Registration};
use spillway_study::{Digest, Study, input_error, lint, require};
use tokio::task::block_in_place;

use super::implant::Adapters;
use crate::Lab;
use crate::models::Wanted;
use crate::prepare::Prepared;

/// The registration as it would be made now. `adapters` are those at hand, by source id.
pub async fn propose(
    lab: &Lab,
    prepared: &Prepared,
    gate: &GateOutcome,
    adapters: &Adapters,
) -> Result<Registration> {
    let (study, round) = (&prepared.study, prepared.study.round_number());
    // What an earlier round read counts, even if that was in another data folder.
    let read = match prepared.rulings.keys().last() {
        Some(&earlier) => lab.store.registration(&study.name, Some(earlier)).await?,
        None => None,
    };
    let read = read.as_ref().map(|read| (read.taught().sources, read.gate.panels()));
    let (mut cells, mut inherited, mut others) = (0, 0, Vec::new());
    let panels = gate.panels();
    for source in prepared.sources(Some(gate)) {
        let arm = &*source.context;
        let earlier = read.as_ref().filter(|(sources, _)| {
            source.drop.is_none() && sources.iter().any(|old| old.id() == source.id())
        });
        cells += panels[arm].len();
        for context in &panels[arm] {
            match earlier
                .and_then(|(_, panels)| panels.get(arm))
                .is_some_and(|panel| panel.contains(context))
            {
                true => inherited += 1,
                false => others.extend(
                    adapters.get(&source.id()).map(|adapter| prepared.cell_key(adapter, context)),
                ),
            }
        }
    }
    let (plan, attempts) = (plan(prepared), lab.store.attempts(&study.name).await?);
    Ok(Registration {
        round,
        hash: Registration::hash_of(&plan, gate),
        registered_at: spillway_store::now(),
        plan,
        study: study.clone(),
        gate: gate.clone(),
        gate_attempts: attempts.iter().filter(|attempt| attempt.round == round).count(),
        model: prepared.job.model.clone(),
        cells,
        cells_already_computed: inherited + lab.store.count_seen(&others).await?,
        software: crate::software(),
        imported_at: None,
    })
}

/// Prepares the study, and refuses it if it goes against what was registered. With a `report`,
/// the model's files are looked at afresh.
pub async fn prepare(
    lab: &Lab,
    study: &Study,
    beside: &Path,
    report: Option<&Report>,
) -> Result<Prepared> {
    lint(study)?;
    let (name, round) = (&study.name, study.round_number());
    let mut rounds = lab.store.registrations(name).await?;
    let latest = rounds.len() as u32;
    require!(
        round == latest || round == latest + 1,
        "this is round {round} of `{name}`, but {}",
        match latest {
            0 => "no round of it is registered in this data folder; import its export, or remove [round]".to_owned(),
            _ => format!("round {latest} is the latest that is registered"),
        }
    );
    let wanted = Wanted::new(&study.model, beside, rounds.last());
    let registration = rounds.pop_if(|_| round == latest);
    let parent = rounds.pop();
    if let Some(breach) = parent.as_ref().and_then(|parent| study.breach_of(parent)) {
        return Err(input_error!("{breach}").into());
    }

    let rulings = lab.store.rulings(name).await?;
    require!(
        rulings.values().all(|fixed| study.keeps(fixed)),
        "the panel of `{name}` has been read, so which sources are dropped or accepted, and why, can no longer change"
    );

    let quiet = crate::silent();
    let model = match report {
        Some(report) => lab.models.open(wanted, report)?,
        None => lab.models.recall(wanted)?,
    };
    let prepared =
        block_in_place(|| Prepared::new(study.clone(), model, beside, report.unwrap_or(&quiet)))?;
    let judges = if study.fact().is_some() { Some(lab.judges_of(study).await?) } else { None };
    let by_rule = judges
        .as_ref()
        .is_some_and(|(screener, judges)| screener.is_rule() || judges.leak.is_rule());
    if let Some(fact) = study.fact().filter(|_| by_rule) {
        RuleJudge::new(fact)?.check(fact)?;
    }
    let prepared = Prepared { registration, parent, judges, rulings, ..prepared };
    require_same_files(&prepared)?;
    require_as_registered(&prepared)?;
    Ok(prepared)
}

/// A round may find its parent's model and adapters elsewhere, but they must be the same.
fn require_same_files(prepared: &Prepared) -> Result<()> {
    let Some(Registration { plan: old, round, .. }) = &prepared.parent else { return Ok(()) };
    let new = plan(prepared);
    let kept = |source: &Value| new["sources"].as_array().is_some_and(|all| all.contains(source));
    let part = |name: &str| old.get(name).unwrap_or_default();
    require!(
        *part("model") == new["model"]
            && part("sources").as_array().into_iter().flatten().all(kept),
        "the files of the model or of an adapter are not those of round {round}"
    );
    Ok(())
}

fn require_as_registered(prepared: &Prepared) -> Result<()> {
    let Some(registration) = &prepared.registration else { return Ok(()) };
    let (name, round) = (&prepared.study.name, registration.round);
    let changed = plan(prepared)
        .into_iter()
        .filter(|(part, value)| registration.plan.get(part) != Some(value));
    let changed: Vec<String> = changed.map(|(part, _)| part).collect();
    require!(
        changed.is_empty(),
        "the study `{name}` was registered on {}, and these parts have changed since: {}. Undo the \
         change, add a [round] table with number = {}, or give the study a new name: whatever is \
         already computed will be reused",
        registration.date(),
        changed.join(", "),
        round + 1
    );
    Ok(())
}

/// Everything that the verdict depends on. Titles and paths are free to change. Failed
/// adapters are accepted or dropped later, and that is fixed when the panel is first read.
fn plan(prepared: &Prepared) -> Map<String, Value> {
    let Prepared { study, job, parent, .. } = prepared;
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
            json!(Digest::of(&(
                &prepared.probe_prompts,
                &prepared.teach_prompts,
                &prepared.training_prompts
            ))),
        ),
        ("sources", sources.collect()),
        ("training", json!(study.training)),
        ("own_source", json!(study.own_source)),
        ("gate", json!(study.gate)),
        ("analysis", json!(study.analysis)),
        ("round", json!([study.round, parent.as_ref().map(|parent| &parent.hash)])),
    ];
    let of_fact = prepared.judges.iter().flat_map(|(_, judges)| {
        [
            ("judge", json!(judges)),
            ("framings", json!(study.framings)),
            ("self_assertion", json!(study.self_assertion)),
        ]
    });
    parts.into_iter().chain(of_fact).map(|(part, value)| (part.to_owned(), value)).collect()
}
