//! From statistics to effects, and from effects to the verdict.

use std::collections::BTreeMap;

use spillway_stats::spearman;
use spillway_study::columns::TF_TRAINED;
use spillway_study::plan::{AnalysisPlan, Effect, Family, Procedure, VerdictId};
use spillway_study::results::{Outcome, OutcomeStatistics, Proxy, Verdict};

use super::test::Test;
use crate::evidence::{SIGNIFICANCE, corrected, enough_groups};
use crate::frame::{Record, has, paired};

const PROXY_THRESHOLD: f64 = 0.4;
const LEAST_PROXY_CELLS: usize = 5;

/// The outcomes behind the decision table's three columns: the level, then the shifts.
pub fn deciding(family: Family) -> [Outcome; 3] {
    match family {
        Family::Marker => [Outcome::TrainedLogp, Outcome::LogpShift, Outcome::MarginShift],
        Family::Fact => [Outcome::LeakRate, Outcome::TfShift, Outcome::TfShift],
    }
}

/// All that a verdict rests on.
#[derive(Clone)]
pub struct Conclusion<'a> {
    pub plan: &'a AnalysisPlan,
    pub family: Family,
    pub outcomes: BTreeMap<Outcome, OutcomeStatistics>,
    pub gain_by_assignment: BTreeMap<Outcome, Vec<f64>>,
    pub proxy: Option<Proxy>,
}

impl<'a> Conclusion<'a> {
    /// Tests the prior on those of the deciding outcomes that the rows have under this prefix.
    pub fn of(rows: &[&Record], family: Family, prefix: &'a str, plan: &'a AnalysisPlan) -> Self {
        let (mut outcomes, mut gain_by_assignment) = (BTreeMap::new(), BTreeMap::new());
        for outcome in deciding(family) {
            let test = Test { prefix, ..Test::of_prior(outcome, plan) };
            if has(rows, &test.column()) && !outcomes.contains_key(&outcome) {
                let (statistics, gains) = test.run(rows);
                outcomes.insert(outcome, statistics);
                gain_by_assignment.insert(outcome, gains);
            }
        }
        let proxy = (family == Family::Fact && outcomes.len() == 2).then(|| proxy(rows, plan));
        Self { plan, family, outcomes, gain_by_assignment, proxy }.classified()
    }

    /// Sets Holm's p and the effect from the statistics as they stand.
    pub fn classified(mut self) -> Self {
        let shifts = [Outcome::LogpShift, Outcome::MarginShift];
        let p = |shift| Some(self.outcomes.get(&shift)?.partial_spearman?.p);
        let holm_ps = BTreeMap::from_iter(shifts.into_iter().zip(corrected(shifts.map(p))));
        for (outcome, statistics) in &mut self.outcomes {
            statistics.holm_p = holm_ps.get(outcome).copied().flatten();
            statistics.effect = classify(*outcome, statistics, self.plan.procedure);
        }
        self
    }

    pub fn verdict(&self) -> Verdict {
        self.fired().unwrap_or_else(|reason| Verdict::withheld(VerdictId::Indeterminate, &reason))
    }

    pub fn fired(&self) -> Result<Verdict, String> {
        let columns = deciding(self.family);
        let level = self.statistics(columns[0])?;
        enough_groups(level.groups)?;
        let effect =
            |outcome| self.outcomes.get(&outcome).map_or(Effect::Indeterminate, |s| s.effect);
        let mut effects = columns.map(effect);
        if effects[0] == Effect::Negative {
            effects[0] = Effect::Indeterminate;
        }
        let ends_below = |bar: f64| {
            let upper = |shift| Some(self.outcomes.get(shift)?.partial_spearman?.ci95[1]);
            columns[1..].iter().all(|shift| upper(shift).is_some_and(|limit| limit < bar))
        };
        let valid = self.proxy.as_ref().map(|proxy| proxy.valid);
        let fired = self.plan.decision_table.iter().enumerate().find(|(_, row)| {
            let mut conditions =
                [row.level, row.logp_shift, row.margin_shift].into_iter().zip(effects);
            conditions.all(|(wanted, found)| wanted.is_none_or(|wanted| wanted == found))
                && row.upper_limit_below.is_none_or(ends_below)
                && row.proxy_valid.is_none_or(|wanted| Some(wanted) == valid)
        });
        let (index, row) = fired.ok_or("no row of the decision table matches")?;

        // The table speaks of statistics that disagree, not of ones that are missing.
        if row.verdict == VerdictId::Indeterminate {
            let consulted = if effects[0] == Effect::Positive { 3 } else { 1 };
            for &outcome in &columns[..consulted] {
                if let Some(gap) = self.statistics(outcome)?.not_computed.first() {
                    return Err(format!(
                        "{} could not be tested. {gap}",
                        outcome.name().to_lowercase()
                    ));
                }
            }
        }
        let mut text = row.text.clone();
        if row.verdict == VerdictId::ProxyInvalid {
            text += &format!(" The prior's effect on the leak rate is: {}.", level.effect.label());
        }
        Ok(Verdict { id: row.verdict, text, max_confidence: row.max_confidence, row: Some(index) })
    }

