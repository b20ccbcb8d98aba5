//! Runs that pages ask for. They wait in the database, and the server gives them each executor in turn.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use spillway_store::{LiveRun, StoredStudy};
use spillway_study::view::{Goal, RunReport, RunState, RunView, Trace};
use spillway_study::{Stage, input_error, lint, require};
use tokio::sync::OwnedMutexGuard;

use crate::Lab;
use crate::prepare::Prepared;
use crate::reporter::Reporter;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

fn busy(study: &str) -> anyhow::Error {
    anyhow::anyhow!("another process is already running the study `{study}`")
}

impl Lab {
    pub async fn enqueue(&self, name: &str, goal: Goal) -> Result<()> {
        let study = self.stored(name).await?.study;
        lint(&study)?;
        self.executor_of(name).await?.check_worker()?;
        let round = study.round_number();
        // Only a review of its hash may freeze a study from a page.
        let would_freeze =
            !matches!(goal, Goal::Register(_)) && goal.last_stage() >= Stage::Register;
        let is_registered = self.store.registration(name, Some(round)).await?.is_some();
        require!(is_registered || !would_freeze, "register the study before you run it");
        self.notice_interruptions().await?;
        let added = self.store.add_run(name, round, &goal, &RunState::Queued).await?;
        Ok(added.map(drop).ok_or(input_error!("this study already has a run, going or queued"))?)
    }

    /// Also one that another process is running.
    pub async fn cancel(&self, name: &str) -> Result<()> {
        self.store.ask_to_cancel(name).await
    }

    pub async fn runs(&self, name: &str) -> Result<Vec<RunView>> {
        self.notice_interruptions().await?;
        self.store.runs(name).await
    }

    /// Never returns.
    pub async fn work_through_queue(self) {
        if let Err(error) = self.resume_relabelling().await {
            eprintln!("error: {error:#}");
        }
        loop {
            if let Err(error) = self.run_next().await {
                eprintln!("error: {error:#}");
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    async fn run_next(&self) -> Result<()> {
        for run in
            self.store.live_runs().await?.into_iter().filter(|run| run.state == RunState::Queued)
        {
            let turn = self.workers.turn(&self.placement(&run.study).await?.executor);
            if let Ok(turn) = turn.try_lock_owned() {
                return self.start(run, turn).await;
            }
        }
        Ok(())
    }

    async fn start(
        &self,
        LiveRun { id, study, round, goal, .. }: LiveRun,
        turn: OwnedMutexGuard<()>,
    ) -> Result<()> {
        let Some(lock) = self.claim(&study).await? else { return Ok(()) };
        let (reporter, stored) = (Reporter::new(Arc::new(|_| ())), self.stored(&study).await?);
        if stored.study.round_number() != round {
            self.store.ask_to_cancel(&study).await?;
        }
        if self.store.report_run(id, &reporter.state(), &Trace::default()).await? {
            let lab = self.clone();
            reporter.hold(turn);
            // In a task of its own, so that a panic ends one run and not the queue.
            tokio::spawn(async move {
                // How it ended is stored, for its page to show.
                let executor = lab.executor_of(&study).await;
                let _ = lab.carry_out(id, &stored, &goal, &reporter, None, executor).await;
                drop(lock);
            });
        }
        Ok(())
    }

    /// Runs a study without queueing it, under the lock from [`Self::claim_idle`].
    pub(crate) async fn run_at_once(
        &self,
        stored: &StoredStudy,
        goal: Goal,
        reporter: &Arc<Reporter>,
        checked: Option<Prepared>,
    ) -> Result<RunReport> {
        let study = &stored.study;
        let id =
            self.store.add_run(&study.name, study.round_number(), &goal, &reporter.state()).await?;
        self.carry_out(
            id.ok_or_else(|| busy(&study.name))?,
            stored,
            &goal,
            reporter,
            checked,
            self.default_executor(),
        )
        .await
    }

    /// Fails if the study has a run, going or queued.
    pub(crate) async fn claim_idle(&self, study: &str) -> Result<File> {
        let lock = self.claim(study).await?;
        let lock = lock.ok_or_else(|| busy(study))?;
        let is_queued = self.store.live_runs().await?.iter().any(|run| run.study == study);
        anyhow::ensure!(
            !is_queued,
            "the study `{study}` has a run queued, which `spillway serve` will start, or let you cancel"
        );
        Ok(lock)
    }

    /// None if another process is running the study.
    async fn claim(&self, study: &str) -> Result<Option<File>> {
        let lock = self.run_lock(study)?;
        // A page that asks whether the study is running holds the lock for an instant.
        for _ in 0..10 {
            if lock.try_lock().is_ok() {
                self.store.mark_interrupted(study).await?;
                return Ok(Some(lock));
            }
            tokio::time::sleep(Duration::from_millis(30)).await;
        }
        Ok(None)
    }

    /// Marks the runs whose processes have gone.
    pub(crate) async fn notice_interruptions(&self) -> Result<()> {
        for run in self.store.live_runs().await?.iter().filter(|run| run.state != RunState::Queued)
        {
            let lock = self.run_lock(&run.study)?;
            if lock.try_lock_shared().is_ok() {
                self.store.mark_interrupted(&run.study).await?;
            }
        }
        Ok(())
    }
}
