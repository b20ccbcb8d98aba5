use anyhow::Result;
use spillway_analysis::tables;
use spillway_study::Stage;
use spillway_study::results::{Analysis, Cell};
use spillway_study::view::{CellView, ResultsView};

use crate::Lab;
use crate::pool::reading_keys;

impl Lab {
    /// Of that round, or else of the latest that has any.
    pub async fn results(&self, name: &str, round: Option<u32>) -> Result<Option<ResultsView>> {
        let (store, rounds) = (&self.store, self.rounds_with(name, Stage::Analyse).await?);
        let Some(round) = round.or(rounds.last().copied()) else { return Ok(None) };
        let analysis: Option<Analysis> = store.stage_result(name, round, Stage::Analyse).await?;
        let Some((registration, mut analysis)) =
            store.registration(name, Some(round)).await?.zip(analysis)
        else {
            return Ok(None);
        };
        let study = &registration.study;
        let cells: Vec<Cell> =
            store.stage_result(name, round, Stage::Evaluate).await?.unwrap_or_default();
        let pairs = self.pool(study).await?.pairs();
        analysis.caveats.extend(registration.origin());
        Ok(Some(ResultsView {
            round,
            rounds,
            amendment: study
                .round
                .as_ref()
                .map(|it| [it.purpose.clone(), it.rule(), it.reading(&analysis)]),
            figures: spillway_analysis::figures(&pairs, &registration.gate, &cells, &analysis),
            tables: tables::of_matched(&analysis),
            registration_hash: registration.hash,
            registered_at: registration.registered_at,
            cells_already_computed: registration.cells_already_computed,
            decision_table: analysis.plan.decision_table.clone(),
            analysis,
            implants: store.stage_result(name, round, Stage::Implant).await?.unwrap_or_default(),
            cells: cells.iter().map(Into::into).collect(),
        }))
    }

    /// As that round read it, or else the latest that read any.
    pub async fn cell(
        &self,
        name: &str,
        round: Option<u32>,
        source: &str,
        context: &str,
    ) -> Result<Option<CellView>> {
        let (store, read) = (&self.store, self.rounds_with(name, Stage::Implant).await?);
        let Some(round) = round.or(read.last().copied()) else { return Ok(None) };
        let Some(registration) = store.registration(name, Some(round)).await? else {
            return Ok(None);
        };
        let study = registration.study;
        let Some(context) = study.context(context) else { return Ok(None) };
        let mut rows = store.rows(name, source, &context.id).await?;
        rows.retain(|row| row.probe < study.probes.len());
        let cells: Vec<Cell> =
            store.stage_result(name, round, Stage::Evaluate).await?.unwrap_or_default();
        let reading = store.readings(name, &[reading_keys(&study)(context)]).await?;
        let view = CellView {
            source: source.to_owned(),
            context: context.clone(),
            markers: store.stage_result(name, round, Stage::Measure).await?.unwrap_or_default(),
            prior: reading.into_values().next().map(|found| found.prior),
            cell: cells
                .into_iter()
                .find(|cell| cell.source == source && cell.pair.context == context.id),
            probes: study.probes.to_vec(),
            rows,
        };
        Ok((!view.rows.is_empty()).then_some(view))
    }

    async fn rounds_with(&self, name: &str, stage: Stage) -> Result<Vec<u32>> {
        let found = self.store.stage_summaries(name).await?.into_iter();
        Ok(found.filter(|(_, done, _)| *done == stage).map(|(round, ..)| round).collect())
    }
}
