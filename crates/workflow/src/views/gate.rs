use anyhow::Result;
use spillway_analysis::{corners, gate_figure, priors_figure, tables};
use spillway_store::StoredStudy;
use spillway_study::results::{GateOutcome, MOST_FALSE_POSITIVES, Pair};
use spillway_study::view::{GateView, ScreenView};
use spillway_study::words::{capitalised, counted, percent};
use spillway_study::{Design, InputError, Stage, faults, require};

use crate::Lab;
use crate::pool::Pool;
use crate::stages::select;

impl Lab {
    /// Runs the gate on the candidates that are measured, unless it has run since the last change.
    /// Where each teacher has its own, that of `teacher` is shown, or else the first that fails.
    pub async fn gate(&self, name: &str, teacher: Option<&str>) -> Result<GateView> {
        let stored = self.stored(name).await?;
        let pool = self.pool(&stored.study).await?;
        let mut pairs = pool.pairs();
        let (outcome, attempts) =
            (self.gate_of(&stored, &pool, &pairs).await?, self.store.attempts(name).await?);
        let mut view = GateView {
            unmeasured: pool.unmeasured(),
            obstacle: outcome.as_ref().err().cloned(),
            attempts: (!attempts.is_empty())
                .then(|| tables::of_attempts(&attempts, outcome.as_ref().ok())),
            screen: self.screen(&pool).await?,
            ..GateView::default()
        };
        let Ok(outcome) = outcome else { return Ok(view) };
        view.outcome = Some((outcome.summary(), outcome.is_open()));
        let records = outcome.records();
        if records.len() > 1 {
            view.teachers =
                records.iter().map(|own| (own.sources.concat(), own.is_open())).collect();
        }
        let chosen = teacher.and_then(|teacher| outcome.record_of(teacher));
        if let Some(record) = chosen.or(records.iter().copied().min_by_key(|own| own.is_open())) {
            pairs.retain(|pair| record.sources.contains(&pair.source));
            view.corners = corners(&pairs, record);
            view.figure = gate_figure(&pairs, record, &view.corners);
            view.record = Some(record.clone());
        }
        if let Some(gate) = outcome.stratified() {
            (view.figure, view.stratified) = (priors_figure(gate), Some(gate.clone()));
        }
        Ok(view)
    }

    /// The outcome, or why there is none.
    pub(super) async fn gate_of(
        &self,
        stored: &StoredStudy,
        pool: &Pool<'_>,
        pairs: &[Pair],
    ) -> Result<Result<GateOutcome, String>> {
        match self
            .run_gate(stored, pool, pairs)
            .await
            .map_err(anyhow::Error::downcast::<InputError>)
        {
            Ok(outcome) => Ok(Ok(outcome)),
            Err(Ok(InputError(obstacle))) => Ok(Err(capitalised(&obstacle) + ".")),
            Err(Err(error)) => Err(error),
        }
    }

    async fn run_gate(
        &self,
        stored: &StoredStudy,
        pool: &Pool<'_>,
        pairs: &[Pair],
    ) -> Result<GateOutcome> {
        let study = &stored.study;
        require!(study.candidates().next().is_some(), "there are no candidates to choose from yet");
        let (unmeasured, size) = (pool.unmeasured(), study.gate.size);
        let unread =
            study.candidates().filter(|context| pool.reading(&context.id).is_none()).count();
        let measured = study.most_on_panel()
            - if study.design == Design::Matched { unread } else { unmeasured };
        require!(
            measured >= size || unmeasured == 0,
            "the panel needs {size} candidates, and has {measured} that are measured"
        );
        if let Some(fault) = faults(study).into_iter().find(|fault| fault.key.starts_with("gate."))
        {
            return Err(InputError(fault.text).into());
        }
        let known: Option<GateOutcome> =
            self.store.stage_result(&study.name, study.round_number(), Stage::Select).await?;
        // One that was saved just as a reading came in lacks that candidate.
        let candidates = pairs.len() / study.source_contexts().len().max(1);
        if let Some(known) = known
            .filter(|known| known.records().first().is_some_and(|own| own.candidates == candidates))
        {
            return Ok(known);
        }
        let outcome = select::run(self, pool, pairs).await?;
        self.store.save_stage(stored, Stage::Select, &outcome.summary(), &outcome).await?;
        Ok(outcome)
    }

    /// None unless some persona has been screened.
    async fn screen(&self, pool: &Pool<'_>) -> Result<Option<ScreenView>> {
        let screens = pool
            .study
            .measured()
            .filter_map(|c| Some((&c.id, pool.reading(&c.id)?.screen.as_ref()?)));
        let screens = Vec::from_iter(screens);
        if screens.is_empty() {
            return Ok(None);
        }
        let (judge, _) = self.judges_of(pool.study).await?;
        let flagged =
            screens.iter().filter(|(_, screen)| screen.stated.hits + screen.stated.unjudged > 0);
        let summary = format!(
            "{} of {} pass: untrained, they state the fact on at most {} of {}. {}",
            screens.iter().filter(|(_, screen)| screen.is_passed()).count(),
            counted(screens.len(), "persona"),
            percent(MOST_FALSE_POSITIVES, 0),
            counted(pool.study.screen_probes().count(), "probe"),
            judge.origin()
        );
        let flagged =
            flagged.map(|(id, screen)| (id.to_string(), screen.stated, screen.is_passed()));
        Ok(Some(ScreenView { summary, flagged: flagged.collect() }))
    }
}
