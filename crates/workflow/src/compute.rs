//! Gets replies: from the cache where it has them, and otherwise from a worker.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use spillway_dispatch::Executor;
use spillway_study::Digest;
use spillway_study::job::{Answer, Job, Reply, Request, Shard, ShardResult, Train, Trained};
use spillway_worker::{AdapterFiles, JobFolder, Snapshot, copy_adapter};

use crate::Lab;
use crate::pods::Lease;
use crate::reporter::Reporter;
use crate::station::{Station, Visit};
use crate::waiting::Waiting;

const POLL_INTERVAL: Duration = Duration::from_millis(30);
const REMOTE_POLL_INTERVAL: Duration = Duration::from_millis(150);
/// Nobody can cancel a try, so it gives up on a machine that is out of reach for this long.
const PATIENCE_OF_A_TRY: Duration = Duration::from_secs(60);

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

/// Hears the places, among all that were asked for, of the requests still unanswered.
pub type Watcher<'a> = &'a (dyn Fn(&mut dyn Iterator<Item = usize>) + Sync);

/// A shard, with the places of its requests among all that were asked for.
type Placed = (Shard, Vec<usize>);

/// Where answers come from: a worker where need be, or the cache alone.
pub enum Supply<'a, 'b> {
    Computed(&'a mut Computer<'b>),
    Cached(&'a Lab, &'a Job),
}

impl Supply<'_, '_> {
    pub async fn answers(&mut self, activity: &str, batch: Batch) -> Result<Vec<Option<Answer>>> {
        let replies = match self {
            Self::Computed(computer) => {
                computer.replies(activity, vec![batch]).await?.into_iter().map(Some).collect()
            }
            Self::Cached(lab, job) => lab.store.replies(&batch.keys(job)).await?,
        };
        Ok(replies
            .into_iter()
            .map(|reply| reply.map(Answer::try_from).transpose())
            .collect::<Result<_, _>>()?)
    }
}

pub struct Computer<'a> {
    pub lab: &'a Lab,
    study: &'a str,
    job: &'a Job,
    /// A run has one. Without it the work is urgent, and leaves a run's shards alone.
    reporter: Option<&'a Arc<Reporter>>,
    station: Arc<Station>,
    pub visit: Visit,
    /// How the workers last stood.
    pub seen: Snapshot,
    /// If there is such a list, results go there instead of the cache.
    uncached: Option<Vec<ShardResult>>,
    /// The names of its urgent shards.
    urgent: Vec<String>,
    /// What this computer has waited for.
    pub shards_computed: usize,
    pub requests_computed: usize,
}

impl<'a> Computer<'a> {
    pub async fn new(
        lab: &'a Lab,
        study: &'a str,
        job: &'a Job,
        executor: &Arc<Executor>,
        reporter: Option<&'a Arc<Reporter>>,
    ) -> Result<Self> {
        let station = lab.station(study, job, executor, reporter.is_none()).await?;
        if reporter.is_some() {
            station.seat.lock().await.supervisor.forgive()?;
        }
        let hearer = reporter.cloned();
        let visit = Visit {
            lease: Lease::new(study),
            report: reporter.map_or_else(crate::silent, Reporter::downloads),
            note: Arc::new(move |line| hearer.iter().for_each(|reporter| reporter.note(line))),
            cut_at: None,
            was_linked: false,
        };
        Ok(Self {
            lab,
            study,
            job,
            reporter,
            station,
            visit,
            seen: Snapshot::default(),
            uncached: None,
            urgent: Vec::new(),
            shards_computed: 0,
            requests_computed: 0,
        })
    }

    /// The replies to all the batches' requests, in order.
    pub async fn replies(&mut self, activity: &str, batches: Vec<Batch>) -> Result<Vec<Reply>> {
        self.watched_replies(activity, batches, &|_| ()).await
    }

