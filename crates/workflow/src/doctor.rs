//! Tries an executor from end to end on a small job, before a sweep is paid for.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use spillway_dispatch::Executor;
use spillway_study::job::{Reply, Shard, ShardResult, Train, TrainingRow};
use spillway_study::view::{Check, Template};
use spillway_study::{Digest, Dtype, Recipe};
use spillway_worker::{Machine, Snapshot};

use crate::compute::Computer;
use crate::models::Wanted;
use crate::prepare::Prepared;
use crate::reporter::{Observer, Reporter};
use crate::stages::register;
use crate::{Defaults, Lab};

/// No study can have this name.
const NAME: &str = "+doctor";
/// In nats. In f32, sound devices agree some fifty times as closely.
const LARGEST_GAP: f64 = 2e-3;
/// Beside the weights: room for keys and values, and for a sweep's adapters.
const MEMORY_FOR_WEIGHTS: f64 = 1.25;
const DISK_FOR_WEIGHTS: f64 = 1.5;
const PROBES: usize = 3;

fn gigabytes(bytes: f64) -> String {
    format!("{:.1} GB", bytes / 1e9)
}

/// A few answers for each worker, and two steps of training.
fn shards(prepared: &Prepared, workers: usize) -> Result<Vec<Shard>> {
    let (context, prompts) =
        prepared.probe_prompts.first_key_value().context("the study has no context")?;
    let requests = prepared
        .probe_asks(context)
        .take(PROBES)
        .map(|request| (prepared.job.key(None, &request), request));
    let answers = Shard::Requests { adapter: None, requests: requests.collect() };
    let row = TrainingRow {
        prompt: prompts[0].clone(),
        answer: Vec::new(),
        ending: vec![prepared.job.tokens.eos],
    };
    let recipe = Recipe {
        rank: 2,
        alpha: 2.0,
        learning_rate: 1e-4,
        warmup: 0.0,
        epochs: 2,
        ..Recipe::default()
    };
    let task = Train { recipe, seed: 0, rows: vec![row] };
    let training = Shard::Train { key: Digest::of(&task), task };
    Ok(std::iter::repeat_n(answers, workers).chain([training]).collect())
}

/// The largest difference in a read or a loss.
fn gap(theirs: &[ShardResult], ours: &[ShardResult]) -> Result<f64> {
    let mut gap: f64 = 0.0;
    for (key, reply) in theirs.iter().flat_map(|result| &result.replies) {
        let expected = ours.iter().flat_map(|result| &result.replies).find(|(own, _)| own == key);
        let differences = match (reply, expected.map(|(_, reply)| reply)) {
            (Reply::Answer(a), Some(Reply::Answer(b))) => {
                ensure!(a.ids == b.ids, "its greedy answers differ from this CPU's");
                vec![a.read.logp() - b.read.logp()]
            }
            (Reply::Trained(a), Some(Reply::Trained(b))) => {
                a.losses.iter().zip(&b.losses).map(|(a, b)| f64::from(a - b)).collect()
            }
            _ => anyhow::bail!("it answered what was not asked"),
        };
        gap = differences
            .into_iter()
            .map(f64::abs)
            .chain([gap])
            .max_by(f64::total_cmp)
            .unwrap_or(gap);
    }
    Ok(gap)
}

fn check(name: &'static str, outcome: Result<String>) -> Check {
    Check {
        name,
        passed: outcome.is_ok(),
        detail: outcome.unwrap_or_else(|error| format!("{error:#}")),
    }
}

fn devices(seen: &Snapshot) -> Result<String> {
    let each = seen.slots.iter().map(|slot| {
        ensure!(
            slot.failure.is_none(),
            "{}: {}",
            slot.name,
            slot.failure.iter().map(|own| &own.log).join("")
        );
        Ok(slot.machine.as_ref().map(|machine| format!("{} on {}", machine.device, machine.host)))
    });
    Ok(each.collect::<Result<Vec<_>>>()?.into_iter().flatten().join("; "))
}

