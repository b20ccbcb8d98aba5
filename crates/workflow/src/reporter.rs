use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use spillway_prompt::Report;
use spillway_store::Store;
use spillway_study::view::RunState;
use spillway_study::{Progress, Stage};
use spillway_worker::Pace;
use tokio::sync::oneshot;

const SAVE_INTERVAL: Duration = Duration::from_millis(300);

pub enum Event<'a> {
    Progress(&'a Progress),
    /// A stage is over, and found this.
    Found(Stage, &'a str),
}

pub type Observer = Arc<dyn Fn(Event) + Send + Sync>;

/// Tells the caller how a run is going, and the database too, where pages look.
pub struct Reporter {
    pub observer: Observer,
    latest: Mutex<(Option<Stage>, Progress)>,
    pace: Mutex<Pace>,
}

impl Reporter {
    pub fn new(observer: Observer) -> Arc<Self> {
        let latest = Mutex::new((None, Progress::busy("Checking the study against its model")));
        Arc::new(Self { observer, latest, pace: Mutex::default() })
    }

    fn latest(&self) -> MutexGuard<'_, (Option<Stage>, Progress)> {
        self.latest.lock().expect("nothing panics while it is held")
    }

    pub fn stage(&self) -> Option<Stage> {
        self.latest().0
    }

    pub fn state(&self) -> RunState {
        let (stage, progress) = self.latest().clone();
        RunState::Running { stage, progress }
    }

    pub fn begin(&self, stage: Stage) {
        *self.latest() = (Some(stage), Progress::busy("Starting"));
    }

    pub fn progress(&self, progress: Progress) {
        let progress = self.pace.lock().expect("pacing does not panic").estimate(progress);
        (self.observer)(Event::Progress(&progress));
        self.latest().1 = progress;
    }

    pub fn downloads(self: &Arc<Self>) -> Report {
        let reporter = self.clone();
        Arc::new(move |progress| reporter.progress(progress))
    }

    /// Runs `work`, and meanwhile saves the state now and then.
    pub async fn saving<T>(
        self: &Arc<Self>,
        store: &Store,
        study: &str,
        work: impl Future<Output = T>,
    ) -> T {
        let (reporter, store, study) = (self.clone(), store.clone(), study.to_owned());
        let (stop, mut stopped) = oneshot::channel::<()>();
        let saver = tokio::spawn(async move {
            while tokio::time::timeout(SAVE_INTERVAL, &mut stopped).await.is_err() {
                // A fault of the database stops the run when it saves something that matters.
                let _ = store.set_run_state(&study, &reporter.state()).await;
            }
        });
        let outcome = work.await;
        // Waited for, so that no late save overwrites the run's final state.
        drop(stop);
        let _ = saver.await;
        outcome
    }
}
