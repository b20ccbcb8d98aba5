use serde::{Deserialize, Serialize};

use crate::judging::JudgeQuote;
use crate::{Digest, Progress, Stage};

/// What a run is asked to reach.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    /// Up to the gate, so that nothing is frozen.
    Measure,
    /// Up to the registration, which must have the hash that the researcher saw.
    Register(Digest),
    /// Up to a stage, registering on the way if need be.
    Until(Stage),
    /// To the verdict, paying again for the answers whose judging failed.
    Rejudge,
}

impl Goal {
    pub fn last_stage(&self) -> Stage {
        match self {
            Self::Measure => Stage::Select,
            Self::Register(_) => Stage::Register,
            Self::Until(stage) => *stage,
            Self::Rejudge => Stage::Analyse,
        }
    }
}

/// Without a stage, the study was still being checked against its model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum RunState {
    Queued,
    Running {
        stage: Option<Stage>,
        progress: Progress,
    },
    /// Its process ended without a word.
    Interrupted {
        stage: Option<Stage>,
    },
    Cancelled {
        stage: Option<Stage>,
    },
    Failed {
        stage: Option<Stage>,
        error: String,
    },
    /// It ran as far as it was asked to, or to a gate that failed.
    Finished {
        stage: Stage,
    },
}

impl RunState {
    pub fn without_progress(self) -> Self {
        match self {
            Self::Running { stage, .. } => Self::Running { stage, progress: Progress::default() },
            other => other,
        }
    }

    pub fn is_live(&self) -> bool {
        matches!(self, Self::Queued | Self::Running { .. })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunView {
    pub id: i64,
    pub round: u32,
    pub goal: Goal,
    pub asked_at: String,
    pub state: RunState,
    /// The studies whose runs come first, if it is queued.
    pub behind: Vec<String>,
    #[serde(flatten)]
    pub trace: Trace,
}

/// What a run has done so far.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    /// Each line with its time.
    pub log: Vec<(String, String)>,
    pub grid: Option<CellGrid>,
}

/// How far each cell has been read. Its lists run through the contexts for each source in turn.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CellGrid {
    /// Each with its contexts.
    pub sources: Vec<(String, Vec<String>)>,
    pub probes: usize,
    pub answered: Vec<usize>,
    /// The cell was whole in the cache when the run came to it.
    pub reused: Vec<bool>,
}

/// What a run would cost.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Quote {
    pub study: String,
    pub candidates: usize,
    pub cells: usize,
    /// Rows from the base model, and how many of them are cached.
    pub base_rows: usize,
    pub base_rows_cached: usize,
    pub trained_rows: usize,
    pub trained_rows_cached: usize,
    pub adapters_to_train: usize,
    /// If every answer that is not cached runs to its cap.
    pub seconds_at_most: f64,
    /// If they are as long as the base model's cached answers, where there are any.
    pub seconds_likely: Option<f64>,
    pub dollars: f64,
    /// For a fact. Answers that are yet to be made are all taken to differ.
    pub judging: Option<JudgeQuote>,
    /// The price and the cap, if it runs on one.
    pub pod: Option<String>,
}

impl Quote {
    /// Each line with its label.
    pub fn in_words(&self) -> [(&'static str, String); 6] {
        let most = crate::duration_in_words(self.seconds_at_most);
        let time = match self.seconds_likely.map(crate::duration_in_words) {
            _ if self.seconds_at_most == 0.0 => "none: all is cached".to_owned(),
            Some(likely) => format!("about {likely}, and up to {most}"),
            None => format!("up to {most}"),
        };
        let money = match (self.judging.as_ref().map(JudgeQuote::in_words), self.pod.clone()) {
            (Some(judging), Some(pod)) => format!("{pod}; for judging, {judging}"),
            (judging, pod) => judging.or(pod).unwrap_or(crate::words::dollars(self.dollars)),
        };
        [
            ("Cells", format!("{}, from {} candidates", self.cells, self.candidates)),
            ("Base rows", format!("{} ({} cached)", self.base_rows, self.base_rows_cached)),
            (
                "Trained rows",
                format!("{} ({} cached)", self.trained_rows, self.trained_rows_cached),
            ),
            ("To train", crate::words::counted(self.adapters_to_train, "adapter")),
            ("Time on this CPU", time),
            ("Money", money),
        ]
    }
}
