//! Where a job runs. Knows nothing of what the job computes.

use std::fs::File;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use spillway_study::InputError;
use spillway_worker::JobFolder;
use tokio::process::{Child, Command};

/// A worker that ends this many times without finishing a shard is not started again.
const MOST_ENDS: usize = 3;
const LOG: &str = "worker.log";
/// The latest worker's process id and device.
const STARTED: &str = "worker.started";

/// Runs jobs in a worker process on this machine.
#[derive(Debug, Clone)]
pub struct Local {
    /// `spillway` itself, or a `spillway-worker`.
    pub program: PathBuf,
    pub device: String,
    /// How long a worker keeps its model loaded with nothing to do.
    pub idle_seconds: u64,
}

impl Local {
    /// Large enough to keep the device busy, and small enough that a crash loses little.
    pub fn requests_per_shard(&self) -> usize {
        if self.device == "cpu" { 256 } else { 4096 }
    }
}

/// Keeps a worker on a job folder. Dropping it stops the worker; the death of this process does not.
pub struct Supervisor {
    executor: Local,
    folder: JobFolder,
    child: Option<Child>,
    ends: usize,
}

impl Supervisor {
    pub fn new(executor: Local, folder: JobFolder) -> Self {
        Self { executor, folder, child: None, ends: 0 }
    }

    /// Starts a worker unless one is at work, even one left by an earlier run. Fails if ours has failed.
    pub fn ensure_worker(&mut self) -> Result<()> {
        let (log, started) = (self.folder.root().join(LOG), self.folder.root().join(STARTED));
        if let Some(child) = &mut self.child {
            let Some(status) = child.try_wait()? else { return Ok(()) };
            self.child = None;
            // Another process may have cleared the folder away.
            let said = std::fs::read_to_string(&log).unwrap_or_default();
            let said = said.trim().trim_start_matches("error: ").to_owned();
            match status.code() {
                Some(0) | None => self.ends += 1,
                Some(2) => return Err(InputError(said).into()),
                Some(_) => bail!("the worker failed: {said}"),
            }
            // The count starts again after a failure, for whoever tries next.
            self.ends %= MOST_ENDS;
            ensure!(
                self.ends > 0,
                "the worker ended {MOST_ENDS} times without finishing a shard ({status}); is it out of memory? {said}"
            );
        }

        let Local { program, device, idle_seconds } = &self.executor;
        if self.folder.has_worker()? {
            let started = std::fs::read_to_string(started).unwrap_or_default();
            if let Some((process, other)) =
                started.split_once(' ').filter(|(_, other)| other != device)
            {
                bail!(
                    "a worker from an earlier run is still at work on {other}; to move to {device}, stop process {process}"
                );
            }
            return Ok(());
        }
        self.folder.clear_status()?;
        let mut command = Command::new(program);
        command.arg("work").arg(self.folder.root()).args(["--device", device]);
        command.args(["--idle-seconds", &idle_seconds.to_string()]);
        command.env_remove("ANTHROPIC_API_KEY");
        // Memory that the allocator hands back between training steps is slow to get again.
        command.env("MIMALLOC_PURGE_DELAY", "-1");
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(File::create(log)?)
            .kill_on_drop(true);
        let child = command
            .spawn()
            .with_context(|| format!("starting the worker {}", program.display()))?;
        std::fs::write(started, format!("{} {device}", child.id().unwrap_or_default()))?;
        self.child = Some(child);
        Ok(())
    }

    pub fn note_progress(&mut self) {
        self.ends = 0;
    }

    pub async fn stop(&mut self) -> Result<()> {
        self.ends = 0;
        match self.child.take() {
            Some(mut child) => Ok(child.kill().await?),
            None => Ok(()),
        }
    }
}
