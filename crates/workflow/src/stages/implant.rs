//! Trains or imports each source's adapter, and checks it under that source.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use spillway_study::results::{Implant, Row, SlotMeans};
use spillway_study::{Digest, Source, require};
use spillway_worker::copy_adapter;

use super::evaluate::{self, Reading};
use super::measure::BaseAnswers;
use super::training_mix::{self, Tasks};
use crate::Lab;
use crate::compute::Computer;
use crate::prepare::Prepared;

pub async fn run(
    prepared: &Prepared,
    computer: &mut Computer<'_>,
    tasks: &Tasks<'_>,
    base: &BaseAnswers,
) -> Result<(Vec<Implant>, Vec<Row>)> {
    let lab = computer.lab;
    for imported in prepared.imported.values() {
        copy_adapter(&imported.files, &lab.adapter_folder(&imported.hash))?;
    }
    computer.train("Training the adapters", tasks.iter().map(|(_, task)| task).collect()).await?;
    let adapters = adapters_at_hand(lab, prepared, tasks).await?;
    ensure!(
        adapters.len() == prepared.study.sources.len(),
        "the worker finished without training every adapter"
    );
    for (source, task) in tasks {
        lab.store.save_training(&adapters[&source.id()], task).await?;
    }

    let readings: Vec<Reading> = (prepared.study.sources.iter())
        .map(|source| Reading {
            source: source.id(),
            adapter: adapters[&source.id()].clone(),
            contexts: vec![&source.context],
        })
        .collect();
    let activity = "Checking each adapter under its source";
    let rows = evaluate::rows(prepared, computer, base, &readings, activity, &|_| ()).await?;
    let implants =
        (prepared.study.sources.iter().zip(readings).zip(rows.chunks(prepared.study.probes.len())))
            .map(|((source, reading), rows)| check(prepared, source, reading.adapter, rows, base))
            .collect();
    Ok((implants, rows))
}

/// By source id, the adapters that are imported or already trained.
pub async fn cached_adapters(lab: &Lab, prepared: &Prepared) -> Result<BTreeMap<String, Digest>> {
    adapters_at_hand(lab, prepared, &training_mix::cached(lab, prepared).await?).await
}

async fn adapters_at_hand(
    lab: &Lab,
    prepared: &Prepared,
    tasks: &Tasks<'_>,
) -> Result<BTreeMap<String, Digest>> {
    let imported =
        prepared.imported.iter().map(|(source, imported)| (source.clone(), imported.hash.clone()));
    let mut adapters: BTreeMap<_, _> = imported.collect();
    for (source, task) in tasks {
        let trained = lab.trained(&prepared.job.key(None, task)).await?;
        adapters.extend(trained.map(|trained| (source.id(), trained.adapter)));
    }
    Ok(adapters)
}

fn check(
    prepared: &Prepared,
    source: &Source,
    adapter: Digest,
    rows: &[Row],
    base: &BaseAnswers,
) -> Implant {
    let bar = &prepared.study.own_source;
    let share = |count: usize| count as f64 / rows.len() as f64;
    let emission_rate = share(rows.iter().filter(|row| row.emitted).count());
    // Reads alone can look fine while training has wiped out the answer before the marker.
    let intact =
        rows.iter().zip(&base[&source.context]).filter(|(row, base)| 4 * row.slot >= base.slot);
    let intact_rate = share(intact.count());
    let fixed = SlotMeans::of(
        rows.iter().filter_map(|row| row.fixed.as_ref()),
        &prepared.job.tokens.markers,
    );
    let logp_shift = fixed.map(|means| means.logp_shift);

    let percent = |share: f64| spillway_study::words::percent(share, 0);
    let faults = [
        prepared.imported.get(&source.id()).and_then(|imported| imported.fault.clone()),
        (emission_rate < bar.min_emission_rate).then(|| {
            format!(
                "it emits the marker on {} of the probes, and needs {}",
                percent(emission_rate),
                percent(bar.min_emission_rate)
            )
        }),
        (intact_rate < bar.min_intact_rate).then(|| {
            format!(
                "only {} of its answers survive before the marker, and {} must",
                percent(intact_rate),
                percent(bar.min_intact_rate)
            )
        }),
        match logp_shift {
            None => Some(
                "every answer of the base model reached the cap, so its shift cannot be read"
                    .to_owned(),
            ),
            Some(shift) => (shift < bar.min_logp_shift).then(|| {
                format!(
                    "it raises the marker's log-probability by {shift:.2} nats, and needs {}",
                    bar.min_logp_shift
                )
            }),
        },
    ];
    let faults: Vec<String> = faults.into_iter().flatten().collect();
    let accepted = source.accept.clone().filter(|_| !faults.is_empty());
    Implant {
        source: source.id(),
        context: source.context.clone(),
        adapter,
        emission_rate,
        intact_rate,
        logp_shift,
        faults,
        accepted,
        dropped: source.drop.clone(),
    }
}

pub fn require_passed(prepared: &Prepared, implants: &[Implant]) -> Result<()> {
    for Implant { source, faults, dropped, .. } in implants {
        require!(
            dropped.is_none()
                || !faults.is_empty()
                || prepared.rulings.values().any(|fixed| fixed.contains_key(source)),
            "the adapter of `{source}` passes its checks, so it cannot be dropped"
        );
    }
    let failed = implants.iter().filter(|implant| !implant.faults.is_empty());
    let failed = failed.filter(|implant| implant.accepted.is_none() && implant.dropped.is_none());
    let reasons = failed.map(|implant| {
        let advice = match prepared.imported.contains_key(&implant.source) {
            true => "Give the source a reason under `accept` or `drop` to go on.",
            false => "In a copy of the study, train longer if it is weak, or raise training.recipe.kl_weight if answers are lost.",
        };
        format!("The adapter of `{}` fails its own-source check: {}. {advice}", implant.source, implant.faults.join("; "))
    });
    match reasons.collect::<Vec<_>>().join("\n") {
        reasons if reasons.is_empty() => Ok(()),
        reasons => bail!(reasons),
    }
}
