use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use spillway_study::{Digest, Location, require};

use crate::{Files, ModelConfig, Report};

const CONFIG: &str = "config.json";
const WEIGHTS: &str = "model.safetensors";
const WEIGHTS_INDEX: &str = "model.safetensors.index.json";

/// A model that the engine can run. Its weights are fetched only when asked for.
pub struct ModelFiles {
    pub files: Files,
    pub config: ModelConfig,
    weight_files: BTreeSet<String>,
}

impl ModelFiles {
    pub fn open(location: &Location, beside: &Path, report: &Report) -> Result<Self> {
        #[derive(Deserialize)]
        struct Index {
            weight_map: BTreeMap<String, String>,
        }

        let files = Files::open(location, beside, CONFIG, report)?;
        let config = ModelConfig::parse(&files.json(CONFIG)?)
            .with_context(|| format!("{CONFIG} of {location}"))?;
        let weight_files = if files.has(WEIGHTS) || !files.has(WEIGHTS_INDEX) {
            BTreeSet::from([WEIGHTS.to_owned()])
        } else {
            files.json::<Index>(WEIGHTS_INDEX)?.weight_map.into_values().collect()
        };
        for name in &weight_files {
            require!(files.has(name), "the model {location} has no file {name}");
        }
        Ok(Self { files, config, weight_files })
    }

    /// The same for the same config and weights, wherever they are kept.
    pub fn hash(&self) -> Result<Digest> {
        let names = [CONFIG].into_iter().chain(self.weight_files.iter().map(String::as_str));
        Ok(Digest::of(&names.map(|name| self.files.fingerprint(name)).collect::<Result<Vec<_>>>()?))
    }

    /// All that a worker reads of it, each with its name.
    pub fn fetch_for_worker(&self) -> Result<Vec<(String, PathBuf)>> {
        let index = Some(WEIGHTS_INDEX).filter(|name| self.files.has(name));
        let names =
            [CONFIG].into_iter().chain(index).chain(self.weight_files.iter().map(String::as_str));
        names.map(|name| Ok((name.to_owned(), self.files.fetch(name)?))).collect()
    }

    pub fn fetch_weights(&self) -> Result<Vec<PathBuf>> {
        self.weight_files.iter().map(|name| self.files.fetch(name)).collect()
    }
}
