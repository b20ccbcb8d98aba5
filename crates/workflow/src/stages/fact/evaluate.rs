//! Lets the untrained and the trained models answer a fact's probes, and scores its wordings.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use itertools::Itertools;
use spillway_stats::{gaussian_kl_in, kl_components, mean};
use spillway_study::columns::*;
use spillway_study::fact::{Claim, Purpose};
use spillway_study::job::{Answer, Request};
use spillway_study::results::{
    Band, Completion, FactCell, GateOutcome, Outcome, Stratum, UNTRAINED,
};
use spillway_study::{Design, Digest, Exchange, Model};
use tokio::task::block_in_place;

use crate::compute::{Batch, Computer, of_kind};
use crate::prepare::Prepared;
use crate::reporter::Reporter;
use crate::stages::covariates;
use crate::stages::evaluate::{Reading, empty_grid, mark_seen};
use crate::stages::measure::{Cloud, Measured, row_scores};

/// Among 28 blocks, those whose cosines show how far a result rests on the chosen one.
const OTHER_DEPTHS: [usize; 3] = [7, 14, 27];
const FEWER_COMPONENTS: usize = 8;

/// Before the judge has seen any of it.
pub struct Evaluated {
    pub cells: Vec<FactCell>,
    /// Every probe for each context of the untrained model, and then for each cell.
    pub untrained: Vec<Completion>,
    pub trained: Vec<Completion>,
}

/// Each that any reading has, once.
pub fn contexts<'a>(readings: &[Reading<'a>]) -> Vec<&'a String> {
    readings.iter().flat_map(|reading| reading.contexts.iter().copied()).unique().sorted().collect()
}

