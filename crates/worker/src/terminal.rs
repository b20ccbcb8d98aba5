use std::io::{IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use spillway_study::Progress;

/// How often progress is written when stderr is a file or a pipe.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// Estimates the time left from how an activity has gone so far.
#[derive(Default)]
pub struct Pace {
    start: Option<(Progress, Instant)>,
}

impl Pace {
    pub fn estimate(&mut self, mut progress: Progress) -> Progress {
        match &self.start {
            Some((first, since))
                if first.activity == progress.activity && first.done <= progress.done =>
            {
                let (gained, seconds) = (progress.done - first.done, since.elapsed().as_secs_f64());
                let left = progress.total.saturating_sub(progress.done);
                progress.per_second =
                    (gained > 0 && seconds > 1.0).then(|| gained as f64 / seconds);
                progress.seconds_left = progress.per_second.map(|rate| left as f64 / rate);
            }
            _ => self.start = Some((progress.clone(), Instant::now())),
        }
        progress
    }
}

/// Progress on stderr: a bar on a terminal, and otherwise a line now and then.
pub struct ProgressLine {
    bar: ProgressBar,
    last_logged: Mutex<Option<(String, Instant)>>,
}

impl Default for ProgressLine {
    fn default() -> Self {
        let style = ProgressStyle::with_template("{bar:24.cyan/dim} {wide_msg}")
            .expect("the template is valid");
        let bar = ProgressBar::new(1).with_style(style.progress_chars("━╸─"));
        Self { bar, last_logged: Mutex::default() }
    }
}

impl ProgressLine {
    pub fn show(&self, progress: &Progress) {
        let text = match progress.count_in_words() {
            count if count.is_empty() => progress.activity.clone(),
            count => format!("{}: {count}", progress.activity),
        };
        if std::io::stderr().is_terminal() {
            self.bar.set_length(progress.total.max(1));
            self.bar.set_position(progress.done);
            self.bar.set_message(text);
            return;
        }
        let mut last = self.last_logged.lock().expect("logging does not panic");
        if last.as_ref().is_none_or(|(activity, at)| {
            *activity != progress.activity || at.elapsed() > LOG_INTERVAL
        }) {
            say(&text);
            *last = Some((progress.activity.clone(), Instant::now()));
        }
    }

    /// Writes a line that stays.
    pub fn note(&self, line: &str) {
        self.bar.suspend(|| say(line));
    }

    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }
}

/// Unlike `eprintln!`, this does not panic when the terminal has gone, which would leave pods billing.
pub fn say(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}
