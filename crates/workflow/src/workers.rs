//! The workers that this process keeps, so that a model stays loaded between uses.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;
use spillway_dispatch::Executor;
use spillway_study::job::Job;
use spillway_study::{Digest, Progress};
use spillway_worker::relay::JOBS;
use spillway_worker::{JobFolder, say};

use crate::Lab;
use crate::reporter::Reporter;
use crate::station::Station;

type Turn = Arc<tokio::sync::Mutex<()>>;

#[derive(Default)]
pub struct Workers {
    turns: Mutex<HashMap<String, Turn>>,
    stations: Mutex<Vec<Arc<Station>>>,
    leased: Mutex<Vec<String>>,
    is_closing: AtomicBool,
}

impl Workers {
    /// Held by the queued run that may use that executor.
    pub fn turn(&self, executor: &str) -> Turn {
        let mut turns = self.turns.lock().expect("nothing panics while it is held");
        turns.entry(executor.to_owned()).or_default().clone()
    }

    pub fn begin_closing(&self) {
        self.is_closing.store(true, Ordering::SeqCst);
    }

    pub fn is_closing(&self) -> bool {
        self.is_closing.load(Ordering::SeqCst)
    }

    pub fn note_leased(&self, pod: &str) {
        self.leased.lock().expect("nothing panics while it is held").push(pod.to_owned());
    }

    pub fn has_leased(&self, pod: &str) -> bool {
        self.leased.lock().expect("nothing panics while it is held").iter().any(|own| own == pod)
    }

    fn stations(&self) -> MutexGuard<'_, Vec<Arc<Station>>> {
        self.stations.lock().expect("nothing panics while it is held")
    }
}

impl Lab {
    /// With `any_study`, a worker that has this job's model loaded for another study will do.
    pub(crate) async fn station(
        &self,
        study: &str,
        job: &Job,
        executor: &Arc<Executor>,
        any_study: bool,
    ) -> Result<Arc<Station>> {
        let digest = Digest::of(job);
        let fits = |station: &Station| {
            station.job == digest
                && station.executor == *executor
                && (any_study || station.study == study)
        };
        // One loaded model at a time is all that a GPU has room for.
        self.stop_idle_workers(&|own| {
            !fits(own) && (own.executor.name == executor.name || own.study == study)
        })
        .await?;
        let mut stations = self.workers.stations();
        let known = stations.iter().find(|station| fits(station)).cloned();
        let root = self.data.join(JOBS).join(format!("{study}-{}", digest.short()));
        // Made again in any case, since a run in another process clears it away when done.
        let folder =
            JobFolder::create(known.as_ref().map_or(root, |s| s.folder.root().into()), job)?;
        if known.is_none() {
            // Left by a server that was killed.
            let mut urgent = folder.shards()?.into_iter().filter(|name| JobFolder::is_urgent(name));
            urgent.try_for_each(|name| folder.withdraw(&name))?;
        }
        Ok(known.unwrap_or_else(|| {
            let station = Arc::new(Station::new(self, study, job, executor.clone(), folder));
            stations.push(station.clone());
            station
        }))
    }

    /// Lets the next queued run have the device, while this one waits for a batch that may take hours.
    pub(crate) async fn give_way(&self, study: &str, reporter: &Reporter) -> Result<()> {
        let Some(_turn) = reporter.give_way() else { return Ok(()) };
        let own = Vec::from_iter(
            self.workers.stations().iter().filter(|station| station.study == study).cloned(),
        );
        for station in own {
            station
                .stop(self, false)
                .await
                .unwrap_or_else(|error| reporter.note(&format!("{error:#}")));
        }
        Ok(())
    }

    /// Waits for the device, if this run has given way.
    pub(crate) async fn resume_turn(&self, executor: &str, reporter: &Reporter) -> Result<()> {
        if reporter.has_given_way() {
            reporter.progress(Progress::busy("Waiting for its turn"));
            reporter.hold(self.workers.turn(executor).lock_owned().await);
            self.stop_idle_workers(&|own| own.executor.name == executor).await?;
        }
        Ok(())
    }

    /// Stops the workers that nothing is using.
    pub(crate) async fn rest(&self) -> Result<()> {
        self.stop_idle_workers(&|_| true).await
    }

    /// A folder goes too, unless it holds work that a later run can use.
    async fn stop_idle_workers(&self, among: &(dyn Fn(&Station) -> bool + Sync)) -> Result<()> {
        let is_idle =
            |station: &mut Arc<Station>| Arc::strong_count(station) == 1 && among(station);
        let idle = Vec::from_iter(self.workers.stations().extract_if(.., is_idle));
        for station in idle {
            let (folder, lock) = (&station.folder, self.run_lock(&station.study)?);
            let is_empty =
                || anyhow::Ok(folder.shards()?.is_empty() && folder.finished()?.is_empty());
            let is_unused = lock.try_lock_shared().is_ok();
            // A machine that is out of reach must not hold up work elsewhere.
            if let Err(error) = station.stop(self, is_unused && is_empty()?).await {
                say(&format!("warning: {error:#}"));
            }
            if is_unused && is_empty()? && folder.exists() {
                folder.remove()?;
            }
        }
        Ok(())
    }
}
