//! Ends each pod when it is idle, dead, stopped or at its cap, whichever process rented it.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use spillway_dispatch::runpod::{Pod, RunPod, Unanswered};
use spillway_dispatch::{Link, collect_all};
use spillway_store::{Ending, PodRecord, seconds_now};
use tokio::time::{sleep, timeout};

use super::{POLL_INTERVAL, settings_of};
use crate::Lab;

pub const SEARCH_INTERVAL: Duration = Duration::from_secs(2);
const WATCH_INTERVAL: Duration = Duration::from_millis(500);
/// How often RunPod is asked about a pod that nobody is using.
const STATUS_INTERVAL: Duration = Duration::from_secs(30);
/// How long a pod that was asked for may take to be listed.
const SEARCH_SECONDS: f64 = 900.0;
/// A key may have been replaced, and its pods must not be reported for ever.
const SECONDS_IN_A_DAY: f64 = 86_400.0;
/// How long results may take to fetch from a pod that is ending; the least is for a lost one.
const MOST_FETCHING_SECONDS: f64 = 120.0;
const LEAST_FETCHING_SECONDS: f64 = 10.0;

/// Early enough for its results to be fetched before the cap.
fn closing_time(pod: &PodRecord) -> f64 {
    pod.deadline() - ((pod.deadline() - pod.asked_at) / 10.0).min(MOST_FETCHING_SECONDS)
}

/// Fails unless RunPod's not knowing the pod shows that it has gone.
fn may_have_gone(api: &RunPod, pod: &PodRecord) -> Result<()> {
    let age = seconds_now() - pod.asked_at;
    let is_new = !pod.was_reached && age < settings_of(pod)?.1.listing_seconds();
    ensure!(!is_new, Unanswered("it does not list the pod yet".to_owned()));
    ensure!(
        pod.key_mark == api.key_mark() || seconds_now() > pod.deadline() + SECONDS_IN_A_DAY,
        "the pod {} was rented with another RUNPOD_API_KEY, and this one does not see it",
        pod.name
    );
    Ok(())
}

/// None if it is dead or gone.
pub async fn living(api: &RunPod, pod: &PodRecord) -> Result<Option<Pod>> {
    match api.pod(pod.id.as_ref().context("it was confirmed")?).await? {
        Some(found) => Ok(Some(found).filter(|found| !found.is_dead())),
        None => may_have_gone(api, pod).map(|()| None),
    }
}

impl Lab {
    /// Never returns.
    pub async fn watch_pods(self) {
        let mut watched = HashSet::new();
        loop {
            for pod in self.store.pods(false).await.unwrap_or_default() {
                if watched.insert(pod.name.clone()) {
                    tokio::spawn(self.clone().see_out(pod.name));
                }
            }
            sleep(WATCH_INTERVAL).await;
        }
    }

    async fn see_out(self, name: String) {
        while let Err(error) = self.watch(&name).await {
            let _ = self.store.note_pod_trouble(&name, Some(format!("{error:#}"))).await;
            sleep(SEARCH_INTERVAL).await;
        }
        self.keys().forget(&name);
    }

    async fn watch(&self, name: &str) -> Result<()> {
        let api = RunPod::from_environment()?;
        if !self.until_confirmed(&api, name).await? {
            return Ok(());
        }
        tokio::select! {
            biased;
            ordered = self.until_ordered(name) => ordered?,
            idle = self.until_idle(&api, name) => idle?,
        }
        let pod = self.pod_record(name).await?;
        let id = pod.id.as_ref().context("it was confirmed")?;
        if pod.ended_at.is_some() {
            return Ok(());
        }
        let seconds = match pod.ending {
            Some(Ending::Lost) => LEAST_FETCHING_SECONDS,
            _ => (pod.deadline() - seconds_now())
                .clamp(LEAST_FETCHING_SECONDS, MOST_FETCHING_SECONDS),
        };
        let mut cause = "it took too long".to_owned();
        let has_results = pod.was_reached && pod.ending != Some(Ending::Idle);
        let fetch = async {
            while has_results && let Err(error) = self.fetch_results(&api, &pod).await {
                cause = format!("{error:#}");
                sleep(WATCH_INTERVAL).await;
            }
        };
        let is_lost = timeout(Duration::from_secs_f64(seconds), fetch).await.is_err();
        let loss = is_lost.then(|| format!("any results that were still on it are lost: {cause}"));

        // Whatever else RunPod has said of it, it is told to go.
        let mut was_there = false;
        loop {
            if !api.delete(id).await? {
                if !was_there {
                    may_have_gone(&api, &pod)?;
                }
                break;
            }
            was_there = true;
            if matches!(api.pod(id).await, Ok(None)) {
                break;
            }
            sleep(SEARCH_INTERVAL).await;
        }
        // One that ended itself did so by its cap at the latest.
        let at = if was_there { seconds_now() } else { seconds_now().min(pod.deadline()) };
        self.store.note_pod_gone(name, at, loss).await
    }

