//! The executors that the operator has named.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use spillway_prompt::read_text;
use spillway_study::{input_error, require};

use crate::runpod::Pods;
use crate::slurm::Slurm;

/// The one that is always there.
pub const LOCAL: &str = "local";
const FOLDER: &str = ".cache/spillway";

/// With no `host`, `slurm` or `runpod`, it is this machine.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Executor {
    #[serde(skip)]
    pub name: String,
    pub host: Option<String>,
    pub ssh_options: Vec<String>,
    /// Where the workers are; relative to the home folder there.
    pub folder: Option<PathBuf>,
    /// Shell lines that come before anything else there.
    pub setup: String,
    /// A program at home. By default, this one.
    pub worker: Option<PathBuf>,
    /// A program that is already there.
    pub installed: Option<String>,
    /// By default, every GPU.
    pub devices: Vec<String>,
    pub idle_minutes: Option<f64>,
    pub send_model: bool,
    pub forward_token: bool,
    pub slurm: Option<Slurm>,
    pub runpod: Option<Pods>,
}

impl Executor {
    /// Its workers use the job folder at home, and not a copy.
    pub fn is_local(&self) -> bool {
        self.host.is_none() && self.slurm.is_none() && self.runpod.is_none()
    }

    pub fn uses_cpu(&self) -> bool {
        match &self.slurm {
            Some(slurm) => slurm.device() == "cpu",
            None => self.devices.first().is_some_and(|device| device == "cpu"),
        }
    }

    /// Large enough to keep a device busy, and small enough that a crash loses little.
    pub fn requests_per_shard(&self) -> usize {
        if self.uses_cpu() { 256 } else { 4096 }
    }

    /// How long a worker, or a pod, waits for more work.
    pub fn idle_seconds(&self) -> f64 {
        let usual = match (&self.slurm, &self.runpod) {
            (Some(_), _) => 1.0,
            (_, Some(_)) => 5.0,
            _ => 10.0,
        };
        60.0 * self.idle_minutes.unwrap_or(usual)
    }

    pub fn in_words(&self) -> String {
        match (&self.host, &self.slurm, &self.runpod) {
            (_, _, Some(_)) => "a rented RunPod pod".to_owned(),
            (Some(host), Some(_), _) => format!("Slurm, through {host}"),
            (None, Some(_), _) => "Slurm".to_owned(),
            (Some(host), ..) => format!("{host}, over SSH"),
            _ => "this machine".to_owned(),
        }
    }

    pub(crate) fn folder(&self) -> &Path {
        let folder = self.folder.as_deref().unwrap_or(Path::new(FOLDER));
        folder.strip_prefix("~").unwrap_or(folder)
    }

    pub(crate) fn worker_at_home(&self) -> Result<PathBuf> {
        Ok(self.worker.clone().map_or_else(std::env::current_exe, Ok)?)
    }

    pub fn check(&self) -> Result<()> {
        let Self { host, worker, installed, devices, slurm, runpod, .. } = self;
        require!(
            runpod.is_none() || host.is_none() && slurm.is_none(),
            "`runpod` goes with neither `host` nor `slurm`"
        );
        require!(
            worker.is_none() || installed.is_none(),
            "give `worker` or `installed`, and not both"
        );
        require!(
            slurm.is_none() || devices.is_empty(),
            "Slurm chooses the devices; set `slurm.gres` and `slurm.tasks`"
        );
        require!(
            host.as_ref().is_none_or(|host| !host.is_empty() && !host.starts_with('-')),
            "`host` is a name that ssh knows, such as user@gpu1; options go in `ssh_options`"
        );
        require!(
            self.idle_seconds().is_finite() && self.idle_seconds() >= 0.0,
            "`idle_minutes` must be a number from 0"
        );
        for device in devices {
            let ordinal = device.strip_prefix("cuda:").map(str::parse::<usize>);
            let is_known = matches!((&**device, ordinal), ("cpu" | "cuda", _) | (_, Some(Ok(_))));
            require!(is_known, "the device `{device}` is not cpu, cuda or cuda:N");
        }
        // Otherwise the pod would be paid for before that was found out.
        require!(
            runpod.is_none() || worker.is_some() || installed.is_some() || !devices.is_empty(),
            "a pod needs a worker that was built with CUDA; give its path as `worker`"
        );
        slurm.iter().try_for_each(Slurm::check)?;
        runpod.iter().try_for_each(Pods::check)
    }

    /// What can be known of it without going there.
    pub fn check_worker(&self) -> Result<()> {
        let worker = self.worker_at_home()?;
        require!(
            self.is_local() || worker.is_file(),
            "the worker {} of `{}` is not there",
            worker.display(),
            self.name
        );
        Ok(())
    }
}

/// None if there is no such file.
pub fn read_executors(path: &Path) -> Result<Vec<Executor>> {
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Settings {
        executors: BTreeMap<String, Executor>,
    }

    let text = if path.exists() { read_text(path)? } else { String::new() };
    let Settings { executors } =
        toml::from_str(&text).map_err(|error| input_error!("{}: {error}", path.display()))?;
    let complete = |(name, executor): (String, Executor)| {
        require!(name != LOCAL, "{}: the name `{LOCAL}` is taken by this machine", path.display());
        executor.check().with_context(|| format!("{}: executors.{name}", path.display()))?;
        let worker = executor.worker.as_ref().map(|worker| match worker.strip_prefix("~") {
            Ok(rest) => std::env::home_dir().unwrap_or_default().join(rest),
            Err(_) => path.parent().unwrap_or(path).join(worker),
        });
        Ok(Executor { name, worker, ..executor })
    };
    executors.into_iter().map(complete).collect()
}
