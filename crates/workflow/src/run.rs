//! One run of a study: every stage runs again, and the cache spares it the work.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use serde::Serialize;
use spillway_analysis::{Frame, matched, stratified};
use spillway_dispatch::{Executor, LOCAL};
use spillway_store::StoredStudy;
use spillway_study::judging::Judge;
use spillway_study::results::{
    Analysis, FactCell, Findings, GateOutcome, Registration, StratifiedAnalysis,
};
use spillway_study::view::{Goal, RunReport, RunState};
use spillway_study::words::counted;
use spillway_study::{Progress, Stage, require};
use tokio::task::block_in_place;

use crate::compute::{Computer, Supply};
use crate::judging::Labeller;
use crate::prepare::Prepared;
use crate::reporter::Reporter;
use crate::stages::evaluate::Reading;
use crate::stages::measure::Measured;
use crate::stages::training_mix::Tasks;
use crate::stages::{
    covariates, evaluate, fact, implant, measure, register, select, summary, training_mix,
};
use crate::{Lab, tables};

impl Lab {
    /// Carries out a live run, whose study's lock the caller holds, and stores how it ended.
    pub(crate) async fn carry_out(
        &self,
        id: i64,
        stored: &StoredStudy,
        goal: &Goal,
        reporter: &Arc<Reporter>,
        checked: Option<Prepared>,
        executor: Result<Arc<Executor>>,
    ) -> Result<RunReport> {
        let work = async {
            let executor = executor?;
            if executor.name != LOCAL {
                reporter.log(format!("It runs on {}: {}.", executor.name, executor.in_words()));
            }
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
            let computer =
                Computer::new(self, name, &prepared.job, &executor, Some(reporter)).await?;
            let report = RunReport { study: name.clone(), ..RunReport::default() };
            let mut run = Run { stored, prepared: &prepared, goal, reporter, computer, report };
            match reporter.unless_cancelled(run.stages()).await {
                Some(outcome) => {
                    let dollars_spent =
                        prepared.judges.as_ref().and(Some(self.store.spent(name).await?));
                    outcome.map(|()| {
                        Some(RunReport {
                            shards_computed: run.computer.shards_computed,
                            dollars_spent,
                            ..run.report
                        })
                    })
                }
                None => run.computer.abandon().await.map(|()| None),
            }
        };
        let (outcome, stage) = (reporter.saving(&self.store, id, work).await, reporter.stage());
        let (state, last_words) = match &outcome {
            Ok(Some(report)) => (
                RunState::Finished { stage: stage.unwrap_or(Stage::Measure) },
                format!(
                    "Finished, after {} of new work.",
                    counted(report.shards_computed, "shard")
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

/// The cells as the analysis takes them, and what the run has to say of them.
struct Cells {
    frame: Frame,
    of_fact: Vec<FactCell>,
    caveats: Vec<String>,
}

impl<'a> Run<'a> {
    async fn stages(&mut self) -> Result<()> {
        let (prepared, lab) = (self.prepared, self.computer.lab);
        let (study, store) = (&prepared.study, &lab.store);
        let judges = prepared.judges.as_ref();
        let screener = judges.and_then(|(judge, _)| self.labeller(judge));
        let labeller = judges.and_then(|(_, judges)| self.labeller(&judges.leak));
        self.report.judge = labeller.map(|labeller| labeller.judge.model.clone());

        self.begin(Stage::Measure);
        let measured = measure::run(prepared, &mut self.computer, screener.as_ref()).await?;
        let markers =
            prepared.job.tokens.markers.iter().map(|&id| prepared.model.prompter.decode(&[id]));
        let markers: Vec<String> = markers.collect::<Result<_>>()?;
        self.found(Stage::Measure, summary::of_pool(&measured.pool), &markers).await?;
        self.report.warnings = measured.pool.warnings();

        if !self.begin(Stage::Select) {
            return Ok(());
        }
        let gate = select::run(lab, &measured.pool, &measured.pool.pairs()).await?;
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
        let (sources, mut supply) =
            (prepared.sources(Some(&gate)), Supply::Computed(&mut self.computer));
        let (tasks, impurity) = match &screener {
            None => (training_mix::tasks(prepared, &sources, &mut supply).await?, None),
            Some(screener) => {
                fact::asks(
                    prepared,
                    &Vec::from_iter(gate.contexts()),
                    &Vec::from_iter(study.all_probes()),
                )?;
                let mix = fact::mix::draw(prepared, &sources, &mut supply).await?;
                let impurity = mix.audit(screener).await?;
                (mix.tasks, impurity)
            }
        };
        let registration = self.register(&gate, &tasks).await?;
        self.found(Stage::Register, summary::of_registration(&registration), &registration.hash)
            .await?;
        self.report.registration_hash = Some(registration.hash.0.clone());

        if !self.begin(Stage::Implant) {
            return Ok(());
        }
        let (implants, own_rows) =
            implant::run(prepared, &mut self.computer, &sources, &tasks, &measured.answers).await?;
        store.save_rows(&study.name, &own_rows).await?;
        // Saved even if a check failed, so that the page can show the answers behind it.
        self.found(Stage::Implant, summary::of_implants(&implants), &implants).await?;
        implant::require_passed(prepared, &implants)?;
        self.report.implants.clone_from(&implants);

        if !self.begin(Stage::Evaluate) {
            return Ok(());
        }
        store.fix_rulings(study).await?;
        let readings = evaluate::readings(&sources, &implants, &gate, study.self_assertion);
        let cells = match labeller.zip(judges) {
            Some((labeller, (_, judges))) => {
                self.read_fact(measured, &gate, &readings, &labeller, &judges.topic).await?
            }
            None => Some(self.read_marker(measured, &gate, &readings).await?),
        };

        let Some(cells) = cells.filter(|_| self.begin(Stage::Analyse)) else { return Ok(()) };
        let mut findings = self.analyse(&cells.frame, &gate)?;
        if summary::is_much_unjudged(&cells.of_fact) {
            findings.lower_confidence();
        }
        findings.caveats_mut().extend(
            cells
                .caveats
                .into_iter()
                .chain(impurity)
                .chain(summary::caveats(&registration, &implants)),
        );
        let basis = if labeller.is_some_and(|labeller| labeller.judge.is_rule()) {
            ", on rule-made labels"
        } else {
            ""
        };
        let verdict = tables::verdicts(&findings).swap_remove(0).verdict.id;
        self.found(Stage::Analyse, format!("{verdict}{basis}."), &findings).await?;
        self.report.round_reading =
            study.round.as_ref().map(|round| round.reading(&findings, &cells.of_fact));
        self.report.analysis = Some(findings);
        Ok(())
    }

    fn labeller(&self, judge: &'a Judge) -> Option<Labeller<'a>> {
        let study = &self.prepared.study;
        let (retry, reporter) = (*self.goal == Goal::Rejudge, Some(self.reporter));
        Some(Labeller {
            lab: self.computer.lab,
            account: &study.name,
            fact: study.fact()?,
            spending: &study.spending,
            judge,
            retry,
            reporter,
        })
    }

    async fn register(&self, gate: &GateOutcome, tasks: &Tasks<'_>) -> Result<Registration> {
        if let Some(registration) = &self.prepared.registration {
            return Ok(registration.clone());
        }
        let lab = self.computer.lab;
        let adapters = implant::adapters_at_hand(lab, self.prepared, tasks).await?;
        let registration = register::propose(lab, self.prepared, gate, &adapters).await?;
        require!(
            !matches!(self.goal, Goal::Register(seen) if *seen != registration.hash),
            "the study or its model has changed since you reviewed it, so nothing was registered; review it again"
        );
        lab.store.register(&registration, self.stored.version).await?;
        Ok(registration)
    }

    async fn read_marker(
        &mut self,
        measured: Measured<'_>,
        gate: &GateOutcome,
        readings: &[Reading<'_>],
    ) -> Result<Cells> {
        let (cells, rows) = evaluate::run(
            self.prepared,
            &mut self.computer,
            self.reporter,
            &measured,
            gate.records()[0],
            readings,
        )
        .await?;
        self.computer.lab.store.save_rows(&self.prepared.study.name, &rows).await?;
        self.found(Stage::Evaluate, summary::of_cells(&cells), &cells).await?;
        self.report.frame = cells.iter().map(serde_json::to_value).collect::<Result<_, _>>()?;
        let caveats = Vec::from_iter(summary::marker_caveat(&cells));
        Ok(Cells { frame: Frame::of_cells(&cells), of_fact: Vec::new(), caveats })
    }

    /// None if the run is to stop before the judge.
    async fn read_fact(
        &mut self,
        measured: Measured<'_>,
        gate: &GateOutcome,
        readings: &[Reading<'_>],
        labeller: &Labeller<'_>,
        topic: &Judge,
    ) -> Result<Option<Cells>> {
        let evaluated = fact::evaluate::run(
            self.prepared,
            &mut self.computer,
            self.reporter,
            &measured,
            gate,
            readings,
        )
        .await?;
        let personas = gate.stratified().map_or(&[][..], |gate| &gate.panel);
        let distances = block_in_place(|| covariates::distances(&measured, personas));
        drop(measured);
        let read = format!(
            "Read {}, with {}.",
            counted(evaluated.cells.len(), "cell"),
            counted(evaluated.trained.len(), "answer")
        );
        self.found(Stage::Evaluate, read, &distances).await?;
        if !self.begin(Stage::Judge) {
            return Ok(None);
        }
        let cells = fact::judge::run(&self.prepared.study, labeller, topic, evaluated).await?;
        self.found(Stage::Judge, summary::of_labels(&cells, labeller.judge), &cells).await?;
        self.report.frame = cells.iter().map(serde_json::to_value).collect::<Result<_, _>>()?;
        let caveats = summary::fact_caveats(&cells, labeller.judge).collect();
        let analysed = Vec::from_iter(
            cells.iter().filter(|cell| gate.stratified().is_some() || !cell.is_own()).cloned(),
        );
        Ok(Some(Cells { frame: Frame::of_fact_cells(&analysed), of_fact: cells, caveats }))
    }

    fn analyse(&self, frame: &Frame, gate: &GateOutcome) -> Result<Findings> {
        self.reporter.progress(Progress::busy("Computing the registered statistics"));
        let earlier = self.prepared.parent.iter().flat_map(|parent| parent.gate.contexts());
        let earlier = Vec::from_iter(earlier.cloned());
        let inherited = (1..gate.contexts().len()).contains(&earlier.len()).then_some(&earlier[..]);
        let plan = &fact::judge::analysis_plan(&self.prepared.study);
        Ok(block_in_place(|| match gate.stratified() {
            None => {
                matched::analyse(frame, plan, matched::Earlier { inherited, ..Default::default() })
                    .map(|found| Findings::Matched(Analysis { exploratory: false, ..found }.into()))
            }
            Some(_) => stratified::analyse(
                frame,
                plan,
                stratified::Extras { inherited, ..Default::default() },
            )
            .map(|found| {
                Findings::Stratified(StratifiedAnalysis { exploratory: false, ..found }.into())
            }),
        })?)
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
