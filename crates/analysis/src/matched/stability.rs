//! Whether the verdict holds on other views of the cells.

use std::collections::BTreeSet;

use spillway_stats::mean;
use spillway_study::columns::{FIXED, IN_TRAINING_MIX, IN_WINDOW};
use spillway_study::plan::{Family, VerdictId};
use spillway_study::results::Stability;

use super::decision::{Conclusion, deciding};
use super::test::Test;
use crate::evidence::{Gaps, needs};
use crate::frame::{Record, distinct, filter};

/// The verdict on a view, and the view's cells.
type Found = Result<(VerdictId, usize), String>;

/// `inherited` are the contexts of the round that this one widens.
pub fn checks(
    rows: &[&Record],
    main: &Conclusion,
    inherited: Option<&[String]>,
    gaps: &mut Gaps,
) -> Vec<Stability> {
    let verdict = main.verdict().id;
    let on = |view: &[&Record], prefix: &str| -> Found {
        if view.len() == rows.len() && prefix.is_empty() {
            return Err("that would leave out no cell".to_owned());
        }
        Ok((Conclusion::of(view, main.family, prefix, main.plan).fired()?.id, view.len()))
    };
    let without =
        |contexts: BTreeSet<&str>| on(&filter(rows, |r| !contexts.contains(&*r.context)), "");

    let mut found: Vec<(&str, Found)> = Vec::new();
    if main.family == Family::Marker {
        let level = format!("{FIXED}{}", deciding(main.family)[0].id());
        found.push(("At the fixed slot", needs(rows, &[&level]).and_then(|()| on(rows, FIXED))));
    }
    let in_window =
        needs(rows, &[IN_WINDOW]).and_then(|()| on(&filter(rows, |r| r.is(IN_WINDOW)), ""));
    let trained_on = distinct(&filter(rows, |row| row.is(IN_TRAINING_MIX)), |row| &row.context);
    let unseen = needs(rows, &[IN_TRAINING_MIX]).and_then(|()| without(trained_on));
    found.extend([
        ("On in-window cells only", in_window),
        ("With sources resampled", over_sources(rows, main).map(|id| (id, rows.len()))),
        ("Across fold assignments", across_assignments(main).map(|id| (id, rows.len()))),
        ("Without contexts from the training mix", unseen),
    ]);
    if let Some(inherited) = inherited {
        let new_alone = without(inherited.iter().map(String::as_str).collect());
        found.push(("On this round's new contexts alone", new_alone));
    }

    let checks = found.into_iter().filter_map(|(check, found)| {
        let (id, cells) = gaps.keep(format!("The verdict {}", check.to_lowercase()), found)?;
        Some(Stability { check: check.to_owned(), cells, verdict: id, holds: id == verdict })
    });
    checks.collect()
}

/// With each partial Spearman's interval and p taken over the sources instead of the groups.
fn over_sources(rows: &[&Record], main: &Conclusion) -> Result<VerdictId, String> {
    let mut other = main.clone();
    for (&outcome, statistics) in &mut other.outcomes {
        let test = Test::of_prior(outcome, main.plan);
        let rho = statistics.partial_spearman.map(|_| test.over_sources(&test.usable(rows)));
        statistics.partial_spearman = rho.transpose()?;
    }
    Ok(other.classified().fired()?.id)
}

/// Moves each gain's interval as far as one fold assignment departs from the mean of them all.
/// Gives the first verdict that differs, if any does.
fn across_assignments(main: &Conclusion) -> Result<VerdictId, String> {
    let verdict = main.fired()?.id;
    let assignments = main.gain_by_assignment.values().map(Vec::len).max().unwrap_or_default();
    let mut verdicts = (0..assignments).map(|assignment| {
        let mut other = main.clone();
        for (outcome, statistics) in &mut other.outcomes {
            let gains = &main.gain_by_assignment[outcome];
            let departure =
                gains.get(assignment).zip(mean(gains)).map_or(0.0, |(own, all)| own - all);
            statistics
                .delta_cv_r2
                .iter_mut()
                .for_each(|gain| gain.ci95 = gain.ci95.map(|end| end + departure));
        }
        other.classified().verdict().id
    });
    Ok(verdicts.find(|other| *other != verdict).unwrap_or(verdict))
}
