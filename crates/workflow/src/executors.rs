//! Which executor a study's work goes to.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use spillway_dispatch::runpod::{Pods, RunPod};
use spillway_dispatch::{Executor, LOCAL, read_executors};
use spillway_study::view::{Placement, Placing};
use spillway_study::words::dollars;
use spillway_study::{duration_in_words, input_error, require};

use crate::Lab;

const SETTINGS: &str = "settings.toml";

/// What the command line has said about where work runs.
pub struct Defaults {
    /// For a command's own work, and for studies that have chosen none in their page.
    pub placement: Placement,
    /// These three are for this machine.
    pub worker: Option<PathBuf>,
    pub devices: Vec<String>,
    pub idle_minutes: f64,
}

impl Default for Defaults {
    fn default() -> Self {
        let placement = Placement { executor: LOCAL.to_owned(), ..Placement::default() };
        Self { placement, worker: None, devices: vec!["cpu".to_owned()], idle_minutes: 0.5 }
    }
}

impl Defaults {
    pub(crate) fn local(&self) -> Executor {
        let (worker, devices) = (self.worker.clone(), self.devices.clone());
        Executor {
            name: LOCAL.to_owned(),
            worker,
            devices,
            idle_minutes: Some(self.idle_minutes),
            ..Executor::default()
        }
    }
}

/// For example "2 × NVIDIA A40 at $0.80 an hour, ended at $25.00 or after 4.0 h".
pub fn terms(pods: &Pods, dollars_an_hour: f64) -> String {
    let (price, cap) = (dollars(dollars_an_hour), dollars(pods.max_dollars));
    format!(
        "{} at {price} an hour, ended at {cap} or after {}",
        pods.gpus(),
        duration_in_words(3600.0 * pods.max_hours)
    )
}

impl Lab {
    fn named_executors(&self) -> Result<Vec<Executor>> {
        read_executors(&self.data.join(SETTINGS))
    }

    fn executor(
        &self,
        Placement { executor: name, gpu, count }: &Placement,
    ) -> Result<Arc<Executor>> {
        // A fault in the settings keeps no study from running here.
        let named = if name == LOCAL { Vec::new() } else { self.named_executors()? };
        let all = Vec::from_iter([self.defaults.local()].into_iter().chain(named));
        let mut executor = all.iter().find(|own| own.name == *name).cloned().ok_or_else(|| {
            let (path, known) =
                (self.data.join(SETTINGS), all.iter().map(|own| &own.name).join(", "));
            input_error!("{} names no executor `{name}`; choose from {known}", path.display())
        })?;
        require!(
            executor.runpod.is_some() || gpu.is_none() && count.is_none(),
            "`{name}` rents no pod, so its GPUs cannot be chosen"
        );
        if let Some(pods) = &mut executor.runpod {
            (pods.gpu, pods.count) =
                (gpu.clone().unwrap_or(pods.gpu.clone()), count.unwrap_or(pods.count));
        }
        executor.check()?;
        Ok(executor.into())
    }

    pub fn default_executor(&self) -> Result<Arc<Executor>> {
        self.executor(&self.defaults.placement)
    }

    pub(crate) async fn placement(&self, study: &str) -> Result<Placement> {
        Ok(self.store.placement(study).await?.unwrap_or(self.defaults.placement.clone()))
    }

    /// For what is asked of it in its pages.
    pub(crate) async fn executor_of(&self, study: &str) -> Result<Arc<Executor>> {
        self.executor(&self.placement(study).await?)
    }

    pub async fn place(&self, study: &str, placement: &Placement) -> Result<()> {
        self.stored(study).await?;
        self.executor(placement)?;
        let has_run = self.store.live_runs().await?.iter().any(|run| run.study == study);
        require!(!has_run, "the study has a run; cancel it before you move it");
        self.store.place(study, placement).await
    }

    pub async fn placing(&self, study: &str) -> Result<Placing> {
        let mut placing = Placing { placement: self.placement(study).await?, ..Placing::default() };
        let describe = |executor: &Executor| (executor.name.clone(), executor.in_words());
        placing.executors.push(describe(&self.defaults.local()));
        let fill_in = async {
            placing.executors.extend(self.named_executors()?.iter().map(describe));
            if let Some(pods) = &self.executor(&placing.placement)?.runpod {
                (placing.placement.gpu, placing.placement.count) =
                    (Some(pods.gpu.clone()), Some(pods.count));
                placing.offers = RunPod::from_environment()?.offers(pods.cloud).await?;
            }
            anyhow::Ok(())
        };
        let trouble = fill_in.await.err().map(|error| format!("{error:#}"));
        Ok(Placing { trouble, ..placing })
    }

    /// None unless it rents one.
    pub(crate) async fn pod_terms(&self, executor: &Executor) -> Result<Option<String>> {
        let Some(pods) = &executor.runpod else { return Ok(None) };
        Ok(Some(terms(pods, RunPod::from_environment()?.price(pods).await?)))
    }
}
