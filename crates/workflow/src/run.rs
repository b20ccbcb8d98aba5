use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::Serialize;
use spillway_analysis::{Frame, Gate, matched};
use spillway_dispatch::Local;
use spillway_study::plan::Family;
use spillway_study::results::{Analysis, Registration};
use spillway_study::view::{RunReport, RunState};
use spillway_study::{Progress, Stage, require};
use tokio::task::block_in_place;

use crate::Lab;
use crate::compute::Computer;
use crate::prepare::{Prepared, StudyFile};
use crate::reporter::{Event, Observer, Reporter};
use crate::stages::{evaluate, implant, measure, register, summary};

pub struct RunOptions {
    pub until: Stage,
    pub executor: Local,
    pub observer: Observer,
}

impl Lab {
    /// Runs a study, or resumes it: every stage runs again, and the cache spares it the work.
    pub async fn run(&self, path: &Path, options: RunOptions) -> Result<RunReport> {
        let file = StudyFile::read(path)?;
        let (name, path) = (&file.study.name, file.path.to_string_lossy());
        let _lock = self.claim(name).await?;
        let registration = self.store.registration(name).await?;
        let reporter = Reporter::new(options.observer.clone());

        // A stored study is replaced only by a version that has passed every check.
        let downloads = reporter.downloads();
        let prepare = || register::prepare(self, &file, registration.as_ref(), &downloads);
        let checked = match self.store.definition(name).await? {
            Some(_) => Some(prepare().await?),
            None => None,
        };
        self.store.save_study(&file.study, &path, &reporter.state()).await?;

        let work = async {
            let prepared = match checked {
                Some(prepared) => prepared,
                None => prepare().await?,
            };
            let computer = Computer::new(self, name, &prepared.job, options.executor, &reporter)?;
            let report = RunReport { study: name.clone(), ..RunReport::default() };
            let mut run = Run {
                lab: self,
                prepared: &prepared,
                reporter: &reporter,
                computer,
                until: options.until,
                report,
            };
            let outcome = run.stages(registration.clone()).await;
            run.report.shards_computed = run.computer.shards_computed;
            let closed = run.computer.close().await;
            outcome.and(closed).map(|()| run.report)
        };
        let outcome = reporter.saving(&self.store, name, work).await;
        let state = match &outcome {
            Ok(report) if report.gate.as_ref().is_some_and(|gate| !gate.is_open()) => {
                RunState::GateFailed
            }
            Ok(_) => RunState::Finished { stage: options.until },
            Err(error) => RunState::Failed { stage: reporter.stage(), error: format!("{error:#}") },
        };
        let saved = self.store.set_run_state(name, &state).await;
        outcome.and_then(|report| saved.map(|()| report))
    }

    async fn claim(&self, study: &str) -> Result<File> {
        let lock = self.run_lock(study)?;
        // A page that asks whether the study is running holds the lock for an instant.
        for _ in 0..10 {
            if lock.try_lock().is_ok() {
                return Ok(lock);
            }
            tokio::time::sleep(Duration::from_millis(30)).await;
        }
        bail!("another process is already running the study `{study}`")
    }
}

struct Run<'a> {
    lab: &'a Lab,
    prepared: &'a Prepared,
    reporter: &'a Arc<Reporter>,
    computer: Computer<'a>,
    until: Stage,
    report: RunReport,
}

impl Run<'_> {
    async fn stages(&mut self, registration: Option<Registration>) -> Result<()> {
        let (prepared, store) = (self.prepared, &self.lab.store);
        let study = &prepared.study;

        self.begin(Stage::Measure);
        let (measurement, base_answers) = measure::run(prepared, &mut self.computer).await?;
        self.found(Stage::Measure, summary::of_measurement(prepared, &measurement), &measurement)
            .await?;
        self.report.warnings.clone_from(&measurement.warnings);

        if !self.begin(Stage::Select) {
            return Ok(());
        }
        let gate = match &registration {
            Some(registration) => registration.gate.clone(),
            None => {
                require!(
                    !measurement.pairs.is_empty(),
                    "no candidate has a prior; raise model.max_new_tokens so that answers can end"
                );
                let gate = Gate { family: Family::Marker, plan: &study.gate };
                block_in_place(|| gate.select(&measurement.pairs))?
            }
        };
        store.record_gate_attempt(&study.name, &study.gate, &gate).await?;
        self.found(Stage::Select, gate.summary(), &gate).await?;
        self.report.gate = Some(gate.clone());

        if !gate.is_open() || !self.begin(Stage::Register) {
            return Ok(());
        }
        let registration = match registration {
            Some(registration) => registration,
            None => register::run(self.lab, prepared, &mut self.computer, &gate).await?,
        };
        self.found(Stage::Register, summary::of_registration(&registration), &registration.hash)
            .await?;
        self.report.registration_hash = Some(registration.hash.0);

        if !self.begin(Stage::Implant) {
            return Ok(());
        }
        let (implants, own_rows) =
            implant::run(self.lab, prepared, &mut self.computer, &base_answers).await?;
        store.save_rows(&study.name, &own_rows).await?;
        // Saved even if a check failed, so that the page can show the answers behind it.
        self.found(Stage::Implant, summary::of_implants(&implants), &implants).await?;
        implant::require_passed(prepared, &implants)?;
        self.report.implants.clone_from(&implants);

        if !self.begin(Stage::Evaluate) {
            return Ok(());
        }
        store.fix_dropped(&study.name, registration.round, &prepared.dropped()).await?;
        let (cells, rows) = evaluate::run(
            self.lab,
            prepared,
            &mut self.computer,
            &base_answers,
            &measurement,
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
        self.reporter.progress(Progress::busy("Computing the registered statistics"));
        let frame = Frame::of_cells(&cells);
        let analysis =
            block_in_place(|| matched::analyse(&frame, &study.analysis, Default::default()))?;
        let mut analysis = Analysis { exploratory: false, ..analysis };
        analysis.caveats.extend(summary::caveats(
            &gate,
            &implants,
            &cells,
            registration.cells_already_computed,
        ));
        self.found(Stage::Analyse, format!("{}.", analysis.verdict.id.label()), &analysis).await?;
        self.report.analysis = Some(analysis);
        Ok(())
    }

    /// False if the run is to stop short of this stage.
    fn begin(&self, stage: Stage) -> bool {
        if stage <= self.until {
            self.reporter.begin(stage);
        }
        stage <= self.until
    }

    async fn found(
        &mut self,
        stage: Stage,
        summary: String,
        result: &(impl Serialize + Sync),
    ) -> Result<()> {
        self.lab.store.save_stage(&self.prepared.study.name, stage, &summary, result).await?;
        (self.reporter.observer)(Event::Found(stage, &summary));
        self.report.stages.push((stage, summary));
        Ok(())
    }
}
