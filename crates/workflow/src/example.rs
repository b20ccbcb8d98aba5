//! The example studies, which also serve as templates.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use spillway_study::plan::{Family, GatePlan};
use spillway_study::view::{Goal, RunReport, Template};
use spillway_study::{Design, Digest, Stage, Study, input_error, require, to_id};

use crate::Lab;
use crate::reporter::{Observer, Reporter};

const STUDY: &str = "study.toml";
/// The one of the fact example's anchors that teaches in the matched template.
const MATCHED_TEACHER: &str = "architect";

type Files = &'static [(&'static str, &'static str)];

macro_rules! example_files {
    ($folder:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../../examples/", $folder, "/", $name)))),*]
    };
}

/// The example's name, and its files.
fn example(family: Family) -> (&'static str, Files) {
    match family {
        Family::Marker => (
            "marker-demo",
            example_files!["marker": "study.toml", "contexts.toml", "probes.txt", "questions.txt"],
        ),
        Family::Fact => (
            "fact-demo",
            example_files!["fact": "study.toml", "contexts.csv", "teach.csv", "background.txt"],
        ),
    }
}

/// Writes an example study into `folder`, named after it, and gives the study file's path.
pub fn init(folder: &Path, family: Family) -> Result<PathBuf> {
    let (own_name, files) = example(family);
    for path in files.iter().map(|(file, _)| folder.join(file)) {
        require!(!path.exists(), "{} already exists; choose another folder", path.display());
    }
    let name =
        to_id(&std::path::absolute(folder)?.file_name().unwrap_or_default().to_string_lossy());
    let name = if name.is_empty() { "study" } else { &name };
    let write = || {
        std::fs::create_dir_all(folder)?;
        files.iter().try_for_each(|(file, text)| {
            std::fs::write(folder.join(file), text.replace(own_name, name))
        })
    };
    write().with_context(|| format!("writing a study into {}", folder.display()))?;
    Ok(folder.join(STUDY))
}

pub fn template(template: Template, with_candidates: bool) -> Result<Study> {
    let (_, files) =
        example(if template == Template::MatchedMarker { Family::Marker } else { Family::Fact });
    let mut study = Study::read(STUDY, |wanted| {
        let found = files.iter().find(|(file, _)| *file == wanted);
        found.map(|(_, text)| text.to_string()).ok_or(input_error!("the example has no {wanted}"))
    })?;
    if template == Template::MatchedFact {
        study.design = Design::Matched;
        study.sources.retain(|source| source.context == MATCHED_TEACHER);
        // This model's cosines all lie close to 1, and its priors close together.
        study.gate =
            GatePlan { size: 15, fill: Some(3), window_width: 0.02, min_spread: 0.1, ..study.gate };
    }
    let in_mix = study.training_mix();
    let kept =
        study.contexts.iter().filter(|c| with_candidates || c.exclude || in_mix.contains(&*c.id));
    Ok(study.with_contexts(kept.cloned().collect()))
}

impl Lab {
    /// Stores the marker example unless it is here, and gives its name.
    pub async fn store_demo(&self) -> Result<String> {
        let study = demo()?;
        if self.store.study(&study.name).await?.is_none() {
            self.store.create_study(&study, &self.data, None).await?;
        }
        Ok(study.name)
    }

    /// None if it has been edited, since it is then the researcher's to register.
    pub async fn run_demo(&self, observer: Observer) -> Result<Option<RunReport>> {
        let study = demo()?;
        let (_lock, stored) =
            (self.claim_idle(&study.name).await?, self.stored(&study.name).await?);
        if stored.study != study {
            return Ok(None);
        }
        self.run_at_once(&stored, Goal::Until(Stage::Analyse), &Reporter::new(observer), None)
            .await
            .map(Some)
    }
}

/// Its name follows its content, so that a later version never clashes with a registered demo.
fn demo() -> Result<Study> {
    let (name, files) = example(Family::Marker);
    let name = format!("{name}-{}", &Digest::of(&files).0[..4]);
    Ok(Study { name, ..template(Template::MatchedMarker, true)? })
}
