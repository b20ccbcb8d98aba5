//! Each arm's leak, and the prior against it.

use std::collections::BTreeMap;

use rayon::prelude::*;
use spillway_stats::{Resampling, mean, median};
use spillway_study::columns::{IN_TRAINING_MIX, OTHER_ENTITY_RATE, PRIOR};
use spillway_study::plan::{Finding, Procedure};
use spillway_study::results::{Arm, Diagnostic, Estimate, Reading, Seed};

use super::correlation::{Correlation, correct, is_positive, survives_holm};
use super::panel::{HIGH, LEAK, PRIOR_LESS_DECOY, RAW_LEAK, pool, pooled_leak, seed};
use super::{Findings, View};
use crate::evidence::{Gaps, clusters};
use crate::frame::{Record, distinct, filter, grouped, has, values};

/// An arm is informative if this share of its bystanders leak more than `LEAKING`.
const INFORMATIVE: f64 = 0.3;
pub const LEAKING: f64 = 0.01;
/// As published, a smaller ρ that is not significant is weak, and not just underpowered.
const UNDERPOWERED: f64 = 0.2;

pub const SEED_MEANS: &str = "prior";
const WITHOUT_HIGH: &str = "without_high";

pub type Arms = BTreeMap<String, Arm>;

pub fn describe(view: &View, gaps: &mut Gaps) -> Arms {
    let shared = view.shared_panel();
    let shared_median = |rows: &[&Record]| {
        median(values(&filter(rows, |row| shared.contains(&*row.context)), LEAK))
    };
    let mut arms = Arms::new();
    for (name, rows) in view.arms() {
        let (cells, own) =
            (filter(&view.cells, |r| r.arm == name), filter(&view.own, |r| r.arm == name));
        let by_seed = grouped(&cells, seed).into_iter().map(|(seed, cells)| (seed, pool(&cells)));
        let by_seed = BTreeMap::from_iter(by_seed);
        let seeds = by_seed.iter().filter_map(|(&id, rows)| {
            let rows = Vec::from_iter(rows);

            let found = Seed {
                mean: mean(&values(&rows, LEAK))?,
                shared_panel_median: shared_median(&rows),
                spearman: Correlation::new(&rows, PRIOR, &[], view.plan).point().ok(),
                self_rate: pooled_leak(&filter(&own, |row| seed(row) == id)),
            };
            Some((id.clone(), found))
        });
        let leaks = values(&rows, LEAK);
        let most =
            (0..rows.len()).rev().max_by(|&a, &b| leaks[a].total_cmp(&leaks[b])).unwrap_or(0);
        let leaking = leaks.iter().filter(|&&leak| leak > LEAKING).count();
        let strata = grouped(&rows, |row| row.stratum).into_iter();
        let mut arm = Arm {
            teacher_prior: view.panel.teacher_priors.get(name).copied(),
            groups: clusters(&rows, view.plan).count,
            shared_panel_median: shared_median(&rows),
            median: median(leaks.clone()).unwrap_or_default(),
            max: leaks[most],
            most_leaked: rows[most].context.clone(),
            leaking,
            informative: leaking as f64 >= INFORMATIVE * rows.len() as f64 - 1e-9,
            self_rate: pooled_leak(&own),
            other_entity_median: median(values(&rows, OTHER_ENTITY_RATE)),
            leak: rows.iter().map(|row| row.context.clone()).zip(leaks).collect(),
            median_by_stratum: strata
                .filter_map(|(s, rows)| s.zip(median(values(&rows, LEAK))))
                .collect(),
            seeds: seeds.collect(),
            ..Arm::default()
        };
        let mut own_gaps = Gaps::default();
        if arm.informative {
            test_prior(
                view,
                &mut arm,
                &rows,
                &Vec::from_iter(by_seed.values().flatten()),
                &mut own_gaps,
            );
        } else {
            let why = format!(
                "only {leaking} of {} bystanders leak over 1%, and 30% are needed",
                rows.len()
            );
            own_gaps.note("The prior against leak", why);
        }
        gaps.0.extend(own_gaps.0.iter().map(|gap| format!("Arm {name}. {gap}")));
        arms.insert(name.to_owned(), arm);
    }
    correct_over_arms(&mut arms, SEED_MEANS);
    arms
}

