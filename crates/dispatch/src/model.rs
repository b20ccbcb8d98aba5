//! How a job's model gets to workers on another machine.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use spillway_prompt::{ModelFiles, Report};
use spillway_study::Location;
use spillway_study::job::Job;
use spillway_worker::relay::HUB_TOKEN;
use tokio::task::block_in_place;

use crate::{Executor, Link};

pub enum Supply {
    /// The worker finds it itself, with this token if there is one.
    Fetched(Option<String>),
    /// Each file with its name.
    Sent(Vec<(String, PathBuf)>),
}

impl Supply {
    /// Fetches here what is to be sent, so that no pod waits for that.
    pub async fn of(job: &Job, executor: &Executor, report: &Report) -> Result<Self> {
        let token = std::env::var(HUB_TOKEN).ok().filter(|_| executor.forward_token);
        let may_fetch = job.model.revision.is_some() && !executor.send_model;
        if executor.is_local() || may_fetch && is_public(&job.model).await {
            return Ok(Self::Fetched(None));
        }
        if may_fetch && token.is_some() {
            return Ok(Self::Fetched(token));
        }
        block_in_place(|| ModelFiles::open(&job.model, Path::new("/"), report)?.fetch_for_worker())
            .map(Self::Sent)
    }

    /// Gives the folder there, if it has one of ours.
    pub async fn deliver(
        &self,
        job: &Job,
        link: &mut Link,
        report: &Report,
    ) -> Result<Option<PathBuf>> {
        let Self::Sent(files) = self else { return Ok(None) };
        let folder = Path::new("models").join(&job.model_hash.0);
        for (name, file) in files {
            link.send(file, &folder.join(name), &format!("{name} of the model"), report).await?;
        }
        Ok(Some(link.root.join(folder)))
    }

    pub fn token(&self) -> Option<String> {
        if let Self::Fetched(token) = self { token.clone() } else { None }
    }
}

/// Whether the hub gives its files to someone with no token.
async fn is_public(Location { id, revision, subfolder }: &Location) -> bool {
    let hub = std::env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".to_owned());
    let parts = [hub.as_str(), id, "resolve"]
        .into_iter()
        .chain(revision.as_deref())
        .chain(subfolder.as_deref());
    let url = Vec::from_iter(parts.map(|part| part.trim_matches('/'))).join("/") + "/config.json";
    let asked = reqwest::Client::new().head(url).timeout(Duration::from_secs(30)).send().await;
    // A hub that is busy is no reason to upload a model while a pod bills.
    !asked.is_ok_and(|answer| [401, 403, 404].contains(&answer.status().as_u16()))
}
