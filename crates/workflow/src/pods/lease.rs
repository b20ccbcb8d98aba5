//! Getting a pod for a run, and another if it is lost. All of a run's pods share one cap.

use std::fs::File;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};
use spillway_dispatch::runpod::{RunPod, Unanswered, guard_trouble};
use spillway_dispatch::{Executor, Link, Ssh};
use spillway_prompt::Report;
use spillway_store::{Ending, PodRecord, seconds_now};
use spillway_study::words::dollars;
use spillway_study::{Progress, duration_in_words};

use super::settings_of;
use super::warden::living;
use crate::Lab;
use crate::executors::terms;

const MOST_LOST: usize = 3;
const AT_CAP: &str = "the cap on pods is reached, so the work was stopped. Running again starts a new cap; `runpod.max_dollars` and `runpod.max_hours` set it";

type Note<'a> = &'a (dyn Fn(&str) + Sync);

pub struct Lease {
    study: String,
    current: Option<String>,
    earlier: Vec<PodRecord>,
    /// Tells the warden that the pod is not idle.
    in_use: Option<File>,
    /// Since when the pod has been out of reach although RunPod was not, and why.
    unreachable: Option<(Instant, String)>,
}

impl Lease {
    pub fn new(study: &str) -> Self {
        Self {
            study: study.to_owned(),
            current: None,
            earlier: Vec::new(),
            in_use: None,
            unreachable: None,
        }
    }

    /// Until it is next asked for, the pod is idle.
    pub fn release(&mut self) {
        self.in_use = None;
    }

    /// The name of the pod to use, which is rented if need be. None while that is not settled.
    pub async fn pod(
        &mut self,
        lab: &Lab,
        executor: &Executor,
        note: Note<'_>,
    ) -> Result<Option<String>> {
        let Some(name) = self.current.clone() else {
            self.current = self.find_or_rent(lab, executor, note).await?;
            self.current.iter().for_each(|name| lab.workers.note_leased(name));
            return Ok(None);
        };
        let pod = lab.pod_record(&name).await?;
        match pod.ending {
            // The warden is looking for it.
            None if pod.id.is_none() => {
                return pod.trouble.map_or(Ok(None), |trouble| Err(anyhow!(trouble)));
            }
            None if self.in_use.is_some() => return Ok(Some(name)),
            None => {
                // The warden has the lock while it fetches an idle pod's results.
                self.in_use =
                    Some(lab.use_lock(&name)?).filter(|lock| lock.try_lock_shared().is_ok());
                lab.store.note_pod_used(&name, false).await?;
                return Ok(self.in_use.as_ref().map(|_| name));
            }
            // Its last results are on their way, and must not be computed again.
            Some(_) if pod.id.is_some() && pod.ended_at.is_none() && pod.trouble.is_none() => {
                return Ok(None);
            }
            Some(Ending::Cap) => bail!(AT_CAP),
            Some(Ending::Stopped) => bail!("its pod was stopped"),
            Some(_) => {}
        }
        let why = self.unreachable.take().map_or("it died".to_owned(), |(_, why)| why);
        let is_lost =
            |pod: &PodRecord| matches!(pod.ending, Some(Ending::Lost | Ending::Unconfirmed));
        if let Some(trouble) = &pod.trouble {
            note(&format!("Of the pod {name}: {trouble}"));
        }
        if is_lost(&pod) {
            note(&format!("The pod {name} is given up: {why}."));
        }
        self.earlier.push(pod);
        (self.current, self.in_use) = (None, None);
        ensure!(
            self.earlier.iter().filter(|pod| is_lost(pod)).count() < MOST_LOST,
            "{MOST_LOST} pods were given up, the last because {why}"
        );
        Ok(None)
    }

