//! What a worker is asked and what it answers. Only token ids: a worker has no tokenizer.

mod reply;

use serde::{Deserialize, Serialize};

pub use reply::{Activation, Answer, Finish, Reply, SlotRead, Trained};

use crate::{Digest, Dtype, Location, Recipe};

/// Raise this when a change to the engine moves results by more than rounding.
pub const NUMERICS_VERSION: u32 = 1;
/// The layout of a job folder and its files.
pub const JOB_FORMAT: u32 = 2;

/// That of every answer that is not greedy.
pub const SAMPLING_TEMPERATURE: f32 = 0.7;

/// What all shards of a job share.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub format: u32,
    pub numerics: u32,
    /// A hub id at a commit, or an absolute folder.
    pub model: Location,
    pub model_hash: Digest,
    pub dtype: Dtype,
    pub tokens: TokenRoles,
}

impl Job {
    /// The cache key of a task: all that its result depends on, and no name or place.
    pub fn key(&self, adapter: Option<&Digest>, task: &impl Serialize) -> Digest {
        Digest::of(&(self.numerics, &self.model_hash, self.dtype, &self.tokens, adapter, task))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TokenRoles {
    /// Every id that counts as the marker. The first is the one trained.
    pub markers: Vec<u32>,
    /// The marker's rival in margins.
    pub eos: u32,
    /// Every id that ends an answer.
    pub stops: Vec<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Answer(Ask),
    /// The slot after these ids.
    Read {
        ids: Vec<u32>,
    },
    /// The log-probability of each token of `completion`.
    Score {
        prompt: Vec<u32>,
        completion: Vec<u32>,
    },
    /// These blocks' outputs at the last token.
    Activations {
        prompt: Vec<u32>,
        layers: Vec<usize>,
    },
}

/// An answer, read at its own slot.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ask {
    pub prompt: Vec<u32>,
    pub cap: usize,
    /// Ends an answer that has collapsed into this many markers in a row.
    pub marker_run: Option<usize>,
    /// Another answer up to its slot, after which to read as well.
    pub fixed: Option<Vec<u32>>,
    /// With one, the tokens are drawn at random instead of greedily.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Train {
    pub recipe: Recipe,
    pub seed: u64,
    pub rows: Vec<TrainingRow>,
}

/// Prompt, answer and ending follow each other. Only the ending carries cross-entropy,
/// and only the answer the KL term.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TrainingRow {
    pub prompt: Vec<u32>,
    pub answer: Vec<u32>,
    pub ending: Vec<u32>,
}

/// The unit that is computed, kept or redone as a whole.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shard {
    Requests { adapter: Option<Digest>, requests: Vec<(Digest, Request)> },
    Train { key: Digest, task: Train },
}

impl Shard {
    pub fn adapter(&self) -> Option<&Digest> {
        match self {
            Self::Requests { adapter, .. } => adapter.as_ref(),
            Self::Train { .. } => None,
        }
    }

    /// Requests, or optimiser steps.
    pub fn size(&self) -> u64 {
        match self {
            Self::Requests { requests, .. } => requests.len() as u64,
            Self::Train { task, .. } => task.recipe.steps(task.rows.len()) as u64,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ShardResult {
    pub replies: Vec<(Digest, Reply)>,
    pub seconds: f64,
}

impl ShardResult {
    /// The adapters that it made.
    pub fn adapters(&self) -> impl Iterator<Item = &Digest> {
        self.replies.iter().filter_map(|(_, reply)| match reply {
            Reply::Trained(trained) => Some(&trained.adapter),
            _ => None,
        })
    }
}
