//! The way to the machine that has the workers: a relay at the end of one SSH connection, or none.

use std::fmt;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use spillway_prompt::{Report, hash_file};
use spillway_study::{Progress, input_error};
use spillway_worker::relay::{self, Ask, CHUNK, Desk, GREETING, JobAsk, Program, Told};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::task::{JoinHandle, block_in_place};

use crate::ssh::words;
use crate::{Executor, Ssh};

/// The exit codes of our script when the program is not there yet, and of ssh when it fails itself.
const NOT_SENT: i32 = 90;
const SSH_FAILED: i32 = 255;
/// Far longer than any answer takes, unless the other side has hung.
const PATIENCE: Duration = Duration::from_secs(600);

/// The connection failed or dropped. What is going on at the other end goes on.
#[derive(Debug)]
pub struct Cut(pub String);

impl fmt::Display for Cut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Cut {}

pub struct Link {
    way: Way,
    /// The executor's folder, as its own machine names it.
    pub(crate) root: PathBuf,
    /// Once an answer has been abandoned, the next could not be told from it.
    is_mid_call: bool,
}

enum Way {
    Here(Desk),
    Relay(Box<Session>),
}

struct Session {
    ssh: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    complaints: JoinHandle<String>,
}

impl Link {
    /// `data` is the folder that has the jobs at home.
    pub async fn open(
        executor: &Executor,
        ssh: Option<&Ssh>,
        data: &Path,
        report: &Report,
    ) -> Result<Self> {
        let way = match ssh {
            Some(ssh) => Way::Relay(Session::open(executor, ssh, report).await?.into()),
            None if executor.is_local() => Way::Here(Desk::at_home(data.to_owned())),
            None => {
                let root = std::env::home_dir().unwrap_or_default().join(executor.folder());
                std::fs::create_dir_all(&root)
                    .with_context(|| format!("making {}", root.display()))?;
                Way::Here(Desk::detached(root))
            }
        };
        let mut link = Self { way, root: PathBuf::new(), is_mid_call: false };
        link.root = link.ask(Ask::Root).await?;
        Ok(link)
    }

    pub(crate) fn is_usable(&self) -> bool {
        !self.is_mid_call
    }

    async fn call<T: DeserializeOwned>(&mut self, ask: Ask, bytes: &[u8]) -> Result<(T, Vec<u8>)> {
        self.is_mid_call = true;
        let (told, bytes) = match &mut self.way {
            Way::Here(desk) => block_in_place(|| desk.answer(ask, bytes)),
            Way::Relay(session) => {
                match tokio::time::timeout(PATIENCE, session.call(&ask, bytes)).await {
                    Ok(Ok(answer)) => answer,
                    _ => return Err(Cut(session.end().await.1).into()),
                }
            }
        };
        self.is_mid_call = false;
        Ok((serde_json::from_value(told.map_err(|said| anyhow!(said))?)?, bytes))
    }

    pub(crate) async fn ask<T: DeserializeOwned>(&mut self, ask: Ask) -> Result<T> {
        Ok(self.call(ask, &[]).await?.0)
    }

    pub(crate) async fn on_job<T: DeserializeOwned>(
        &mut self,
        job: &str,
        ask: JobAsk,
    ) -> Result<T> {
        self.ask(Ask::Job(job.to_owned(), ask)).await
    }

    /// What it printed, or else what it complained of.
    pub(crate) async fn run(&mut self, program: Program) -> Result<Result<String, String>> {
        self.ask(Ask::Run(program)).await
    }

    /// None if it is not there.
    pub(crate) async fn get(&mut self, path: &Path) -> Result<Option<Vec<u8>>> {
        let mut whole = Vec::new();
        loop {
            let (true, bytes) =
                self.call(Ask::Get(path.to_owned(), whole.len() as u64), &[]).await?
            else {
                return Ok(None);
            };
            whole.extend(&bytes);
            if (bytes.len() as u64) < CHUNK {
                return Ok(Some(whole));
            }
        }
    }

    /// Does nothing if it is there, and carries on from where an earlier try was cut.
    pub(crate) async fn send(
        &mut self,
        file: &Path,
        to: &Path,
        what: &str,
        report: &Report,
    ) -> Result<()> {
        if self.ask(Ask::Has(to.to_owned())).await? {
            return Ok(());
        }
        let (hash, file) = (block_in_place(|| hash_file(file))?, File::open(file)?);
        let (size, mut offset) = (file.metadata()?.len(), 0);
        loop {
            if size > CHUNK {
                report(Progress::new(
                    format!("Sending {what}"),
                    offset / 1_000_000,
                    size / 1_000_000,
                    "MB",
                ));
            }
            let mut bytes = vec![0; CHUNK.min(size - offset) as usize];
            file.read_exact_at(&mut bytes, offset)?;
            let put = Ask::Put { path: to.to_owned(), hash: hash.clone(), size, offset };
            (offset, _) = self.call(put, &bytes).await?;
            if offset >= size {
                return Ok(());
            }
        }
    }

    /// The worker's path there, once it is there.
    pub(crate) async fn worker(&mut self, executor: &Executor, report: &Report) -> Result<PathBuf> {
        match (&executor.installed, executor.worker_at_home()?) {
            (Some(installed), _) => Ok(installed.into()),
            (None, worker) if executor.is_local() => Ok(worker),
            (None, worker) => {
                let path = program_path(&worker)?;
                self.send(&worker, Path::new(&path), "the worker", report).await?;
                Ok(self.root.join(path))
            }
        }
    }
}

