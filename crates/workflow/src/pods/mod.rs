//! Rented pods. A lease gets one for a run, and the warden sees every one out.

mod lease;
mod warden;

use std::fs::File;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use spillway_dispatch::Executor;
use spillway_dispatch::runpod::{Keys, Pods};
use spillway_store::{Ending, PodRecord, seconds_now};
use spillway_study::input_error;
use spillway_study::view::PodView;

pub use self::lease::Lease;
use crate::Lab;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How long a command waits for its pods to go, which includes fetching their results.
const CLOSING_TIME: Duration = Duration::from_secs(300);

/// Which pods a process ends as it goes. Only `All` takes one that another process is using.
#[derive(Clone, Copy, PartialEq)]
pub enum Closing {
    /// Its executor's, when a command is over or is interrupted.
    Done,
    Interrupted,
    /// Those of any executor.
    Server,
    All,
}

fn settings_of(pod: &PodRecord) -> Result<(Executor, Pods)> {
    let executor = Executor { name: pod.executor.clone(), ..serde_json::from_str(&pod.settings)? };
    let pods = executor.runpod.clone().unwrap_or_default();
    Ok((executor, pods))
}

fn view(pod: PodRecord) -> Result<PodView> {
    let standing = match (pod.ending, pod.ended_at) {
        (None, _) if pod.was_reached => "running",
        (None, _) => "starting",
        (Some(_), None) if pod.id.is_none() => "unconfirmed, and perhaps never made",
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

    /// For a process after which nothing would watch them: it starts no more work, and ends pods.
    pub async fn close(&self, scope: Closing) -> Result<()> {
        self.workers.begin_closing();
        let rested = if scope == Closing::Done { self.rest().await } else { Ok(()) };
        let (mut ordered, start) = (Vec::new(), Instant::now());
        loop {
            // An order that is under way is waited for.
            let is_asking = self.renting_lock()?.is_none();
            for pod in &self.store.pods(false).await? {
                if !ordered.contains(&pod.name) {
                    self.close_pod(pod, scope).await?;
                    ordered.push(pod.name.clone());
                }
            }
            let mut ending = self.store.pods(false).await?;
            // One that was never confirmed may take minutes to rule out.
            let may_turn_up = |pod: &PodRecord| {
                let listing = settings_of(pod).map_or(0.0, |(_, pods)| pods.listing_seconds());
                is_asking
                    || seconds_now() < pod.used_at + listing
                    || start.elapsed() < warden::SEARCH_INTERVAL
            };
            ending.retain(|pod| pod.ending.is_some() && (pod.id.is_some() || may_turn_up(pod)));
            let Some(pod) = ending.first() else { return rested };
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

    async fn close_pod(&self, pod: &PodRecord, scope: Closing) -> Result<()> {
        let is_leased = self.workers.has_leased(&pod.name) && scope != Closing::Done;
        if scope == Closing::All || is_leased {
            return self.stop_pod(&pod.name).await;
        }
        let is_ours = scope == Closing::Server || pod.executor == self.defaults.placement.executor;
        // Another process's run that is between stages then rents anew.
        if is_ours && self.is_unused(&pod.name).await? {
            self.store.order_pod_end(&pod.name, Ending::Finished).await?;
        }
        Ok(())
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