    /// False if it was never made.
    async fn until_confirmed(&self, api: &RunPod, name: &str) -> Result<bool> {
        loop {
            // While the lock is held elsewhere, that process may be asking for this very pod.
            let (is_asking, pod) = (self.renting_lock()?.is_none(), self.pod_record(name).await?);
            if pod.id.is_some() || pod.ended_at.is_some() {
                return Ok(pod.ended_at.is_none());
            }
            let waited = seconds_now() - pod.used_at;
            if !is_asking {
                if let Some(found) = api.find(name).await? {
                    return self
                        .store
                        .confirm_pod(name, &found.id, found.cost)
                        .await
                        .map(|()| true);
                }
                if waited > settings_of(&pod)?.1.listing_seconds() {
                    may_have_gone(api, &pod)?;
                    self.store.order_pod_end(name, Ending::Unconfirmed).await?;
                }
                if waited > SEARCH_SECONDS {
                    return self
                        .store
                        .note_pod_gone(name, seconds_now(), None)
                        .await
                        .map(|()| false);
                }
            }
            sleep(Duration::from_secs_f64((waited / 10.0).clamp(0.2, 30.0))).await;
        }
    }

    async fn until_ordered(&self, name: &str) -> Result<()> {
        loop {
            let pod = self.pod_record(name).await?;
            if pod.ending.is_some() {
                return Ok(());
            }
            if seconds_now() >= closing_time(&pod) {
                return self.store.order_pod_end(name, Ending::Cap).await;
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    /// Orders its end once it is dead, or has been idle and all its results are home.
    async fn until_idle(&self, api: &RunPod, name: &str) -> Result<()> {
        let (mut asked_at, mut unreachable) = (None::<Instant>, None);
        loop {
            sleep(WATCH_INTERVAL).await;
            let (pod, lock) = (self.pod_record(name).await?, self.use_lock(name)?);
            let (executor, pods) = settings_of(&pod)?;
            if lock.try_lock().is_err() {
                self.store.note_pod_used(name, false).await?;
            } else if seconds_now() > pod.used_at + executor.idle_seconds() {
                match self.fetch_results(api, &pod).await {
                    Ok(false) => return self.store.order_pod_end(name, Ending::Idle).await,
                    Ok(true) => self.store.note_pod_used(name, false).await?,
                    Err(_) => {
                        // This fails if the fault is at this end, and the count then starts again.
                        living(api, &pod).await?;
                        if unreachable.get_or_insert_with(Instant::now).elapsed().as_secs_f64()
                            > 60.0 * pods.ready_minutes
                        {
                            return self.store.order_pod_end(name, Ending::Lost).await;
                        }
                        sleep(SEARCH_INTERVAL).await;
                        continue;
                    }
                }
            } else if asked_at.is_none_or(|at| at.elapsed() > STATUS_INTERVAL) {
                drop(lock);
                asked_at = Some(Instant::now());
                if living(api, &pod).await?.is_none() {
                    return self.order_end_of_dead_pod(&pod).await;
                }
            }
            unreachable = None;
            if pod.trouble.is_some() {
                self.store.note_pod_trouble(name, None).await?;
            }
        }
    }

    pub(super) async fn order_end_of_dead_pod(&self, pod: &PodRecord) -> Result<()> {
        let why = if seconds_now() >= closing_time(pod) { Ending::Cap } else { Ending::Lost };
        self.store.order_pod_end(&pod.name, why).await
    }

    /// Checks them and keeps them at home, where the next run takes them in. True if more are coming.
    async fn fetch_results(&self, api: &RunPod, pod: &PodRecord) -> Result<bool> {
        let Some(found) = living(api, pod).await?.filter(|_| pod.was_reached) else {
            return Ok(false);
        };
        let (executor, _) = settings_of(pod)?;
        let ssh = api.ssh(&found, &executor, &self.keys(), pod.deadline() - seconds_now())?;
        let mut link = Link::open(
            &executor,
            Some(&ssh.context("the pod has no address")?),
            &self.data,
            &crate::silent(),
        )
        .await?;
        collect_all(&mut link, &self.prefix, &self.data).await
    }
}
