//! Keeps a job folder on another machine in step with the one at home.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use spillway_prompt::Report;
use spillway_study::Digest;
use spillway_worker::relay::{Ask, JOBS, JobAsk};
use spillway_worker::{AdapterFiles, JobFolder, Snapshot, copy_adapter, unseal};

use crate::Link;

/// After this long, workers are started and results fetched before more is sent.
const SENDING_TIME: Duration = Duration::from_secs(2);

pub struct Courier<'a> {
    pub link: &'a mut Link,
    pub home: &'a JobFolder,
    /// The folder's name there.
    pub job: &'a str,
}

/// Brings home the results of every job whose name there has this prefix. True if one is still at work.
pub async fn collect_all(link: &mut Link, prefix: &str, data: &Path) -> Result<bool> {
    let mut is_busy = false;
    for job in link.ask::<Vec<String>>(Ask::List(JOBS.into())).await? {
        let Some(name) = job.strip_prefix(prefix).filter(|name| is_plain(name)) else { continue };
        let there: Snapshot = link.on_job(&job, JobAsk::Look).await?;
        is_busy |= there.workers() > 0 && there.has_pending();
        if !there.finished.is_empty() {
            let home = &JobFolder::create(
                data.join(JOBS).join(name),
                &link.on_job(&job, JobAsk::Read).await?,
            )?;
            Courier { link, home, job: &job }.collect(&there).await?;
        }
    }
    Ok(is_busy)
}

/// Another machine's word must not name a file outside the folder.
fn is_plain(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('.') && !name.contains('/')
}

impl Courier<'_> {
    pub async fn look(&mut self) -> Result<Snapshot> {
        self.link.on_job(self.job, JobAsk::Look).await
    }

    /// Gives how the folder there stands afterwards.
    pub async fn exchange(&mut self, report: &Report) -> Result<Snapshot> {
        let (there, start) = (self.look().await?, Instant::now());
        self.collect(&there).await?;
        let (finished, wanted) = (self.home.finished()?, self.home.shards()?);
        let mut has_changed = !there.finished.is_empty();
        for name in there.shards.iter().filter(|name| !wanted.contains(name)) {
            self.link.on_job::<()>(self.job, JobAsk::Withdraw(name.clone())).await?;
            has_changed = true;
        }
        let lacking =
            wanted.iter().filter(|name| !there.shards.contains(name) && !finished.contains(name));
        for name in lacking {
            self.send(name, report).await?;
            has_changed = true;
            if start.elapsed() > SENDING_TIME {
                break;
            }
        }
        if has_changed { self.look().await } else { Ok(there) }
    }

    async fn send(&mut self, name: &str, report: &Report) -> Result<()> {
        let Some(shard) = self.home.shard(name)? else { return Ok(()) };
        let adapter =
            shard.adapter().map(|hash| AdapterFiles::in_folder(&self.home.adapter_folder(hash)));
        let path = self.home.root().join(JobFolder::shard_path(name));
        let adapter = adapter.into_iter().flat_map(|own| [own.config, own.weights]);
        for (file, what) in
            adapter.map(|file| (file, "an adapter")).chain([(path.clone(), "a shard")])
        {
            let to = Path::new(JOBS).join(self.job).join(file.strip_prefix(self.home.root())?);
            // A try's shard is withdrawn as soon as nobody waits for it.
            self.link
                .send(&file, &to, what, report)
                .await
                .or_else(|error| if path.exists() { Err(error) } else { Ok(()) })?;
        }
        Ok(())
    }

    /// A result is forgotten there only once it has been checked and is on disk here.
    pub async fn collect(&mut self, there: &Snapshot) -> Result<()> {
        for name in &there.finished {
            let Some(sealed) = self.get(&JobFolder::result_path(name)).await? else { continue };
            let result = unseal(name, &sealed).filter(|_| is_plain(name));
            let mut is_whole = result.is_some();
            for hash in result.iter().flat_map(|result| result.adapters()) {
                is_whole &= self.fetch_adapter(hash).await?;
            }
            let ask = if is_whole {
                self.home.keep_sealed(name, &sealed)?;
                JobAsk::Forget
            } else {
                JobAsk::DiscardResult
            };
            self.link.on_job::<()>(self.job, ask(name.clone())).await?;
        }
        Ok(())
    }

    async fn get(&mut self, path: &Path) -> Result<Option<Vec<u8>>> {
        self.link.get(&Path::new(JOBS).join(self.job).join(path)).await
    }

    /// False if it is not there.
    async fn fetch_adapter(&mut self, hash: &Digest) -> Result<bool> {
        let draft = self.home.draft_folder()?;
        let files = AdapterFiles::in_folder(draft.path());
        for file in [&files.config, &files.weights] {
            let path =
                JobFolder::adapter_path(hash).join(file.file_name().context("a file has a name")?);
            let Some(bytes) = self.get(&path).await? else { return Ok(false) };
            std::fs::write(file, bytes)?;
        }
        ensure!(
            files.hash()? == *hash,
            "the trained adapter {} is damaged; remove {JOBS}/{} there",
            hash.short(),
            self.job
        );
        copy_adapter(&files, &self.home.adapter_folder(hash))?;
        Ok(true)
    }
}
