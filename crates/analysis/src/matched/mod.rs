//! The analysis of a matched study: at fixed similarity, does the prior predict level or shift?

mod decision;
mod diagnostics;
mod overview;
mod prepare;
mod stability;
mod test;

use std::collections::BTreeMap;

use itertools::Itertools;

use spillway_study::InputError;
use spillway_study::columns::{PRIOR, SIMILARITY};
use spillway_study::plan::{AnalysisPlan, VerdictId};
use spillway_study::results::{Analysis, GateOutcome, Outcome, OutcomeStatistics, Verdict};

use self::decision::{Conclusion, classify, deciding};
use self::prepare::{Prepared, check_parent};
pub(crate) use self::test::Test;
use crate::evidence::{Coverage, Gaps, corrected, low_power};
use crate::frame::{Frame, Record, distinct, has, values};

type Outcomes = BTreeMap<Outcome, OutcomeStatistics>;

/// What came before the cells.
#[derive(Clone, Copy, Default)]
pub struct Earlier<'a> {
    /// Gives the panel, bands and windows, in place of the table's own columns.
    pub gate: Option<&'a GateOutcome>,
    /// The analysis of the panel that this one widens.
    pub parent: Option<&'a Analysis>,
    /// That panel's contexts, where its cells need no check.
    pub inherited: Option<&'a [String]>,
}

/// The verdict and the statistics that decide it, and nothing else. For simulations.
pub fn decide(table: &Frame, plan: &AnalysisPlan) -> Result<(Verdict, Outcomes), InputError> {
    let prepared = Prepared::new(table, plan, None)?;
    let (conclusion, _, verdict) = conclude(&prepared, plan)?;
    Ok((verdict, conclusion.outcomes))
}

fn conclude<'a>(
    Prepared { frame, family, own_panels, .. }: &Prepared,
    plan: &'a AnalysisPlan,
) -> Result<(Conclusion<'a>, Coverage, Verdict), InputError> {
    let rows = frame.rows();
    let outcomes = deciding(*family).map(Outcome::id).into_iter().filter(|id| has(&rows, id));
    let needed =
        outcomes.chain([SIMILARITY, PRIOR]).chain(plan.controls.iter().map(String::as_str));
    let coverage = Coverage::of(&rows, &Vec::from_iter(needed), *own_panels, plan)?;
    let conclusion = Conclusion::of(&rows, *family, "", plan);
    let mut verdict = coverage.qualify(conclusion.verdict(), VerdictId::Indeterminate);
    if verdict.row.is_some() && values(&rows, SIMILARITY).into_iter().all_equal() {
        let reason = "similarity does not vary, so nothing can be said of what it accounts for";
        verdict = Verdict::withheld(VerdictId::Indeterminate, reason);
    }
    Ok((conclusion, coverage, verdict))
}