/// Named by its content, so that what runs there is exactly what is here.
fn program_path(program: &Path) -> Result<String> {
    Ok(format!("bin/{}", block_in_place(|| hash_file(program))?))
}

impl Session {
    async fn open(executor: &Executor, ssh: &Ssh, report: &Report) -> Result<Self> {
        let folder = words([&*executor.folder().to_string_lossy()])?;
        let enter = format!("mkdir -p -- {folder} && cd -- {folder} || exit");
        let start = format!("{enter}\n{}\n{}\n", ssh.prelude, around(&executor.setup));
        let program = match &executor.installed {
            // A login node seldom has the driver without which a CUDA worker does not start.
            _ if executor.slurm.is_some() => std::env::current_exe()?,
            Some(installed) => {
                let script = format!("{start}exec {} relay", words([&**installed])?);
                return Self::start(ssh, &script).await?.context("`installed` did not start");
            }
            None => executor.worker_at_home()?,
        };
        let path = program_path(&program)?;
        let script = format!("{start}test -x {path} || exit {NOT_SENT}\nexec {path} relay");
        if let Some(session) = Self::start(ssh, &script).await? {
            return Ok(session);
        }
        report(Progress::busy("Sending the worker"));
        let hash = path.trim_start_matches("bin/");
        let receive = format!(
            r#"{enter}; mkdir -p bin && cat > bin/$$ && echo "{hash}  bin/$$" | sha256sum --check --quiet >&2 && chmod +x bin/$$ && mv bin/$$ {path} || {{ rm -f bin/$$; exit 1; }}"#
        );
        let sending = ssh.command(&receive, true)?.stdin(File::open(&program)?).spawn();
        let sent = sending.context("starting ssh")?.wait_with_output().await?;
        if !sent.status.success() {
            let said = String::from_utf8_lossy(&sent.stderr).trim().to_owned();
            return Err(failed(sent.status.code(), said, "the worker could not be sent"));
        }
        Self::start(ssh, &script).await?.context("the worker was sent, and yet is not there")
    }

    /// None if the program has yet to be sent.
    async fn start(ssh: &Ssh, script: &str) -> Result<Option<Self>> {
        let mut ssh =
            ssh.command(script, false)?.spawn().context("starting ssh; is OpenSSH installed?")?;
        let pipes = ssh.stdin.take().zip(ssh.stdout.take()).zip(ssh.stderr.take());
        let ((input, output), mut errors) = pipes.context("its streams are piped")?;
        let complaints = tokio::spawn(async move {
            let mut said = Vec::new();
            let _ = errors.read_to_end(&mut said).await;
            String::from_utf8_lossy(&said).trim().to_owned()
        });
        let (mut session, mut line) =
            (Self { ssh, input, output: BufReader::new(output), complaints }, Vec::new());
        while session.output.read_until(b'\n', &mut line).await? > 0 {
            if let Some(theirs) =
                String::from_utf8_lossy(&std::mem::take(&mut line)).trim().strip_prefix(GREETING)
            {
                let ours = relay::version();
                ensure!(
                    theirs == ours,
                    input_error!(
                        "the worker there is version {theirs}, and this is {ours}; use the worker that came with this Spillway"
                    )
                );
                return Ok(Some(session));
            }
        }
        match session.end().await {
            (Some(NOT_SENT), _) => Ok(None),
            (code, said) => Err(failed(code, said, "the worker does not start there")),
        }
    }

    async fn call(&mut self, ask: &Ask, bytes: &[u8]) -> Result<(Told, Vec<u8>)> {
        self.input.write_all(relay::header(ask, bytes)?.as_bytes()).await?;
        self.input.write_all(bytes).await?;
        let mut line = String::new();
        self.output.read_line(&mut line).await?;
        let (told, length): (Told, u64) = serde_json::from_str(&line)?;
        if length > CHUNK {
            bail!("the answer is too long");
        }
        let mut bytes = vec![0; length as usize];
        self.output.read_exact(&mut bytes).await?;
        Ok((told, bytes))
    }

    /// Its exit code, and what it said.
    async fn end(&mut self) -> (Option<i32>, String) {
        let moment = Duration::from_secs(2);
        let status = tokio::time::timeout(moment, self.ssh.wait()).await;
        let _ = self.ssh.start_kill();
        let said = tokio::time::timeout(moment, &mut self.complaints).await;
        let said = said.ok().and_then(Result::ok).filter(|said| !said.is_empty());
        (
            status.ok().and_then(|status| status.ok()?.code()),
            said.unwrap_or("the connection ended".to_owned()),
        )
    }
}

/// The operator's lines may neither read what is meant for the relay nor leave its folder.
pub(crate) fn around(setup: &str) -> String {
    format!("spillway_folder=$PWD\n{{ :\n{setup}\n}} </dev/null >&2\ncd -- \"$spillway_folder\"")
}

fn failed(code: Option<i32>, said: String, otherwise: &str) -> anyhow::Error {
    match code {
        Some(SSH_FAILED) | None => Cut(said).into(),
        Some(_) => anyhow!("{otherwise}: {said}"),
    }
}
