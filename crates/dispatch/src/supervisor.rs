//! Keeps workers on a job folder, wherever they are. The death of this process does not stop them.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use spillway_prompt::Report;
use spillway_study::job::Job;
use spillway_study::{InputError, require};
use spillway_worker::relay::{Ask, JOBS, JobAsk, Program};
use spillway_worker::{Cause, Failure, JobFolder, Snapshot};

use crate::courier::Courier;
use crate::model::Supply;
use crate::slurm::Tasks;
use crate::{Executor, Link};

/// Workers that all end this many times without finishing a shard are not started again.
const MOST_STARTS: usize = 3;

pub struct Supervisor {
    executor: Arc<Executor>,
    home: JobFolder,
    job: Job,
    /// The folder's name where the workers are.
    name: String,
    model: Option<Supply>,
    site: Option<Site>,
    starts: usize,
    /// Failures there are from an earlier run.
    owes_pardon: bool,
}

/// A machine that has all that the job needs.
struct Site {
    link: Link,
    folder: PathBuf,
    worker: PathBuf,
    model: Option<PathBuf>,
    /// Each after the name of its slot.
    devices: Vec<(String, String)>,
    tasks: Option<Tasks>,
}

impl Supervisor {
    /// `prefix` sets this data folder's jobs apart from others' on a shared machine.
    pub fn new(executor: Arc<Executor>, home: JobFolder, job: Job, prefix: &str) -> Self {
        let name = home.root().file_name().unwrap_or_default().to_string_lossy();
        let name = format!("{}{name}", if executor.is_local() { "" } else { prefix });
        Self { executor, home, job, name, model: None, site: None, starts: 0, owes_pardon: false }
    }

    /// All that can be done before there is a machine.
    pub async fn prepare(&mut self, report: &Report) -> Result<()> {
        if self.model.is_none() {
            self.executor.check_worker()?;
            self.model = Some(Supply::of(&self.job, &self.executor, report).await?);
        }
        Ok(())
    }

    pub fn is_linked(&self) -> bool {
        self.site.as_ref().is_some_and(|site| site.link.is_usable())
    }

    pub fn unlink(&mut self) {
        self.site = None;
    }

    /// Sends what the machine lacks.
    pub async fn link(&mut self, mut link: Link, report: &Report) -> Result<()> {
        self.prepare(report).await?;
        let (executor, folder) = (&self.executor, link.root.join(JOBS).join(&self.name));
        let mut devices = executor.devices.clone();
        if let Some(pods) = executor.runpod.as_ref().filter(|_| devices.is_empty()) {
            devices.extend((0..pods.count).map(|ordinal| format!("cuda:{ordinal}")));
        } else if devices.is_empty() && executor.slurm.is_none() {
            devices.extend(
                (0..link.ask(Ask::Gpus).await?).map(|ordinal: usize| format!("cuda:{ordinal}")),
            );
            require!(
                !devices.is_empty(),
                "`{}` has no GPU that nvidia-smi lists; to use its CPU, set devices = [\"cpu\"]",
                executor.name
            );
        }
        let slots = devices.iter().enumerate().map(|(index, device)| {
            let name =
                match (&**device, devices[..index].iter().filter(|own| *own == device).count()) {
                    ("cuda", 0) => "cuda:0".to_owned(),
                    (_, 0) => device.clone(),
                    (_, repeat) => format!("{device}+{repeat}"),
                };
            (name, device.clone())
        });
        let worker = link.worker(executor, report).await?;
        let model = self
            .model
            .as_ref()
            .context("it is prepared")?
            .deliver(&self.job, &mut link, report)
            .await?;
        let tasks = executor.slurm.as_ref().map(|_| Tasks::of(&folder));
        link.on_job::<()>(&self.name, JobAsk::Create(self.job.clone())).await?;
        self.site = Some(Site { link, folder, worker, model, devices: slots.collect(), tasks });
        Ok(())
    }

    /// A new run gives what failed in the last another try.
    pub fn forgive(&mut self) -> Result<()> {
        (self.starts, self.owes_pardon) = (0, !self.executor.is_local());
        self.home.forgive()
    }

    pub fn note_progress(&mut self) {
        self.starts = 0;
    }

    /// What holds the workers up, while none is alive.
    pub fn waiting(&self) -> String {
        let queued = self.site.as_ref().and_then(|site| site.tasks.as_ref()?.waiting());
        queued.unwrap_or("Starting the worker".to_owned())
    }

    /// Moves shards and results, and starts the workers that are wanted. Fails if none can work.
    pub async fn tend(&mut self, report: &Report) -> Result<Snapshot> {
        let Site { link, .. } = self.site.as_mut().context("there is no link")?;
        if std::mem::take(&mut self.owes_pardon) {
            link.on_job::<()>(&self.name, JobAsk::Create(self.job.clone())).await?;
            link.on_job::<()>(&self.name, JobAsk::Forgive).await?;
        }
        let mut courier = Courier { link, home: &self.home, job: &self.name };
        let snapshot = if self.executor.is_local() {
            courier.look().await?
        } else {
            courier.exchange(report).await?
        };
        if snapshot.has_pending()
            && let Some(error) = self.start_workers(&snapshot).await?
        {
            // Whoever tries next starts afresh.
            self.dismiss().await?;
            return Err(error);
        }
        Ok(snapshot)
    }

