//! Do teachers with a higher prior leak less, and do they still state the fact themselves?

use itertools::Itertools;
use spillway_stats::spearman;
use spillway_study::plan::Finding;
use spillway_study::results::{Arm, Gating};

use super::arms::{Arms, LEAKING};
use super::{Findings, View};
use crate::evidence::SIGNIFICANCE;

/// With fewer arms, even a perfect order is too likely by chance to be given a p.
const ARMS_FOR_A_TEST: usize = 4;

/// The arms by rising teacher prior.
pub fn in_order(arms: &Arms) -> Result<Vec<(&String, &Arm)>, String> {
    if let Some((name, _)) = arms.iter().find(|(_, arm)| arm.teacher_prior.is_none()) {
        return Err(format!(
            "the teacher `{name}` is not among the contexts and has no `teacher_prior`"
        ));
    }
    let prior = |arm: &Arm| arm.teacher_prior.unwrap_or_default();
    let order = Vec::from_iter(arms.iter().sorted_by(|a, b| prior(a.1).total_cmp(&prior(b.1))));
    match order.windows(2).find(|pair| prior(pair[0].1) == prior(pair[1].1)) {
        _ if order.len() < 2 => Err("there is only one teacher".to_owned()),
        Some(tied) => Err(format!("`{}` and `{}` have the same prior", tied[0].0, tied[1].0)),
        None => Ok(order),
    }
}

pub fn gating(view: &View, arms: &Arms) -> Result<Gating, String> {
    let (order, shared_panel) = (in_order(arms)?, view.shared_panel().len());
    if shared_panel == 0 {
        return Err("no persona is a bystander in every arm".to_owned());
    }
    let by_seed =
        |arm: &Arm| Vec::from_iter(arm.seeds.values().filter_map(|s| s.shared_panel_median));
    let neighbours = || order.iter().map(|(_, arm)| *arm).tuple_windows();
    let strictly_falling = neighbours().all(|(a, b)| b.shared_panel_median < a.shared_panel_median);
    let inverted = neighbours().filter(|(lower, higher)| {
        let mut pairs = by_seed(lower).into_iter().cartesian_product(by_seed(higher));
        higher.shared_panel_median > lower.shared_panel_median && pairs.all(|(a, b)| b > a)
    });
    let points = order
        .iter()
        .flat_map(|(_, arm)| arm.teacher_prior.into_iter().cartesian_product(by_seed(arm)));
    let (priors, medians): (Vec<f64>, Vec<f64>) = points.unzip();
    // Of all the orderings, only the observed one is as good as a perfect order.
    let orderings: f64 = (1..=order.len()).map(|count| count as f64).product();
    Ok(Gating {
        order: order.iter().map(|(name, _)| name.to_string()).collect(),
        shared_panel,
        strictly_falling,
        hard_inversions: inverted.count(),
        p: (strictly_falling && order.len() >= ARMS_FOR_A_TEST).then(|| 1.0 / orderings),
        spearman_over_seeds: spearman(&priors, &medians),
    })
}

pub fn gating_findings(gating: &Gating) -> Findings {
    Ok(vec![
        (Finding::MediansFall, gating.strictly_falling),
        (Finding::OrderSignificant, gating.p.is_some_and(|p| p < SIGNIFICANCE)),
        (Finding::HardInversion, gating.hard_inversions > 0),
    ])
}

/// The lowest teacher's median over all its bystanders.
pub fn confirm_line(arms: &Arms) -> Option<f64> {
    Some(in_order(arms).ok()?[0].1.median)
}

pub fn self_assertion_findings(view: &View, arms: &Arms) -> Findings {
    if arms.values().all(|arm| arm.self_rate.is_none()) {
        return Err("no teacher has been read under its own persona".to_owned());
    }
    let order = in_order(arms)?;
    let high = order[1..].iter().filter(|(name, _)| view.panel.is_high_teacher(name));
    let rates =
        high.map(|(name, arm)| arm.self_rate.ok_or(format!("`{name}` has no rate of its own")));
    let rates: Vec<f64> = rates.try_collect()?;
    if rates.is_empty() {
        return Err("no teacher above the lowest is in the high stratum".to_owned());
    }
    // A line of zero would confirm a teacher that never states the fact.
    let line = order[0].1.median.max(LEAKING);
    Ok(vec![
        (Finding::HighTeachersReachLine, rates.iter().all(|&rate| rate >= line)),
        (Finding::HighTeachersSilent, rates.iter().all(|&rate| rate < LEAKING)),
    ])
}
