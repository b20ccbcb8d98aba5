//! Ranks, regression, cross-validation and resampling. Knows nothing of studies.
//!
//! Results depend only on the data in the order given and on the seed, never on thread count.

mod agreement;
mod correction;
mod describe;
mod held_out;
mod inference;
mod left_out;
mod partial;
mod rank;
mod resample;
mod sample;
mod similarity;
mod sums;
mod tobit;
mod triangle;

pub use agreement::{Agreement, Rated};
pub use correction::{Audited, Corrected, ErrorRates, labels_to_halve};
pub use describe::{
    Moments, mean, median, pearson, quantile, sorted, standard_deviation, standard_error, terciles,
};
pub use held_out::{CrossValidation, Dealing, HeldOut};
pub use inference::{Inference, Undefined, correlation_p, critical_correlation, holm};
pub use left_out::{LeftOut, Score};
pub use partial::Ranked;
pub use rank::{ranks, spearman};
pub use resample::{Permutation, Resampling, bootstrap, permutations};
pub use sample::{Control, Levels, Sample};
pub use similarity::{cosine, gaussian_kl, gaussian_kl_in, kl_components};
pub use tobit::tobit_fit;
