//! Gets replies: from the cache where it has them, and otherwise from a worker.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use anyhow::{Context, Result};
use spillway_dispatch::{Local, Supervisor};
use spillway_study::job::{Job, Reply, Request, Shard, Train, Trained};
use spillway_study::{Digest, Progress};
use spillway_worker::{AdapterFiles, JobFolder, WorkerStatus, copy_adapter};

use crate::Lab;
use crate::reporter::Reporter;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Requests for one model: the base, or the base with an adapter.
pub struct Batch {
    pub adapter: Option<Digest>,
    pub requests: Vec<Request>,
}

impl Batch {
    pub fn base(requests: impl IntoIterator<Item = Request>) -> Self {
        Self { adapter: None, requests: requests.into_iter().collect() }
    }

    pub fn keys(&self, job: &Job) -> Vec<Digest> {
        self.requests.iter().map(|request| job.key(self.adapter.as_ref(), request)).collect()
    }
}

/// Gives each reply as the kind that its request asked for.
pub fn of_kind<T: TryFrom<Reply, Error = std::io::Error>>(
    replies: impl IntoIterator<Item = Reply>,
) -> Result<Vec<T>> {
    Ok(replies.into_iter().map(T::try_from).collect::<Result<_, _>>()?)
}

pub struct Computer<'a> {
    lab: &'a Lab,
    study: &'a str,
    job: &'a Job,
    reporter: &'a Reporter,
    folder: JobFolder,
    supervisor: Supervisor,
    shard_size: usize,
    /// Shards that this run has waited for.
    pub shards_computed: usize,
}

impl<'a> Computer<'a> {
    pub fn new(
        lab: &'a Lab,
        study: &'a str,
        job: &'a Job,
        executor: Local,
        reporter: &'a Reporter,
    ) -> Result<Self> {
        let root = lab.data.join("jobs").join(format!("{study}-{}", Digest::of(job).short()));
        let folder = JobFolder::create(root, job)?;
        let shard_size = executor.requests_per_shard();
        let supervisor = Supervisor::new(executor, folder.clone());
        Ok(Self { lab, study, job, reporter, folder, supervisor, shard_size, shards_computed: 0 })
    }

    /// The replies to all the batches' requests, in order.
    pub async fn replies(&mut self, activity: &str, batches: Vec<Batch>) -> Result<Vec<Reply>> {
        self.take_in().await?;
        let (mut all_keys, mut shards, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for batch in batches {
            let keys = batch.keys(self.job);
            let cached = self.lab.store.cached(&keys).await?;
            let mut keyed: Vec<_> = keys
                .iter()
                .cloned()
                .zip(batch.requests)
                .filter(|(key, _)| seen.insert(key.clone()))
                .collect();
            // Cut before the cache is consulted, so that a resumed run makes the same shards.
            let size = keyed.len().div_ceil(keyed.len().div_ceil(self.shard_size).max(1));
            while !keyed.is_empty() {
                let chunk = keyed.drain(..size.min(keyed.len()));
                let requests = chunk.filter(|(key, _)| !cached.contains(key)).collect();
                shards.push(
                    Some(Shard::Requests { adapter: batch.adapter.clone(), requests })
                        .filter(|shard| shard.size() > 0),
                );
            }
            all_keys.extend(keys);
        }
        self.compute(activity, "reads", shards).await?;
        let replies = self.lab.store.replies(&all_keys).await?.into_iter().collect::<Option<_>>();
        replies.context("the worker finished without answering every request")
    }

    /// Trains those of the adapters that are not at hand.
    pub async fn train(
        &mut self,
        activity: &str,
        tasks: impl Iterator<Item = &Train>,
    ) -> Result<()> {
        self.take_in().await?;
        let mut shards = Vec::new();
        for task in tasks {
            let key = self.job.key(None, task);
            let missing = self.lab.trained(&key).await?.is_none();
            if missing {
                self.lab.store.evict(&key).await?;
            }
            shards.push(missing.then(|| Shard::Train { key, task: task.clone() }));
        }
        self.compute(activity, "steps", shards).await
    }

    /// Stops the worker. The folder goes too, unless it holds work that a later run can use.
    pub async fn close(mut self) -> Result<()> {
        self.supervisor.stop().await?;
        if self.folder.shards()?.is_empty() && self.folder.finished()?.is_empty() {
            self.folder.remove()?;
        }
        Ok(())
    }

    /// `shards` has a gap for each one that is already cached.
    async fn compute(
        &mut self,
        activity: &str,
        unit: &str,
        shards: Vec<Option<Shard>>,
    ) -> Result<()> {
        let mut waiting = BTreeMap::new();
        for (index, shard) in
            shards.into_iter().enumerate().filter_map(|(index, shard)| Some((index, shard?)))
        {
            if let Shard::Requests { adapter: Some(hash), .. } = &shard {
                copy_adapter(
                    &AdapterFiles::in_folder(&self.lab.adapter_folder(hash)),
                    &self.folder.adapter_folder(hash),
                )?;
            }
            let name = format!("{index:06}-{}", Digest::of(&shard));
            self.folder.submit(&name, &shard)?;
            waiting.insert(name, shard.size());
        }
        if waiting.is_empty() {
            return Ok(());
        }
        // An interrupted run of an earlier draft may have left shards that nobody wants now.
        for stale in self.folder.shards()?.iter().filter(|name| !waiting.contains_key(*name)) {
            self.folder.withdraw(stale)?;
        }

        self.shards_computed += waiting.len();
        let total: u64 = waiting.values().sum();
        loop {
            for name in self.take_in().await? {
                waiting.remove(&name);
            }
            if waiting.is_empty() {
                return Ok(());
            }
            self.supervisor.ensure_worker()?;
            let done = total - waiting.values().sum::<u64>();
            self.reporter.progress(match self.folder.status() {
                None => Progress::busy("Starting the worker"),
                Some(WorkerStatus::Preparing(progress)) => progress,
                Some(WorkerStatus::Computing { shard, done: more }) => Progress::new(
                    activity,
                    done + if waiting.contains_key(&shard) { more } else { 0 },
                    total,
                    unit,
                ),
            });
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Moves finished shards into the cache, and names them.
    async fn take_in(&mut self) -> Result<Vec<String>> {
        let names = self.folder.finished()?;
        for name in &names {
            let result = self.folder.result(name)?;
            for (_, reply) in &result.replies {
                if let Reply::Trained(Trained { adapter, .. }) = reply {
                    copy_adapter(
                        &AdapterFiles::in_folder(&self.folder.adapter_folder(adapter)),
                        &self.lab.adapter_folder(adapter),
                    )?;
                }
            }
            self.lab.store.take_in(self.study, name, &result).await?;
            self.folder.forget(name)?;
            self.supervisor.note_progress();
        }
        Ok(names)
    }
}

impl Lab {
    /// The outcome of a training task, if it is cached and its adapter is still on disk.
    pub(crate) async fn trained(&self, key: &Digest) -> Result<Option<Trained>> {
        let cached = self.store.replies(std::slice::from_ref(key)).await?.into_iter().flatten();
        Ok(of_kind::<Trained>(cached)?
            .pop()
            .filter(|trained| self.adapter_folder(&trained.adapter).exists()))
    }
}
