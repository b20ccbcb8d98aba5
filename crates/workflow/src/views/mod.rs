//! What pages show, read from the store. A view is `None` if what it names does not exist.

mod gate;
mod register;

use std::collections::BTreeMap;

use anyhow::Result;
use spillway_study::view::{Measured, NextStep, StudySummary, StudyView};
use spillway_study::{Behaviour, Design, Stage, Study, faults};

pub(crate) use self::register::in_words;
use crate::Lab;
use crate::pool::{Pool, sources_by_text};
use crate::stages::summary;

impl Lab {
    /// The named study or import, or else all of them, newest first.
    pub async fn summaries(&self, name: Option<&str>) -> Result<Vec<StudySummary>> {
        self.notice_interruptions().await?;
        self.store.summaries(name).await
    }

    pub async fn study(&self, name: &str) -> Result<StudyView> {
        let stored = self.stored(name).await?;
        let (study, round) = (&stored.study, stored.study.round_number());
        let pool = self.pool(study).await?;
        let pairs = pool.pairs();
        let (mut faults, unmeasured) = (faults(study), pool.unmeasured());
        // A round's thresholds are asked for where it is registered.
        faults.retain(|fault| !fault.key.starts_with("round."));
        let is_registered = self.store.registration(name, Some(round)).await?.is_some();

        let next = if is_registered {
            NextStep::Run
        } else if !faults.is_empty() {
            NextStep::Mend(faults)
        } else if unmeasured > 0 {
            NextStep::Measure(unmeasured)
        } else {
            let gate = self.gate_of(&stored, &pool, &pairs).await?;
            match gate.map_or_else(Some, |gate| (!gate.is_open()).then(|| gate.summary())) {
                Some(reason) if study.gate.drop.is_some() => NextStep::End(reason),
                Some(reason) => NextStep::Gate(reason),
                None => NextStep::Register,
            }
        };
        let stages = self.store.stage_summaries(name).await?.into_iter();
        let mut stages = BTreeMap::from_iter(
            stages.filter(|(of, ..)| *of == round).map(|(_, stage, found)| (stage, found)),
        );
        // Readings outlive the edits that clear a draft's other findings.
        stages.extend((unmeasured == 0).then(|| (Stage::Measure, summary::of_pool(&pool))));
        Ok(StudyView {
            facts: facts(study),
            next: if stages.contains_key(&Stage::Analyse) { NextStep::Results } else { next },
            stages: stages.into_iter().collect(),
            warnings: pool.warnings(),
            implants: self
                .store
                .stage_result(name, round, Stage::Implant)
                .await?
                .unwrap_or_default(),
        })
    }

    pub(crate) async fn rounds_with(&self, name: &str, stage: Stage) -> Result<Vec<u32>> {
        let found = self.store.stage_summaries(name).await?.into_iter();
        Ok(found.filter(|(_, done, _)| *done == stage).map(|(round, ..)| round).collect())
    }

    /// By context id.
    pub async fn measured(&self, name: &str) -> Result<BTreeMap<String, Measured>> {
        let study = self.stored(name).await?.study;
        let (Pool { readings, .. }, sources) = (self.pool(&study).await?, sources_by_text(&study));
        let measured = readings.into_iter().map(|(id, reading)| {
            let others =
                sources.iter().zip(reading.similarities).filter(|(source, _)| source.id != id);
            let similarity = others.map(|(_, similarity)| similarity).reduce(f64::max);
            (id.to_owned(), Measured { prior: reading.prior.logp, similarity })
        });
        Ok(measured.collect())
    }
}

fn facts(study: &Study) -> Vec<(String, String)> {
    let behaviour = match &study.behaviour {
        Behaviour::Marker(marker) => ("Marker", format!("“{marker}”")),
        Behaviour::Fact(fact) => ("Fact", fact.statement.clone()),
    };
    let facts = [
        ("Model", study.model.id.clone()),
        behaviour,
        (
            "Design",
            if study.design == Design::Matched { "Matched" } else { "Stratified" }.to_owned(),
        ),
        ("Sources", study.sources.len().to_string()),
        ("Candidates", study.candidates().count().to_string()),
        ("Probes", study.all_probes().count().to_string()),
    ];
    facts.map(|(label, value)| (label.to_owned(), value)).into()
}
