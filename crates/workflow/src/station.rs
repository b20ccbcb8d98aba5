//! A job folder with its workers, and the way to them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use spillway_dispatch::runpod::Unanswered;
use spillway_dispatch::{Cut, Executor, Link, Ssh, Supervisor};
use spillway_prompt::Report;
use spillway_study::job::Job;
use spillway_study::{Digest, Progress};
use spillway_worker::{JobFolder, Snapshot};
use tokio::sync::Mutex;

use crate::Lab;
use crate::pods::Lease;

const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const STOPPING_TIME: Duration = Duration::from_secs(120);

pub struct Station {
    pub study: String,
    pub job: Digest,
    pub executor: Arc<Executor>,
    pub folder: JobFolder,
    pub seat: Mutex<Seat>,
}

pub struct Seat {
    pub supervisor: Supervisor,
    /// The way that the link goes or last went, and the name of its pod.
    way: Option<(Option<Ssh>, Option<String>)>,
}

/// One run's or try's use of a station.
pub struct Visit {
    pub lease: Lease,
    pub report: Report,
    pub note: Arc<dyn Fn(&str) + Send + Sync>,
    /// Since when the workers have been out of reach.
    pub cut_at: Option<Instant>,
    pub was_linked: bool,
}

impl Station {
    pub fn new(
        lab: &Lab,
        study: &str,
        job: &Job,
        executor: Arc<Executor>,
        folder: JobFolder,
    ) -> Self {
        let supervisor =
            Supervisor::new(executor.clone(), folder.clone(), job.clone(), &lab.prefix);
        let seat = Seat { supervisor, way: None }.into();
        Self { study: study.to_owned(), job: Digest::of(job), executor, folder, seat }
    }

    /// None, after a pause, while the workers are out of reach.
    pub async fn tend(&self, lab: &Lab, visit: &mut Visit) -> Result<Option<Snapshot>> {
        if lab.workers.is_closing() {
            // No worker is started and no pod rented again. The run is left as interrupted.
            return std::future::pending().await;
        }
        let name = &self.executor.name;
        let outcome = self.reach_and_tend(lab, visit).await;
        let is_pod = self.executor.runpod.is_some();
        match outcome {
            Ok(Some(snapshot)) => {
                (visit.cut_at, visit.was_linked) = (None, true);
                return Ok(Some(snapshot));
            }
            Ok(None) => {}
            Err(error) if error.is::<Unanswered>() => {
                (visit.report)(Progress::busy(error.to_string()))
            }
            Err(error) if !error.is::<Cut>() => return Err(error),
            Err(error) if is_pod => {
                visit.lease.note_cut(lab, &self.executor, &error.to_string()).await?
            }
            // A wrong name or key is not worth waiting on.
            Err(error) if !visit.was_linked => {
                return Err(error).with_context(|| format!("cannot reach `{name}`"));
            }
            Err(error) => {
                if visit.cut_at.is_none() {
                    (visit.note)(&format!(
                        "The link to `{name}` is down, and its workers go on: {error}"
                    ));
                }
                (visit.report)(Progress::busy(format!("Waiting for the link to {name}")));
            }
        }
        let so_far = visit.cut_at.get_or_insert_with(Instant::now).elapsed();
        tokio::time::sleep((so_far / 8).clamp(Duration::from_millis(250), LONGEST_PAUSE)).await;
        Ok(None)
    }

    async fn reach_and_tend(&self, lab: &Lab, visit: &mut Visit) -> Result<Option<Snapshot>> {
        let seat = &mut *self.seat.lock().await;
        seat.supervisor.prepare(&visit.report).await?;
        visit.was_linked |= seat.supervisor.is_linked() && self.executor.runpod.is_none();
        let pod = match self.executor.runpod {
            None => None,
            Some(_) => match visit.lease.pod(lab, &self.executor, &*visit.note).await? {
                None => return Ok(None),
                pod => pod,
            },
        };
        if !seat.supervisor.is_linked()
            || seat.way.as_ref().is_none_or(|(_, linked)| *linked != pod)
        {
            seat.supervisor.unlink();
            let ssh = match pod {
                None => Ssh::of(&self.executor),
                Some(_) => match visit.lease.address(lab, &self.executor, &visit.report).await? {
                    None => return Ok(None),
                    ssh => ssh,
                },
            };
            let mut link =
                Link::open(&self.executor, ssh.as_ref(), &lab.data, &visit.report).await?;
            visit.lease.note_reached(lab, &mut link, &*visit.note).await?;
            (seat.way, visit.was_linked) = (Some((ssh, pod)), true);
            seat.supervisor.link(link, &visit.report).await?;
        }
        let snapshot = seat.supervisor.tend(&visit.report).await?;
        if snapshot.workers() == 0 && snapshot.has_pending() {
            (visit.report)(Progress::busy(seat.supervisor.waiting()));
        }
        Ok(Some(snapshot))
    }

    /// Stops the workers and brings home what they finished, unless it has never reached them. With
    /// `clear`, their copy of the folder goes too.
    pub async fn stop(&self, lab: &Lab, clear: bool) -> Result<()> {
        let stop = async {
            let (Seat { supervisor, way }, silent) =
                (&mut *self.seat.lock().await, &crate::silent());
            let Some((ssh, pod)) = way else { return Ok(()) };
            if let Some(name) = pod
                && lab.pod_record(name).await?.ending.is_some()
            {
                return Ok(());
            }
            let link = match supervisor.is_linked() {
                true => None,
                false => Some(Link::open(&self.executor, ssh.as_ref(), &lab.data, silent).await?),
            };
            supervisor.stop(link, clear).await
        };
        let stopped = tokio::time::timeout(STOPPING_TIME, stop).await.map_err(Into::into).flatten();
        stopped.with_context(|| {
            format!(
                "the workers on `{}` could not be stopped, and end once they are idle",
                self.executor.name
            )
        })
    }
}
