//! The stages of a study, in order. All that pages and the command line call.

mod compute;
mod example;
pub mod on_tables;
mod prepare;
mod quote;
mod reporter;
mod run;
mod stages;
mod views;

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use spillway_store::Store;
use spillway_study::Digest;

pub use example::{demo_name, init};
pub use reporter::{Event, Observer};
pub use run::RunOptions;
pub use spillway_analysis::{GateOutcome, StratifiedRequest, tables};
pub use spillway_dispatch::Local;

/// A data folder: the database, adapters by hash, and the job folders of unfinished runs.
#[derive(Clone)]
pub struct Lab {
    data: PathBuf,
    store: Store,
}

impl Lab {
    pub async fn open(data: &Path) -> Result<Self> {
        let made = std::fs::create_dir_all(data.join("locks")).and_then(|()| data.canonicalize());
        let data = made.with_context(|| format!("making the data folder {}", data.display()))?;
        // Two processes must not both set up a new database.
        let setup = File::create(data.join("locks").join("database"))?;
        setup.lock()?;
        Ok(Self { store: Store::open(&data.join("spillway.sqlite")).await?, data })
    }

    fn adapter_folder(&self, hash: &Digest) -> PathBuf {
        self.data.join("adapters").join(&hash.0)
    }

    /// The file that a study's run holds locked for as long as its process lives.
    fn run_lock(&self, study: &str) -> Result<File> {
        Ok(File::create(self.data.join("locks").join(format!("{study}.run")))?)
    }
}
