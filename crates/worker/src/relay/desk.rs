//! Does what is asked, in a relay or at home.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use spillway_prompt::hash_file;
use spillway_study::Digest;

use super::{Ask, CHUNK, HUB_TOKEN, JOBS, JobAsk, Program, SECRETS, Told};
use crate::folder::unless_missing;
use crate::machine::gpus;
use crate::{Failure, JobFolder};

const STARTING_TIME: Duration = Duration::from_secs(60);
const INCOMING: &str = "incoming";

pub struct Desk {
    root: PathBuf,
    /// Its workers are in no terminal's care, and have a hub token only if they are given one.
    is_detached: bool,
}

impl Desk {
    pub fn at_home(root: PathBuf) -> Self {
        Self { root, is_detached: false }
    }

    pub fn detached(root: PathBuf) -> Self {
        Self { root, is_detached: true }
    }

    pub fn answer(&self, ask: Ask, given: &[u8]) -> (Told, Vec<u8>) {
        let mut read = Vec::new();
        (self.carry_out(ask, given, &mut read).map_err(|error| format!("{error:#}")), read)
    }

    fn within(&self, path: &Path) -> Result<PathBuf> {
        let is_within = path.components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(is_within, "{} leads out of the folder", path.display());
        Ok(self.root.join(path))
    }

    fn carry_out(&self, ask: Ask, given: &[u8], read: &mut Vec<u8>) -> Result<Value> {
        Ok(match ask {
            Ask::Root => json!(self.root),
            Ask::Gpus => json!(gpus().len()),
            Ask::List(path) => json!(JobFolder::at(self.within(&path)?).list("")?),
            Ask::Has(path) => json!(self.within(&path)?.exists()),
            Ask::Get(path, offset) => {
                let Some(mut file) = unless_missing(File::open(self.within(&path)?))? else {
                    return Ok(json!(false));
                };
                file.seek(SeekFrom::Start(offset))?;
                file.take(CHUNK).read_to_end(read)?;
                json!(true)
            }
            Ask::Put { path, hash, size, offset } => {
                let path = self.within(&path)?;
                let held = self.put(&path, &hash, [size, offset], given);
                json!(held.with_context(|| format!("writing {}", path.display()))?)
            }
            Ask::Run(program) => json!(self.run(&program)?),
            Ask::Job(name, ask) => self.on_job(self.within(&Path::new(JOBS).join(name))?, ask)?,
        })
    }

    fn on_job(&self, root: PathBuf, ask: JobAsk) -> Result<Value> {
        let folder = JobFolder::at(root.clone());
        match ask {
            JobAsk::Read => return Ok(json!(JobFolder::open(root)?.1)),
            JobAsk::Look => return Ok(json!(folder.snapshot()?)),
            JobAsk::Create(job) => JobFolder::create(root, &job).map(drop),
            JobAsk::Withdraw(shard) => folder.withdraw(&shard),
            JobAsk::Forget(shard) => folder.forget(&shard),
            JobAsk::DiscardResult(shard) => folder.discard_result(&shard),
            JobAsk::Forgive => folder.forgive(),
            JobAsk::Start(slot, keeper) => self.start(&folder, &slot, &keeper),
            JobAsk::Dismiss => folder.dismiss(),
            JobAsk::Remove => folder.remove(),
        }
        .map(|()| Value::Null)
    }

    /// What has come so far is kept under its hash, so that a cut connection loses none of it.
    fn put(
        &self,
        path: &Path,
        hash: &Digest,
        [size, offset]: [u64; 2],
        bytes: &[u8],
    ) -> Result<u64> {
        let part = self.root.join(INCOMING).join(&hash.0);
        fs::create_dir_all(self.root.join(INCOMING))?;
        // It may be a worker.
        let mut file = File::options().append(true).create(true).mode(0o700).open(&part)?;
        file.lock()?;
        if path.exists() {
            unless_missing(fs::remove_file(&part))?;
            return Ok(size);
        }
        if file.metadata()?.len() == offset {
            file.write_all(bytes)?;
        }
        let held = file.metadata()?.len();
        if held >= size {
            if hash_file(&part)? != *hash {
                fs::remove_file(&part)?;
                anyhow::bail!("it arrived damaged");
            }
            fs::create_dir_all(path.parent().context("a file has a folder")?)?;
            fs::rename(&part, path)?;
        }
        Ok(held)
    }

    fn command(&self, Program { path, arguments, hub_token, .. }: &Program) -> Command {
        let mut command = Command::new(path);
        command.args(arguments);
        SECRETS.iter().for_each(|name| _ = command.env_remove(name));
        if self.is_detached {
            command.current_dir(&self.root).process_group(0).env_remove(HUB_TOKEN);
            command.envs(hub_token.iter().map(|token| (HUB_TOKEN, token)));
        }
        command
    }

    fn run(&self, program: &Program) -> Result<Result<String, String>> {
        let mut command = self.command(program);
        let child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = child.with_context(|| format!("starting {}", program.path.display()))?;
        // One that has already failed says why on stderr.
        let _ = child.stdin.take().context("it has a pipe")?.write_all(program.input.as_bytes());
        let output = child.wait_with_output()?;
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        Ok(if output.status.success() {
            Ok(text(&output.stdout))
        } else {
            Err(text(&output.stderr))
        })
    }

    /// Returns once the keeper has its slot, or has ended.
    fn start(&self, folder: &JobFolder, slot: &str, keeper: &Program) -> Result<()> {
        // One loaded model at a time is all that a GPU has room for.
        for other in
            JobFolder::at(self.root.clone()).list(JOBS)?.iter().filter(|_| !slot.starts_with("cpu"))
        {
            let other = JobFolder::at(self.root.join(JOBS).join(other));
            if other.root() != folder.root()
                && other.slot(slot).is_alive()
                && other.unfinished()?.is_empty()
            {
                other.dismiss()?;
            }
        }
        let (slot, mut command) = (folder.slot(slot), self.command(keeper));
        let child =
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(slot.new_log()?).spawn();
        let mut child =
            child.with_context(|| format!("starting the worker {}", keeper.path.display()))?;
        let start = Instant::now();
        while !slot.is_alive() {
            match child.try_wait()? {
                None if start.elapsed() > STARTING_TIME => {
                    child.kill()?;
                    child.wait()?;
                    anyhow::bail!("{} does not behave as a worker", keeper.path.display());
                }
                Some(status) if status.success() => return Ok(()),
                Some(status) => return slot.fail(&Failure::of(status, &slot.last_words())),
                None => std::thread::sleep(Duration::from_millis(5)),
            }
        }
        std::thread::spawn(move || child.wait());
        Ok(())
    }
}
