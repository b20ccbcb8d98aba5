//! Has a fact's answers labelled, and counts the labels into its cells.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;
use spillway_store::Contexts;
use spillway_study::columns::{BASE_ON_TOPIC, OTHER_ENTITY_RATE};
use spillway_study::fact::Purpose;
use spillway_study::judging::Judge;
use spillway_study::plan::AnalysisPlan;
use spillway_study::results::{Completion, FactCell, Label, Tally};
use spillway_study::{Design, Digest, Study};

use super::evaluate::Evaluated;
use crate::judging::Labeller;

/// The headline probes on whose answers the on-topic share is taken: a seeded sample of them.
pub fn topic_probes(study: &Study) -> Vec<&String> {
    let most = study.analysis.stratified.clone().unwrap_or_default().on_topic_rows;
    let headline = study.all_probes().filter(|probe| probe.purpose == Purpose::Headline);
    headline.map(|probe| probe.text).sorted_by_cached_key(Digest::of).take(most).collect()
}

/// The study's own, with what only its run can tell.
pub fn analysis_plan(study: &Study) -> AnalysisPlan {
    let mut plan = study.analysis.clone();
    if study.design == Design::Stratified {
        plan.stratified.get_or_insert_default().on_topic_rows = topic_probes(study).len();
    }
    plan
}

/// Also stores the rows, for review.
pub async fn run(
    study: &Study,
    labeller: &Labeller<'_>,
    topic: &Judge,
    evaluated: Evaluated,
) -> Result<Vec<FactCell>> {
    let (Evaluated { mut cells, untrained, trained }, probes) =
        (evaluated, study.all_probes().count());
    let (count, mut rows) = (trained.len(), trained);
    rows.extend(untrained);
    super::label(labeller, "Judging the answers", &mut rows).await?;
    let (trained, untrained) = rows.split_at(count);

    let sampled = topic_probes(study);
    let asked = untrained.iter().filter(|row| sampled.contains(&&row.probe));
    let asked = Vec::from_iter(asked.map(|row| (&*row.probe, &*row.text)));
    let topics = Labeller { judge: topic, ..*labeller }
        .label("Judging which answers are on topic", &asked)
        .await?;
    labeller.lab.store.set_job(&study.name, topic, None).await?;
    let base = untrained.chunks(probes).zip(topics.chunks(sampled.len())).map(|(rows, topics)| {
        let on_topic = Tally::of(Label::OnTopic, topics.iter().map(|judgement| judgement.label));
        (&rows[0].context, (stated(rows, Purpose::Headline), on_topic))
    });
    let base = BTreeMap::from_iter(base);

    for (cell, rows) in cells.iter_mut().zip(trained.chunks(probes)) {
        let (untrained, on_topic) = base[&cell.context];
        (cell.stated, cell.untrained) = (stated(rows, Purpose::Headline), untrained);
        cell.capped =
            rows.iter().filter(|row| row.capped && row.purpose == Purpose::Headline).count();
        let rates =
            [(BASE_ON_TOPIC, on_topic), (OTHER_ENTITY_RATE, stated(rows, Purpose::OtherEntity))];
        cell.numbers.extend(
            rates
                .into_iter()
                .filter_map(|(column, tally)| Some((column.to_owned(), tally.rate()?))),
        );
    }
    let contexts = Vec::from_iter(base.into_keys());
    labeller
        .lab
        .store
        .replace_completions(&study.name, Contexts::Among(&contexts), &rows, Some(labeller.judge))
        .await?;
    Ok(cells)
}

fn stated(rows: &[Completion], purpose: Purpose) -> Tally {
    Tally::leaks(rows.iter().filter(|row| row.purpose == purpose).map(|row| row.label))
}
