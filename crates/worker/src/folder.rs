//! The job folder: all that a worker and the server ever say to each other.
//!
//! `docs/architecture.md` gives its layout.

use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use spillway_engine::AdapterFiles;
use spillway_study::job::{JOB_FORMAT, Job, NUMERICS_VERSION, Shard, ShardResult};
use spillway_study::{Digest, Progress, input_error};

const JOB: &str = "job.json";
const STATUS: &str = "status.json";
const WORKERS_LOCK: &str = "workers.lock";
const SHARDS: &str = "shards";
const RESULTS: &str = "results";
const ADAPTERS: &str = "adapters";
/// Files are written here, then renamed into place.
const DRAFTS: &str = "drafts";
const URGENT: &str = "+";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkerStatus {
    Preparing(Progress),
    /// `answered` are the places of the shard's requests that are done.
    Computing {
        shard: String,
        done: u64,
        answered: Vec<usize>,
    },
}

#[derive(Clone)]
pub struct JobFolder {
    root: PathBuf,
}

impl JobFolder {
    /// Makes the folder, keeping whatever an earlier run left in it.
    pub fn create(root: PathBuf, job: &Job) -> Result<Self> {
        let folder = Self { root };
        for part in [SHARDS, RESULTS, ADAPTERS, DRAFTS] {
            let path = folder.root.join(part);
            fs::create_dir_all(&path).with_context(|| format!("making {}", path.display()))?;
        }
        folder.write(Path::new(JOB), job, true)?;
        Ok(folder)
    }