/// Exploratory, until whoever registered the plan says otherwise.
pub fn analyse(
    table: &Frame,
    plan: &AnalysisPlan,
    earlier: Earlier,
) -> Result<Analysis, InputError> {
    let prepared = Prepared::new(table, plan, earlier.gate)?;
    if let Some(parent) = earlier.parent {
        // Without a gate, the parent's bands were thirds of its own cells.
        check_parent(if earlier.gate.is_some() { &prepared.frame } else { table }, parent)?;
    }
    let (rows, family, mut gaps) = (prepared.frame.rows(), prepared.family, Gaps::default());
    let (conclusion, coverage, verdict) = conclude(&prepared, plan)?;

    let mut outcomes = conclusion.outcomes.clone();
    for outcome in Outcome::ALL {
        let wanted = outcome.family() == family || has(&rows, outcome.id());
        if wanted && gaps.allows(outcome.name(), &rows, &[outcome.id()]) {
            let statistics = outcomes.entry(outcome).or_insert_with(|| {
                let (statistics, _) = Test::of_prior(outcome, plan).run(&rows);
                OutcomeStatistics {
                    effect: classify(outcome, &statistics, plan.procedure),
                    ..statistics
                }
            });
            add_diagnostics(statistics, &rows, outcome, plan);
        }
    }
    let inherited = earlier.parent.map(|parent| &parent.contexts[..]).or(earlier.inherited);
    let stability = match verdict.row {
        Some(_) => stability::checks(&rows, &conclusion, inherited, &mut gaps),
        None => {
            gaps.note("The verdict's stability", "there is no verdict");
            Vec::new()
        }
    };
    diagnostics::note_unsupported(&rows, family, &mut gaps);
    let diagnostics = overview::diagnostics(&rows, family, &mut gaps);

    let groups = coverage.groups;
    let caveats = [
        low_power(groups),
        coverage.caveat(),
        inherited.map(|contexts| {
            format!(
                "This is a second look, not a replication: it keeps the parent's {} contexts{}.",
                contexts.len(),
                if earlier.parent.is_some() {
                    ", on which the parent's statistics were found again"
                } else {
                    ""
                }
            )
        }),
        outcomes.keys().any(|outcome| outcome.family() != family).then(|| {
            "Families never pool verdicts, so only one family's outcomes decide this one."
                .to_owned()
        }),
    ];
    let flags = overview::flags(&rows, &diagnostics, &outcomes);
    Ok(Analysis {
        verdict,
        exploratory: true,
        behaviour: family,
        predictors: further_predictors(&rows, &outcomes, plan),
        outcomes,
        proxy: conclusion.proxy,
        stability,
        diagnostics,
        prior_terciles: overview::prior_terciles(&rows),
        cells: rows.len(),
        groups,
        sources: distinct(&rows, |row| &row.source).len(),
        contexts: distinct(&rows, |row| &row.context).into_iter().map(str::to_owned).collect(),
        caveats: caveats.into_iter().flatten().chain(flags).chain(prepared.notes.clone()).collect(),
        not_computed: gaps.0,
        plan: plan.clone(),
    })
}

/// The table with the bands that its analysis uses, so that they stay when cells are left out.
pub fn with_bands(table: &Frame, plan: &AnalysisPlan) -> Result<Frame, InputError> {
    let banded = Prepared::new(table, plan, None)?.frame.records;
    Ok(Frame::new(&table.name, [banded, table.keeping(Record::is_own).records].concat()))
}

fn add_diagnostics(
    to: &mut OutcomeStatistics,
    rows: &[&Record],
    outcome: Outcome,
    plan: &AnalysisPlan,
) {
    let mut gaps = Gaps::default();
    match to.partial_spearman {
        Some(_) => to.diagnostics = diagnostics::of(rows, outcome, plan, &mut gaps),
        None => gaps.note("Diagnostics", "there is no partial Spearman to vary"),
    }
    to.not_computed.extend(gaps.0);
}

/// Each named predictor with the prior held fixed too, Holm-corrected over them within an outcome.
fn further_predictors(
    rows: &[&Record],
    outcomes: &Outcomes,
    plan: &AnalysisPlan,
) -> BTreeMap<String, Outcomes> {
    let mut found: BTreeMap<String, Outcomes> = BTreeMap::new();
    for &outcome in outcomes.keys() {
        let given_prior = Test::of_prior(outcome, plan).given(PRIOR);
        let tested = plan
            .predictors
            .iter()
            .map(|predictor| Test { predictor, ..given_prior.clone() }.run(rows).0);
        let tested = Vec::from_iter(tested);
        let holm_ps = corrected(tested.iter().map(|s| s.partial_spearman.map(|rho| rho.p)));
        for ((predictor, mut statistics), p) in plan.predictors.iter().zip(tested).zip(holm_ps) {
            statistics.holm_p = p;
            statistics.effect = classify(outcome, &statistics, plan.procedure);
            found.entry(predictor.clone()).or_default().insert(outcome, statistics);
        }
    }
    found
}
