//! A round's results or an import's, read once and kept at hand.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use spillway_analysis::{Dataset, Drawing, Frame, LabelCount, Scene, explore};
use spillway_store::Group;
use spillway_study::earlier::Import;
use spillway_study::fact::Purpose;
use spillway_study::results::{Cell, FactCell, Findings, Implant, Registration, UNTRAINED};
use spillway_study::{Design, Stage, input_error};

use crate::Lab;
use crate::stages::fact::judge::analysis_plan;

/// A name, a round, and the revision of what its stages found.
pub type Key = (String, Option<u32>, i64);

pub struct Loaded {
    pub key: Key,
    pub data: Dataset,
    pub origin: Origin,
}

pub enum Origin {
    Registered(Box<Registered>),
    /// Without its cells, and with the number of rows of each by its place.
    Imported(Box<Import>, Vec<usize>),
}

pub struct Registered {
    pub registration: Registration,
    pub implants: Vec<Implant>,
    /// In the order of each read's marker logits.
    pub markers: Vec<String>,
    /// A later round's purpose, its thresholds, and what they make of its result.
    pub amendment: Option<[String; 3]>,
}

impl Loaded {
    pub fn name(&self) -> &str {
        &self.key.0
    }

    pub fn registered(&self) -> Option<&Registered> {
        if let Origin::Registered(own) = &self.origin { Some(own) } else { None }
    }

    pub fn prompt(&self, context: &str) -> Option<String> {
        let known = self.registered()?.registration.study.context(context)?;
        Some(known.system.clone().unwrap_or("(no system prompt)".to_owned()))
    }

    /// A later round may have stored the answers of more cells.
    pub fn has_read(&self, source: &str, context: &str) -> bool {
        let is_at_home = |own: &Implant| own.source == source && own.context == context;
        self.data.cell(source, context).is_some()
            || source == UNTRAINED && self.data.tags.contains_key(context)
            || self.registered().is_some_and(|own| own.implants.iter().any(is_at_home))
    }

    /// Marks figures with the results that they show.
    pub fn sign(&self, drawings: &mut [Drawing], scene: &Scene, is_registered: bool) {
        let round = self.data.round.map_or(", imported".to_owned(), |own| format!(", round {own}"));
        let kind = if is_registered { "Registered" } else { "Exploratory" };
        let origin = format!("{kind}: {}{round}. {}", self.name(), explore::extent(scene));
        drawings.iter_mut().for_each(|drawing| drawing.origin.clone_from(&origin));
    }

    pub fn is_rule_made(&self) -> bool {
        self.registered()
            .and_then(|own| own.registration.judges())
            .is_some_and(|judges| judges.leak.is_rule())
    }
}

impl Lab {
    /// Of that round, or else of the latest that was analysed, or else that has any answers.
    pub(crate) async fn load(&self, name: &str, round: Option<u32>) -> Result<Option<Arc<Loaded>>> {
        let stages = self.store.stage_summaries(name).await?;
        let reached = |wanted: Stage| {
            let mut rounds = stages.iter().filter(|(own, stage, _)| {
                *stage == wanted && round.is_none_or(|round| round == *own)
            });
            rounds.next_back().map(|(round, ..)| *round)
        };
        let loaded = match reached(Stage::Analyse).or(reached(Stage::Implant)) {
            Some(round) => {
                let key = (name.to_owned(), Some(round), self.store.revision(name, round).await?);
                let is_latest =
                    !stages.iter().any(|(own, stage, _)| *own > round && *stage == Stage::Judge);
                self.results
                    .loaded
                    .get_or_insert_async(&key, self.load_round(key.clone(), round, is_latest))
                    .await?
            }
            None if round.is_none() && self.store.import_under_review(name).await?.is_some() => {
                let key = (name.to_owned(), None, 0);
                self.results.loaded.get_or_insert_async(&key, self.load_import(key.clone())).await?
            }
            None => return Ok(None),
        };
        Ok(Some(loaded))
    }

    pub(crate) async fn loaded(&self, name: &str, round: Option<u32>) -> Result<Arc<Loaded>> {
        let which = round.map(|round| format!("round {round} of ")).unwrap_or_default();
        Ok(self
            .load(name, round)
            .await?
            .ok_or(input_error!("{which}`{name}` has no results yet"))?)
    }

