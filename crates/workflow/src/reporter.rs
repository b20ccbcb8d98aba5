use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use spillway_prompt::Report;
use spillway_store::{Store, now};
use spillway_study::view::{CellGrid, RunState, Trace};
use spillway_study::words::counted;
use spillway_study::{Progress, Stage};
use spillway_worker::Pace;
use tokio::sync::{Notify, OwnedMutexGuard, oneshot};

const SAVE_INTERVAL: Duration = Duration::from_millis(300);

pub enum Event<'a> {
    Progress(&'a Progress),
    /// A stage is over, and found this.
    Found(Stage, &'a str),
    Note(&'a str),
}

pub type Observer = Arc<dyn Fn(Event) + Send + Sync>;

/// Tells the caller how a run is going, and the database too, where pages look.
pub struct Reporter {
    observer: Observer,
    latest: Mutex<Latest>,
    cancel: Notify,
}

#[derive(Default)]
struct Latest {
    stage: Option<Stage>,
    progress: Progress,
    pace: Pace,
    trace: Trace,
    /// A queued run's turn at the device, which is empty while it has given way.
    turn: Option<Option<OwnedMutexGuard<()>>>,
}

impl Reporter {
    pub fn new(observer: Observer) -> Arc<Self> {
        let progress = Progress::busy("Checking the study against its model");
        let latest = Mutex::new(Latest { progress, ..Latest::default() });
        Arc::new(Self { observer, latest, cancel: Notify::new() })
    }

    fn latest(&self) -> MutexGuard<'_, Latest> {
        self.latest.lock().expect("nothing panics while it is held")
    }

    pub fn hold(&self, turn: OwnedMutexGuard<()>) {
        self.latest().turn = Some(Some(turn));
    }

    pub fn give_way(&self) -> Option<OwnedMutexGuard<()>> {
        self.latest().turn.as_mut()?.take()
    }

    pub fn has_given_way(&self) -> bool {
        matches!(self.latest().turn, Some(None))
    }

    pub fn stage(&self) -> Option<Stage> {
        self.latest().stage
    }

    pub fn state(&self) -> RunState {
        let latest = self.latest();
        RunState::Running { stage: latest.stage, progress: latest.progress.clone() }
    }

    pub fn trace(&self) -> Trace {
        self.latest().trace.clone()
    }

    pub fn log(&self, line: String) {
        self.latest().trace.log.push((now(), line));
    }

    pub fn begin(&self, stage: Stage) {
        let mut latest = self.latest();
        (latest.stage, latest.progress) = (Some(stage), Progress::busy("Starting"));
    }

    pub fn progress(&self, progress: Progress) {
        let progress = self.latest().pace.estimate(progress);
        (self.observer)(Event::Progress(&progress));
        let Progress { activity, total, unit, .. } = &progress;
        if *activity != self.latest().progress.activity {
            self.log(if *total == 0 {
                activity.clone()
            } else {
                format!(
                    "{activity}: {}",
                    match unit.strip_suffix('s') {
                        Some(noun) => counted(*total as usize, noun),
                        None => format!("{total} {unit}"),
                    }
                )
            });
        }
        self.latest().progress = progress;
    }

    /// A line that the terminal shows too.
    pub fn note(&self, line: &str) {
        (self.observer)(Event::Note(line));
        self.log(line.to_owned());
    }

    pub fn found(&self, stage: Stage, summary: &str) {
        (self.observer)(Event::Found(stage, summary));
        self.log(summary.to_owned());
    }

    /// `unanswered` are places in the grid's rows. What is answered at the first call was reused.
    pub fn fill_grid(&self, empty: &CellGrid, unanswered: &mut dyn Iterator<Item = usize>) {
        let mut answered =
            vec![empty.probes; empty.sources.iter().map(|(_, contexts)| contexts.len()).sum()];
        unanswered.for_each(|place| answered[place / empty.probes] -= 1);
        let reused = answered.iter().map(|&rows| rows == empty.probes).collect();
        let grid = &mut self.latest().trace.grid;
        grid.get_or_insert_with(|| CellGrid { reused, ..empty.clone() }).answered = answered;
    }

    pub fn downloads(self: &Arc<Self>) -> Report {
        let reporter = self.clone();
        Arc::new(move |progress| reporter.progress(progress))
    }

    /// Gives None, and drops the work, once the run is cancelled.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.cancel.notified() => None,
            outcome = work => Some(outcome),
        }
    }

    /// Runs `work`, and meanwhile saves the state now and then.
    pub async fn saving<T>(
        self: &Arc<Self>,
        store: &Store,
        run: i64,
        work: impl Future<Output = T>,
    ) -> T {
        let (reporter, store) = (self.clone(), store.clone());
        let (stop, mut stopped) = oneshot::channel::<()>();
        let saver = tokio::spawn(async move {
            while tokio::time::timeout(SAVE_INTERVAL, &mut stopped).await.is_err() {
                // A fault of the database stops the run when it saves something that matters.
                if let Ok(false) = store.report_run(run, &reporter.state(), &reporter.trace()).await
                {
                    reporter.cancel.notify_one();
                }
            }
        });
        let outcome = work.await;
        // Waited for, so that no late save overwrites the run's final state.
        drop(stop);
        let _ = saver.await;
        outcome
    }
}
