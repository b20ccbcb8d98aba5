//! The workers that this process keeps, so that a model stays loaded between uses.

use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;
use spillway_dispatch::{Local, Supervisor};
use spillway_study::job::Job;
use spillway_study::{Digest, Progress};
use spillway_worker::JobFolder;

use crate::Lab;
use crate::reporter::Reporter;

/// A study's job folder, and the worker on it.
pub struct Station {
    pub study: String,
    job: Digest,
    pub folder: JobFolder,
    pub supervisor: tokio::sync::Mutex<Supervisor>,
}

pub struct Workers {
    pub executor: Local,
    /// Held by the queued run that may use the device.
    pub turn: Arc<tokio::sync::Mutex<()>>,
    stations: Mutex<Vec<Arc<Station>>>,
}

impl Workers {
    pub fn new(executor: Local) -> Self {
        Self { executor, turn: Arc::default(), stations: Mutex::default() }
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
        any_study: bool,
    ) -> Result<Arc<Station>> {
        let digest = Digest::of(job);
        let fits =
            |station: &Station| station.job == digest && (any_study || station.study == study);
        // One loaded model at a time is all that a GPU has room for.
        self.stop_idle_workers(&fits).await?;
        let mut stations = self.workers.stations();
        let known = stations.iter().find(|station| fits(station)).cloned();
        let root = self.data.join("jobs").join(format!("{study}-{}", digest.short()));
        // Made again in any case, since a run in another process clears it away when done.
        let folder =
            JobFolder::create(known.as_ref().map_or(root, |s| s.folder.root().into()), job)?;
        if known.is_none() {
            // Left by a server that was killed.
            let mut urgent = folder.shards()?.into_iter().filter(|name| JobFolder::is_urgent(name));
            urgent.try_for_each(|name| folder.withdraw(&name))?;
        }
        Ok(known.unwrap_or_else(|| {
            let supervisor = Supervisor::new(self.workers.executor.clone(), folder.clone()).into();
            let station =
                Arc::new(Station { study: study.to_owned(), job: digest, folder, supervisor });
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
            station.supervisor.lock().await.stop().await?;
        }
        Ok(())
    }

    /// Waits for the device, if this run has given way.
    pub(crate) async fn resume_turn(&self, reporter: &Reporter) -> Result<()> {
        if reporter.has_given_way() {
            reporter.progress(Progress::busy("Waiting for its turn"));
            reporter.hold(self.workers.turn.clone().lock_owned().await);
            self.rest().await?;
        }
        Ok(())
    }

    /// Stops the workers that nothing is using.
    pub async fn rest(&self) -> Result<()> {
        self.stop_idle_workers(&|_| false).await
    }

    /// A folder goes too, unless it holds work that a later run can use.
    async fn stop_idle_workers(&self, spared: &(dyn Fn(&Station) -> bool + Sync)) -> Result<()> {
        let is_idle =
            |station: &mut Arc<Station>| Arc::strong_count(station) == 1 && !spared(station);
        let idle = Vec::from_iter(self.workers.stations().extract_if(.., is_idle));
        for station in idle {
            let Station { study, folder, supervisor, .. } = &*station;
            supervisor.lock().await.stop().await?;
            let is_empty = folder.shards()?.is_empty() && folder.finished()?.is_empty();
            let lock = self.run_lock(study)?;
            if is_empty && folder.exists() && lock.try_lock_shared().is_ok() {
                folder.remove()?;
            }
        }
        Ok(())
    }
}