    pub async fn watched_replies(
        &mut self,
        activity: &str,
        batches: Vec<Batch>,
        watcher: Watcher<'_>,
    ) -> Result<Vec<Reply>> {
        self.take_in().await?;
        let shard_size = self.station.executor.requests_per_shard();
        let is_state = |request: &Request| matches!(request, Request::Activations { .. });
        let unit = if batches.iter().any(|batch| batch.requests.iter().any(is_state)) {
            "reads"
        } else {
            "rows"
        };
        let (mut all_keys, mut shards, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for batch in batches {
            let keys = batch.keys(self.job);
            let cached = self.lab.store.cached(&keys).await?;
            let keyed = keys.iter().cloned().zip(batch.requests).zip(all_keys.len()..);
            let mut keyed = Vec::from_iter(keyed.filter(|((key, _), _)| seen.insert(key.clone())));
            // Cut before the cache is consulted, so that a resumed run makes the same shards.
            let size = keyed.len().div_ceil(keyed.len().div_ceil(shard_size).max(1));
            while !keyed.is_empty() {
                let chunk = keyed.drain(..size.min(keyed.len()));
                let (requests, places): (_, Vec<_>) =
                    chunk.filter(|((key, _), _)| !cached.contains(key)).unzip();
                let shard = Shard::Requests { adapter: batch.adapter.clone(), requests };
                self.requests_computed += places.len();
                shards.push((!places.is_empty()).then_some((shard, places)));
            }
            all_keys.extend(keys);
        }
        self.lab.store.mark_used(self.study, &all_keys).await?;
        self.compute(activity, unit, shards, watcher).await?;
        let replies = self.lab.store.replies(&all_keys).await?.into_iter().collect::<Option<_>>();
        replies.context("the worker finished without answering every request")
    }

    /// Trains those of the adapters that are not at hand.
    pub async fn train(&mut self, activity: &str, tasks: Vec<&Train>) -> Result<()> {
        self.take_in().await?;
        let mut shards = Vec::new();
        for task in tasks {
            let key = self.job.key(None, task);
            self.lab.store.mark_used(self.study, std::slice::from_ref(&key)).await?;
            let missing = self.lab.trained(&key).await?.is_none();
            if missing {
                self.lab.store.evict(&key).await?;
            }
            shards.push(missing.then(|| (Shard::Train { key, task: task.clone() }, Vec::new())));
        }
        self.compute(activity, "steps", shards, &|_| ()).await
    }

    /// Computes them whether or not they are cached, and caches nothing.
    pub async fn afresh(&mut self, activity: &str, shards: Vec<Shard>) -> Result<Vec<ShardResult>> {
        self.station
            .folder
            .finished()?
            .iter()
            .try_for_each(|name| self.station.folder.forget(name))?;
        self.uncached = Some(Vec::new());
        let shards = shards.into_iter().map(|shard| Some((shard, Vec::new())));
        self.compute(activity, "steps", shards.collect(), &|_| ()).await?;
        Ok(self.uncached.take().unwrap_or_default())
    }

    /// Stops the work in progress, and keeps what is finished.
    pub async fn abandon(&mut self) -> Result<()> {
        self.withdraw_all_but(&Waiting::default())?;
        if let Err(error) = self.station.stop(self.lab, false).await {
            (self.visit.note)(&spillway_study::words::capitalised(&format!("{error:#}")));
        }
        self.take_in().await
    }

    fn withdraw_all_but(&self, wanted: &Waiting) -> Result<()> {
        let folder = &self.station.folder;
        let unwanted = |name: &String| !wanted.has(name) && !JobFolder::is_urgent(name);
        folder.shards()?.into_iter().filter(unwanted).try_for_each(|name| folder.withdraw(&name))
    }

    /// `shards` has a gap for each one that is already cached.
    async fn compute(
        &mut self,
        activity: &str,
        unit: &str,
        shards: Vec<Option<Placed>>,
        watcher: Watcher<'_>,
    ) -> Result<()> {
        if let Some(reporter) = self.reporter.filter(|_| shards.iter().any(Option::is_some)) {
            self.lab.resume_turn(&self.station.executor.name, reporter).await?;
        }
        let (folder, mut waiting) = (&self.station.folder, Waiting::default());
        for (index, (shard, places)) in
            (0..).zip(shards).filter_map(|(index, shard)| Some((index, shard?)))
        {
            if let Some(hash) = shard.adapter() {
                copy_adapter(
                    &AdapterFiles::in_folder(&self.lab.adapter_folder(hash)),
                    &folder.adapter_folder(hash),
                )?;
            }
            let name = if self.reporter.is_some() {
                JobFolder::name(index, &shard)
            } else {
                let name = JobFolder::urgent(&format!("{:08x}", rand::random::<u32>()));
                self.urgent.push(name.clone());
                name
            };
            folder.submit(&name, &shard)?;
            waiting.add(name, shard.size(), places);
        }
        if self.reporter.is_some() {
            // An interrupted run of an earlier draft may have left shards that nobody wants now.
            self.withdraw_all_but(&waiting)?;
        }

        self.shards_computed += waiting.len();
        let outcome = self.wait(activity, unit, waiting, watcher).await;
        self.visit.lease.release();
        // A pod's last results may have come home as it was ended.
        self.take_in().await.and(outcome)
    }

    async fn wait(
        &mut self,
        activity: &str,
        unit: &str,
        mut waiting: Waiting,
        watcher: Watcher<'_>,
    ) -> Result<()> {
        let station = self.station.clone();
        let interval =
            if station.executor.is_local() { POLL_INTERVAL } else { REMOTE_POLL_INTERVAL };
        let mut is_seen_now = false;
        loop {
            self.take_in().await?;
            // A shard is removed once its replies are in the cache, by whoever took them in.
            waiting.keep(&station.folder.shards()?);
            watcher(&mut waiting.unanswered(&self.seen));
            if waiting.len() == 0 {
                return Ok(());
            }
            if is_seen_now {
                waiting.setbacks(&self.seen).iter().for_each(|line| (self.visit.note)(line));
                if let Some(error) = waiting.dead_end(&self.seen) {
                    bail!(error);
                }
                waiting
                    .progress(&self.seen, activity, unit)
                    .into_iter()
                    .for_each(&*self.visit.report);
                tokio::time::sleep(interval).await;
            }
            let snapshot = station.tend(self.lab, &mut self.visit).await?;
            is_seen_now = snapshot.is_some();
            if let Some(snapshot) = snapshot {
                self.seen = snapshot;
            }
            let is_hopeless = self.reporter.is_none()
                && self.visit.was_linked
                && self.visit.cut_at.is_some_and(|at| at.elapsed() > PATIENCE_OF_A_TRY);
            ensure!(!is_hopeless, "the link to `{}` is down", station.executor.name);
        }
    }

    /// Moves finished shards into the cache.
    async fn take_in(&mut self) -> Result<()> {
        let Station { study, folder, seat, .. } = &*self.station;
        let mut seat = seat.lock().await;
        for name in folder.finished()? {
            let Some(result) = folder.result(&name)? else { continue };
            if let Some(results) = &mut self.uncached {
                results.push(result);
            } else {
                for adapter in result.adapters() {
                    copy_adapter(
                        &AdapterFiles::in_folder(&folder.adapter_folder(adapter)),
                        &self.lab.adapter_folder(adapter),
                    )?;
                }
                self.lab.store.take_in(study, &name, &result).await?;
            }
            folder.forget(&name)?;
            seat.supervisor.note_progress();
        }
        Ok(())
    }
}

/// Nobody waits for them now, and one that has killed a worker would kill the next.
impl Drop for Computer<'_> {
    fn drop(&mut self) {
        self.urgent.iter().for_each(|name| drop(self.station.folder.withdraw(name)));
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

    /// None unless the cache has them all.
    pub(crate) async fn cached_answers(
        &self,
        job: &Job,
        batch: Batch,
    ) -> Result<Option<Vec<Answer>>> {
        Ok(Supply::Cached(self, job).answers("", batch).await?.into_iter().collect())
    }
}
