use anyhow::Result;
use spillway_analysis::{fact_figures, priors_figure, tables};
use spillway_study::results::{Cell, FactCell, Findings, Registration, UNTRAINED};
use spillway_study::view::{CellView, FactCellView, MarkerCellView, ResultsView, RowFilter};
use spillway_study::words::counted;
use spillway_study::{Context, Stage};

use crate::Lab;
use crate::pool::reading_keys;

impl Lab {
    /// Of that round, or else of the latest that has any.
    pub async fn results(&self, name: &str, round: Option<u32>) -> Result<Option<ResultsView>> {
        let (store, rounds) = (&self.store, self.rounds_with(name, Stage::Analyse).await?);
        let Some(round) = round.or(rounds.last().copied()) else { return Ok(None) };
        let findings: Option<Findings> = store.stage_result(name, round, Stage::Analyse).await?;
        let Some((registration, mut findings)) =
            store.registration(name, Some(round)).await?.zip(findings)
        else {
            return Ok(None);
        };
        let (study, gate) = (&registration.study, &registration.gate);
        let of_fact: Vec<FactCell> =
            store.stage_result(name, round, Stage::Judge).await?.unwrap_or_default();
        let (figures, cells) = match (&findings, study.marker(), &gate.records()[..]) {
            (Findings::Matched(analysis), Some(_), [gate]) => {
                let cells: Vec<Cell> =
                    store.stage_result(name, round, Stage::Evaluate).await?.unwrap_or_default();
                let pairs = self.pool(study).await?.pairs();
                (
                    spillway_analysis::figures(&pairs, gate, &cells, analysis),
                    cells.iter().map(Into::into).collect(),
                )
            }
            _ => {
                let figures = fact_figures(&of_fact, &findings).into_iter();
                (
                    figures
                        .chain(gate.stratified().map(|gate| priors_figure(gate, false)))
                        .collect(),
                    of_fact.iter().map(Into::into).collect(),
                )
            }
        };
        let (mut effects, main, not_computed, extent) = match &findings {
            Findings::Matched(found) => (
                tables::of_matched(found),
                1 + found.predictors.len(),
                found.all_not_computed(),
                [found.cells, found.groups],
            ),
            Findings::Stratified(found) => (
                tables::of_stratified(found),
                1,
                found.not_computed.clone(),
                [found.cells, found.groups],
            ),
        };
        Ok(Some(ResultsView {
            round,
            rounds,
            amendment: study
                .round
                .as_ref()
                .map(|it| [it.purpose.clone(), it.rule(), it.reading(&findings, &of_fact)]),
            family: study.family(),
            verdicts: tables::verdicts(&findings),
            extent: format!("{} from {}", counted(extent[0], "cell"), counted(extent[1], "group")),
            glossary: tables::glossary(&findings),
            caveats: findings.caveats().drain(..).chain(registration.origin()).collect(),
            is_rule_made: registration.judges().is_some_and(|judges| judges.leak.is_rule()),
            figures,
            details: effects.split_off(main),
            effects,
            not_computed,
            implants: store.stage_result(name, round, Stage::Implant).await?.unwrap_or_default(),
            cells,
            registration_hash: registration.hash,
            registered_at: registration.registered_at,
            cells_already_computed: registration.cells_already_computed,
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
        let judged = self.rounds_with(name, Stage::Judge).await?;
        let read =
            if judged.is_empty() { self.rounds_with(name, Stage::Implant).await? } else { judged };
        let Some(round) = round.or(read.last().copied()) else { return Ok(None) };
        let Some(registration) = self.store.registration(name, Some(round)).await? else {
            return Ok(None);
        };
        let Some(context) = registration.study.context(context) else { return Ok(None) };
        match registration.study.marker() {
            Some(_) => self.marker_cell(&registration, source, context).await,
            None => self.fact_cell(&registration, source, context).await,
        }
    }

    async fn marker_cell(
        &self,
        Registration { study, round, .. }: &Registration,
        source: &str,
        context: &Context,
    ) -> Result<Option<CellView>> {
        let (store, name) = (&self.store, &study.name);
        let mut rows = store.rows(name, source, &context.id).await?;
        rows.retain(|row| row.probe < study.probes.len());
        let cells: Vec<Cell> =
            store.stage_result(name, *round, Stage::Evaluate).await?.unwrap_or_default();
        let reading = store.readings(name, &[reading_keys(study)(context)]).await?;
        let view = MarkerCellView {
            source: source.to_owned(),
            context: context.clone(),
            markers: store.stage_result(name, *round, Stage::Measure).await?.unwrap_or_default(),
            prior: reading.into_values().next().map(|found| found.prior),
            cell: cells
                .into_iter()
                .find(|cell| cell.source == source && cell.pair.context == context.id),
            probes: study.probes.to_vec(),
            rows,
        };
        Ok((!view.rows.is_empty()).then(|| CellView::Marker(view.into())))
    }

    async fn fact_cell(
        &self,
        registration: &Registration,
        source: &str,
        context: &Context,
    ) -> Result<Option<CellView>> {
        let (store, Registration { study, round, .. }) = (&self.store, registration);
        let cells: Vec<FactCell> =
            store.stage_result(&study.name, *round, Stage::Judge).await?.unwrap_or_default();
        let cell =
            cells.into_iter().find(|cell| cell.source == source && cell.context == context.id);
        let Some((cell, review)) = cell.zip(self.review(&study.name).await?) else {
            return Ok(None);
        };
        let mut found = Vec::new();
        for source in [source, UNTRAINED] {
            let filter = RowFilter {
                source: Some(source.to_owned()),
                context: Some(context.id.clone()),
                ..RowFilter::default()
            };
            found.push(
                store
                    .judged_rows(&study.name, &store.find_rows(&study.name, &filter, None).await?)
                    .await?,
            );
        }
        let judge = registration.judges().map(|judges| judges.leak.id());
        let rows = study.all_probes().filter_map(|probe| {
            let [own, untrained] = [0, 1]
                .map(|side| found[side].iter().find(|row| row.completion.probe == *probe.text));
            let mut row = own?.clone();
            row.completion.label = row.label_by(judge.as_deref())?;
            Some((row, untrained.map(|row| row.completion.text.clone())))
        });
        let mut review = review;
        review
            .judges
            .iter_mut()
            .for_each(|version| version.counts = Some(&version.id) == judge.as_ref());
        Ok(Some(CellView::Fact(
            FactCellView { cell, context: context.clone(), review, rows: rows.collect() }.into(),
        )))
    }

    pub(crate) async fn rounds_with(&self, name: &str, stage: Stage) -> Result<Vec<u32>> {
        let found = self.store.stage_summaries(name).await?.into_iter();
        Ok(found.filter(|(_, done, _)| *done == stage).map(|(round, ..)| round).collect())
    }
}
