//! The job folder: all that a worker and the server ever say to each other.
//!
//! `docs/architecture.md` gives its layout.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use spillway_engine::AdapterFiles;
use spillway_study::job::{JOB_FORMAT, Job, NUMERICS_VERSION, Shard, ShardResult};
use spillway_study::{Digest, input_error};

use crate::slot::Slot;
use crate::{Failure, SlotState};

const JOB: &str = "job.json";
const SHARDS: &str = "shards";
const RESULTS: &str = "results";
const FAILURES: &str = "failures";
const ADAPTERS: &str = "adapters";
pub(crate) const WORKERS: &str = "workers";
/// Files are written here, then renamed into place.
const DRAFTS: &str = "drafts";
const URGENT: &str = "+";

/// How a job folder stands.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub shards: Vec<String>,
    pub finished: Vec<String>,
    /// By shard.
    pub failures: BTreeMap<String, Vec<Failure>>,
    pub slots: Vec<SlotState>,
}

impl Snapshot {
    /// The shards that a worker has or is yet to take.
    pub fn pending(&self) -> impl Iterator<Item = &String> {
        self.shards
            .iter()
            .filter(|name| !self.finished.contains(name) && self.set_aside(name).is_none())
    }

    pub fn has_pending(&self) -> bool {
        self.pending().next().is_some()
    }

    /// The last failure of a shard that gets no more tries.
    pub fn set_aside(&self, shard: &str) -> Option<&Failure> {
        self.failures.get(shard).filter(|failures| Failure::are_final(failures))?.last()
    }

    pub fn workers(&self) -> usize {
        self.slots.iter().filter(|slot| slot.is_alive).count()
    }
}

#[derive(Clone)]
pub struct JobFolder {
    root: PathBuf,
}

impl JobFolder {
    /// Makes the folder, keeping whatever an earlier run left in it.
    pub fn create(root: PathBuf, job: &Job) -> Result<Self> {
        let folder = Self { root };
        for part in [SHARDS, RESULTS, FAILURES, ADAPTERS, WORKERS, DRAFTS] {
            let path = folder.root.join(part);
            fs::create_dir_all(&path).with_context(|| format!("making {}", path.display()))?;
        }
        folder.write(Path::new(JOB), job, true)?;
        Ok(folder)
    }