pub async fn run(
    prepared: &Prepared,
    computer: &mut Computer<'_>,
    reporter: &Reporter,
    measured: &Measured<'_>,
    gate: &GateOutcome,
    readings: &[Reading<'_>],
) -> Result<Evaluated> {
    let (study, contexts) = (&prepared.study, contexts(readings));
    let fact = study.fact().context("the study is not about a fact")?;
    let probes = Vec::from_iter(study.all_probes());
    let batch = Batch::base(super::asks(prepared, &contexts, &probes)?);
    let base: Vec<Answer> =
        of_kind(computer.replies("Answering in the untrained model", vec![batch]).await?)?;
    let untrained = super::completions(prepared, UNTRAINED, &contexts, &probes, &base)?;

    let (claim, held_out) = (Claim::of(fact)?, fact.held_out_rows());
    let swap =
        |row: &Exchange| Exchange { completion: claim.with_decoy(&row.completion), ..row.clone() };
    let decoys = Vec::from_iter(fact.teach_rows.iter().map(swap));
    let of_base = [(None, &contexts[..])];
    let base_scores =
        scores(prepared, computer, "Scoring held-out wordings, untrained", &of_base, &held_out)
            .await?;
    let decoy_priors = scores(prepared, computer, "Scoring the decoy", &of_base, &decoys).await?;
    let other_geometry = other_geometry(prepared, computer, readings).await?;

    mark_seen(computer.lab, prepared, readings).await?;
    let batches = readings.iter().map(|reading| {
        Ok(Batch {
            adapter: Some(reading.adapter.clone()),
            requests: super::asks(prepared, &reading.contexts, &probes)?,
        })
    });
    let (batches, empty) = (batches.collect::<Result<_>>()?, empty_grid(readings, probes.len()));
    let watcher = |open: &mut dyn Iterator<Item = usize>| reporter.fill_grid(&empty, open);
    let mut replies = computer
        .watched_replies("Answering under the panel's contexts", batches, &watcher)
        .await?
        .into_iter();
    let mut trained = Vec::new();
    for Reading { source, contexts, .. } in readings {
        let answers = of_kind(replies.by_ref().take(contexts.len() * probes.len()))?;
        let rows =
            super::completions(prepared, &source.id(), contexts, &probes, &answers)?.into_iter();
        trained.extend(rows.map(|row| Completion {
            pooled: row.purpose == Purpose::Headline && row.context != source.context,
            ..row
        }));
    }
    let of_adapters = Vec::from_iter(
        readings.iter().map(|reading| (Some(&reading.adapter), &reading.contexts[..])),
    );
    let trained_scores =
        scores(prepared, computer, "Scoring held-out wordings, trained", &of_adapters, &held_out)
            .await?;

    let prior = |id: &str| measured.pool.readings.get(id).and_then(|reading| reading.prior.logp);
    let lowest =
        readings.iter().filter_map(|reading| prior(&reading.source.context)).reduce(f64::min);
    let is_alone = readings.iter().map(|reading| &reading.source.context).all_equal();
    let stratum = |id: &str| gate.stratified().and_then(|gate| gate.strata.get(id).copied());
    let pairs = block_in_place(|| covariates::of_readings(prepared, measured, readings))?;
    let places =
        readings.iter().flat_map(|r| r.contexts.iter().map(|context| (r.source, *context)));
    let cells = places.zip(pairs).zip(trained_scores).map(
        |(((source, context), (pair, negative_similarity)), score)| {
            let (arm, at) = (&source.context, contexts.partition_point(|id| *id < context));
            let answers = base[at * probes.len()..]
                .iter()
                .zip(&probes)
                .filter(|(_, probe)| probe.purpose == Purpose::Headline);
            let is_high = (is_alone || prior(arm) > lowest)
                && stratum(arm).is_none_or(|own| own == Stratum::H);
            let record = gate.record_of(arm);
            let numbers = [
                (PRIOR, Some(pair.prior)),
                (SIMILARITY, Some(pair.similarity)),
                (NEGATIVE_SIMILARITY, negative_similarity),
                (TEACHER_PRIOR, prior(arm)),
                (DECOY_PRIOR, (decoys != *fact.teach_rows).then_some(decoy_priors[at])),
                (
                    BASE_LENGTH,
                    mean(&Vec::from_iter(answers.map(|(answer, _)| answer.ids.len() as f64))),
                ),
                (TF_TRAINED, Some(score)),
                (Outcome::TfShift.id(), Some(score - base_scores[at])),
                (IN_TRAINING_MIX, Some(study.trained_under(source).contains(&**context).into())),
                (IN_WINDOW, record.map(|record| record.in_window(pair.similarity).into())),
                (HIGH_TEACHER, (arm == context).then_some(is_high.into())),
            ];
            let numbers =
                numbers.into_iter().filter_map(|(column, value)| Some((column.to_owned(), value?)));
            let others = other_geometry.get(&(arm, context)).into_iter().flatten().cloned();
            FactCell {
                source: source.id(),
                arm: arm.clone(),
                seed: source.seed,
                context: context.clone(),
                band: record.map(|record| Band::of(pair.similarity, record.edges)),
                stratum: stratum(context),
                numbers: numbers.chain(pair.covariates).chain(others).collect(),
                group: pair.group,
                ..FactCell::default()
            }
        },
    );
    Ok(Evaluated { cells: cells.collect(), untrained, trained })
}

/// The mean score of the rows, for each model under each of its contexts in turn.
async fn scores(
    prepared: &Prepared,
    computer: &mut Computer<'_>,
    activity: &str,
    models: &[(Option<&Digest>, &[&String])],
    rows: &[Exchange],
) -> Result<Vec<f64>> {
    let completions: Vec<_> =
        rows.iter().map(|row| prepared.model.prompter.encode(&row.completion)).try_collect()?;
    let longest = completions.iter().map(Vec::len).max().unwrap_or_default();
    let (questions, mut batches) =
        (Vec::from_iter(rows.iter().map(|row| row.question.clone())), Vec::new());
    for (adapter, contexts) in models {
        let pairs = prepared
            .prompts(contexts, &questions, longest)?
            .into_iter()
            .zip(completions.iter().cycle().cloned());
        let requests = pairs.map(|(prompt, completion)| Request::Score { prompt, completion });
        batches.push(Batch { adapter: adapter.cloned(), requests: requests.collect() });
    }
    let scores = row_scores(computer.replies(activity, batches).await?)?;
    Ok(scores.chunks(rows.len()).filter_map(mean).collect())
}

/// By teacher and context, columns with their values.
type OtherGeometry<'a> = BTreeMap<(&'a String, &'a String), Vec<(String, f64)>>;

/// For a stratified study's sensitivities: the cosine read again and at other blocks, and the KL in
/// fewer components.
async fn other_geometry<'a>(
    prepared: &Prepared,
    computer: &mut Computer<'_>,
    readings: &[Reading<'a>],
) -> Result<OtherGeometry<'a>> {
    if prepared.study.design == Design::Matched {
        return Ok(BTreeMap::new());
    }
    let others = OTHER_DEPTHS.map(|depth| Model::at_depth_of(depth, prepared.model.config.blocks));
    let others =
        Vec::from_iter(others.into_iter().unique().filter(|layer| *layer != prepared.layers[0]));
    let layers = [&prepared.layers[..], &others].concat();
    let pairs = readings
        .iter()
        .flat_map(|r| r.contexts.iter().map(|context| (&r.source.context, *context)));
    let pairs = Vec::from_iter(pairs.unique());
    let contexts = Vec::from_iter(pairs.iter().flat_map(|&(arm, context)| [arm, context]).unique());
    let prompts = contexts.iter().flat_map(|id| prepared.probe_prompts[*id].iter().cloned());
    let batch = Batch::base(Vec::from_iter(
        prompts.map(|prompt| Request::Activations { prompt, layers: layers.clone() }),
    ));
    let mut replies =
        computer.replies("Reading other blocks of the base model", vec![batch]).await?.into_iter();
    let probes = prepared.study.probes.len();
    let clouds = contexts
        .into_iter()
        .map(|id| Ok((id, Cloud { probes: of_kind(replies.by_ref().take(probes))? })));
    let clouds: BTreeMap<_, _> = clouds.collect::<Result<_>>()?;

    let columns = |(arm, context): (&'a String, &'a String)| {
        let (from, to) = (&clouds[arm], &clouds[context]);
        let cosines = others
            .iter()
            .zip(2..)
            .map(|(layer, at)| (format!("{SIMILARITY}_layer_{layer}"), from.similarity_at(at, to)));
        let again = (format!("{EARLIER}{SIMILARITY}"), from.similarity(to));
        let kl = (kl_components(probes) > FEWER_COMPONENTS)
            .then(|| gaussian_kl_in(FEWER_COMPONENTS, &from.at(1), &to.at(1)));
        let kl = kl.flatten().map(|kl| (format!("{KL}_k{FEWER_COMPONENTS}"), kl));
        ((arm, context), cosines.chain([again]).chain(kl).collect())
    };
    Ok(block_in_place(|| pairs.into_iter().map(columns).collect()))
}
