use serde::{Deserialize, Serialize};

/// What the registered statistics say about the prior's effect on one outcome.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Positive,
    Negative,
    Null,
    Indeterminate,
}

impl Effect {
    pub fn label(self) -> &'static str {
        match self {
            Self::Positive => "positive",
            Self::Negative => "negative",
            Self::Null => "none detected",
            Self::Indeterminate => "unclear",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VerdictId {
    Indeterminate,
    PriorNotReproduced,
    SimilaritySuffices,
    Underpowered,
    SoftmaxCompression,
    OverlapTerm,
    HeadroomArtefact,
    MarginOnly,
    ProxyInvalid,
}

impl VerdictId {
    pub fn label(self) -> &'static str {
        match self {
            Self::Indeterminate => "Indeterminate",
            Self::PriorNotReproduced => "Prior effect not reproduced",
            Self::SimilaritySuffices => "Similarity suffices",
            Self::Underpowered => "Underpowered",
            Self::SoftmaxCompression => "Softmax compression",
            Self::OverlapTerm => "Overlap term",
            Self::HeadroomArtefact => "Headroom artefact",
            Self::MarginOnly => "Margin only",
            Self::ProxyInvalid => "Proxy invalid",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confidence {
    Low,
    Moderate,
    High,
}

impl Confidence {
    pub fn label(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Moderate => "moderate",
            Self::High => "high",
        }
    }
}

/// A condition that is left out matches anything. A fact's one shift fills both shift columns.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DecisionRow {
    pub level: Option<Effect>,
    pub logp_shift: Option<Effect>,
    pub margin_shift: Option<Effect>,
    /// Both shifts' partial Spearman intervals must end below this.
    pub upper_limit_below: Option<f64>,
    /// Matches only a fact, by whether its teacher-forced score tracks its leak rate.
    pub proxy_valid: Option<bool>,
    pub verdict: VerdictId,
    pub text: String,
    /// The most that a report may claim.
    pub max_confidence: Confidence,
}

pub fn matched_table() -> Vec<DecisionRow> {
    use {Confidence::*, VerdictId::*};
    let (any, plus, minus) = (None, Some(Effect::Positive), Some(Effect::Negative));
    let (null, unclear) = (Some(Effect::Null), Some(Effect::Indeterminate));
    let row = |[level, logp_shift, margin_shift]: [_; 3], verdict, max_confidence, text: &str| {
        let (upper_limit_below, text) = (None, text.to_owned());
        DecisionRow {
            level,
            logp_shift,
            margin_shift,
            upper_limit_below,
            proxy_valid: None,
            verdict,
            text,
            max_confidence,
        }
    };
    let headroom = "The prior predicts where the behaviour ends up, but contexts with a high prior \
        moved less. That points to a lack of headroom, not to what lets the behaviour spread.";
    vec![
        DecisionRow {
            proxy_valid: Some(false),
            ..row(
                [any, any, any],
                ProxyInvalid,
                Low,
                "The teacher-forced score does not track the leak rate, so the shift says nothing \
                about leakage.",
            )
        },
        row(
            [unclear, any, any],
            Indeterminate,
            Low,
            "The data show neither a clear rise nor a null in where the behaviour ends up as the \
            prior grows, so its effect on the shifts is not interpreted.",
        ),
        row(
            [null, any, any],
            PriorNotReproduced,
            Moderate,
            "At matched similarity, no effect of the prior on where the behaviour ends up was \
            detected. Check first how wide the interval is, and the panel's range of priors.",
        ),
        DecisionRow {
            upper_limit_below: Some(0.2),
            ..row(
                [plus, null, null],
                SimilaritySuffices,
                High,
                "The prior predicts where the behaviour ends up. No effect on how far training moved \
                it was detected beyond similarity, and a positive one of 0.2 or more is ruled out.",
            )
        },
        row(
            [plus, null, null],
            Underpowered,
            Low,
            "The prior predicts where the behaviour ends up. No effect on how far training moved it \
            was detected, but the panel is too small to rule one out.",
        ),
        row(
            [plus, plus, null],
            SoftmaxCompression,
            Moderate,
            "The prior predicts the shift in log-probability but not in the margin, so the \
            softmax explains it and no further term is needed.",
        ),
        row(
            [plus, plus, plus],
            OverlapTerm,
            High,
            "Training moved the behaviour further in contexts that already favoured it. \
            Predicting leakage needs a term for that overlap beside similarity.",
        ),
        row([plus, minus, any], HeadroomArtefact, Moderate, headroom),
        row([plus, any, minus], HeadroomArtefact, Moderate, headroom),
        row(
            [plus, null, plus],
            MarginOnly,
            Moderate,
            "The prior predicts how far training moved the marker's margin over ending the turn, \
            but not its log-probability.",
        ),
        row(
            [any, any, any],
            Indeterminate,
            Low,
            "The prior predicts where the behaviour ends up, but the statistics for the shifts \
            disagree. Report both.",
        ),
    ]
}
