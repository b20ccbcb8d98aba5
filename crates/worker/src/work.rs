use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use spillway_engine::{AdapterFiles, Engine, Lora, Settings};
use spillway_prompt::{ModelFiles, Report};
use spillway_study::job::{Job, Reply, Shard, ShardResult, Trained};
use spillway_study::{Digest, Progress};

use crate::{JobFolder, WorkerStatus, copy_adapter};

const POLL_INTERVAL: Duration = Duration::from_millis(20);
const STATUS_INTERVAL: Duration = Duration::from_millis(200);

/// Computes shards as they appear, until none has come for `idle` or the folder is removed.
pub fn follow(folder: &JobFolder, job: &Job, settings: Settings, idle: Duration) -> Result<()> {
    let _alive = folder.enlist()?;
    let mut worker = Worker::load(folder, job, settings)?;
    let mut last_work = Instant::now();
    while folder.exists() {
        let mut claims = folder.shards()?.into_iter().map(|name| (folder.claim(&name), name));
        match claims.find_map(|(claim, name)| Some((claim.transpose()?, name))) {
            Some((claim, name)) => {
                let (shard, _lock) = claim?;
                let start = Instant::now();
                let replies = worker.compute(&name, shard)?;
                folder.finish(
                    &name,
                    &ShardResult { replies, seconds: start.elapsed().as_secs_f64() },
                )?;
                last_work = Instant::now();
            }
            None if last_work.elapsed() > idle => break,
            None => std::thread::sleep(POLL_INTERVAL),
        }
    }
    Ok(())
}

struct Worker<'a> {
    folder: &'a JobFolder,
    job: &'a Job,
    engine: Engine,
    /// Shards come grouped by adapter, so the last one is the only one worth keeping.
    lora: Option<(Digest, Lora)>,
}

impl<'a> Worker<'a> {
    fn load(folder: &'a JobFolder, job: &'a Job, settings: Settings) -> Result<Self> {
        let status = Mutex::new(throttled(folder.clone()));
        let report: Report = Arc::new(move |progress| {
            (status.lock().expect("reporting does not panic"))(WorkerStatus::Preparing(progress));
        });
        let model = ModelFiles::open(&job.model, Path::new("/"), &report)?;
        ensure!(
            model.hash()? == job.model_hash,
            "the files of {} changed after the job was made",
            job.model
        );
        model.fetch_weights()?;
        folder.set_status(&WorkerStatus::Preparing(Progress::busy("Loading the model")));
        Ok(Self { folder, job, engine: Engine::load(&model, settings)?, lora: None })
    }

    fn compute(&mut self, name: &str, shard: Shard) -> Result<Vec<(Digest, Reply)>> {
        let mut status = throttled(self.folder.clone());
        let mut report = |done: usize, answered: &[usize]| {
            let (shard, answered) = (name.to_owned(), answered.to_vec());
            status(WorkerStatus::Computing { shard, done: done as u64, answered })
        };
        report(0, &[]);
        match shard {
            Shard::Requests { adapter, requests } => {
                if adapter.as_ref() != self.lora.as_ref().map(|(hash, _)| hash) {
                    self.lora = adapter.map(|hash| self.prepare(hash)).transpose()?;
                }
                let (keys, requests): (Vec<_>, Vec<_>) = requests.into_iter().unzip();
                let lora = self.lora.as_ref().map(|(_, lora)| lora);
                let replies = self
                    .engine
                    .run(lora, &self.job.tokens, &requests, &mut |done| report(done.len(), done))?;
                Ok(keys.into_iter().zip(replies).collect())
            }
            Shard::Train { key, task } => {
                let (adapter, losses) =
                    self.engine.train(&task, &mut |steps| report(steps, &[]))?;
                let draft = self.folder.draft_folder()?;
                let files = adapter.save(draft.path(), &task.recipe, &self.job.model)?;
                let adapter = files.hash()?;
                copy_adapter(&files, &self.folder.adapter_folder(&adapter))?;
                Ok(vec![(key, Reply::Trained(Trained { adapter, losses }))])
            }
        }
    }

    fn prepare(&self, hash: Digest) -> Result<(Digest, Lora)> {
        let files = AdapterFiles::in_folder(&self.folder.adapter_folder(&hash));
        ensure!(files.hash()? == hash, "the files of adapter {} are damaged", hash.short());
        Ok((hash, self.engine.prepare(&files.load(self.engine.config())?)?))
    }
}

/// Writes the first status at once, and later ones only now and then.
fn throttled(folder: JobFolder) -> impl FnMut(WorkerStatus) + Send {
    let mut last: Option<Instant> = None;
    move |status| {
        if last.is_none_or(|last| last.elapsed() > STATUS_INTERVAL) {
            folder.set_status(&status);
            last = Some(Instant::now());
        }
    }
}