    /// Whether or not it is there.
    pub(crate) fn at(root: PathBuf) -> Self {
        Self { root }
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

    pub fn remove(&self) -> Result<()> {
        self.dismiss()?;
        let removed = unless_missing(fs::remove_dir_all(&self.root));
        removed.map(drop).with_context(|| format!("removing {}", self.root.display()))
    }

    pub fn submit(&self, name: &str, shard: &Shard) -> Result<()> {
        let path = Self::shard_path(name);
        // Replacing the file would break a worker's claim on it.
        if self.root.join(&path).exists() { Ok(()) } else { self.write(&path, shard, true) }
    }

    /// Workers take names in order, and tell from them which shards share an adapter.
    pub fn name(index: usize, shard: &Shard) -> String {
        format!("{index:06}-{}-{}", shard.adapter().map_or("", Digest::short), Digest::of(shard))
    }

    pub(crate) fn adapter_of(name: &str) -> Option<&str> {
        name.split('-').nth(1).filter(|hash| !hash.is_empty())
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

    pub(crate) fn unfinished(&self) -> Result<Vec<String>> {
        let (mut shards, finished) = (self.shards()?, self.finished()?);
        shards.retain(|name| !finished.contains(name));
        Ok(shards)
    }

    pub fn shard(&self, name: &str) -> Result<Option<Shard>> {
        self.read(&Self::shard_path(name))
    }

    /// Within a job folder, like the next two.
    pub fn shard_path(name: &str) -> PathBuf {
        Path::new(SHARDS).join(name)
    }

    pub fn result_path(name: &str) -> PathBuf {
        Path::new(RESULTS).join(name)
    }

    pub fn adapter_path(hash: &Digest) -> PathBuf {
        Path::new(ADAPTERS).join(&hash.0)
    }

    /// The shard, with a lock that keeps other workers off it, unless it is taken, done or set aside.
    pub(crate) fn claim(&self, name: &str) -> Result<Option<(Shard, File)>> {
        let Some(file) = unless_missing(open_to_lock(&self.root.join(Self::shard_path(name))))?
        else {
            return Ok(None);
        };
        if !try_lock(&file)?
            || self.root.join(Self::result_path(name)).exists()
            || Failure::are_final(&self.failures(name)?)
        {
            return Ok(None);
        }
        Ok(self.shard(name)?.map(|shard| (shard, file)))
    }

    pub(crate) fn finish(&self, name: &str, result: &ShardResult) -> Result<()> {
        self.keep_sealed(name, &seal(name, result)?)
    }

    /// Stores a result as another folder had it.
    pub fn keep_sealed(&self, name: &str, sealed: &[u8]) -> Result<()> {
        self.write_bytes(&Self::result_path(name), sealed, true)
    }

    pub fn finished(&self) -> Result<Vec<String>> {
        self.list(RESULTS)
    }

    /// None if another process has taken it in meanwhile, or if it is damaged and so discarded.
    pub fn result(&self, name: &str) -> Result<Option<ShardResult>> {
        let Some(sealed) = unless_missing(fs::read(self.root.join(Self::result_path(name))))?
        else {
            return Ok(None);
        };
        let result = unseal(name, &sealed);
        if result.is_none() {
            self.discard_result(name)?;
        }
        Ok(result)
    }

    /// Its shard is then computed again.
    pub fn discard_result(&self, name: &str) -> Result<()> {
        unless_missing(fs::remove_file(self.root.join(Self::result_path(name)))).map(drop)
    }

    pub(crate) fn failures(&self, name: &str) -> Result<Vec<Failure>> {
        Ok(self.read(&Path::new(FAILURES).join(name))?.unwrap_or_default())
    }

    pub(crate) fn blame(&self, name: &str, failure: Failure) -> Result<()> {
        let failures = [self.failures(name)?, vec![failure]].concat();
        self.write(&Path::new(FAILURES).join(name), &failures, false)
    }

    /// For a new run. A shard that was set aside must be submitted anew, with its adapter.
    pub fn forgive(&self) -> Result<()> {
        let snapshot = self.snapshot()?;
        let mut set_aside =
            snapshot.failures.keys().filter(|name| snapshot.set_aside(name).is_some());
        set_aside.try_for_each(|name| self.withdraw(name))?;
        let mut failed = snapshot.slots.iter().filter(|slot| slot.failure.is_some());
        failed.try_for_each(|slot| self.slot(&slot.name).remove())
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        let failures =
            self.list(FAILURES)?.into_iter().map(|name| Ok((name.clone(), self.failures(&name)?)));
        Ok(Snapshot {
            shards: self.shards()?,
            finished: self.finished()?,
            failures: failures.collect::<Result<_>>()?,
            slots: self.slots()?.iter().map(Slot::state).collect::<Result<_>>()?,
        })
    }

    pub fn withdraw(&self, name: &str) -> Result<()> {
        let mut paths = [SHARDS, FAILURES].map(|part| self.root.join(part).join(name)).into_iter();
        paths.try_for_each(|path| unless_missing(fs::remove_file(path)).map(drop))
    }

    /// Removes a shard whose result is safe elsewhere.
    pub fn forget(&self, name: &str) -> Result<()> {
        // In this order, the shard never looks unfinished.
        self.withdraw(name)?;
        self.discard_result(name)
    }

    pub fn adapter_folder(&self, hash: &Digest) -> PathBuf {
        self.root.join(Self::adapter_path(hash))
    }

    pub fn draft_folder(&self) -> Result<tempfile::TempDir> {
        Ok(tempfile::tempdir_in(self.root.join(DRAFTS))?)
    }

    pub(crate) fn list(&self, part: &str) -> Result<Vec<String>> {
        let entries = unless_missing(fs::read_dir(self.root.join(part)))?.into_iter().flatten();
        let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let mut names = names.collect::<Result<Vec<_>>>()?;
        // NFS keeps a removed file under such a name while it is open.
        names.retain(|name| !name.starts_with('.'));
        names.sort();
        Ok(names)
    }

    pub(crate) fn read<T: DeserializeOwned>(&self, path: &Path) -> Result<Option<T>> {
        let path = self.root.join(path);
        let parsed = unless_missing(fs::read(&path))?.map(|bytes| serde_json::from_slice(&bytes));
        parsed.transpose().with_context(|| format!("reading {}", path.display()))
    }

    pub(crate) fn write(&self, path: &Path, value: &impl Serialize, durable: bool) -> Result<()> {
        self.write_bytes(path, &serde_json::to_vec(value)?, durable)
    }

    fn write_bytes(&self, path: &Path, bytes: &[u8], durable: bool) -> Result<()> {
        let path = self.root.join(path);
        let write = || -> Result<()> {
            let mut draft = tempfile::NamedTempFile::new_in(self.root.join(DRAFTS))?;
            draft.write_all(bytes)?;
            if durable {
                draft.as_file().sync_all()?;
            }
            draft.persist(&path)?;
            Ok(())
        };
        write().with_context(|| format!("writing {}", path.display()))
    }
}

/// A line with a checksum, and the JSON. The shard's name counts, so a copy cannot pass for another's.
fn seal(name: &str, result: &ShardResult) -> Result<Vec<u8>> {
    let json = serde_json::to_vec(result)?;
    Ok([Digest::of_bytes(&[name.as_bytes(), &json]).0.as_bytes(), b"\n", &json].concat())
}

/// None if it is damaged, or is not that shard's.
pub fn unseal(name: &str, sealed: &[u8]) -> Option<ShardResult> {
    let (checksum, json) = sealed.split_at(sealed.iter().position(|&byte| byte == b'\n')? + 1);
    let is_whole = checksum.trim_ascii() == Digest::of_bytes(&[name.as_bytes(), json]).0.as_bytes();
    serde_json::from_slice(json).ok().filter(|_| is_whole)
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

/// NFS gives an exclusive lock only on a file that is open for writing.
pub(crate) fn open_to_lock(path: &Path) -> std::io::Result<File> {
    File::options().read(true).append(true).open(path)
}

pub(crate) fn try_lock(file: &File) -> Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

pub(crate) fn unless_missing<T>(outcome: std::io::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

#[cfg(test)]
mod tests {
    use spillway_study::job::Reply;

    use super::*;

    #[test]
    fn no_cut_flipped_or_renamed_result_is_taken_for_whole() {
        let replies = vec![(Digest::of(&1), Reply::Score(vec![-0.25, -3.5]))];
        let result = ShardResult { replies, seconds: 1.5 };
        let sealed = seal("first", &result).unwrap();
        assert_eq!([unseal("first", &sealed), unseal("second", &sealed)], [Some(result), None]);
        for at in 0..sealed.len() {
            let mut flipped = sealed.clone();
            flipped[at] ^= 1;
            assert_eq!([unseal("first", &sealed[..at]), unseal("first", &flipped)], [None, None]);
        }
    }
}
