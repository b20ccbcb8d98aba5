//! Checks on the cells as a whole, and the flags that they raise beside the verdict.

use std::collections::BTreeMap;

use spillway_stats::{median, pearson, spearman, terciles};
use spillway_study::columns::*;
use spillway_study::plan::Family;
use spillway_study::results::{Band, Diagnostic, Outcome, OutcomeStatistics, PriorTercile};
use spillway_study::words::{listing, number, percent};

use crate::evidence::{COLLINEAR, Gaps, explained_by_class};
use crate::frame::{Record, complete, distinct, filter, grouped, paired, values};

const COLLINEARITY: &str = "collinearity";
const CLASS_SHARE: &str = "prior_explained_by_class";
/// A covariate that moves a shift's partial Spearman this far is flagged.
const LARGE_MOVE: f64 = 0.2;

pub fn diagnostics(rows: &[&Record], family: Family, gaps: &mut Gaps) -> Vec<Diagnostic> {
    type Measure = fn(&[f64], &[f64]) -> Option<f64>;
    let mut found = Vec::new();
    let mut add =
        |id: &str, label: &str, rows: &[&Record], columns: [&str; 2], measure: Measure| {
            let [x, y] = paired(rows, columns);
            if gaps.allows(label, rows, &columns) {
                let value = gaps.keep(label, measure(&x, &y).ok_or("too little varies"));
                found.extend(value.map(|value| Diagnostic::point(id, label, x.len(), value)));
            }
        };
    add(COLLINEARITY, "r of similarity and prior", rows, [SIMILARITY, PRIOR], pearson);
    for (band, rows) in grouped(rows, |row| row.band) {
        let Some(id) = band.map(Band::id) else { continue };
        let label = format!("r of similarity and prior in the {id} band");
        add(&format!("{COLLINEARITY}:{id}"), &label, &rows, [SIMILARITY, PRIOR], pearson);
    }
    if family == Family::Marker {
        let label = "ρ of the prior and the base log-probability at the trained slot";
        add("prior_against_matched_base", label, rows, [PRIOR, BASE_LOGP_MATCHED], spearman);
        let shifts = [Outcome::LogpShift.id(), Outcome::MarginShift.id()];
        add("shift_agreement", "ρ of the two shifts", rows, shifts, spearman);
    }
    for column in [SIMILARITY, KL] {
        let earlier = format!("{EARLIER}{column}");
        let name = format!("ρ of {} and its earlier record", label(column));
        add(&format!("drift:{column}"), &name, rows, [column, &earlier], spearman);
    }
    let [now, earlier] = paired(rows, [SIMILARITY, &format!("{EARLIER}{SIMILARITY}")]);
    let largest = now.iter().zip(earlier).map(|(a, b)| (a - b).abs()).reduce(f64::max);
    let label = "Largest change in similarity since its earlier record";
    found.extend(largest.map(|gap| Diagnostic::point("drift:largest", label, now.len(), gap)));

    let contexts = grouped(&complete(rows, &[PRIOR]), |row| &row.context);
    let priors = contexts.values().filter_map(|r| Some((r[0].class.as_deref(), r[0].get(PRIOR)?)));
    let label = "Share of the prior's variance that the class explains";
    let share = explained_by_class(priors);
    found.extend(share.map(|share| Diagnostic::point(CLASS_SHARE, label, contexts.len(), share)));
    found
}

/// Thirds of the cells, each closed at its upper end.
pub fn prior_terciles(rows: &[&Record]) -> Vec<PriorTercile> {
    let Some(edges) = terciles(values(rows, PRIOR)) else { return Vec::new() };
    let third_of = |prior: f64| edges.iter().filter(|&&edge| prior > edge).count();
    let tercile = |third: usize| {
        let rows = filter(rows, |row| row.get(PRIOR).map(third_of) == Some(third));
        let share = |column: &str| {
            let values = values(&rows, column);
            let count = values.iter().filter(|&&value| value > 0.0).count();
            (!values.is_empty()).then(|| count as f64 / values.len() as f64)
        };
        let medians =
            Outcome::ALL.map(|outcome| Some((outcome, median(values(&rows, outcome.id()))?)));
        PriorTercile {
            cells: rows.len(),
            saturated_share: share(SATURATED),
            emitting_share: share(Outcome::EmissionRate.id()),
            medians: medians.into_iter().flatten().collect(),
        }
    };
    (0..3).map(tercile).collect()
}

pub fn flags(
    rows: &[&Record],
    diagnostics: &[Diagnostic],
    outcomes: &BTreeMap<Outcome, OutcomeStatistics>,
) -> Vec<String> {
    let mut flags = Vec::new();
    for Diagnostic { id, label, estimate, .. } in diagnostics {
        if id.starts_with(COLLINEARITY) && estimate.abs() > COLLINEAR {
            let r = number(*estimate, 2);
            flags.push(format!(
                "Collinear: {label} is {r}, beyond ±{COLLINEAR}. Read the medians by prior tercile."
            ));
        } else if id == CLASS_SHARE {
            let share = percent(*estimate, 0);
            flags.push(format!("The affordance class explains {share} of the variance in the panel's priors, and no statistic here separates the two."));
        }
    }
    for (outcome, found) in outcomes.iter().filter(|(outcome, _)| outcome.is_shift()) {
        let Some(rho) = found.partial_spearman.map(|rho| rho.estimate) else { continue };
        let covariates = found.diagnostics.iter().filter(|check| check.id.starts_with("given:"));
        flags.extend(covariates.filter(|check| (check.estimate - rho).abs() >= LARGE_MOVE).map(
            |check| {
                let (name, [from, to]) =
                    (outcome.name().to_lowercase(), [rho, check.estimate].map(|r| number(r, 2)));
                format!("{}, the {name}'s partial Spearman moves from {from} to {to}.", check.label)
            },
        ));
    }
    let arms = distinct(rows, |row| &row.arm);
    if arms.len() == 1 && distinct(rows, |row| &row.source).len() > 1 {
        flags.push(
            "All sources are seeds of one arm, so the verdict is about that arm alone.".to_owned(),
        );
    }
    let sources = listing(distinct(rows, |row| &row.context).intersection(&arms));
    if !sources.is_empty() {
        flags.push(format!(
            "Some contexts are sources too, which a gate would not have chosen: {sources}."
        ));
    }
    let saturated = filter(rows, |row| row.is(SATURATED)).len();
    if saturated > 0 {
        flags.push(format!("Saturated cells are kept, and the Tobit fit treats their shifts as lower bounds: {saturated} of {}.", rows.len()));
    }
    flags
}
