use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use spillway_engine::{AdapterFiles, Engine, Lora, Settings};
use spillway_prompt::{ModelFiles, Report};
use spillway_study::job::{Job, Reply, Shard, ShardResult, Trained};
use spillway_study::{Digest, Location, Progress};

use crate::command::Post;
use crate::slot::Slot;
use crate::{Cause, Failure, JobFolder, WorkerStatus, copy_adapter};

const POLL_INTERVAL: Duration = Duration::from_millis(20);
const STATUS_INTERVAL: Duration = Duration::from_millis(200);

/// Computes shards as they appear, until none has come for a while or its keeper has gone.
pub fn follow(folder: &JobFolder, job: &Job, settings: Settings, post: &Post) -> Result<()> {
    std::thread::spawn(|| {
        let _ = std::io::stdin().read(&mut [0]);
        std::process::exit(0);
    });
    let mut worker = Worker::load(folder, job, settings, post)?;
    let mut last_work = Instant::now();
    loop {
        let wanted = worker.in_order_of_choice(folder.unfinished()?)?;
        let mut claims = wanted.into_iter().map(|name| (folder.claim(&name), name));
        match claims.find_map(|(claim, name)| Some((claim.transpose()?, name))) {
            Some((claim, name)) => {
                let (shard, _lock) = claim?;
                let start = Instant::now();
                let replies = worker.compute(&name, shard)?;
                folder.finish(
                    &name,
                    &ShardResult { replies, seconds: start.elapsed().as_secs_f64() },
                )?;
                worker.slot.set_status(&WorkerStatus::Idle);
                last_work = Instant::now();
            }
            None if last_work.elapsed().as_secs() >= post.idle_seconds => return Ok(()),
            None => std::thread::sleep(POLL_INTERVAL),
        }
    }
}

/// Urgent shards come first; then those of the adapter that is `loaded`, and then those of adapters
/// that no other worker is on. Those that are `taken` come last, in case locks do not cross nodes.
fn sort_for_worker(names: &mut [String], loaded: Option<&str>, taken: &[&str]) {
    names.sort_by_key(|name| {
        let adapter = JobFolder::adapter_of(name);
        let is_own = adapter.is_some() && adapter == loaded;
        let is_others =
            adapter.is_some() && taken.iter().any(|own| JobFolder::adapter_of(own) == adapter);
        (taken.contains(&&**name), !JobFolder::is_urgent(name), !is_own, is_others)
    });
}

struct Worker<'a> {
    folder: &'a JobFolder,
    slot: Slot,
    job: &'a Job,
    engine: Engine,
    /// Shards are taken adapter by adapter, so the last one is the only one worth keeping.
    lora: Option<(Digest, Lora)>,
}

impl<'a> Worker<'a> {
    fn load(folder: &'a JobFolder, job: &'a Job, settings: Settings, post: &Post) -> Result<Self> {
        let slot = folder.slot(&post.slot);
        let status = Mutex::new(throttled(slot.clone()));
        let report: Report = Arc::new(move |progress| {
            (status.lock().expect("reporting does not panic"))(WorkerStatus::Preparing(progress));
        });
        let copy = post.model.as_ref().map(|folder| Location::new(folder.to_string_lossy()));
        let model = ModelFiles::open(copy.as_ref().unwrap_or(&job.model), Path::new("/"), &report)?;
        ensure!(
            model.hash()? == job.model_hash,
            "the files of {} changed after the job was made",
            job.model
        );
        model.fetch_weights()?;
        slot.set_status(&WorkerStatus::Preparing(Progress::busy("Loading the model")));
        let engine = Engine::load(&model, settings)?;
        slot.set_status(&WorkerStatus::Idle);
        Ok(Self { folder, slot, job, engine, lora: None })
    }

    fn in_order_of_choice(&self, mut names: Vec<String>) -> Result<Vec<String>> {
        if names.len() > 1 {
            let statuses = Vec::from_iter(self.folder.slots()?.iter().filter_map(Slot::status));
            let taken = statuses.iter().filter_map(|status| match status {
                WorkerStatus::Computing { shard, .. } => Some(&**shard),
                _ => None,
            });
            let loaded = self.lora.as_ref().map(|(hash, _)| hash.short());
            sort_for_worker(&mut names, loaded, &Vec::from_iter(taken));
        }
        Ok(names)
    }

    fn compute(&mut self, name: &str, shard: Shard) -> Result<Vec<(Digest, Reply)>> {
        // It stays halved, since the next shard would run out of memory too.
        let halvings = match shard {
            Shard::Requests { .. } => &mut self.engine.halvings.inference,
            Shard::Train { .. } => &mut self.engine.halvings.training,
        };
        *halvings = Failure::count(&self.folder.failures(name)?, Cause::Memory).max(*halvings);
        let mut status = throttled(self.slot.clone());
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
        if files.hash()? != hash {
            // So that the next run brings it anew.
            std::fs::remove_dir_all(self.folder.adapter_folder(&hash))?;
            bail!("the files of adapter {} are damaged", hash.short());
        }
        Ok((hash, self.engine.prepare(&files.load(self.engine.config())?)?))
    }
}

/// Writes the first status at once, and later ones only now and then.
fn throttled(slot: Slot) -> impl FnMut(WorkerStatus) + Send {
    let mut last: Option<Instant> = None;
    move |status| {
        if last.is_none_or(|last| last.elapsed() > STATUS_INTERVAL) {
            slot.set_status(&status);
            last = Some(Instant::now());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_stays_on_its_adapter_and_off_the_others_until_nothing_else_is_left() {
        let mut names = ["+try", "0-a-x", "1-a-x", "2-b-x", "3-c-x", "4--x"].map(str::to_owned);
        sort_for_worker(&mut names, Some("c"), &["0-a-x"]);
        assert_eq!(names, ["+try", "3-c-x", "2-b-x", "4--x", "1-a-x", "0-a-x"]);
    }
}
