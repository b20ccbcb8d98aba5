//! Checking and running a study that lives in a file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use spillway_prompt::read_text;
use spillway_study::view::{Goal, Quote, RunReport};
use spillway_study::{Stage, Study, lint, require};

use crate::Lab;
use crate::reporter::{Observer, Reporter};
use crate::stages::register;

pub struct RunOptions {
    pub goal: Goal,
    /// Let the file take the place of edits that were made in the pages.
    pub replace: bool,
    pub observer: Observer,
}

/// The study, and the folder that its paths are relative to.
pub fn read(path: &Path) -> Result<(Study, PathBuf)> {
    let path =
        std::path::absolute(if path.is_dir() { path.join("study.toml") } else { path.to_owned() })?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let study = Study::read(&name, |file| read_text(&path.with_file_name(file)))?;
    Ok((study, path.parent().unwrap_or(Path::new("/")).to_owned()))
}

impl Lab {
    /// Makes every check that a run would make before its long work, and says what that would cost.
    pub async fn check(&self, path: &Path, observer: Observer) -> Result<Quote> {
        let (study, folder) = self.read_linted(path).await?;
        let downloads = Reporter::new(observer).downloads();
        let prepared = register::prepare(self, &study, &folder, Some(&downloads)).await?;
        let pod = self.pod_terms(&*self.default_executor()?).await?;
        Ok(Quote { pod, ..self.quote_for(&prepared, Stage::Analyse).await? })
    }

    /// Runs a study, or resumes it.
    pub async fn run(&self, path: &Path, options: RunOptions) -> Result<RunReport> {
        let (study, folder) = self.read_linted(path).await?;
        let (name, reporter) = (&study.name, Reporter::new(options.observer));
        let _lock = self.claim_idle(name).await?;

        let old = self.store.study(name).await?;
        require!(
            options.replace || old.as_ref().is_none_or(|old| !old.unfiled || old.study == study),
            "the study `{name}` has edits from the pages that this file lacks. Get them with `spillway \
             export {name} DIR`, or discard them with --replace"
        );
        // A stored study is replaced only by a version that has passed every check.
        let checked = match old.is_some() || study.round.is_some() {
            true => {
                Some(register::prepare(self, &study, &folder, Some(&reporter.downloads())).await?)
            }
            false => None,
        };
        let stored = self.store.save_from_file(&study, &folder, old.map(|old| old.version)).await?;
        self.run_at_once(&stored, options.goal, &reporter, checked).await
    }

    pub(crate) async fn read_linted(&self, path: &Path) -> Result<(Study, PathBuf)> {
        let (mut study, folder) = read(path)?;
        lint(&study).with_context(|| path.display().to_string())?;
        let parent = study.round_number() - 1;
        if let Some(parent) = self.store.registration(&study.name, Some(parent)).await? {
            study.keep_negatives_of(&parent.study);
        }
        Ok((study, folder))
    }
}
