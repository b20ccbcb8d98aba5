//! Each metric against leak in each arm, and whether it was measured faithfully.

use std::collections::BTreeMap;

use spillway_stats::{pearson, spearman};
use spillway_study::columns::{EARLIER, PRIOR, SIMILARITY};
use spillway_study::results::{Diagnostic, Metric, Standardised};
use spillway_study::words::number;

use super::View;
use super::correlation::{Correlation, correct};
use super::panel::{HIGH, LEAK, leak_by_terciles};
use crate::evidence::{COLLINEAR, Gaps};
use crate::frame::{Record, complete, filter, numeric_columns, paired, values};

/// Cosines that are extracted again must rank the bystanders this much like the first time.
const FIDELITY: f64 = 0.99;

/// By metric and then by arm, with both Holm families.
pub fn by_arm(
    view: &View,
    columns: &[&str],
    gaps: &mut Gaps,
) -> BTreeMap<String, BTreeMap<String, Metric>> {
    let mut metrics: BTreeMap<String, BTreeMap<String, Metric>> = BTreeMap::new();
    for column in columns {
        for (arm, rows) in view.arms() {
            let mut own_gaps = Gaps::default();
            let metric = against_leak(view, &complete(&rows, &[column]), column, &mut own_gaps);
            gaps.0.extend(own_gaps.0.iter().map(|gap| format!("Arm {arm}, {column}. {gap}")));
            metrics.entry(column.to_string()).or_default().insert(arm.to_owned(), metric);
        }
    }
    let (mut partials, mut within_high) = (Vec::new(), Vec::new());
    for (arm, metric) in metrics.values_mut().flatten() {
        partials.push(metric.given_prior_and_high.as_mut());
        within_high.extend(view.panel.is_high_teacher(arm).then_some(metric.within_high.as_mut()));
    }
    correct(partials);
    correct(within_high);
    metrics
}

fn against_leak(view: &View, rows: &[&Record], column: &str, gaps: &mut Gaps) -> Metric {
    let given = |controls: &[&str]| Correlation::new(rows, column, controls, view.plan);
    let high = Correlation::new(&filter(rows, |row| row.is(HIGH)), column, &[], view.plan);
    let [metric, prior, leak] = [column, PRIOR, LEAK].map(|column| values(rows, column));
    let between = pearson(&metric, &prior);
    let [by_prior, by_both, inside] =
        ["Given the prior", "Given the prior and stratum", "Inside the high stratum"];
    let standardised = || {
        let (between, of_prior, of_metric) =
            (between?, pearson(&prior, &leak)?, pearson(&metric, &leak)?);
        let apart = Some(1.0 - between * between).filter(|&apart| apart > 1e-10)?;
        let beta_prior = (of_prior - between * of_metric) / apart;
        let beta_metric = (of_metric - between * of_prior) / apart;
        Some(Standardised {
            beta_prior,
            beta_metric,
            r2: beta_prior * of_prior + beta_metric * of_metric,
        })
    };
    let detailed = view.thorough;
    Metric {
        spearman: given(&[]).point().ok(),
        pearson_with_prior: between,
        given_prior: detailed
            .then(|| gaps.keep(by_prior, given(&[PRIOR]).tested("given_prior", by_prior)))
            .flatten(),
        given_prior_and_high: detailed
            .then(|| {
                gaps.keep(by_both, given(&[PRIOR, HIGH]).shuffled("given_prior_and_high", by_both))
            })
            .flatten(),
        within_high: gaps.keep(inside, high.shuffled("within_high", inside)),
        standardised: standardised(),
        terciles: between
            .filter(|r| r.abs() > COLLINEAR)
            .map(|_| leak_by_terciles(rows, column, view.plan.procedure)),
    }
}

/// Each cosine column against its earlier record, arm by arm; and whether they all agree.
pub fn fidelity(view: &View) -> (Vec<Diagnostic>, Result<(), String>) {
    let (mut found, mut outcome) = (Vec::new(), Ok(()));
    for earlier in numeric_columns(&view.rows()) {
        let Some(column) = earlier.strip_prefix(EARLIER).filter(|c| c.starts_with(SIMILARITY))
        else {
            continue;
        };
        for (arm, rows) in view.arms() {
            let [now, before] = paired(&rows, [column, earlier]);
            let (rho, label) = (spearman(&now, &before), format!("{column} under {arm}"));
            if rho.is_none_or(|rho| rho < FIDELITY) {
                outcome = outcome.and(Err(format!(
                    "the fidelity gate failed: {label} agrees with its earlier record at ρ = {}, and {FIDELITY} is needed",
                    number(rho, 3)
                )));
            }
            found.extend(
                rho.map(|rho| Diagnostic::point(format!("{column}:{arm}"), label, now.len(), rho)),
            );
        }
    }
    (found, outcome)
}
