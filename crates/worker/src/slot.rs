//! One worker's place in a job folder: whether it is alive, what it is doing, and how it ended.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use spillway_study::Progress;

use crate::folder::{WORKERS, open_to_lock, try_lock, unless_missing};
use crate::{Failure, JobFolder, Machine};

const LOCK: &str = "lock";
const STATUS: &str = "status.json";
const MACHINE: &str = "machine.json";
const FAILURE: &str = "failure.json";
const LOG: &str = "log";
const LOG_LINES: usize = 20;
const PAUSE: Duration = Duration::from_millis(10);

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
    Idle,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SlotState {
    pub name: String,
    pub is_alive: bool,
    /// Only while it is alive.
    pub status: Option<WorkerStatus>,
    pub machine: Option<Machine>,
    /// It could not get as far as a shard.
    pub failure: Option<Failure>,
    /// Only once it has ended.
    pub log: String,
}

#[derive(Clone)]
pub struct Slot {
    folder: JobFolder,
    pub name: String,
}

impl JobFolder {
    pub(crate) fn slot(&self, name: &str) -> Slot {
        Slot { folder: self.clone(), name: name.to_owned() }
    }

    pub(crate) fn slots(&self) -> Result<Vec<Slot>> {
        Ok(self.list(WORKERS)?.iter().map(|name| self.slot(name)).collect())
    }

    /// Stops every worker, whoever started it, and waits a while for them to go.
    pub fn dismiss(&self) -> Result<()> {
        let (slots, start) = (self.slots()?, Instant::now());
        let locks =
            Vec::from_iter(slots.iter().filter_map(|slot| open_to_lock(&slot.path(LOCK)).ok()));
        for slot in &slots {
            unless_missing(fs::remove_file(slot.path(LOCK)))?;
        }
        for lock in locks {
            while !try_lock(&lock)? && start.elapsed() < Duration::from_secs(20) {
                std::thread::sleep(PAUSE);
            }
        }
        slots.iter().try_for_each(Slot::remove)
    }
}

impl Slot {
    fn path(&self, file: &str) -> PathBuf {
        self.folder.root().join(WORKERS).join(&self.name).join(file)
    }

    /// Holds it until the file is closed, however the process ends. None if another does.
    pub fn occupy(&self) -> Result<Option<File>> {
        fs::create_dir_all(self.path(""))?;
        let lock = File::options().append(true).create(true).open(self.path(LOCK))?;
        // Whoever asks if it is alive holds the lock for an instant.
        for _ in 0..50 {
            if try_lock(&lock)? {
                unless_missing(fs::remove_file(self.path(FAILURE)))?;
                return Ok(Some(lock));
            }
            std::thread::sleep(PAUSE);
        }
        Ok(None)
    }

    pub fn is_alive(&self) -> bool {
        open_to_lock(&self.path(LOCK)).is_ok_and(|lock| lock.try_lock_shared().is_err())
    }

    pub fn is_dismissed(&self) -> bool {
        !self.path(LOCK).exists()
    }

    pub fn remove(&self) -> Result<()> {
        unless_missing(fs::remove_dir_all(self.path(""))).map(drop)
    }

    pub fn set_status(&self, status: &WorkerStatus) {
        // Progress is not worth failing a shard for.
        let _ = self.folder.write(&self.path(STATUS), status, false);
    }

    pub fn status(&self) -> Option<WorkerStatus> {
        self.folder.read(&self.path(STATUS)).ok().flatten()
    }

    pub fn set_machine(&self, machine: &Machine) -> Result<()> {
        self.folder.write(&self.path(MACHINE), machine, false)
    }

    pub fn fail(&self, failure: &Failure) -> Result<()> {
        self.folder.write(&self.path(FAILURE), failure, false)
    }

    /// Emptied, for a new process to write to.
    pub fn new_log(&self) -> Result<File> {
        fs::create_dir_all(self.path(""))?;
        let log = File::options().append(true).create(true).open(self.path(LOG))?;
        log.set_len(0)?;
        Ok(log)
    }

    pub fn last_words(&self) -> String {
        let log = fs::read(self.path(LOG)).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines = Vec::from_iter(log.lines());
        lines[lines.len().saturating_sub(LOG_LINES)..].join("\n")
    }

    pub fn state(&self) -> Result<SlotState> {
        let is_alive = self.is_alive();
        Ok(SlotState {
            name: self.name.clone(),
            is_alive,
            status: self.status().filter(|_| is_alive),
            machine: self.folder.read(&self.path(MACHINE))?,
            failure: self.folder.read(&self.path(FAILURE))?,
            log: if is_alive { String::new() } else { self.last_words() },
        })
    }
}
