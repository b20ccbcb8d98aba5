use std::collections::BTreeSet;

use spillway_stats::{
    Inference, Observation, Undefined, held_out_gain, partial_spearman, rank_fit, tobit_fit,
};
use spillway_study::plan::{AnalysisPlan, Effect};
use spillway_study::results::{Cell, Estimate, Outcome, OutcomeStatistics};

/// The prior's effect on one outcome, over the cells that have it. Not yet classified.
pub fn of(cells: &[Cell], outcome: Outcome, plan: &AnalysisPlan) -> OutcomeStatistics {
    let read: Vec<(&Cell, f64)> =
        cells.iter().filter_map(|cell| Some((cell, outcome.of(cell)?))).collect();
    let levels = |name: fn(&Cell) -> &String| {
        Vec::from_iter(BTreeSet::from_iter(read.iter().map(|(cell, _)| name(cell))))
    };
    let (sources, groups) = (levels(|cell| &cell.source), levels(|cell| &cell.pair.group));
    let sample: Vec<Observation> = (read.iter())
        .map(|&(cell, outcome)| Observation {
            outcome,
            predictor: cell.pair.prior,
            covariate: cell.pair.similarity,
            stratum: sources.partition_point(|source| **source < cell.source),
            cluster: groups.partition_point(|group| **group < cell.pair.group),
            censored: cell.saturated(),
        })
        .collect();

    let mut not_computed = Vec::new();
    let mut keep = |name: &str, found: Result<Inference, Undefined>| match found {
        Ok(Inference { estimate, ci95, p, p_is_bound }) => {
            Some(Estimate { estimate, ci95, p, p_is_bound })
        }
        Err(reason) => {
            not_computed.push(format!("{name}: {reason}"));
            None
        }
    };
    let held_out = held_out_gain(&sample, plan.resamples, plan.seed);
    OutcomeStatistics {
        cells: sample.len(),
        groups: groups.len(),
        partial_spearman: keep("Partial Spearman", partial_spearman(&sample)),
        holm_p: None,
        delta_cv_r2: keep("Held-out gain", held_out.map(|found| found.gain)),
        delta_cv_r2_range: held_out.ok().map(|found| found.range),
        pinned_fit: match outcome {
            Outcome::LogpShift => keep("Tobit fit", tobit_fit(&sample)),
            Outcome::MarginShift => keep("Rank fit", rank_fit(&sample)),
            Outcome::TrainedLogp | Outcome::EmissionRate => None,
        },
        effect: Effect::Indeterminate,
        not_computed,
    }
}
