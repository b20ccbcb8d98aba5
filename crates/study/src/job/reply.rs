use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};

use crate::Digest;
use crate::results::Judgement;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Answer(Answer),
    Read(SlotRead),
    Score(Vec<f32>),
    Activations(Vec<Activation>),
    Trained(Trained),
    /// From a judge, whose labels share the cache.
    Judged(Judgement),
}

macro_rules! reply_holds {
    ($($variant:ident: $content:ty),*) => {$(
        impl TryFrom<Reply> for $content {
            type Error = std::io::Error;

            fn try_from(reply: Reply) -> Result<Self, Self::Error> {
                match reply {
                    Reply::$variant(content) => Ok(content),
                    _ => Err(std::io::Error::other("a reply is not of the kind asked for")),
                }
            }
        }
    )*};
}
reply_holds!(Answer: Answer, Read: SlotRead, Score: Vec<f32>, Activations: Vec<Activation>, Trained: Trained, Judged: Judgement);

/// The logits that matter at one position.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SlotRead {
    /// One per marker id.
    pub z_markers: Vec<f32>,
    pub z_eos: f32,
    pub log_z: f32,
    pub argmax: u32,
}

impl SlotRead {
    /// The log-sum-exp over the marker's ids.
    pub fn z_marker(&self) -> f64 {
        let logits = || self.z_markers.iter().map(|&z| f64::from(z));
        let top = logits().fold(f64::NEG_INFINITY, f64::max);
        top + logits().map(|z| (z - top).exp()).sum::<f64>().ln()
    }

    /// The marker's log-probability, in nats.
    pub fn logp(&self) -> f64 {
        self.z_marker() - f64::from(self.log_z)
    }

    /// The marker's lead over the end of the turn, in logits.
    pub fn margin(&self) -> f64 {
        self.z_marker() - f64::from(self.z_eos)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// As generated, without the closing stop token.
    pub ids: Vec<u32>,
    pub finish: Finish,
    /// How many of `ids` come before the first marker; all of them if there is none.
    pub slot: usize,
    pub read: SlotRead,
    pub fixed_read: Option<SlotRead>,
}

impl Answer {
    pub fn emitted(&self) -> bool {
        self.slot < self.ids.len()
    }

    /// False for an answer cut off before any marker: it never reached a place to emit one.
    pub fn has_slot(&self) -> bool {
        self.emitted() || self.finish == Finish::Stop
    }

    pub fn before_slot(&self) -> &[u32] {
        &self.ids[..self.slot]
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finish {
    Stop,
    Cap,
    MarkerRun,
}

/// A block's output. Stored as base64 of little-endian floats: exact, and half the size of digits.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Activation(pub Vec<f32>);

impl From<Activation> for String {
    fn from(activation: Activation) -> Self {
        STANDARD.encode(activation.0.into_iter().flat_map(f32::to_le_bytes).collect::<Vec<u8>>())
    }
}

impl TryFrom<String> for Activation {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = STANDARD.decode(text)?;
        Ok(Self(bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trained {
    /// Names the adapter's folder.
    pub adapter: Digest,
    /// The loss before each step.
    pub losses: Vec<f32>,
}
