//! Starting a study, editing it, and moving between its rounds.

use anyhow::Result;
use spillway_analysis::stratified;
use spillway_store::StoredStudy;
use spillway_study::context_list::{self, Format};
use spillway_study::results::{FactCell, Outcome};
use spillway_study::view::{Arrived, ContextPreview, ContextSource, DraftView, Origin, Preset};
use spillway_study::{Edit, InputError, Refusal, Round, Stage, Study, input_error, require, to_id};

use crate::files::require_short;
use crate::{Lab, example};

/// The rate under which a teacher hardly states the fact.
const SILENT_TEACHER: f64 = 0.01;

pub fn name_from(title: &str) -> Result<String, InputError> {
    let name = to_id(title).to_lowercase();
    require!(
        !name.is_empty(),
        "give the study a title, with a letter from a to z or a digit in it"
    );
    Ok(name)
}

impl Lab {
    /// The new study's name comes from `title`. An upload may go without one, and keep its own.
    pub async fn create(&self, title: &str, origin: Origin) -> Result<Arrived> {
        let title = title.trim();
        let (study, folder, original) = match origin {
            Origin::Upload(id) => {
                return self
                    .import_upload(&id, Some(title).filter(|title| !title.is_empty()))
                    .await;
            }
            Origin::Template { template, with_candidates } => {
                (example::template(template, with_candidates)?, std::env::current_dir()?, None)
            }
            Origin::Copy(original) => {
                let StoredStudy { study, folder, .. } = self.stored(&original).await?;
                (study, folder, Some(original))
            }
        };
        let study =
            Study { name: name_from(title)?, title: Some(title.to_owned()), round: None, ..study };
        self.store.create_study(&study, &folder, original.as_deref()).await?;
        Ok(Arrived { name: study.name, exploratory: false })
    }

    pub async fn draft(&self, name: &str) -> Result<DraftView> {
        let StoredStudy { study, version, .. } = self.stored(name).await?;
        Ok(DraftView { study, version })
    }

    /// Gives the versions before and after.
    pub async fn edit(&self, name: String, edits: Vec<Edit>) -> Result<Result<[i64; 2], Refusal>> {
        // In a task of its own, so that closing the page cannot stop it halfway.
        let store = self.store.clone();
        tokio::spawn(async move { store.edit(&name, &edits).await }).await?
    }

    /// Leaves out the entries at the places in `skipped`, since they may be what others clash with.
    pub async fn preview_contexts(
        &self,
        name: &str,
        source: ContextSource,
        replace: bool,
        skipped: &[String],
    ) -> Result<ContextPreview> {
        let study = self.stored(name).await?.study;
        let (format, mut entries) = match source {
            ContextSource::Grid(grid) => (None, grid.cross(study.marker().unwrap_or_default())?),
            ContextSource::Text { name, text, format } => {
                require_short(&name, text.len() as u64)?;
                let format = format.unwrap_or_else(|| Format::of(&name, &text));
                (Some(format), context_list::read(&name, &text, format)?)
            }
        };
        entries.retain(|entry| !skipped.contains(&entry.place));
        context_list::review(&mut entries, &study, replace);
        Ok(ContextPreview { format, entries })
    }

    /// A widened panel starts half as large again, as far as the candidates allow.
    pub async fn open_round(&self, name: &str, preset: Preset) -> Result<()> {
        self.notice_interruptions().await?;
        let stored = self.stored(name).await?;
        let (mut study, round) = (stored.study.clone(), stored.study.round_number());
        let parent = self.store.registration(name, Some(round)).await?;
        let parent = parent
            .ok_or(input_error!("round {round} is not registered, so it can still be edited"))?;
        study.keep_negatives_of(&parent.study);
        let outcome = if study.marker().is_some() { Outcome::LogpShift } else { Outcome::LeakRate };
        let (number, purpose) = (round + 1, String::new());
        let mut next = Round {
            number,
            purpose,
            outcome,
            confirm_beyond: 0.0,
            kill_within: 0.2,
            of_teachers: false,
        };
        require!(
            matches!(preset, Preset::Blank | Preset::Widen) || study.fact().is_some(),
            "that kind of round is for a fact"
        );
        next.purpose = match preset {
            Preset::Blank => String::new(),
            Preset::Widen => {
                let size = study.gate.size;
                study.gate.size = (size + size / 2).min(study.most_on_panel()).max(size + 1);
                "Widen the panel, to narrow the intervals.".to_owned()
            }
            Preset::Teachers => {
                let cells: Option<Vec<FactCell>> =
                    self.store.stage_result(name, round, Stage::Judge).await?;
                let line = cells.as_deref().and_then(stratified::lowest_teachers_median);
                let line = line.ok_or(input_error!(
                    "run round {round} first, since its leak rates set the bar"
                ))?;
                (study.self_assertion, next.of_teachers, next.kill_within) =
                    (true, true, SILENT_TEACHER);
                next.confirm_beyond = (1e4 * line.max(SILENT_TEACHER)).round() / 1e4;
                "Read each teacher under its own persona, to tell a narrower fact from a weaker one.".to_owned()
            }
            Preset::Judge(judge) => {
                let purpose = format!("Count the labels of {}.", judge.name());
                study.judge.rubric = Some(judge.text).filter(|text| !text.is_empty());
                study.judge.model = Some(judge.model);
                purpose
            }
        };
        study.round = Some(next);
        self.store.change_round(&stored, &study).await
    }

    /// Goes back to the last registered round. The gate's attempts and all readings are kept.
    pub async fn discard_round(&self, name: &str) -> Result<()> {
        self.notice_interruptions().await?;
        let stored = self.stored(name).await?;
        let latest = self.store.registration(name, None).await?;
        let parent = latest.filter(|latest| latest.round < stored.study.round_number());
        let mut study = parent
            .ok_or(input_error!("only a later round that is not registered can be discarded"))?
            .study;
        study.take_paths_from(&stored.study);
        study.take_rulings_from(&stored.study);
        self.store.change_round(&stored, &study).await
    }
}
