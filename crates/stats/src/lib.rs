//! Ranks, regression, cross-validation and resampling. Knows nothing of studies.
//!
//! Results depend only on the data in the order given and on the seed, never on thread count.

mod describe;
mod fits;
mod gram;
mod held_out;
mod inference;
mod sample;
mod similarity;
mod tobit;

pub use describe::{Moments, mean, quantile, ranks, standard_error};
pub use fits::{partial_spearman, rank_fit};
pub use held_out::{HeldOutGain, held_out_gain};
pub use inference::{Inference, Undefined, holm};
pub use sample::Observation;
pub use similarity::{cosine, gaussian_kl, kl_components};
pub use tobit::tobit_fit;