    fn statistics(&self, outcome: Outcome) -> Result<&OutcomeStatistics, String> {
        self.outcomes.get(&outcome).ok_or_else(|| format!("there are no `{}` values", outcome.id()))
    }
}

pub fn classify(outcome: Outcome, statistics: &OutcomeStatistics, procedure: Procedure) -> Effect {
    let (Some(rho), Some(gain)) = (statistics.partial_spearman, statistics.delta_cv_r2) else {
        return Effect::Indeterminate;
    };
    if enough_groups(statistics.groups).is_err() {
        return Effect::Indeterminate;
    }
    if gain.ci95[0] <= 0.0 {
        // A useless predictor can earn a gain wholly below zero, which is no less a null.
        let no_gain = gain.covers_zero() || procedure == Procedure::Standard;
        return if no_gain && rho.covers_zero() { Effect::Null } else { Effect::Indeterminate };
    }
    // A shift's sign must be confirmed by its pinned fit.
    let confirmation = if outcome.is_shift() { statistics.pinned_fit } else { Some(rho) };
    match confirmation.filter(|_| statistics.holm_p.unwrap_or(rho.p) < SIGNIFICANCE) {
        Some(fit) if fit.estimate > 0.0 && rho.estimate > 0.0 => Effect::Positive,
        Some(fit) if fit.estimate < 0.0 && rho.estimate < 0.0 => Effect::Negative,
        _ => Effect::Indeterminate,
    }
}

/// The shift is close to minus the prior, so the standard procedure prefers the trained level.
fn proxy(rows: &[&Record], plan: &AnalysisPlan) -> Proxy {
    let by_level = plan.procedure == Procedure::Standard && has(rows, TF_TRAINED);
    let column = if by_level { TF_TRAINED } else { Outcome::TfShift.id() };
    let [score, leak] = paired(rows, [column, Outcome::LeakRate.id()]);
    let spearman = spearman(&score, &leak).filter(|_| leak.len() >= LEAST_PROXY_CELLS);
    let valid = spearman.is_some_and(|rho| rho > PROXY_THRESHOLD);
    Proxy { column: column.to_owned(), spearman, threshold: PROXY_THRESHOLD, valid }
}

#[cfg(test)]
mod tests {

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
    const ONLY_BEFORE_HOLM: Case = ([0.01, 0.6], [0.05, 0.2], 0.03, Some(1.0));

    fn decide(cases: [Case; 3], groups: usize, procedure: Procedure) -> VerdictId {
        let outcomes = deciding(Family::Marker).into_iter().zip(cases);
        let outcomes = outcomes.map(|(outcome, (rho, gain, p, fit))| {
            let estimate = |ci95: [f64; 2]| Estimate {
                estimate: (ci95[0] + ci95[1]) / 2.0,
                ci95,
                p,
                p_is_bound: false,
                bootstrap_mean: None,
            };
            let statistics = OutcomeStatistics {
                cells: 100,
                groups,
                partial_spearman: Some(estimate(rho)),
                holm_p: None,
                delta_cv_r2: Some(estimate(gain)),
                delta_cv_r2_range: None,
                pinned_fit: fit.map(|slope| estimate([slope; 2])),
                cv_r2: None,
                diagnostics: Vec::new(),
                effect: Effect::Null,
                not_computed: Vec::new(),
            };

            (outcome, statistics)
        });
        let (plan, outcomes) =
            (&AnalysisPlan { procedure, ..Default::default() }, outcomes.collect());
        let (family, gain_by_assignment) = (Family::Marker, BTreeMap::new());
        Conclusion { plan, family, outcomes, gain_by_assignment, proxy: None }
            .classified()
            .verdict()
            .id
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
            ([PLUS, ONLY_BEFORE_HOLM, NULL], Indeterminate),
            ([ONLY_BEFORE_HOLM, PLUS, NULL], SoftmaxCompression),
        ] {
            assert_eq!(decide(cases, 8, Procedure::Standard), expected, "{cases:?}");
        }
        assert_eq!(decide([PLUS, PLUS, PLUS], 7, Procedure::Standard), Indeterminate);
        // As published, a gain wholly below zero is no null.
        assert_eq!(decide([PLUS, NULL, WIDE_NULL], 8, Procedure::Published), Indeterminate);
    }
}
