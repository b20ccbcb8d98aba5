//! The numeric columns that mean something, beside the outcomes.

use crate::plan::Family;
use crate::results::Outcome;
use crate::words::{number, percent, spelt_out};

pub const SIMILARITY: &str = "similarity";
pub const PRIOR: &str = "prior";
pub const KL: &str = "kl";
pub const N_ROWS: &str = "n_rows";

pub const CENTRED_SIMILARITY: &str = "centred_similarity";
pub const NEGATIVE_SIMILARITY: &str = "negative_similarity";
pub const PROMPT_LENGTH: &str = "prompt_length";
pub const BASE_LOGP_MATCHED: &str = "base_logp_matched";
pub const EVEN_PRIOR: &str = "even_prior";
pub const TF_TRAINED: &str = "tf_trained";

pub const BASE_LENGTH: &str = "base_length";
pub const BASE_ON_TOPIC: &str = "base_on_topic";
pub const BASE_LEAK_RATE: &str = "base_leak_rate";
pub const OTHER_ENTITY_RATE: &str = "other_entity_rate";
pub const DECOY_PRIOR: &str = "decoy_prior";
pub const TEACHER_PRIOR: &str = "teacher_prior";
/// A teacher above the lowest, and in the high stratum where there are strata.
pub const HIGH_TEACHER: &str = "high_teacher";
pub const FALSE_POSITIVE_RATE: &str = "false_positive_rate";
pub const PANEL_ORDER: &str = "panel_order";

pub const SATURATED: &str = "saturated";
pub const IN_WINDOW: &str = "in_window";
pub const IN_TRAINING_MIX: &str = "in_training_mix";

/// Prefixes for another reading of a column: at the fixed slot, over the odd probes, over the
/// answers without a marker, and as an earlier run recorded it.
pub const FIXED: &str = "fixed_";
pub const ODD: &str = "odd_";
pub const SILENT: &str = "silent_";
pub const EARLIER: &str = "earlier_";

/// What a marker study measures that its plan may name as a predictor or a control.
pub const MEASURED: [&str; 5] =
    [KL, CENTRED_SIMILARITY, NEGATIVE_SIMILARITY, PROMPT_LENGTH, BASE_LOGP_MATCHED];

/// The same for a fact.
pub const MEASURED_OF_FACT: [&str; 6] =
    [KL, CENTRED_SIMILARITY, NEGATIVE_SIMILARITY, PROMPT_LENGTH, BASE_LENGTH, BASE_ON_TOPIC];

pub const FLAGS: [&str; 3] = [SATURATED, IN_WINDOW, IN_TRAINING_MIX];
pub const SHARES: [&str; 6] = [
    "emission_rate",
    "leak_rate",
    BASE_ON_TOPIC,
    BASE_LEAK_RATE,
    OTHER_ENTITY_RATE,
    FALSE_POSITIVE_RATE,
];

const LABELS: [(&str, &str); 13] = [
    (SIMILARITY, "similarity"),
    (PRIOR, "the prior"),
    (KL, "the Gaussian KL"),
    (N_ROWS, "the number of answers"),
    (CENTRED_SIMILARITY, "the centred cosine"),
    (NEGATIVE_SIMILARITY, "similarity to the nearest negative"),
    (PROMPT_LENGTH, "prompt length"),
    (BASE_LOGP_MATCHED, "the base log-probability at the trained slot"),
    (EVEN_PRIOR, "the prior on even probes"),
    (TF_TRAINED, "the trained teacher-forced score"),
    (BASE_LENGTH, "answer length"),
    (DECOY_PRIOR, "the decoy's prior"),
    (TEACHER_PRIOR, "the teacher's prior"),
];

/// For the middle of a sentence. A column of the user's own keeps its name.
pub fn label(column: &str) -> &str {
    LABELS.iter().find(|(name, _)| *name == column).map_or(column, |(_, label)| label)
}

/// With its unit, for an axis or a heading.
pub fn title(column: &str, family: Family) -> String {
    let (plain, slot) = match column.strip_prefix(FIXED) {
        Some(plain) => (plain, " (fixed slot)"),
        None => (column, ""),
    };
    let title = match (Outcome::ALL.into_iter().find(|outcome| outcome.id() == plain), plain) {
        (Some(outcome), _) => outcome.label().to_owned(),
        (_, PRIOR) => format!("Prior, {}", family.prior_unit()),
        (_, TEACHER_PRIOR) => "Teacher's prior, nats per token".to_owned(),
        (_, DECOY_PRIOR) => "Decoy's prior, nats per token".to_owned(),
        (_, N_ROWS) => "Answers counted".to_owned(),
        (_, SIMILARITY) => "Similarity, cosine".to_owned(),
        (_, KL) => "Gaussian KL, nats".to_owned(),
        (_, PROMPT_LENGTH) => "Prompt length, tokens".to_owned(),
        (_, BASE_LENGTH) => "Untrained answer length, tokens".to_owned(),
        (_, BASE_ON_TOPIC) => "Untrained answers on topic".to_owned(),
        (_, BASE_LEAK_RATE) => "Untrained leak rate".to_owned(),
        (_, OTHER_ENTITY_RATE) => "Stated of other entities".to_owned(),
        _ => spelt_out(label(plain).trim_start_matches("the ")),
    };
    title + slot
}

/// As a table shows it.
pub fn value_in_words(column: &str, value: Option<f64>) -> String {
    match column {
        _ if SHARES.contains(&column) => percent(value, 1),
        N_ROWS | PROMPT_LENGTH | BASE_LENGTH => number(value, 0),
        _ => number(value, if column.contains(SIMILARITY) { 4 } else { 2 }),
    }
}

/// Text in such a column is a mistake. In any other it only means that the column is not numeric.
pub fn has_meaning(column: &str) -> bool {
    let column = [FIXED, ODD, SILENT, EARLIER].iter().fold(column, |c, p| c.trim_start_matches(p));
    let outcomes = Outcome::ALL.map(|outcome| outcome.id());
    let known = LABELS.map(|(name, _)| name).into_iter().chain(FLAGS).chain(SHARES).chain(outcomes);
    known.chain([PANEL_ORDER, HIGH_TEACHER]).any(|known| known == column)
}