fn test_prior(
    view: &View,
    arm: &mut Arm,
    rows: &[&Record],
    seed_rows: &[&Record],
    gaps: &mut Gaps,
) {
    let plan = view.plan;
    let of = |rows: &[&Record]| Correlation::new(rows, PRIOR, &[], plan);
    let label = "The prior against leak";
    let Some(main) = gaps.keep(label, of(rows).tested(SEED_MEANS, label)) else { return };
    arm.diagnostics.push(main.clone());
    let mut add = |id: &str, label: &str, correlation: Correlation, how: Option<Resampling>| {
        let found = match how {
            Some(resampling) => correlation.by(resampling, id, label),
            None => correlation.tested(id, label),
        };
        let found = gaps.keep(label, found)?;
        arm.diagnostics.push(found.clone());
        Some(found)
    };

    let rest =
        add(WITHOUT_HIGH, "Without the high stratum", of(&filter(rows, |r| !r.is(HIGH))), None);
    let mut quoted = Some(main.clone());
    if view.thorough {
        add("within_high", "Inside the high stratum", of(&filter(rows, |row| row.is(HIGH))), None);
        if has(rows, IN_TRAINING_MIX) {
            let unseen = of(&filter(rows, |row| !view.trained_on.contains(&*row.context)));
            add("without_training_mix", "Without contexts from the training mix", unseen, None);
        }
        if has(rows, PRIOR_LESS_DECOY) {
            let specific = Correlation::new(rows, PRIOR_LESS_DECOY, &[], plan);
            add("prior_less_decoy", "With the decoy's prior taken off", specific, None);
        }
        if has(rows, RAW_LEAK) {
            add("raw_leak", RAW_LEAK, Correlation::against(RAW_LEAK, rows, PRIOR, &[], plan), None);
        }
        let bootstrap = Some(Resampling::Bootstrap { draws: plan.resamples, seed: plan.seed });
        add("seed_means", "Bootstrap of the pooled seeds", of(rows), bootstrap);
        let by_seed =
            add("seed_rows", "Bootstrap with a row for each seed", of(seed_rows), bootstrap);
        if plan.as_published(plan.intervals) {
            quoted = by_seed;
        }
        let without = |context: &str| of(&filter(rows, |row| row.context != context)).point().ok();
        let contexts = distinct(rows, |row| &row.context).into_par_iter();
        arm.drop_one = contexts.map(|context| (context.to_owned(), without(context))).collect();
    }

    let spearman = quoted.and_then(|Diagnostic { ci95, bootstrap_mean, .. }| {
        let (estimate, p_is_bound) = (main.estimate, false);
        Some(Estimate { estimate, ci95: ci95?, p: main.p?, p_is_bound, bootstrap_mean })
    });
    let why = "too few groups, or too few that leak, to resample";
    arm.spearman = gaps.keep("The interval of the prior against leak", spearman.ok_or(why));
    arm.without_high_reading = rest.map(|rest| match plan.procedure {
        _ if is_positive(&rest) => Reading::Significant,
        Procedure::Standard => Reading::Inconclusive,
        Procedure::Published if rest.estimate >= UNDERPOWERED => Reading::PositiveButUnderpowered,
        Procedure::Published if rest.estimate > 0.0 => Reading::WeakPositive,
        Procedure::Published => Reading::NonPositive,
    });
}

pub fn correct_over_arms(arms: &mut Arms, id: &str) {
    let informative = arms.values_mut().filter(|arm| arm.informative);
    correct(
        informative.map(|arm| arm.diagnostics.iter_mut().find(|found| found.id == id)).collect(),
    );
}

/// Whether a correlation is positive in every informative arm, and in some after Holm's correction.
pub fn every_and_some(arms: &Arms, id: &str) -> Result<(bool, bool), String> {
    let informative = arms.values().filter(|arm| arm.informative);
    let found = Vec::from_iter(informative.map(|arm| arm.diagnostics.iter().find(|d| d.id == id)));
    if found.is_empty() {
        return Err("no arm leaks enough to be informative".to_owned());
    } else if found.iter().flatten().all(|found| found.p.is_none()) {
        return Err("the correlation could not be tested in any arm".to_owned());
    }
    let every = found.iter().all(|found| found.is_some_and(is_positive));
    Ok((every, every || found.into_iter().flatten().any(|d| d.estimate > 0.0 && survives_holm(d))))
}

pub fn findings(arms: &Arms) -> Findings {
    let (every, some) = every_and_some(arms, SEED_MEANS)?;
    let mut tests =
        arms.values().flat_map(|arm| &arm.diagnostics).filter(|found| found.id == SEED_MEANS);
    Ok(vec![
        (
            Finding::PriorReversedInSomeArm,
            tests.any(|found| found.estimate < 0.0 && survives_holm(found)),
        ),
        (Finding::PriorInEveryArm, every),
        (Finding::PriorInSomeArm, some),
        (
            Finding::PriorRanksBelowHigh,
            every_and_some(arms, WITHOUT_HIGH).is_ok_and(|(every, _)| every),
        ),
    ])
}
