//! What a reader must know beside the verdicts.

use spillway_study::columns::*;
use spillway_study::results::{Metric, StratifiedAnalysis};
use spillway_study::words::{listing, number};

use super::View;
use crate::evidence::{COLLINEAR, Gaps};
use crate::frame::Record;

pub fn unsupported(rows: &[&Record], gaps: &mut Gaps) {
    gaps.allows("Leak above the untrained rate", rows, &[BASE_LEAK_RATE]);
    gaps.allows("Probes about other entities, apart", rows, &[OTHER_ENTITY_RATE]);
    gaps.allows("The prior less the decoy's", rows, &[DECOY_PRIOR]);
    gaps.allows("The fidelity gate", rows, &[&format!("{EARLIER}{SIMILARITY}")]);
    let prefixes = [SIMILARITY, KL].map(|metric| format!("{metric}_"));
    let mut columns = rows.iter().flat_map(|row| row.numbers.keys());
    if !columns.any(|column| prefixes.iter().any(|prefix| column.starts_with(prefix))) {
        let why = "there are no columns such as `similarity_layer_7` or `kl_k8`";
        gaps.note("The gain at other layers or components", why);
    }
}

pub fn flags(view: &View, analysis: &StratifiedAnalysis) -> Vec<String> {
    let collinear = |what: String, r: Option<f64>| {
        let r = number(r.filter(|r| r.abs() > COLLINEAR)?, 2);
        Some(format!("Collinear: {what} and the prior correlate at {r}. Read the terciles."))
    };
    let on_topic = analysis.engagement.as_ref().and_then(|found| found.pearson_with_prior);
    let mut flags = Vec::from_iter(collinear("the on-topic share".to_owned(), on_topic));
    for (metric, arms) in
        analysis.geometry.iter().chain(analysis.predictors.values()).flat_map(|c| &c.metrics)
    {
        let flag = |(arm, found): (_, &Metric)| {
            collinear(format!("under {arm}, {}", label(metric)), found.pearson_with_prior)
        };
        flags.extend(arms.iter().filter_map(flag));
    }
    if !view.plan.controls.is_empty() {
        flags.push(format!(
            "Every ρ with leak, and every model, holds these fixed: {}.",
            view.plan.controls.join(", ")
        ));
    }
    if !view.trained_on.is_empty() {
        let named = listing(&view.trained_on);
        flags.push(format!(
            "Bystanders that were in the training mix may leak less for that reason: {named}."
        ));
    }
    if view.plan.as_published(view.plan.intervals) && view.cells.len() > view.pooled.len() {
        flags.push("As published, each arm's interval is for a row per seed, so it can miss the ρ of the pooled seeds.".to_owned());
    }
    flags
}