    /// The stored labels are the latest judge's, so only the round that `is_latest` has them.
    async fn load_round(&self, key: Key, round: u32, is_latest: bool) -> Result<Arc<Loaded>> {
        let (store, name) = (&self.store, &key.0);
        let registration = store.registration(name, Some(round)).await?;
        let registration =
            registration.ok_or(input_error!("round {round} of `{name}` is not registered"))?;
        let (study, findings): (_, Option<Findings>) =
            (&registration.study, store.stage_result(name, round, Stage::Analyse).await?);
        let of_fact: Vec<FactCell> =
            store.stage_result(name, round, Stage::Judge).await?.unwrap_or_default();
        let mut data = if study.marker().is_some() {
            let cells: Vec<Cell> =
                store.stage_result(name, round, Stage::Evaluate).await?.unwrap_or_default();
            Dataset::of(Frame::of_cells(&cells))
        } else {
            Dataset {
                distances: store
                    .stage_result(name, round, Stage::Evaluate)
                    .await?
                    .unwrap_or_default(),
                labels: if is_latest { self.label_counts(name).await? } else { Vec::new() },
                ..Dataset::of(Frame::of_fact_cells(&of_fact))
            }
        };
        let amendment = study.round.as_ref().zip(findings.as_ref());
        let amendment = amendment.map(|(own, findings)| {
            [own.purpose.clone(), own.rule(), own.reading(findings, &of_fact)]
        });
        data.candidates = self.pool(study).await?.pairs();
        (data.round, data.family, data.design) = (Some(round), study.family(), study.design);
        (data.plan, data.findings, data.gate) =
            (analysis_plan(study), findings, Some(registration.gate.clone()));
        data.tags = study.contexts.iter().map(|own| (own.id.clone(), own.tags.clone())).collect();
        data.prompts = study
            .contexts
            .iter()
            .filter_map(|own| Some((own.id.clone(), own.system.clone()?)))
            .collect();
        data.layer = registration
            .plan
            .get("model")
            .and_then(|model| model["layers"][0].as_u64())
            .map(|layer| layer as usize);
        data.teacher_lines = study
            .round
            .iter()
            .find(|own| own.of_teachers)
            .map(|own| [own.confirm_beyond, own.kill_within]);
        let registered = Registered {
            implants: store.stage_result(name, round, Stage::Implant).await?.unwrap_or_default(),
            markers: store.stage_result(name, round, Stage::Measure).await?.unwrap_or_default(),
            amendment,
            registration,
        };
        Ok(Arc::new(Loaded { key, data, origin: Origin::Registered(registered.into()) }))
    }

    async fn load_import(&self, key: Key) -> Result<Arc<Loaded>> {
        let name = &key.0;
        let mut import =
            self.store.import(name).await?.ok_or(input_error!("there is no study `{name}`"))?;
        let (family, cells) = (import.family(), std::mem::take(&mut import.cells));
        let counts = HashMap::<_, _>::from_iter(
            cells.iter().map(|cell| ((&cell.record.source, &cell.record.context), cell.rows)),
        );
        let data = Dataset {
            family,
            design: if import.mapping.stratified { Design::Stratified } else { Design::Matched },
            findings: import.findings.take(),
            tags: std::mem::take(&mut import.tags),
            // Labels of completions that were cut short are not among these, and they would be missed.
            labels: if import.totals.cut_short == 0 {
                self.label_counts(name).await?
            } else {
                Vec::new()
            },
            ..Dataset::of(Frame::new(
                "the imported cells",
                cells.iter().map(|cell| cell.record.clone()).collect(),
            ))
        };
        let rows = data
            .frame
            .records
            .iter()
            .map(|record| counts[&(&record.source, &record.context)])
            .collect();
        Ok(Arc::new(Loaded {
            key,
            data,
            origin: Origin::Imported(Import { table: None, ..import }.into(), rows),
        }))
    }

    async fn label_counts(&self, name: &str) -> Result<Vec<LabelCount>> {
        let count = |Group { source, context, framing, purpose, label, rows, .. }| LabelCount {
            source,
            context,
            framing,
            is_headline: purpose == Purpose::Headline,
            label,
            rows,
        };
        Ok(self.store.groups(name).await?.into_iter().map(count).collect())
    }
}