    async fn find_or_rent(
        &mut self,
        lab: &Lab,
        executor: &Executor,
        note: Note<'_>,
    ) -> Result<Option<String>> {
        let (api, Some(_renting)) = (RunPod::from_environment()?, lab.renting_lock()?) else {
            return Ok(None);
        };
        let mut is_settled = true;
        for pod in
            lab.store.pods(false).await?.into_iter().filter(|pod| pod.executor == executor.name)
        {
            if pod.ending.is_none() && settings_of(&pod)?.0 == *executor {
                return Ok(Some(pod.name));
            }
            // It has other settings, and may hold results that are wanted now.
            let is_ending = pod.ending.is_some() || lab.is_unused(&pod.name).await?;
            if is_ending {
                lab.store.order_pod_end(&pod.name, Ending::Finished).await?;
            }
            is_settled &= !is_ending || pod.id.is_none() || pod.trouble.is_some();
        }
        if !is_settled {
            return Ok(None);
        }

        let mut pods = executor.runpod.clone().context("it rents pods")?;
        pods.max_dollars -= self.earlier.iter().map(PodRecord::dollars).sum::<f64>();
        pods.max_hours -= self.earlier.iter().map(PodRecord::seconds).sum::<f64>() / 3600.0;
        ensure!(pods.max_dollars > 0.0 && pods.max_hours > 0.0, AT_CAP);
        let (price, key) = (api.price(&pods).await?, lab.keys().public()?);
        let name = format!("spillway-{}", hex::encode(rand::random::<[u8; 6]>()));
        ensure!(!lab.workers.is_closing(), "Spillway is stopping");
        lab.workers.note_leased(&name);
        lab.store
            .add_pod(&PodRecord {
                name: name.clone(),
                study: self.study.clone(),
                executor: executor.name.clone(),
                settings: serde_json::to_string(executor)?,
                key_mark: api.key_mark(),
                dollars_an_hour: price,
                max_dollars: pods.max_dollars,
                max_seconds: 3600.0 * pods.max_hours,
                asked_at: seconds_now(),
                ..PodRecord::default()
            })
            .await?;
        note(&format!("Renting the pod {name}: {}.", terms(&pods, price)));
        match api.create(&name, &pods, &key).await {
            Ok(made) => {
                lab.store.confirm_pod(&name, &made.id, made.cost).await?;
                if let Some(cost) = made.cost.filter(|cost| *cost > 1.05 * price) {
                    note(&format!(
                        "It costs {} an hour, and so reaches the cap sooner.",
                        dollars(cost)
                    ));
                }
            }
            Err(error) if error.is::<Unanswered>() => {
                lab.store.note_pod_used(&name, false).await?;
                self.unreachable = Some((Instant::now(), error.to_string()));
            }
            Err(error) => {
                lab.store.order_pod_end(&name, Ending::Refused).await?;
                lab.store.note_pod_gone(&name, seconds_now(), None).await?;
                return Err(error.context(format!(
                    "no pod of {} was made; if there is no capacity, try later, or other GPUs",
                    pods.gpus()
                )));
            }
        }
        Ok(Some(name))
    }

    /// None until the pod has one.
    pub async fn address(
        &mut self,
        lab: &Lab,
        executor: &Executor,
        report: &Report,
    ) -> Result<Option<Ssh>> {
        let (api, pod) = (
            RunPod::from_environment()?,
            lab.pod_record(self.current.as_ref().context("there is a pod")?).await?,
        );
        report(Progress::busy(if pod.was_reached {
            "Reaching the pod"
        } else {
            "Waiting for the pod to start"
        }));
        // If RunPod is out of reach too, the fault is at this end.
        let Some(found) = living(&api, &pod).await.inspect_err(|_| self.unreachable = None)? else {
            self.unreachable = None;
            return lab.order_end_of_dead_pod(&pod).await.map(|()| None);
        };
        let ssh = api.ssh(&found, executor, &lab.keys(), pod.deadline() - seconds_now())?;
        if ssh.is_none() {
            self.note_cut(
                lab,
                executor,
                &format!("it is {} and has no address", found.status.to_lowercase()),
            )
            .await?;
        }
        Ok(ssh)
    }

    /// Gives the pod up if that has gone on for too long.
    pub async fn note_cut(&mut self, lab: &Lab, executor: &Executor, why: &str) -> Result<()> {
        let (Some(name), Some(pods)) = (&self.current, &executor.runpod) else { return Ok(()) };
        let (since, patience) = (
            self.unreachable.take().map_or_else(Instant::now, |(since, _)| since),
            60.0 * pods.ready_minutes,
        );
        let mut why = why.trim_end_matches('.').to_owned();
        if since.elapsed().as_secs_f64() > patience {
            why = format!("it could not be reached for {}; {why}", duration_in_words(patience));
            lab.store.order_pod_end(name, Ending::Lost).await?;
        }
        self.unreachable = Some((since, why));
        Ok(())
    }

    pub async fn note_reached(&mut self, lab: &Lab, link: &mut Link, note: Note<'_>) -> Result<()> {
        let Some(name) = &self.current else { return Ok(()) };
        self.unreachable = None;
        lab.store.note_pod_used(name, true).await?;
        if let Some(trouble) = guard_trouble(link).await? {
            note(&format!(
                "The pod {name} cannot end itself, so only a running Spillway enforces its cap: {trouble}"
            ));
        }
        Ok(())
    }
}
