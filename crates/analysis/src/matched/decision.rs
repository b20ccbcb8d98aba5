use spillway_study::plan::{Confidence, DecisionRow, Effect, VerdictId};
use spillway_study::results::{Outcome, OutcomeStatistics, Verdict};

use super::{GROUPS_FOR_VERDICT, Outcomes, SHIFTS};

const SIGNIFICANCE: f64 = 0.05;

pub fn classify(outcome: Outcome, statistics: &OutcomeStatistics) -> Effect {
    let (Some(rho), Some(gain)) = (statistics.partial_spearman, statistics.delta_cv_r2) else {
        return Effect::Indeterminate;
    };
    if gain.ci95[0] <= 0.0 {
        // A useless predictor can earn a gain wholly below zero, so that counts as null too.
        return if rho.covers_zero() { Effect::Null } else { Effect::Indeterminate };
    }
    // A shift's sign must be confirmed by its pinned fit.
    let confirmation = if SHIFTS.contains(&outcome) { statistics.pinned_fit } else { Some(rho) };
    match confirmation.filter(|_| statistics.holm_p.unwrap_or(rho.p) < SIGNIFICANCE) {
        Some(fit) if fit.estimate > 0.0 && rho.estimate > 0.0 => Effect::Positive,
        Some(fit) if fit.estimate < 0.0 && rho.estimate < 0.0 => Effect::Negative,
        _ => Effect::Indeterminate,
    }
}

pub fn verdict(outcomes: &Outcomes, table: &[DecisionRow]) -> Verdict {
    let none = |text: String| Verdict {
        id: VerdictId::Indeterminate,
        text,
        max_confidence: Confidence::Low,
        row: None,
    };
    let level = &outcomes[&Outcome::TrainedLogp];
    if level.groups < GROUPS_FOR_VERDICT {
        return none(format!(
            "There is no verdict: the cells come from {} groups, and {GROUPS_FOR_VERDICT} are needed.",
            level.groups
        ));
    }
    let level = match level.effect {
        Effect::Negative => Effect::Indeterminate,
        effect => effect,
    };
    let [logp, margin] = SHIFTS.map(|shift| &outcomes[&shift]);
    let ends_below = |bar: f64| {
        [logp, margin]
            .iter()
            .all(|shift| shift.partial_spearman.is_some_and(|rho| rho.ci95[1] < bar))
    };
    let fired = table.iter().enumerate().find(|(_, row)| {
        let conditions =
            [(row.level, level), (row.logp_shift, logp.effect), (row.margin_shift, margin.effect)];
        conditions.into_iter().all(|(wanted, found)| wanted.is_none_or(|wanted| wanted == found))
            && row.upper_limit_below.is_none_or(ends_below)
    });
    match fired {
        Some((index, row)) => Verdict {
            id: row.verdict,
            text: row.text.clone(),
            max_confidence: row.max_confidence,
            row: Some(index),
        },
        None => none("There is no verdict: no row of the decision table matches.".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use spillway_study::plan::matched_table;
    use spillway_study::results::Estimate;

    use super::*;

    /// An outcome's statistics from its intervals for ρ and for the gain, ρ's p and the fit's sign.
    type Case = ([f64; 2], [f64; 2], f64, Option<f64>);
    const PLUS: Case = ([0.3, 0.6], [0.05, 0.2], 0.001, Some(1.0));
    const MINUS: Case = ([-0.6, -0.3], [0.05, 0.2], 0.001, Some(-1.0));
    const NULL: Case = ([-0.1, 0.1], [-0.05, 0.02], 0.8, Some(1.0));
    const WIDE_NULL: Case = ([-0.1, 0.3], [-0.05, -0.01], 0.4, Some(1.0));
    const NO_GAIN: Case = ([0.1, 0.4], [0.0, 0.1], 0.01, Some(1.0));
    const FIT_DISAGREES: Case = ([0.3, 0.6], [0.05, 0.2], 0.001, Some(-1.0));
    const FIT_FAILED: Case = ([0.3, 0.6], [0.05, 0.2], 0.001, None);
    const NOT_SIGNIFICANT: Case = ([0.01, 0.6], [0.05, 0.2], 0.07, Some(1.0));

    fn decide(cases: [Case; 3], groups: usize) -> VerdictId {
        let outcomes = [Outcome::TrainedLogp, SHIFTS[0], SHIFTS[1]].into_iter().zip(cases);
        let outcomes = outcomes.map(|(outcome, (rho, gain, p, fit))| {
            let estimate = |ci95: [f64; 2]| Estimate {
                estimate: (ci95[0] + ci95[1]) / 2.0,
                ci95,
                p,
                p_is_bound: false,
            };
            let mut statistics = OutcomeStatistics {
                cells: 100,
                groups,
                partial_spearman: Some(estimate(rho)),
                holm_p: None,
                delta_cv_r2: Some(estimate(gain)),
                delta_cv_r2_range: None,
                pinned_fit: fit.map(|slope| estimate([slope; 2])),
                effect: Effect::Null,
                not_computed: Vec::new(),
            };
            statistics.effect = classify(outcome, &statistics);
            (outcome, statistics)
        });
        verdict(&outcomes.collect(), &matched_table()).id
    }

    #[test]
    fn every_row_of_the_table_is_reached_by_what_it_describes() {
        use VerdictId::*;
        for (cases, expected) in [
            ([NO_GAIN, PLUS, PLUS], Indeterminate),
            ([MINUS, PLUS, PLUS], Indeterminate),
            ([NULL, PLUS, PLUS], PriorNotReproduced),
            ([PLUS, NULL, NULL], SimilaritySuffices),
            ([PLUS, NULL, WIDE_NULL], Underpowered),
            ([PLUS, PLUS, NULL], SoftmaxCompression),
            ([PLUS, PLUS, PLUS], OverlapTerm),
            ([PLUS, MINUS, PLUS], HeadroomArtefact),
            ([PLUS, NO_GAIN, MINUS], HeadroomArtefact),
            ([PLUS, NULL, PLUS], MarginOnly),
            ([PLUS, FIT_DISAGREES, PLUS], Indeterminate),
            ([PLUS, FIT_FAILED, PLUS], Indeterminate),
            ([PLUS, NOT_SIGNIFICANT, PLUS], Indeterminate),
        ] {
            assert_eq!(decide(cases, 8), expected, "{cases:?}");
        }
        assert_eq!(decide([PLUS, PLUS, PLUS], 7), Indeterminate);
    }
}
