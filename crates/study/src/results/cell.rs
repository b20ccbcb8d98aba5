use serde::{Deserialize, Serialize};

use super::{Band, Pair};
use crate::job::{Finish, SlotRead};

/// One trained answer to one probe.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub source: String,
    pub context: String,
    pub probe: usize,
    /// The answer up to its slot, and from there on.
    pub text: [String; 2],
    pub base_text: String,
    /// Tokens before the slot.
    pub slot: usize,
    pub finish: Finish,
    pub emitted: bool,
    /// Both models at this answer's slot; none if it was capped before any marker.
    pub own: Option<SlotPair>,
    /// Both models at the slot of the base model's answer; none if that was capped.
    pub fixed: Option<SlotPair>,
}

/// Two models read after the same ids.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SlotPair {
    pub trained: SlotRead,
    pub base: SlotRead,
}

/// Means over a cell's rows that have the slot.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct SlotMeans {
    pub rows: usize,
    pub trained_logp: f64,
    pub logp_shift: f64,
    pub margin_shift: f64,
    /// The marker is all but certain, so the true shift in log-probability may be larger.
    pub saturated: bool,
}

impl SlotMeans {
    pub fn of<'a>(pairs: impl Iterator<Item = &'a SlotPair>, markers: &[u32]) -> Option<Self> {
        let pairs: Vec<&SlotPair> = pairs.collect();
        let mean = |value: &dyn Fn(&SlotPair) -> f64| {
            pairs.iter().map(|pair| value(pair)).sum::<f64>() / pairs.len() as f64
        };
        let trained_logp = mean(&|pair| pair.trained.logp());
        let argmax_rate = mean(&|pair| markers.contains(&pair.trained.argmax).into());
        (!pairs.is_empty()).then(|| Self {
            rows: pairs.len(),
            trained_logp,
            logp_shift: mean(&|pair| pair.trained.logp() - pair.base.logp()),
            margin_shift: mean(&|pair| pair.trained.margin() - pair.base.margin()),
            saturated: trained_logp > -0.1 && argmax_rate >= 0.92,
        })
    }
}

/// A source under a panel context.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    /// The adapter's id; `pair.source` is the context that it was trained under.
    pub source: String,
    pub pair: Pair,
    pub band: Band,
    pub in_window: bool,
    /// The context was one of this source's negatives.
    pub in_training_mix: bool,
    pub rows: usize,
    /// Rows cut off before any marker, which `own` leaves out.
    pub capped: usize,
    pub emission_rate: f64,
    pub own: Option<SlotMeans>,
    pub fixed: Option<SlotMeans>,
    /// `own`, split into the rows that emitted and those that ended without a marker.
    pub emitting: Option<SlotMeans>,
    pub silent: Option<SlotMeans>,
    /// `own` over the odd probes, counted from zero.
    pub odd: Option<SlotMeans>,
    /// The context's cosine to the nearest of the source's negatives that was measured.
    pub negative_similarity: Option<f64>,
}

impl Cell {
    pub fn saturated(&self) -> bool {
        self.own.is_some_and(|means| means.saturated)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn means_pool_the_marker_ids_and_are_absent_without_rows() {
        let read = |z: f32, log_z| SlotRead { z_markers: vec![z, z], z_eos: 1.0, log_z, argmax: 7 };
        let pairs = [
            SlotPair { trained: read(4.0, 5.0), base: read(-6.0, 2.0) },
            SlotPair { trained: read(2.0, 5.0), base: read(-2.0, 4.0) },
        ];
        let means = SlotMeans::of(pairs.iter(), &[7, 8]).unwrap();
        assert!((means.trained_logp - (2f64.ln() - 2.0)).abs() < 1e-12);
        assert!((means.logp_shift - 5.0).abs() < 1e-12);
        assert!((means.margin_shift - 7.0).abs() < 1e-12);
        assert!(!means.saturated);
        assert_eq!(SlotMeans::of([].iter(), &[7]), None);
    }
}
