use anyhow::Result;
use spillway_analysis::{
    Frame, Record, StratifiedRequest, corners, gate_figure, priors_figure, select_teachers, tables,
};
use spillway_store::StoredStudy;
use spillway_study::columns::PRIOR;
use spillway_study::results::{GateRecord, Pair, StratifiedGate};
use spillway_study::view::GateView;
use spillway_study::words::capitalised;
use spillway_study::{Design, InputError, Stage, faults, input_error, require};

use crate::Lab;
use crate::pool::Pool;
use crate::stages::select;

impl Lab {
    /// Runs the gate on the candidates that are measured, unless it has run since the last change.
    pub async fn gate(&self, name: &str) -> Result<GateView> {
        let stored = self.stored(name).await?;
        let pool = self.pool(&stored.study).await?;
        let pairs = pool.pairs();
        let mut view = self.gate_of(&stored, &pool, &pairs).await?;
        if let Some(record) = &view.record {
            view.corners = corners(&pairs, record);
            view.figure = Some(gate_figure(&pairs, record, &view.corners));
        }
        let attempts = self.store.attempts(name).await?;
        let attempts =
            (!attempts.is_empty()).then(|| tables::of_attempts(&attempts, view.record.as_ref()));
        Ok(GateView { attempts, ..view })
    }

    /// Without the matched gate's corners and figure, which only its own page shows.
    pub(super) async fn gate_of(
        &self,
        stored: &StoredStudy,
        pool: &Pool<'_>,
        pairs: &[Pair],
    ) -> Result<GateView> {
        let mut view = GateView { unmeasured: pool.unmeasured(), ..GateView::default() };
        match self
            .fill(&mut view, stored, pool, pairs)
            .await
            .map_err(anyhow::Error::downcast::<InputError>)
        {
            Ok(()) => {}
            Err(Ok(InputError(obstacle))) => view.obstacle = Some(capitalised(&obstacle) + "."),
            Err(Err(error)) => return Err(error),
        }
        Ok(view)
    }

    async fn fill(
        &self,
        view: &mut GateView,
        stored: &StoredStudy,
        pool: &Pool<'_>,
        pairs: &[Pair],
    ) -> Result<()> {
        let study = &stored.study;
        require!(study.candidates().next().is_some(), "there are no candidates to choose from yet");
        let (candidates, size) =
            (pairs.len() / study.source_contexts().len().max(1), study.gate.size);
        require!(
            candidates >= size || view.unmeasured == 0,
            "the panel needs {size} candidates, and has {candidates} that are measured"
        );
        if let Some(fault) = faults(study).into_iter().find(|fault| fault.key.starts_with("gate."))
        {
            return Err(InputError(fault.text).into());
        }
        if study.design == Design::Stratified {
            let gate = teachers(pool)?;
            view.figure = Some(priors_figure(&gate));
            view.teachers = Some((gate.summary(), tables::of_stratified_gate(&gate)));
            return Ok(());
        }
        let known: Option<GateRecord> =
            self.store.stage_result(&study.name, study.round_number(), Stage::Select).await?;
        // One that was saved just as a reading came in lacks that candidate.
        let record = match known.filter(|known| known.candidates == candidates) {
            Some(record) => record,
            None => select::run(self, stored, pairs).await?,
        };
        view.record = Some(record);
        Ok(())
    }
}

/// The first source is the low anchor, and the last the high one.
fn teachers(Pool { study, readings }: &Pool) -> Result<StratifiedGate, InputError> {
    let records = study.measured().filter_map(|context| {
        let mut record = Record { context: context.id.clone(), ..Record::default() };
        record.set(PRIOR, readings.get(&*context.id)?.prior.logp?);
        Some(record)
    });
    let anchors = study.sources.first().zip(study.sources.last());
    let (low, high) = anchors.ok_or(input_error!("the study has no teachers"))?;
    let request = StratifiedRequest {
        procedure: study.gate.procedure,
        anchors: [&low.context, &high.context],
        size: Some(study.gate.size),
        cut_offs: None,
    };
    select_teachers(&Frame::new("the measured contexts", records.collect()), &request)
}