    /// Gives the reason if that is hopeless.
    async fn start_workers(&mut self, snapshot: &Snapshot) -> Result<Option<anyhow::Error>> {
        let (site, executor) = (self.site.as_mut().context("there is no link")?, &*self.executor);
        let (pending, alive) = (snapshot.pending().count(), snapshot.workers());
        let failed = Vec::from_iter(snapshot.slots.iter().filter_map(|slot| slot.failure.as_ref()));
        let is_free = |(name, _): &&(String, String)| {
            snapshot
                .slots
                .iter()
                .all(|slot| slot.name != *name || !slot.is_alive && slot.failure.is_none())
        };
        let free =
            Vec::from_iter(site.devices.iter().filter(is_free).take(pending.saturating_sub(alive)));
        let (present, lacking) = match (&mut site.tasks, &executor.slurm) {
            (Some(tasks), Some(slurm)) => {
                let Some(present) = tasks.count(&mut site.link).await? else { return Ok(None) };
                // One bad node must not end a sweep.
                let has_hope = failed.len() < MOST_STARTS
                    && failed.iter().all(|own| own.cause != Cause::Input);
                (present, pending.min(slurm.tasks).saturating_sub(present) * usize::from(has_hope))
            }
            _ if snapshot.slots.iter().any(|slot| {
                slot.is_alive && site.devices.iter().all(|(own, _)| *own != slot.name)
            }) =>
            {
                // An earlier run left them on other devices.
                return self.dismiss().await.map(|()| None);
            }
            _ => (alive, free.len()),
        };
        if let Some(failure) = failed.last().filter(|_| present == 0 && lacking == 0) {
            return Ok(Some(error_of(failure)));
        }
        self.starts += usize::from(present == 0);
        if self.starts > MOST_STARTS {
            let said = snapshot
                .slots
                .iter()
                .map(|slot| &*slot.log)
                .rfind(|log| !log.is_empty())
                .unwrap_or_default();
            let hint = if site.tasks.is_some() {
                "; is `folder` shared with the nodes, and `slurm.time` long enough?"
            } else {
                "."
            };
            return Ok(Some(anyhow!(
                "the worker ended {MOST_STARTS} times without finishing a shard{hint} {said}"
            )));
        }

        let keeper = |device: &str| {
            let (folder, idle) =
                (site.folder.to_string_lossy(), executor.idle_seconds().ceil().to_string());
            let model = site
                .model
                .iter()
                .flat_map(|model| ["--model".to_owned(), model.to_string_lossy().into_owned()]);
            let arguments =
                ["keep", &folder, "--device", device, "--idle-seconds", &idle].map(str::to_owned);
            let hub_token = self.model.as_ref().and_then(Supply::token);
            Program {
                path: site.worker.clone(),
                arguments: arguments.into_iter().chain(model).collect(),
                hub_token,
                ..Program::default()
            }
        };
        if let Some((tasks, slurm)) =
            site.tasks.as_mut().zip(executor.slurm.as_ref()).filter(|_| lacking > 0)
        {
            tasks
                .submit(
                    &mut site.link,
                    executor,
                    slurm,
                    &site.folder,
                    keeper(slurm.device()),
                    lacking,
                )
                .await?;
        }
        for (slot, device) in free {
            let mut keeper = keeper(device);
            keeper.arguments.extend(["--slot".to_owned(), slot.clone()]);
            site.link.on_job::<()>(&self.name, JobAsk::Start(slot.clone(), keeper)).await?;
        }
        Ok(None)
    }

    async fn dismiss(&mut self) -> Result<()> {
        self.starts = 0;
        let Site { link, tasks, .. } = self.site.as_mut().context("there is no link")?;
        dismiss(link, tasks.as_mut(), &self.name).await
    }

    /// Stops the workers and brings home what they finished, through the `other` link if its own is
    /// down. The folder there goes too if `clear` is set; home has all its shards.
    pub async fn stop(&mut self, mut other: Option<Link>, clear: bool) -> Result<()> {
        self.starts = 0;
        let link = other
            .as_mut()
            .or(self.site.as_mut().map(|site| &mut site.link))
            .context("there is no link")?;
        let mut tasks =
            self.executor.slurm.as_ref().map(|_| Tasks::of(&link.root.join(JOBS).join(&self.name)));
        dismiss(link, tasks.as_mut(), &self.name).await?;
        if !self.executor.is_local() {
            let mut courier = Courier { link, home: &self.home, job: &self.name };
            let there = courier.look().await?;
            courier.collect(&there).await?;
            if clear {
                link.on_job::<()>(&self.name, JobAsk::Remove).await?;
                self.unlink();
            }
        }
        Ok(())
    }
}

async fn dismiss(link: &mut Link, tasks: Option<&mut Tasks>, job: &str) -> Result<()> {
    if let Some(tasks) = tasks {
        tasks.cancel(link).await?;
    }
    link.on_job(job, JobAsk::Dismiss).await
}

fn error_of(Failure { cause, log }: &Failure) -> anyhow::Error {
    match cause {
        Cause::Input => InputError(log.clone()).into(),
        _ => anyhow!("the worker failed: {log}"),
    }
}
