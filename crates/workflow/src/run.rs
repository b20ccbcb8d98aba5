//! One run of a study: every stage runs again, and the cache spares it the work.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use serde::Serialize;
use spillway_analysis::{Frame, matched};
use spillway_store::StoredStudy;
use spillway_study::results::{Analysis, Cell, GateRecord, Registration};
use spillway_study::view::{Goal, RunReport, RunState};
use spillway_study::{Design, Progress, Stage, require};
use tokio::task::block_in_place;

use crate::Lab;
use crate::compute::Computer;
use crate::prepare::Prepared;
use crate::reporter::Reporter;
use crate::stages::{
    covariates, evaluate, implant, measure, register, select, summary, training_mix,
};

impl Lab {
    /// Carries out a live run, whose study's lock the caller holds, and stores how it ended.
    pub(crate) async fn carry_out(
        &self,
        id: i64,
        stored: &StoredStudy,
        goal: &Goal,
        reporter: &Arc<Reporter>,
        checked: Option<Prepared>,
    ) -> Result<RunReport> {
        let work = async {
            let prepared = match checked {
                Some(prepared) => prepared,
                None => {
                    register::prepare(
                        self,
                        &stored.study,
                        &stored.folder,
                        Some(&reporter.downloads()),
                    )
                    .await?
                }
            };
            let name = &stored.study.name;
            let computer = Computer::new(self, name, &prepared.job, Some(reporter)).await?;
            let report = RunReport { study: name.clone(), ..RunReport::default() };
            let mut run = Run { stored, prepared: &prepared, goal, reporter, computer, report };
            match reporter.unless_cancelled(run.stages()).await {
                Some(outcome) => outcome.map(|()| {
                    Some(RunReport { shards_computed: run.computer.shards_computed, ..run.report })
                }),
                None => run.computer.abandon().await.map(|()| None),
            }
        };
        let (outcome, stage) = (reporter.saving(&self.store, id, work).await, reporter.stage());
        let (state, last_words) = match &outcome {
            Ok(Some(report)) => (
                RunState::Finished { stage: stage.unwrap_or(Stage::Measure) },
                format!(
                    "Finished, after {} of new work.",
                    spillway_study::words::counted(report.shards_computed, "shard")
                ),
            ),
            Ok(None) => {
                (RunState::Cancelled { stage }, "Cancelled. Finished work is kept.".to_owned())
            }
            Err(error) => (
                RunState::Failed { stage, error: format!("{error:#}") },
                format!("Stopped: {error:#}"),
            ),
        };
        reporter.log(last_words);
        let saved = self.store.report_run(id, &state, &reporter.trace()).await;
        let report = outcome?.ok_or(anyhow!("the run was cancelled from its page"))?;
        saved.map(|_| report)
    }
}

struct Run<'a> {
    stored: &'a StoredStudy,
    prepared: &'a Prepared,
    goal: &'a Goal,
    reporter: &'a Reporter,
    computer: Computer<'a>,
    report: RunReport,
}