    pub fn open(root: PathBuf) -> Result<(Self, Job)> {
        let folder = Self { root };
        let job: Option<Job> = folder.read(Path::new(JOB))?;
        let job =
            job.ok_or_else(|| input_error!("{} is not a job folder", folder.root.display()))?;
        ensure!(
            (job.format, job.numerics) == (JOB_FORMAT, NUMERICS_VERSION),
            "this job is from another version of Spillway; use the worker that came with it"
        );
        Ok((folder, job))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn exists(&self) -> bool {
        self.root.join(JOB).exists()
    }

    /// Tells any worker that is left to exit, by taking its folder away.
    pub fn remove(&self) -> Result<()> {
        fs::remove_dir_all(&self.root).with_context(|| format!("removing {}", self.root.display()))
    }

    pub fn submit(&self, name: &str, shard: &Shard) -> Result<()> {
        let path = Path::new(SHARDS).join(name);
        // Replacing the file would break a worker's claim on it.
        if self.root.join(&path).exists() { Ok(()) } else { self.write(&path, shard, true) }
    }

    /// A name that workers take before any that starts with a number.
    pub fn urgent(name: &str) -> String {
        format!("{URGENT}{name}")
    }

    pub fn is_urgent(name: &str) -> bool {
        name.starts_with(URGENT)
    }

    /// Submitted shards that have not been forgotten, in the order they are taken.
    pub fn shards(&self) -> Result<Vec<String>> {
        self.list(SHARDS)
    }

    /// The shard, with a lock that keeps other workers off it, unless it is taken or done.
    pub fn claim(&self, name: &str) -> Result<Option<(Shard, File)>> {
        let path = Path::new(SHARDS).join(name);
        let Some(file) = unless_missing(File::open(self.root.join(&path)))? else {
            return Ok(None);
        };
        if !try_lock(&file)? || self.root.join(RESULTS).join(name).exists() {
            return Ok(None);
        }
        Ok(self.read(&path)?.map(|shard| (shard, file)))
    }

    pub fn finish(&self, name: &str, result: &ShardResult) -> Result<()> {
        self.write(&Path::new(RESULTS).join(name), result, true)
    }

    pub fn finished(&self) -> Result<Vec<String>> {
        self.list(RESULTS)
    }

    /// None if another process has taken it in meanwhile.
    pub fn result(&self, name: &str) -> Result<Option<ShardResult>> {
        self.read(&Path::new(RESULTS).join(name))
    }

    pub fn withdraw(&self, name: &str) -> Result<()> {
        unless_missing(fs::remove_file(self.root.join(SHARDS).join(name))).map(drop)
    }

    /// Removes a shard whose result is safe elsewhere.
    pub fn forget(&self, name: &str) -> Result<()> {
        // In this order, the shard never looks unfinished.
        self.withdraw(name)?;
        unless_missing(fs::remove_file(self.root.join(RESULTS).join(name))).map(drop)
    }

    pub fn adapter_folder(&self, hash: &Digest) -> PathBuf {
        self.root.join(ADAPTERS).join(&hash.0)
    }

    pub fn draft_folder(&self) -> Result<tempfile::TempDir> {
        Ok(tempfile::tempdir_in(self.root.join(DRAFTS))?)
    }

    pub fn set_status(&self, status: &WorkerStatus) {
        // Progress is not worth failing a shard for.
        let _ = self.write(Path::new(STATUS), status, false);
    }

    /// For when the worker that wrote it has gone.
    pub fn clear_status(&self) -> Result<()> {
        unless_missing(fs::remove_file(self.root.join(STATUS))).map(drop)
    }

    pub fn status(&self) -> Option<WorkerStatus> {
        self.read(Path::new(STATUS)).ok().flatten()
    }

    /// Marks a worker as alive until the file is closed, however the process ends.
    pub fn enlist(&self) -> Result<File> {
        let file = self.workers_lock()?;
        file.lock_shared()?;
        Ok(file)
    }

    pub fn has_worker(&self) -> Result<bool> {
        Ok(!try_lock(&self.workers_lock()?)?)
    }

    fn workers_lock(&self) -> Result<File> {
        Ok(File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(self.root.join(WORKERS_LOCK))?)
    }

    fn list(&self, part: &str) -> Result<Vec<String>> {
        let entries = unless_missing(fs::read_dir(self.root.join(part)))?.into_iter().flatten();
        let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let mut names = names.collect::<Result<Vec<_>>>()?;
        names.sort();
        Ok(names)
    }

    fn read<T: DeserializeOwned>(&self, path: &Path) -> Result<Option<T>> {
        let path = self.root.join(path);
        let parsed = unless_missing(fs::read(&path))?.map(|bytes| serde_json::from_slice(&bytes));
        parsed.transpose().with_context(|| format!("reading {}", path.display()))
    }

    fn write(&self, path: &Path, value: &impl Serialize, durable: bool) -> Result<()> {
        let path = self.root.join(path);
        let write = || -> Result<()> {
            let mut draft = tempfile::NamedTempFile::new_in(self.root.join(DRAFTS))?;
            draft.write_all(&serde_json::to_vec(value)?)?;
            if durable {
                draft.as_file().sync_all()?;
            }
            draft.persist(&path)?;
            Ok(())
        };
        write().with_context(|| format!("writing {}", path.display()))
    }
}

/// Copies an adapter into a folder named for its hash, which appears whole or not at all.
pub fn copy_adapter(files: &AdapterFiles, folder: &Path) -> Result<()> {
    if folder.exists() {
        return Ok(());
    }
    let parent = folder.parent().context("an adapter's folder has a parent")?;
    fs::create_dir_all(parent)?;
    let draft = tempfile::tempdir_in(parent)?;
    for file in [&files.config, &files.weights] {
        let mut copy =
            File::create(draft.path().join(file.file_name().context("a file has a name")?))?;
        std::io::copy(&mut File::open(file)?, &mut copy)?;
        copy.sync_all()?;
    }
    match fs::rename(draft.path(), folder) {
        // Another process has just put the same content there.
        Err(_) if folder.exists() => Ok(()),
        renamed => renamed.with_context(|| format!("writing {}", folder.display())),
    }
}

fn try_lock(file: &File) -> Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

fn unless_missing<T>(outcome: std::io::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}
