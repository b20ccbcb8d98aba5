//! Pods: what to rent, and how to reach one as an SSH host.

mod api;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use spillway_study::require;

pub use self::api::{Pod, RunPod, Unanswered};
use crate::ssh::words;
use crate::{Executor, Link, Ssh};

const GUARD: &str = include_str!("guard.sh");
/// Home's own idle timeout comes this much sooner, so that it is the one that acts.
const GUARD_MARGIN_SECONDS: f64 = 300.0;
const KEY: &str = "key";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pods {
    pub gpu: String,
    pub count: u32,
    pub cloud: Cloud,
    pub image: String,
    pub disk_gb: u32,
    pub data_centers: Vec<String>,
    pub max_dollars: f64,
    pub max_hours: f64,
    /// A pod that cannot be reached for this long is given up.
    pub ready_minutes: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cloud {
    Secure,
    Community,
}

impl Default for Pods {
    fn default() -> Self {
        Self {
            gpu: "NVIDIA H100 80GB HBM3".to_owned(),
            count: 1,
            cloud: Cloud::Secure,
            image: "runpod/base:1.0.3-cuda1300-ubuntu2404".to_owned(),
            disk_gb: 80,
            data_centers: Vec::new(),
            max_dollars: 25.0,
            max_hours: 4.0,
            ready_minutes: 15.0,
        }
    }
}

impl Pods {
    pub(crate) fn check(&self) -> Result<()> {
        let amounts = [
            ("count", self.count.into()),
            ("disk_gb", self.disk_gb.into()),
            ("max_dollars", self.max_dollars),
            ("max_hours", self.max_hours),
            ("ready_minutes", self.ready_minutes),
        ];
        for (key, amount) in amounts {
            require!(
                amount > 0.0 && amount <= 1e6,
                "`runpod.{key}` must be above 0, and at most a million"
            );
        }
        Ok(())
    }

    /// How long a new pod may be missing from RunPod's answers.
    pub fn listing_seconds(&self) -> f64 {
        (6.0 * self.ready_minutes).min(90.0)
    }

    pub fn gpus(&self) -> String {
        format!("{} × {}", self.count, self.gpu)
    }
}

/// A folder with the key that opens our pods and nothing else, and each pod's host key.
pub struct Keys(pub PathBuf);

impl Keys {
    /// Makes the pair if need be.
    pub fn public(&self) -> Result<String> {
        let path = self.0.join(KEY);
        if !path.exists() {
            std::fs::create_dir_all(&self.0)?;
            let made = Command::new("ssh-keygen")
                .args(["-q", "-t", "ed25519", "-N", "", "-C", "spillway", "-f"])
                .arg(&path)
                .output();
            let made = made.context("starting ssh-keygen; is OpenSSH installed?")?;
            ensure!(made.status.success(), "ssh-keygen: {}", String::from_utf8_lossy(&made.stderr));
        }
        Ok(std::fs::read_to_string(path.with_extension("pub"))?.trim().to_owned())
    }

    pub fn forget(&self, pod: &str) {
        let _ = std::fs::remove_file(self.0.join(pod));
    }
}

impl RunPod {
    /// None until the pod has a public port. Connecting starts its guard.
    pub fn ssh(
        &self,
        pod: &Pod,
        executor: &Executor,
        keys: &Keys,
        seconds_left: f64,
    ) -> Result<Option<Ssh>> {
        let Some(address) = pod.address() else { return Ok(None) };
        // Addresses are reused, and a pod makes its host key as it boots.
        let own = [
            format!("Port={}", address.port),
            format!("User={}", address.username),
            format!("IdentityFile={KEY}"),
            format!("UserKnownHostsFile={}", pod.name),
            format!("HostKeyAlias={}", pod.name),
        ];
        let fixed = [
            "IdentitiesOnly=yes",
            "StrictHostKeyChecking=accept-new",
            "ControlPath=none",
            "LogLevel=ERROR",
        ];
        let options = own
            .into_iter()
            .chain(fixed.map(str::to_owned))
            .flat_map(|option| ["-o".to_owned(), option]);
        let [left, idle] = [seconds_left, executor.idle_seconds() + GUARD_MARGIN_SECONDS]
            .map(|seconds| format!("{:.0}", seconds.max(0.0).ceil()));
        let guard = words(["bash", "-c", GUARD, "guard", &self.base, &left, &idle])?;
        Ok(Some(Ssh {
            destination: address.host.clone(),
            options: options.chain(executor.ssh_options.clone()).collect(),
            beside: Some(keys.0.clone()),
            prelude: format!(
                "test -r /etc/rp_environment && . /etc/rp_environment\n{guard} </dev/null"
            ),
        }))
    }
}

/// Why the pod's guard cannot reach RunPod, if it cannot.
pub async fn guard_trouble(link: &mut Link) -> Result<Option<String>> {
    let said = link.get(Path::new("guard.log")).await?.unwrap_or(b"it did not start".into());
    Ok(Some(String::from_utf8_lossy(&said).trim().to_owned()).filter(|said| !said.is_empty()))
}
