//! The stages of a study, in order. All that pages and the command line call.

mod access;
mod compute;
mod doctor;
mod drafts;
mod earlier;
mod example;
mod executors;
mod files;
mod inspect;
mod judging;
mod models;
pub mod on_tables;
mod pods;
mod pool;
mod prepare;
mod queue;
mod quote;
mod reporter;
mod reports;
mod results;
mod review;
mod run;
mod stages;
mod station;
mod study_file;
mod trial;
mod views;
mod waiting;
mod workers;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use spillway_judge::Claude;
use spillway_store::{Store, StoredStudy};
use spillway_study::job::NUMERICS_VERSION;
use spillway_study::{Digest, input_error};

pub use access::{Need, Refused, new_token, person_name};
pub use earlier::read_mapping;
pub use example::init;
pub use executors::Defaults;
pub use files::{Download, Upload};
pub use judging::{JudgeOptions, Judged};
pub use pods::Closing;
pub use reporter::{Event, Observer};
pub use spillway_analysis::{StratifiedRequest, tables};
pub use study_file::RunOptions;

/// For registrations and reports.
fn software() -> String {
    format!("Spillway {}, numerics {NUMERICS_VERSION}", env!("CARGO_PKG_VERSION"))
}

/// For work whose progress nobody sees.
fn silent() -> spillway_prompt::Report {
    Arc::new(drop)
}

/// A data folder, and what this process keeps warm for it.
#[derive(Clone)]
pub struct Lab {
    data: PathBuf,
    /// Starts the names of its job folders on other machines.
    prefix: String,
    defaults: Arc<Defaults>,
    store: Store,
    models: Arc<models::Models>,
    workers: Arc<workers::Workers>,
    /// None without a key.
    claude: Option<Claude>,
    relabellings: Arc<review::Relabellings>,
    results: Arc<results::Cache>,
}

impl Lab {
    pub async fn open(data: &Path, defaults: Defaults) -> Result<Self> {
        let made = std::fs::create_dir_all(data.join("locks")).and_then(|()| data.canonicalize());
        let data = made.with_context(|| format!("making the data folder {}", data.display()))?;
        // Two processes must not both set up a new database.
        let setup = File::create(data.join("locks").join("database"))?;
        setup.lock()?;
        let store = Store::open(&data.join("spillway.sqlite")).await?;
        let id = data.join("id");
        if !id.exists() {
            std::fs::write(&id, hex::encode(rand::random::<[u8; 4]>()))?;
        }
        Ok(Self {
            prefix: format!("{}-", std::fs::read_to_string(id)?.trim()),
            defaults: defaults.into(),
            data,
            store,
            claude: Claude::from_environment()?,
            relabellings: Arc::default(),
            results: Arc::default(),
            models: Arc::default(),
            workers: Arc::default(),
        })
    }

    async fn stored(&self, name: &str) -> Result<StoredStudy> {
        Ok(self
            .store
            .study(name)
            .await?
            .ok_or_else(|| input_error!("there is no study `{name}`"))?)
    }

    fn adapter_folder(&self, hash: &Digest) -> PathBuf {
        self.data.join("adapters").join(&hash.0)
    }

    /// The file that a study's run holds locked for as long as its process lives.
    fn run_lock(&self, study: &str) -> Result<File> {
        self.lock_file(&format!("{study}.run"))
    }

    fn lock_file(&self, name: &str) -> Result<File> {
        Ok(File::create(self.data.join("locks").join(name))?)
    }
}
