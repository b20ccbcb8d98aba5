//! An array of tasks that share out a folder's shards. Slurm places and requeues them.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};
use spillway_study::{Digest, require};
use spillway_worker::relay::Program;

use crate::link::around;
use crate::ssh::words;
use crate::{Executor, Link};

/// The controller serves a whole cluster.
const LOOK_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Slurm {
    pub partition: Option<String>,
    /// The most at once. Each is one worker.
    pub tasks: usize,
    /// For each task. With none, it uses the CPU.
    pub gres: String,
    pub time: String,
    /// More for `sbatch`.
    pub options: Vec<String>,
}

impl Default for Slurm {
    fn default() -> Self {
        Self {
            partition: None,
            tasks: 4,
            gres: "gpu:1".to_owned(),
            time: "4:00:00".to_owned(),
            options: Vec::new(),
        }
    }
}

impl Slurm {
    pub(crate) fn device(&self) -> &'static str {
        if self.gres.is_empty() { "cpu" } else { "cuda" }
    }

    pub(crate) fn check(&self) -> Result<()> {
        require!((1..=1000).contains(&self.tasks), "`slurm.tasks` must be from 1 to 1000");
        Ok(())
    }
}

/// One job folder's tasks. They are known by their name, so a restart finds them again.
pub struct Tasks {
    name: String,
    /// Why each is waiting, or where it runs.
    listed: Vec<String>,
    listed_at: Option<Instant>,
}

fn program(path: &str, arguments: impl IntoIterator<Item = String>) -> Program {
    Program { path: path.into(), arguments: arguments.into_iter().collect(), ..Program::default() }
}

impl Tasks {
    pub fn of(folder: &Path) -> Self {
        Self {
            name: format!("spillway-{}", Digest::of(&folder).short()),
            listed: Vec::new(),
            listed_at: None,
        }
    }

    pub fn waiting(&self) -> Option<String> {
        self.listed.first().map(|reason| format!("Waiting for Slurm {reason}"))
    }

    /// How many are queued or running. None if that was asked only just now, or Slurm does not say.
    pub async fn count(&mut self, link: &mut Link) -> Result<Option<usize>> {
        if self.listed_at.is_some_and(|at| at.elapsed() < LOOK_INTERVAL) {
            return Ok(None);
        }
        let arguments =
            ["--noheader", "--array", "--format=%R", "--name", &self.name].map(str::to_owned);
        let listed = link.run(program("squeue", arguments)).await?;
        let is_first = self.listed_at.replace(Instant::now()).is_none();
        match listed {
            Ok(text) => self.listed = text.lines().map(str::to_owned).collect(),
            Err(said) if is_first => return Err(anyhow!("Slurm does not answer: {said}")),
            // A busy controller times out now and then.
            Err(_) => return Ok(None),
        }
        Ok(Some(self.listed.len()))
    }

    /// `keeper` lacks only its slot.
    pub async fn submit(
        &mut self,
        link: &mut Link,
        executor: &Executor,
        slurm: &Slurm,
        folder: &Path,
        keeper: Program,
        count: usize,
    ) -> Result<()> {
        let path = keeper.path.to_string_lossy();
        let script = format!(
            "#!/bin/bash\nslot=$SLURM_ARRAY_JOB_ID-$SLURM_ARRAY_TASK_ID\nlog={}/workers/$slot/log\n\
             mkdir -p -- \"${{log%/log}}\" && exec >>\"$log\" 2>&1\n{}\nexec {} --slot \"$slot\"\n",
            words([&*folder.to_string_lossy()])?,
            around(&executor.setup),
            words([&*path].into_iter().chain(keeper.arguments.iter().map(String::as_str)))?
        );
        let own = [
            ("job-name", &*self.name),
            ("array", &format!("0-{}", count - 1)),
            ("output", "/dev/null"),
            ("time", &slurm.time),
            ("gres", &slurm.gres),
            ("partition", slurm.partition.as_deref().unwrap_or_default()),
        ];
        let own = own
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(key, value)| format!("--{key}={value}"));
        let arguments =
            ["--requeue".to_owned()].into_iter().chain(slurm.options.clone()).chain(own);
        let sbatch = Program {
            input: script,
            hub_token: keeper.hub_token.clone(),
            ..program("sbatch", arguments)
        };
        link.run(sbatch).await?.map_err(|said| anyhow!("Slurm refused the job: {said}"))?;
        self.listed = vec!["to start its tasks".to_owned()];
        Ok(())
    }

    pub async fn cancel(&mut self, link: &mut Link) -> Result<()> {
        self.listed_at = None;
        let cancelled =
            link.run(program("scancel", ["--name".to_owned(), self.name.clone()])).await?;
        cancelled.map(drop).map_err(|said| anyhow!("Slurm did not cancel `{}`: {said}", self.name))
    }
}
