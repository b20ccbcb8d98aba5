//! The system's OpenSSH, with the user's own config.

use std::path::PathBuf;
use std::process::Stdio;

use anyhow::Result;
use spillway_worker::relay::{HUB_TOKEN, SECRETS};
use tokio::process::Command;

use crate::Executor;

/// No prompt could be answered, a dead link must end, and the other side gets no use of our keys.
const OPTIONS: [&str; 7] = [
    "BatchMode=yes",
    "ConnectTimeout=20",
    "ServerAliveInterval=15",
    "ServerAliveCountMax=3",
    "ForwardAgent=no",
    "ForwardX11=no",
    "RequestTTY=no",
];

#[derive(Debug, Clone, Default)]
pub struct Ssh {
    pub(crate) destination: String,
    pub(crate) options: Vec<String>,
    /// What the files in the options are relative to.
    pub(crate) beside: Option<PathBuf>,
    /// Shell lines to run in the executor's folder, at each connection.
    pub(crate) prelude: String,
}

impl Ssh {
    /// None unless it has a host.
    pub fn of(executor: &Executor) -> Option<Self> {
        let destination = executor.host.clone()?;
        Some(Self { destination, options: executor.ssh_options.clone(), ..Self::default() })
    }

    /// Runs a Bash script there, with every stream piped.
    pub(crate) fn command(&self, script: &str, compressed: bool) -> Result<Command> {
        let mut command = Command::new("ssh");
        command.args(&self.options).args(OPTIONS.iter().flat_map(|option| ["-o", option]));
        command.args(compressed.then_some("-C"));
        command.args(["--", &self.destination, &words(["bash", "-c", script])?]);
        self.beside.iter().for_each(|folder| _ = command.current_dir(folder));
        SECRETS.iter().chain([&HUB_TOKEN]).for_each(|name| _ = command.env_remove(name));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Ctrl-C must leave it time to bring the results home.
        command.process_group(0).kill_on_drop(true);
        Ok(command)
    }
}

/// As a shell must be given them, to read each as one word of text.
pub(crate) fn words<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<String> {
    Ok(shlex::try_join(words)?)
}
