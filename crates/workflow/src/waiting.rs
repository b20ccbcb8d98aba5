//! The shards that a stage is waiting for, and what there is to say of them.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Error, anyhow};
use itertools::Itertools;
use spillway_study::words::counted;
use spillway_study::{InputError, Progress};
use spillway_worker::{Cause, Failure, Snapshot, WorkerStatus};

const MOST_LOGS_SHOWN: usize = 3;

#[derive(Default)]
pub struct Waiting {
    /// Each with its size, and the places of its requests among all that were asked for.
    shards: BTreeMap<String, (u64, Vec<usize>)>,
    count: usize,
    total: u64,
    told: HashSet<String>,
}

/// As people are told it.
fn number(shard: &str) -> String {
    shard
        .split('-')
        .next()
        .and_then(|index| index.parse::<usize>().ok())
        .map_or(shard.to_owned(), |index| (index + 1).to_string())
}

impl Waiting {
    pub fn add(&mut self, name: String, size: u64, places: Vec<usize>) {
        (self.count, self.total) = (self.count + 1, self.total + size);
        self.shards.insert(name, (size, places));
    }

    pub fn has(&self, name: &str) -> bool {
        self.shards.contains_key(name)
    }

    pub fn len(&self) -> usize {
        self.shards.len()
    }

    pub fn keep(&mut self, left: &[String]) {
        self.shards.retain(|name, _| left.contains(name));
    }

    /// Each with how much of it is done, and the places in it that are answered.
    fn begun<'a>(&self, seen: &'a Snapshot) -> BTreeMap<&'a String, (u64, &'a [usize])> {
        let begun = seen.slots.iter().filter_map(|slot| match slot.status.as_ref()? {
            WorkerStatus::Computing { shard, done, answered } if self.has(shard) => {
                Some((shard, (*done, &answered[..])))
            }
            _ => None,
        });
        begun.collect()
    }

    pub fn unanswered<'a>(&'a self, seen: &'a Snapshot) -> impl Iterator<Item = usize> + 'a {
        let begun = self.begun(seen);
        self.shards.iter().flat_map(move |(name, (_, places))| {
            let answered =
                HashSet::<&usize>::from_iter(begun.get(name).into_iter().flat_map(|(_, own)| *own));
            places
                .iter()
                .enumerate()
                .filter(move |(index, _)| !answered.contains(index))
                .map(|(_, at)| *at)
        })
    }

    /// None while no worker is alive.
    pub fn progress(&self, seen: &Snapshot, activity: &str, unit: &str) -> Option<Progress> {
        let statuses = seen.slots.iter().filter_map(|slot| slot.status.as_ref());
        Some(match statuses.min_by_key(|status| matches!(status, WorkerStatus::Preparing(_)))? {
            WorkerStatus::Preparing(progress) => progress.clone(),
            _ => {
                let left: u64 = self.shards.values().map(|(size, _)| size).sum();
                let more: u64 = self.begun(seen).values().map(|(done, _)| done).sum();
                Progress::new(activity, self.total - left + more, self.total, unit)
            }
        })
    }

    /// Those that have not been told yet.
    pub fn setbacks(&mut self, seen: &Snapshot) -> Vec<String> {
        let of_shards =
            seen.failures.iter().filter(|(name, _)| self.has(name)).flat_map(|(name, failures)| {
                failures.iter().zip(1..).map(move |(Failure { cause, log }, tries)| {
                    let next = match cause {
                        _ if Failure::are_final(&failures[..tries]) => "is set aside",
                        Cause::Memory => "goes on with half the batch",
                        _ => "is tried again",
                    };
                    format!("Shard {} failed on try {tries}, and {next}: {log}", number(name))
                })
            });
        let of_workers = seen.slots.iter().filter(|_| seen.workers() > 0).filter_map(|slot| {
            Some(format!(
                "The worker {} could not start, and the others go on: {}",
                slot.name,
                slot.failure.as_ref()?.log
            ))
        });
        let lines = Vec::from_iter(of_shards.chain(of_workers));
        lines.into_iter().filter(|line| self.told.insert(line.clone())).collect()
    }

    /// An error once all that are left have been set aside.
    pub fn dead_end(&self, seen: &Snapshot) -> Option<Error> {
        let failures: Vec<_> = self
            .shards
            .keys()
            .map(|name| Some((name, seen.set_aside(name)?)))
            .collect::<Option<_>>()?;
        if let Some((_, failure)) =
            failures.iter().find(|(_, failure)| failure.cause == Cause::Input)
        {
            return Some(InputError(failure.log.clone()).into());
        }
        let logs = failures
            .iter()
            .take(MOST_LOGS_SHOWN)
            .map(|(name, failure)| format!("\nShard {}: {}", number(name), failure.log));
        let (count, all) = (failures.len(), counted(self.count, "shard"));
        Some(anyhow!(
            "{count} of {all} kept failing. The rest are done, and running again tries only these.{}",
            logs.format("")
        ))
    }
}