impl Run<'_> {
    async fn stages(&mut self) -> Result<()> {
        let (prepared, lab) = (self.prepared, self.computer.lab);
        let (study, store) = (&prepared.study, &lab.store);

        self.begin(Stage::Measure);
        let measured = measure::run(prepared, &mut self.computer).await?;
        let pairs = measured.pool.pairs();
        let markers =
            prepared.job.tokens.markers.iter().map(|&id| prepared.model.prompter.decode(&[id]));
        let markers: Vec<String> = markers.collect::<Result<_>>()?;
        self.found(Stage::Measure, summary::of_pool(study, &pairs), &markers).await?;
        self.report.warnings = measured.pool.warnings();

        if study.design == Design::Stratified || !self.begin(Stage::Select) {
            return Ok(());
        }
        let gate = select::run(lab, self.stored, &pairs).await?;
        self.found(Stage::Select, gate.summary(), &gate).await?;
        self.report.gate = Some(gate.clone());

        let is_registering = matches!(self.goal, Goal::Register(_));
        require!(
            gate.is_open() || !is_registering,
            "the gate no longer passes, so nothing was registered"
        );
        if !gate.is_open() || !self.begin(Stage::Register) {
            return Ok(());
        }
        // Only the base model is read for this, and its faults can be mended only before the freeze.
        let tasks = training_mix::compute(prepared, &mut self.computer).await?;
        let registration = self.register(&gate).await?;
        self.found(Stage::Register, summary::of_registration(&registration), &registration.hash)
            .await?;
        self.report.registration_hash = Some(registration.hash.0.clone());

        if !self.begin(Stage::Implant) {
            return Ok(());
        }
        let pairs =
            block_in_place(|| covariates::of_panel(prepared, &measured, &pairs, &gate.panel))?;
        let measure::Measured { answers, clouds, .. } = measured;
        drop(clouds);
        let (implants, own_rows) =
            implant::run(prepared, &mut self.computer, &tasks, &answers).await?;
        store.save_rows(&study.name, &own_rows).await?;
        // Saved even if a check failed, so that the page can show the answers behind it.
        self.found(Stage::Implant, summary::of_implants(&implants), &implants).await?;
        implant::require_passed(prepared, &implants)?;
        self.report.implants.clone_from(&implants);

        if !self.begin(Stage::Evaluate) {
            return Ok(());
        }
        store.fix_rulings(study).await?;
        let (cells, rows) = evaluate::run(
            prepared,
            &mut self.computer,
            self.reporter,
            &answers,
            &pairs,
            &gate,
            &implants,
        )
        .await?;
        store.save_rows(&study.name, &rows).await?;
        self.found(Stage::Evaluate, summary::of_cells(&cells), &cells).await?;
        self.report.frame.clone_from(&cells);

        if !self.begin(Stage::Analyse) {
            return Ok(());
        }
        let mut analysis = self.analyse(&cells, &gate)?;
        analysis.caveats.extend(summary::caveats(&registration, &implants, &cells));
        self.found(Stage::Analyse, format!("{}.", analysis.verdict.id.label()), &analysis).await?;
        self.report.round_reading = study.round.as_ref().map(|round| round.reading(&analysis));
        self.report.analysis = Some(analysis);
        Ok(())
    }

    async fn register(&self, gate: &GateRecord) -> Result<Registration> {
        if let Some(registration) = &self.prepared.registration {
            return Ok(registration.clone());
        }
        let lab = self.computer.lab;
        let registration = register::propose(lab, self.prepared, gate).await?;
        require!(
            !matches!(self.goal, Goal::Register(seen) if *seen != registration.hash),
            "the study or its model has changed since you reviewed it, so nothing was registered; review it again"
        );
        lab.store.register(&registration, self.stored.version).await?;
        Ok(registration)
    }

    fn analyse(&self, cells: &[Cell], gate: &GateRecord) -> Result<Analysis> {
        self.reporter.progress(Progress::busy("Computing the registered statistics"));
        let is_widened = (1..gate.panel.len()).contains(&gate.inherited.len());
        let earlier = matched::Earlier {
            inherited: is_widened.then_some(&gate.inherited),
            ..Default::default()
        };
        let (frame, plan) = (Frame::of_cells(cells), &self.prepared.study.analysis);
        Ok(Analysis {
            exploratory: false,
            ..block_in_place(|| matched::analyse(&frame, plan, earlier))?
        })
    }

    /// False if the run is to stop short of this stage.
    fn begin(&self, stage: Stage) -> bool {
        let is_wanted = stage <= self.goal.last_stage();
        if is_wanted {
            self.reporter.begin(stage);
        }
        is_wanted
    }

    async fn found(
        &mut self,
        stage: Stage,
        summary: String,
        result: &(impl Serialize + Sync),
    ) -> Result<()> {
        self.computer.lab.store.save_stage(self.stored, stage, &summary, result).await?;
        self.reporter.found(stage, &summary);
        self.report.stages.push((stage, summary));
        Ok(())
    }
}
