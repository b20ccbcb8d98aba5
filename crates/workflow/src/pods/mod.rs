//! Rented pods. A lease gets one for a run, and the warden sees every one out.

mod lease;
mod warden;

use std::fs::File;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use spillway_dispatch::Executor;
use spillway_dispatch::runpod::{Keys, Pods, RunPod};
use spillway_store::{Ending, PodRecord, seconds_now};
use spillway_study::input_error;
use spillway_study::view::PodView;

pub use self::lease::Lease;
use crate::Lab;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How long a command waits for its pods to go, which includes fetching their results.
const CLOSING_TIME: Duration = Duration::from_secs(300);

fn settings_of(pod: &PodRecord) -> Result<(Executor, Pods)> {
    let executor = Executor { name: pod.executor.clone(), ..serde_json::from_str(&pod.settings)? };
    let pods = executor.runpod.clone().unwrap_or_default();
    Ok((executor, pods))
}

fn view(pod: PodRecord) -> Result<PodView> {
    let standing = match (pod.ending, pod.ended_at) {
        (None, _) if pod.was_reached => "running",
        (None, _) => "starting",
        (Some(Ending::Unconfirmed), None) if pod.id.is_none() => {
            "perhaps never made; it is being looked for"
        }
        (Some(_), None) => "ending",
        (Some(Ending::Idle), _) => "ended when idle",
        (Some(Ending::Finished), _) => "ended with its command",
        (Some(Ending::Stopped), _) => "stopped",
        (Some(Ending::Cap), _) => "ended at its cap",
        (Some(Ending::Lost), _) => "lost",
        (Some(Ending::Refused), _) => "refused",
        (Some(Ending::Unconfirmed), _) => "never confirmed",
    };
    Ok(PodView {
        gpus: settings_of(&pod)?.1.gpus(),
        dollars_an_hour: pod.dollars_an_hour,
        dollars: pod.dollars(),
        seconds_left: (pod.deadline() - seconds_now()).max(0.0),
        is_ending: pod.ending.is_some(),
        has_ended: pod.ended_at.is_some(),
        standing: standing.to_owned(),
        trouble: pod.trouble,
        name: pod.name,
        study: pod.study,
    })
}

impl Lab {
    pub async fn pods(&self, with_ended: bool) -> Result<Vec<PodView>> {
        self.store.pods(with_ended).await?.into_iter().map(view).collect()
    }

    /// The warden then fetches what it has finished, and terminates it.
    pub async fn stop_pod(&self, name: &str) -> Result<()> {
        self.pod_record(name).await?;
        self.store.order_pod_end(name, Ending::Stopped).await
    }

    /// For the end of a command, after which nothing here would watch them: stops its workers, and
    /// ends its executor's pods unless another process is using them.
    pub async fn close(&self) -> Result<()> {
        let rested = self.rest().await;
        for pod in self.store.pods(false).await? {
            if pod.executor == self.defaults.placement.executor && self.is_unused(&pod.name).await?
            {
                self.store.order_pod_end(&pod.name, Ending::Finished).await?;
            }
        }
        self.wait_for_ending_pods().await.and(rested)
    }

    /// For a process that has been told to stop: ends the pods that it has used, and those that nobody is using.
    pub async fn stop_pods(&self, all: bool) -> Result<()> {
        for pod in self.store.pods(false).await? {
            if all || self.workers.has_leased(&pod.name) || self.is_unused(&pod.name).await? {
                self.stop_pod(&pod.name).await?;
            }
        }
        self.wait_for_ending_pods().await
    }

    async fn wait_for_ending_pods(&self) -> Result<()> {
        let start = Instant::now();
        loop {
            let mut ending = self.store.pods(false).await?;
            // One that was never confirmed may take minutes to rule out, so it gets one more look.
            ending.retain(|pod| {
                pod.ending.is_some()
                    && (pod.id.is_some() || start.elapsed() < 2 * warden::SEARCH_INTERVAL)
            });
            let Some(pod) = ending.first() else { return Ok(()) };
            let trouble = pod.trouble.as_deref().filter(|_| start.elapsed() > CLOSING_TIME / 10);
            ensure!(
                trouble.is_none() && start.elapsed() < CLOSING_TIME,
                "the pod {} may still be billing: {}. Try `spillway pods --stop`, or end it in RunPod's console",
                pod.name,
                trouble.unwrap_or("it has not gone")
            );
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// What the pods that a study asked for have cost.
    pub(crate) async fn paid_for_pods(&self, study: &str) -> Result<f64> {
        let pods = self.store.pods(true).await?;
        Ok(pods
            .iter()
            .filter(|pod| pod.study == study && pod.ended_at.is_some())
            .fold(0.0, |sum, pod| sum + pod.dollars()))
    }

    pub(crate) async fn pod_record(&self, name: &str) -> Result<PodRecord> {
        Ok(self
            .store
            .pod(name)
            .await?
            .ok_or(input_error!("no pod `{name}` was rented from here"))?)
    }

    /// Looks for a pod whose making was never confirmed, by its name. True if it is there.
    async fn find_pod(&self, api: &RunPod, name: &str) -> Result<bool> {
        let Some(found) = api.find(name).await? else { return Ok(false) };
        self.store.confirm_pod(name, &found.id, found.cost).await?;
        Ok(true)
    }

    fn keys(&self) -> Keys {
        Keys(self.data.join("pods"))
    }

    /// Shared by all that are waiting on that pod's work.
    fn use_lock(&self, pod: &str) -> Result<File> {
        self.lock_file(&format!("{pod}.pod"))
    }

    async fn is_unused(&self, pod: &str) -> Result<bool> {
        // A warden holds the lock now and then, but does not share it.
        for _ in 0..3 {
            if self.use_lock(pod)?.try_lock_shared().is_err()
                || self.use_lock(pod)?.try_lock().is_ok()
            {
                return Ok(true);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(false)
    }

    /// Held while a pod is being asked for. None if it is.
    fn renting_lock(&self) -> Result<Option<File>> {
        Ok(Some(self.lock_file("renting")?).filter(|lock| lock.try_lock().is_ok()))
    }
}
