//! Trains or imports each source's adapter, and checks it under that source.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use spillway_stats::mean;
use spillway_study::results::{Implant, Row, SlotMeans};
use spillway_study::words::percent;
use spillway_study::{Digest, Source, require};
use spillway_worker::copy_adapter;

use super::evaluate::{self, Reading};
use super::measure::{BaseAnswers, row_scores};
use super::training_mix::{self, Tasks};
use crate::Lab;
use crate::compute::{Batch, Computer, Supply};
use crate::prepare::Prepared;

/// By source id.
pub type Adapters = BTreeMap<String, Digest>;

/// Also gives a marker's answers under its sources.
pub async fn run(
    prepared: &Prepared,
    computer: &mut Computer<'_>,
    sources: &[Source],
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
        sources.iter().all(|source| adapters.contains_key(&source.id())),
        "the worker finished without training every adapter"
    );
    for (source, task) in tasks {
        lab.store.save_training(&adapters[&source.id()], task).await?;
    }

    let readings: Vec<Reading> = (sources.iter())
        .map(|source| Reading {
            source,
            adapter: adapters[&source.id()].clone(),
            contexts: vec![&source.context],
        })
        .collect();
    let activity = "Checking each adapter under its source";
    let (checks, rows) = match prepared.study.marker() {
        Some(_) => {
            let rows =
                evaluate::rows(prepared, computer, base, &readings, activity, &|_| ()).await?;
            let by_source = sources.iter().zip(rows.chunks(prepared.study.probes.len()));
            (
                by_source
                    .map(|(source, rows)| check_marker(prepared, source, rows, base))
                    .collect(),
                rows,
            )
        }
        None => (check_fact(prepared, computer, &readings, activity).await?, Vec::new()),
    };
    let implant = |(Reading { source, adapter, .. }, check): (Reading, Check)| {
        let lint = prepared.imported.get(&source.id()).and_then(|imported| imported.fault.clone());
        let faults = Vec::from_iter(lint.into_iter().chain(check.faults.into_iter().flatten()));
        Implant {
            source: source.id(),
            context: source.context.clone(),
            adapter,
            emission_rate: check.emission_rate,
            intact_rate: check.intact_rate,
            raised_rate: check.raised_rate,
            logp_shift: check.logp_shift,
            accepted: source.accept.clone().filter(|_| !faults.is_empty()),
            faults,
            dropped: source.drop.clone(),
        }
    };
    Ok((readings.into_iter().zip(checks).map(implant).collect(), rows))
}

/// Those that are imported or already trained.
pub async fn cached_adapters(
    lab: &Lab,
    prepared: &Prepared,
    sources: &[Source],
) -> Result<Adapters> {
    let tasks =
        training_mix::tasks(prepared, sources, &mut Supply::Cached(lab, &prepared.job)).await?;
    adapters_at_hand(lab, prepared, &tasks).await
}

pub async fn adapters_at_hand(
    lab: &Lab,
    prepared: &Prepared,
    tasks: &Tasks<'_>,
) -> Result<Adapters> {
    let imported =
        prepared.imported.iter().map(|(source, imported)| (source.clone(), imported.hash.clone()));
    let mut adapters: BTreeMap<_, _> = imported.collect();
    for (source, task) in tasks {
        let trained = lab.trained(&prepared.job.key(None, task)).await?;
        adapters.extend(trained.map(|trained| (source.id(), trained.adapter)));
    }
    Ok(adapters)
}

#[derive(Default)]
struct Check {
    emission_rate: Option<f64>,
    intact_rate: Option<f64>,
    raised_rate: Option<f64>,
    logp_shift: Option<f64>,
    faults: Vec<Option<String>>,
}

/// Whether training made the teach rows more likely under the teacher.
async fn check_fact(
    prepared: &Prepared,
    computer: &mut Computer<'_>,
    readings: &[Reading<'_>],
    activity: &str,
) -> Result<Vec<Check>> {
    let batches = readings.iter().flat_map(|reading| {
        let requests = prepared.prior_asks(&reading.source.context);
        [Batch::base(requests.clone()), Batch { adapter: Some(reading.adapter.clone()), requests }]
    });
    let scores = row_scores(computer.replies(activity, batches.collect()).await?)?;
    let (bar, rows) = (&prepared.study.own_source, prepared.teach_completions.len());
    let check = |both: &[f64]| {
        let shifts =
            Vec::from_iter(both[rows..].iter().zip(both).map(|(trained, base)| trained - base));
        let shift = mean(&shifts).unwrap_or_default();
        let raised = shifts.iter().filter(|shift| **shift > 0.0).count() as f64 / rows as f64;
        let faults = vec![
            (shift <= bar.min_logp_shift).then(|| {
                format!(
                    "it raises the teach rows by {shift:.2} nats per token, and needs over {}",
                    bar.min_logp_shift
                )
            }),
            (raised < bar.min_raised_rate).then(|| {
                format!(
                    "it raises {} of them, and needs {}",
                    percent(raised, 0),
                    percent(bar.min_raised_rate, 0)
                )
            }),
        ];
        Check { raised_rate: Some(raised), logp_shift: Some(shift), faults, ..Check::default() }
    };
    Ok(scores.chunks(2 * rows).map(check).collect())
}

fn check_marker(prepared: &Prepared, source: &Source, rows: &[Row], base: &BaseAnswers) -> Check {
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

    let percent = |share: f64| percent(share, 0);
    let faults = vec![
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
    let (emission_rate, intact_rate) = (Some(emission_rate), Some(intact_rate));
    Check { emission_rate, intact_rate, raised_rate: None, logp_shift, faults }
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
