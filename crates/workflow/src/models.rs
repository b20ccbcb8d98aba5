//! A model's tokenizer and config, kept so that a page can ask about them at every keystroke.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result};
use spillway_prompt::{ModelConfig, ModelFiles, Prompter, Report};
use spillway_study::results::Registration;
use spillway_study::{Digest, Location, Model};
use tokio::task::block_in_place;

const MOST_KEPT: usize = 3;

/// All that is known of a model without its weights.
pub struct OpenModel {
    /// An absolute folder, or a hub id with its commit.
    pub location: Location,
    pub hash: Digest,
    pub config: ModelConfig,
    pub prompter: Prompter,
}

/// A model as a study names it.
#[derive(PartialEq)]
pub struct Wanted {
    location: Location,
    beside: PathBuf,
    thinking: Option<bool>,
}

impl Wanted {
    /// A registered study stays on its commit when the hub's branch moves on.
    pub fn new(model: &Model, beside: &Path, registration: Option<&Registration>) -> Self {
        let mut location = model.location();
        let registered = registration.filter(|registered| registered.model.id == location.id);
        location.revision = location.revision.or(registered.and_then(|r| r.model.revision.clone()));
        Self { location, beside: beside.to_owned(), thinking: model.thinking }
    }
}

#[derive(Default)]
pub struct Models(Mutex<VecDeque<(Wanted, Arc<OpenModel>)>>);

impl Models {
    /// As it was last seen.
    pub fn recall(&self, wanted: Wanted) -> Result<Arc<OpenModel>> {
        let known = self.kept().iter().find(|(other, _)| *other == wanted).map(|(_, m)| m.clone());
        known.map_or_else(|| self.open(wanted, &crate::silent()), Ok)
    }

    /// As it is now.
    pub fn open(&self, wanted: Wanted, report: &Report) -> Result<Arc<OpenModel>> {
        let model = Arc::new(block_in_place(|| {
            let files =
                ModelFiles::open(&wanted.location, &wanted.beside, report).context("model")?;
            let (hash, prompter) = (files.hash()?, Prompter::load(&files, wanted.thinking)?);
            anyhow::Ok(OpenModel {
                location: files.files.location,
                hash,
                config: files.config,
                prompter,
            })
        })?);
        let mut kept = self.kept();
        kept.retain(|(other, _)| *other != wanted);
        kept.truncate(MOST_KEPT - 1);
        kept.push_front((wanted, model.clone()));
        Ok(model)
    }

    fn kept(&self) -> MutexGuard<'_, VecDeque<(Wanted, Arc<OpenModel>)>> {
        self.0.lock().expect("nothing panics while it is held")
    }
}