fn room(seen: &Snapshot, free: fn(&Machine) -> Option<u64>, wanted: f64) -> Result<String> {
    let least = seen.slots.iter().filter_map(|slot| free(slot.machine.as_ref()?)).min();
    let Some(least) = least else {
        return Ok(format!("not known; the model wants {}", gigabytes(wanted)));
    };
    let detail =
        format!("{} free, and the model wants {}", gigabytes(least as f64), gigabytes(wanted));
    ensure!(least as f64 >= wanted, detail);
    Ok(detail)
}

impl Lab {
    /// With a study, its model is tried too. It stops at the first check after which no other could pass.
    pub async fn doctor(&self, study: Option<&Path>, observer: Observer) -> Result<Vec<Check>> {
        let (executor, reporter) = (self.default_executor()?, Reporter::new(observer));
        let own = match study {
            Some(path) => {
                let (study, folder) = self.read_linted(path).await?;
                Some(register::prepare(self, &study, &folder, Some(&reporter.downloads())).await?)
            }
            None => None,
        };
        let example = crate::example::template(Template::MatchedMarker, false)?;
        let model = self
            .models
            .open(Wanted::new(&example.model, &self.data, None), &reporter.downloads())?;
        let small = Prepared::for_reading(example, model)?;
        let try_on = async |prepared: &Prepared, executor: &Arc<Executor>| {
            let workers = executor
                .runpod
                .as_ref()
                .map_or(1, |pods| pods.count as usize)
                .max(executor.devices.len());
            let mut computer =
                Computer::new(self, NAME, &prepared.job, executor, Some(&reporter)).await?;
            let activity = format!("Trying {} on {}", prepared.job.model, executor.name);
            let results = computer.afresh(&activity, shards(prepared, workers)?).await;
            anyhow::Ok((results, computer.visit.was_linked, computer.seen.clone()))
        };
        // Here first, so that no pod waits for it.
        let ours = try_on(&small, &Defaults::default().local().into()).await?.0?;
        self.rest().await?;

        let (theirs, was_linked, seen) = try_on(&small, &executor).await?;
        let access = check("access", Ok(executor.in_words()));
        let theirs = match theirs {
            Ok(theirs) => theirs,
            Err(error) if was_linked => return Ok(vec![access, check("device", Err(error))]),
            Err(error) => return Ok(vec![check("access", Err(error))]),
        };
        let wanted = own.as_ref().unwrap_or(&small);
        // A product takes two operations for each weight, and a stored weight two bytes.
        let stored = wanted.model.config.flops_per_token();
        let is_halved = wanted.job.dtype == Dtype::Bf16 && !executor.uses_cpu();
        let loaded = if is_halved { stored } else { 2.0 * stored };
        let numerics = gap(&theirs, &ours).and_then(|gap| {
            let detail = format!(
                "answers and training losses are within {gap:.0e} nats of this CPU's, in f32"
            );
            ensure!(gap <= LARGEST_GAP, "{detail}, and the limit is {LARGEST_GAP:.0e}");
            Ok(detail)
        });
        let mut checks = vec![
            access,
            check("device", devices(&seen)),
            check(
                "memory",
                room(&seen, |machine| machine.free_memory, MEMORY_FOR_WEIGHTS * loaded),
            ),
            check("disk", room(&seen, |machine| machine.free_disk, DISK_FOR_WEIGHTS * stored)),
            check("numerics", numerics),
        ];
        if checks.iter().all(|check| check.passed) {
            let tried = match &own {
                Some(own) => try_on(own, &executor).await?.0.map(drop),
                None => Ok(()),
            };
            let detail = format!(
                "{} loads, answers and trains, and its fast kernels agree with the plain ones",
                wanted.job.model
            );
            checks.push(check("model", tried.map(|()| detail)));
        }
        Ok(checks)
    }
}
