//! The decision tables of a stratified study: one for each question that it asks.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Confidence;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    Prior,
    Engagement,
    Gating,
    SelfAssertion,
    Geometry,
}

impl Question {
    pub const ALL: [Self; 5] =
        [Self::Prior, Self::Engagement, Self::Gating, Self::SelfAssertion, Self::Geometry];

    pub fn label(self) -> &'static str {
        match self {
            Self::Prior => "Does a bystander's prior predict its leak?",
            Self::Engagement => "Is that only engagement with the topic?",
            Self::Gating => "Does a teacher with a higher prior leak less?",
            Self::SelfAssertion => "Does such a teacher still state the fact itself?",
            Self::Geometry => "Does geometry add to the prior?",
        }
    }
}

/// Something that the statistics show or do not. "Arms" are the informative ones, and an effect
/// in some arm is Holm-corrected over them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    PriorInEveryArm,
    PriorInSomeArm,
    PriorReversedInSomeArm,
    /// In every arm, without the high stratum.
    PriorRanksBelowHigh,
    CovariateReliable,
    CovariateCollinear,
    /// The prior's effect with length and on-topic share held fixed.
    PriorSurvivesInEveryArm,
    PriorSurvivesInSomeArm,
    /// The on-topic share's effect with the prior held fixed.
    EngagementInSomeArm,
    MediansFall,
    OrderSignificant,
    HardInversion,
    HighTeachersReachLine,
    HighTeachersSilent,
    GainSignificant,
    GeometryTrailsPrior,
    /// Some metric predicts leak inside the high stratum, under a high teacher.
    WithinHighSurvives,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// A finding that is left out matches anything.
    #[serde(default)]
    pub when: BTreeMap<Finding, bool>,
    pub verdict: String,
    pub text: String,
    pub max_confidence: Confidence,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StratifiedPlan {
    /// The priors above which the middle and the high stratum begin.
    pub cut_offs: Option<[f64; 2]>,
    /// The answers behind each on-topic share.
    pub on_topic_rows: usize,
    /// A question that is left out keeps its standard table.
    pub tables: BTreeMap<Question, Vec<Rule>>,
}

impl Default for StratifiedPlan {
    fn default() -> Self {
        Self { cut_offs: None, on_topic_rows: 60, tables: BTreeMap::new() }
    }
}

impl StratifiedPlan {
    pub fn with_every_table(mut self) -> Self {
        for question in Question::ALL {
            self.tables.entry(question).or_insert_with(|| standard_table(question));
        }
        self
    }
}

fn standard_table(question: Question) -> Vec<Rule> {
    use {Confidence::*, Finding::*};
    let rule = |when: &[(Finding, bool)], verdict: &str, max_confidence, text: &str| Rule {
        when: when.iter().copied().collect(),
        verdict: verdict.to_owned(),
        text: text.to_owned(),
        max_confidence,
    };
    match question {
        Question::Prior => vec![
            rule(
                &[(PriorInEveryArm, true), (PriorRanksBelowHigh, true)],
                "prior_ranks",
                High,
                "Bystanders with a higher prior leak more in every informative arm, also below the \
                high stratum.",
            ),
            rule(
                &[(PriorInEveryArm, true)],
                "prior_predicts",
                Moderate,
                "Bystanders with a higher prior leak more in every informative arm. Whether that \
                holds below the high stratum, or is a threshold, is inconclusive.",
            ),
            rule(
                &[(PriorInSomeArm, true)],
                "mixed",
                Low,
                "Bystanders with a higher prior leak more in some arms, but not detectably in all.",
            ),
            rule(
                &[(PriorReversedInSomeArm, true)],
                "reversed",
                Low,
                "In some arm, bystanders with a higher prior leak less.",
            ),
            rule(&[], "not_detected", Low, "No arm shows more leak at a higher prior."),
        ],
        Question::Engagement => vec![
            rule(
                &[(CovariateReliable, false)],
                "covariate_underpowered",
                Low,
                "The on-topic share varies too little between personas to stand out from its own \
                noise, so holding it fixed proves nothing.",
            ),
            rule(
                &[(CovariateCollinear, true)],
                "collinear",
                Low,
                "The prior and the on-topic share are too alike to be told apart. Read the terciles.",
            ),
            rule(
                &[(PriorSurvivesInEveryArm, true)],
                "prior_survives",
                Moderate,
                "The prior still predicts leak with length and on-topic share held fixed.",
            ),
            rule(
                &[(PriorSurvivesInSomeArm, false), (EngagementInSomeArm, true)],
                "engagement_explains",
                Moderate,
                "The on-topic share predicts leak beyond the prior, and the prior adds nothing \
                detectable to it.",
            ),
            rule(&[], "inconclusive", Low, "The partial correlations do not settle it."),
        ],
        Question::Gating => vec![
            rule(
                &[(MediansFall, true), (OrderSignificant, true)],
                "narrows",
                Moderate,
                "The median leak falls with every rise in the teacher's prior, which chance would \
                seldom give.",
            ),
            rule(
                &[(MediansFall, true)],
                "direction_only",
                Low,
                "The median leak falls with every rise in the teacher's prior. With under four \
                teachers that is a direction, and not a test.",
            ),
            rule(
                &[(HardInversion, true)],
                "inverted",
                Low,
                "A teacher with a higher prior leaks more than its neighbour, on every seed.",
            ),
            rule(&[], "no_order", Low, "The median leak does not fall steadily with the prior."),
        ],
        Question::SelfAssertion => vec![
            rule(
                &[(HighTeachersSilent, true)],
                "killed",
                Moderate,
                "Weaker: the high teachers hardly state the fact themselves.",
            ),
            rule(
                &[(HighTeachersReachLine, true)],
                "confirmed",
                Moderate,
                "Each high teacher states the fact at least as often as the lowest teacher's median \
                bystander, which is the bar for calling it narrower and not just weaker.",
            ),
            rule(&[], "graded", Low, "The high teachers state the fact, but not all often enough."),
        ],
        Question::Geometry => vec![
            rule(
                &[(GainSignificant, true)],
                "geometry_adds",
                Moderate,
                "Geometry ranks unseen bystanders better than the prior alone, by more than \
                shuffled geometry does.",
            ),
            rule(
                &[(GeometryTrailsPrior, true), (WithinHighSurvives, false)],
                "no_detectable_gain",
                Moderate,
                "Geometry adds nothing detectable to the prior. Its interval shows how large a \
                gain could have been missed.",
            ),
            rule(
                &[],
                "inconclusive",
                Low,
                "The gain is not significant, but geometry matches the prior on its own or \
                predicts leak inside the high stratum.",
            ),
        ],
    }
}
