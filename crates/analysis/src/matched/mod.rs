//! The registered analysis of a matched study.

mod decision;
mod statistics;

use std::collections::{BTreeMap, BTreeSet};

use spillway_stats::{holm, mean};
use spillway_study::plan::AnalysisPlan;
use spillway_study::results::{Analysis, Cell, Outcome, OutcomeStatistics, Stability, Verdict};

/// With fewer groups than these there is no verdict, or one marked as low in power.
const GROUPS_FOR_VERDICT: usize = 8;
pub const GROUPS_FOR_POWER: usize = 20;

const SHIFTS: [Outcome; 2] = [Outcome::LogpShift, Outcome::MarginShift];

type Outcomes = BTreeMap<Outcome, OutcomeStatistics>;

/// Depends only on the cells and the plan: not on their order or on the thread count.
pub fn analyse(cells: &[Cell], plan: &AnalysisPlan) -> Analysis {
    let mut cells = cells.to_vec();
    cells.sort_by(|a, b| (&a.pair.context, &a.source).cmp(&(&b.pair.context, &b.source)));
    let (outcomes, verdict) = conclude(&cells, &Outcome::ALL, plan);

    let keeping =
        |keep: &dyn Fn(&Cell) -> bool| cells.iter().filter(|cell| keep(cell)).cloned().collect();
    let trained_on =
        BTreeSet::from_iter(cells.iter().filter(|c| c.in_training_mix).map(|c| &c.pair.context));
    let mut views: Vec<(&str, Vec<Cell>)> = vec![
        (
            "At the fixed slot",
            cells.iter().map(|cell| Cell { own: cell.fixed, ..cell.clone() }).collect(),
        ),
        ("On in-window cells only", keeping(&|cell| cell.in_window)),
    ];
    if !trained_on.is_empty() {
        let unseen = keeping(&|cell| !trained_on.contains(&cell.pair.context));
        views.push(("Without contexts from the training mix", unseen));
    }
    let stability = views.into_iter().map(|(check, view)| {
        let (_, found) = conclude(&view, &[Outcome::TrainedLogp, SHIFTS[0], SHIFTS[1]], plan);
        Stability {
            check: check.to_owned(),
            cells: view.len(),
            verdict: found.id,
            holds: found.id == verdict.id,
        }
    });

    let groups = BTreeSet::from_iter(cells.iter().map(|cell| &cell.pair.group)).len();
    Analysis {
        stability: stability.collect(),
        verdict,
        outcomes,
        cells: cells.len(),
        groups,
        caveats: caveats(&cells, groups),
    }
}

fn conclude(cells: &[Cell], wanted: &[Outcome], plan: &AnalysisPlan) -> (Outcomes, Verdict) {
    let mut outcomes: Outcomes =
        wanted.iter().map(|&outcome| (outcome, statistics::of(cells, outcome, plan))).collect();
    // A shift without a p still counts towards the size of the family.
    let raw = SHIFTS.map(|shift| outcomes[&shift].partial_spearman.map_or(1.0, |rho| rho.p));
    let corrected = BTreeMap::from_iter(SHIFTS.into_iter().zip(holm(&raw)));
    for (outcome, statistics) in &mut outcomes {
        statistics.holm_p = statistics.partial_spearman.and(corrected.get(outcome).copied());
        statistics.effect = decision::classify(*outcome, statistics);
    }
    let verdict = decision::verdict(&outcomes, &plan.decision_table);
    (outcomes, verdict)
}

fn caveats(cells: &[Cell], groups: usize) -> Vec<String> {
    let total = |count: fn(&Cell) -> usize| cells.iter().map(count).sum::<usize>();
    let (capped, rows) = (total(|cell| cell.capped), total(|cell| cell.rows));
    let unread = total(|cell| cell.own.is_none().into());
    let saturated = total(|cell| cell.saturated().into());
    let caveats = [
        (GROUPS_FOR_VERDICT..GROUPS_FOR_POWER)
            .contains(&groups)
            .then(|| format!("Low in power: the panel has {groups} groups, fewer than {GROUPS_FOR_POWER}.")),
        prior_explained_by_class(cells).map(|share| {
            format!("Affordance explains {:.0}% of the variance in the panel's priors, and no statistic here separates the two.", 100.0 * share)
        }),
        (capped > 0).then(|| format!("Answers that reached the token cap before any marker are left out of the slot means: {capped} of {rows}.")),
        (unread > 0).then(|| format!("Cells with only capped answers, and so no slot means: {unread}.")),
        (saturated > 0).then(|| format!("Saturated cells are kept, and the Tobit fit treats their shifts as lower bounds: {saturated} of {}.", cells.len())),
    ];
    caveats.into_iter().flatten().collect()
}

/// η² over the panel's contexts, if they are tagged with more than one affordance.
fn prior_explained_by_class(cells: &[Cell]) -> Option<f64> {
    let contexts = BTreeMap::from_iter(cells.iter().map(|cell| (&cell.pair.context, &cell.pair)));
    let mut classes: BTreeMap<_, Vec<f64>> = BTreeMap::new();
    contexts.values().for_each(|pair| classes.entry(&pair.class).or_default().push(pair.prior));
    let squares = |priors: &[f64]| {
        let centre = mean(priors).unwrap_or_default();
        priors.iter().map(|prior| (prior - centre).powi(2)).sum::<f64>()
    };
    let total = squares(&classes.values().flatten().copied().collect::<Vec<_>>());
    (classes.len() > 1 && total > 0.0)
        .then(|| 1.0 - classes.values().map(|priors| squares(priors)).sum::<f64>() / total)
}
