//! What pages show, read from the store. Each view is `None` if what it names does not exist.

use anyhow::Result;
use spillway_analysis::tables;
use spillway_store::StoredStudy;
use spillway_study::Stage;
use spillway_study::results::{Cell, Measurement};
use spillway_study::view::{CellView, ResultsView, RunState, StudySummary, StudyView};

use crate::Lab;

impl Lab {
    /// Newest first.
    pub async fn studies(&self) -> Result<Vec<StudySummary>> {
        let mut summaries = Vec::new();
        for stored in self.store.studies(None).await? {
            summaries.push(self.summarise(stored).await?);
        }
        Ok(summaries)
    }

    pub async fn study(&self, name: &str) -> Result<Option<StudyView>> {
        let store = &self.store;
        let (Some(stored), Some(study)) =
            (store.studies(Some(name)).await?.pop(), store.definition(name).await?)
        else {
            return Ok(None);
        };
        let measurement: Option<Measurement> = store.stage_result(name, Stage::Measure).await?;
        Ok(Some(StudyView {
            summary: self.summarise(stored).await?,
            marker: study.marker().to_owned(),
            sources: study.sources.len(),
            candidates: study.candidates().count(),
            probes: study.probes.len(),
            stages: store.stage_summaries(name).await?,
            warnings: measurement.map(|measurement| measurement.warnings).unwrap_or_default(),
            gate: store.stage_result(name, Stage::Select).await?,
            implants: store.stage_result(name, Stage::Implant).await?.unwrap_or_default(),
        }))
    }

    pub async fn results(&self, name: &str) -> Result<Option<ResultsView>> {
        let store = &self.store;
        let (Some(study), Some(registration), Some(analysis), Some(Measurement { pairs, .. })) = (
            store.definition(name).await?,
            store.registration(name).await?,
            store.stage_result(name, Stage::Analyse).await?,
            store.stage_result(name, Stage::Measure).await?,
        ) else {
            return Ok(None);
        };
        let cells: Vec<Cell> = store.stage_result(name, Stage::Evaluate).await?.unwrap_or_default();
        Ok(Some(ResultsView {
            name: study.name.clone(),
            title: study.title().to_owned(),
            figures: spillway_analysis::figures(&pairs, &registration.gate, &cells, &analysis),
            tables: tables::of_matched(&analysis),
            registration_hash: registration.hash,
            registered_at: registration.registered_at,
            cells_already_computed: registration.cells_already_computed,
            analysis,
            decision_table: study.analysis.decision_table,
            implants: store.stage_result(name, Stage::Implant).await?.unwrap_or_default(),
            cells: cells.iter().map(Into::into).collect(),
        }))
    }

    pub async fn cell(&self, name: &str, source: &str, context: &str) -> Result<Option<CellView>> {
        let store = &self.store;
        let (rows, study) =
            (store.rows(name, source, context).await?, store.definition(name).await?);
        let Some((study, context)) =
            study.as_ref().and_then(|study| Some((study, study.context(context)?)))
        else {
            return Ok(None);
        };
        let cells: Vec<Cell> = store.stage_result(name, Stage::Evaluate).await?.unwrap_or_default();
        let measurement: Option<Measurement> = store.stage_result(name, Stage::Measure).await?;
        Ok((!rows.is_empty()).then(|| CellView {
            name: study.name.clone(),
            title: study.title().to_owned(),
            source: source.to_owned(),
            context: context.clone(),
            markers: measurement.as_ref().map(|found| found.markers.clone()).unwrap_or_default(),
            prior: measurement.and_then(|found| {
                found.priors.into_iter().find(|prior| prior.context == context.id)
            }),
            cell: cells
                .into_iter()
                .find(|cell| cell.source == source && cell.pair.context == context.id),
            probes: study.probes.to_vec(),
            rows,
        }))
    }

    async fn summarise(&self, mut stored: StoredStudy) -> Result<StudySummary> {
        if matches!(stored.run_state, RunState::Running { .. }) {
            let lock = self.run_lock(&stored.name)?;
            if lock.try_lock_shared().is_ok() {
                // Read again under the lock, since the run may have ended a moment ago.
                stored = self.store.studies(Some(&stored.name)).await?.pop().unwrap_or(stored);
                if let RunState::Running { stage, .. } = stored.run_state {
                    stored.run_state = RunState::Interrupted { stage };
                }
            }
        }
        let StoredStudy { name, title, model, file, updated_at, run_state: run, verdict } = stored;
        Ok(StudySummary { name, title, model, file, updated_at, run, verdict })
    }
}
