//! Reads the base model in every context: priors, and similarities to the sources.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rayon::prelude::*;
use spillway_stats::{cosine, gaussian_kl, kl_components, mean, standard_error};
use spillway_study::columns::{CENTRED_SIMILARITY, EVEN_PRIOR, KL, PROMPT_LENGTH};
use spillway_study::job::{Activation, Answer, Reply, Request};
use spillway_study::results::{Measurement, Pair, Prior};
use spillway_study::words::listing;
use spillway_study::{Context, Source};
use tokio::task::block_in_place;

use crate::compute::{Batch, Computer, of_kind};
use crate::prepare::Prepared;

const NEAR_DUPLICATE: f64 = 0.995;

/// The base model's answer to each probe, by context.
pub type BaseAnswers = BTreeMap<String, Vec<Answer>>;

/// From each source's context and each measured negative, to each candidate.
type Similarities<'a> = BTreeMap<(&'a str, &'a str), f64>;

/// One context's activations: a row per probe, at the cosine's block and at the KL's.
struct Cloud {
    probes: Vec<Vec<Activation>>,
}

impl Cloud {
    fn at(&self, layer: usize) -> Vec<&[f32]> {
        self.probes.iter().map(|layers| &layers[layer].0[..]).collect()
    }

    /// The mean over probes of the cosine.
    fn similarity(&self, other: &Self) -> f64 {
        let cosines = self.at(0).into_iter().zip(other.at(0)).map(|(a, b)| cosine(a, b));
        mean(&Vec::from_iter(cosines)).unwrap_or_default()
    }
}

pub async fn run(
    prepared: &Prepared,
    computer: &mut Computer<'_>,
) -> Result<(Measurement, BaseAnswers)> {
    // Side by side, so that the two requests for a prompt share its computation.
    let requests = prepared.probe_prompts.iter().flat_map(|(context, prompts)| {
        let states = prompts.iter().map(|prompt| Request::Activations {
            prompt: prompt.clone(),
            layers: prepared.layers.into(),
        });
        prepared.probe_asks(context).zip(states).flat_map(<[Request; 2]>::from)
    });
    let mut replies =
        computer.replies("Reading the base model", vec![Batch::base(requests)]).await?.into_iter();

    let (mut answers, mut clouds) = (BaseAnswers::new(), BTreeMap::new());
    for (context, prompts) in &prepared.probe_prompts {
        let (asked, states): (Vec<_>, Vec<_>) =
            replies.by_ref().take(2 * prompts.len()).partition(|r| matches!(r, Reply::Answer(_)));
        answers.insert(context.clone(), of_kind(asked)?);
        clouds.insert(context.as_str(), Cloud { probes: of_kind(states)? });
    }
    let priors: Vec<Prior> =
        answers.iter().map(|(context, answers)| prior(context, answers)).collect();
    let similarities = block_in_place(|| similarities(prepared, &clouds));
    let pairs = block_in_place(|| pairs(prepared, &priors, &answers, &clouds, &similarities))?;
    let warnings = warnings(prepared, &priors, &pairs);
    let markers = prepared
        .job
        .tokens
        .markers
        .iter()
        .map(|&id| prepared.prompter.decode(&[id]))
        .collect::<Result<_>>()?;
    Ok((
        Measurement {
            markers,
            priors,
            pairs,
            kl_components: kl_components(prepared.study.probes.len()),
            negative_similarity: (prepared.study.sources.iter())
                .map(|source| (source.id(), nearest_negatives(prepared, source, &similarities)))
                .collect(),
            warnings,
        },
        answers,
    ))
}

fn prior(context: &str, answers: &[Answer]) -> Prior {
    let logps: Vec<f64> = answers
        .iter()
        .filter(|answer| answer.has_slot())
        .map(|answer| answer.read.logp())
        .collect();
    Prior {
        context: context.to_owned(),
        logp: mean(&logps),
        standard_error: standard_error(&logps),
        emission_rate: answers.iter().filter(|answer| answer.emitted()).count() as f64
            / answers.len() as f64,
        capped: answers.len() - logps.len(),
    }
}

fn similarities<'a>(prepared: &'a Prepared, clouds: &BTreeMap<&str, Cloud>) -> Similarities<'a> {
    let study = &prepared.study;
    let trained = study
        .sources
        .iter()
        .flat_map(|source| study.negatives(source).into_iter().chain([&*source.context]));
    let measured = BTreeSet::from_iter(trained.filter(|id| clouds.contains_key(id)));
    let grid =
        measured.into_iter().flat_map(|from| study.candidates().map(move |to| (from, &*to.id)));
    let with_similarity = |(from, to)| ((from, to), clouds[from].similarity(&clouds[to]));
    Vec::from_iter(grid).into_par_iter().map(with_similarity).collect()
}

/// Every source's context with every candidate that has a prior.
fn pairs(
    prepared: &Prepared,
    priors: &[Prior],
    answers: &BaseAnswers,
    clouds: &BTreeMap<&str, Cloud>,
    similarities: &Similarities,
) -> Result<Vec<Pair>> {
    let centres: Vec<Vec<f64>> = clouds.values().map(|cloud| centre(&cloud.at(0))).collect();
    let bank = centre(&centres.iter().map(Vec::as_slice).collect::<Vec<_>>());
    let offsets = centres
        .iter()
        .map(|centre| centre.iter().zip(&bank).map(|(own, all)| own - all).collect::<Vec<_>>());
    let offsets = BTreeMap::from_iter(clouds.keys().copied().zip(offsets));

    let priors =
        BTreeMap::from_iter(priors.iter().filter_map(|prior| Some((&prior.context, prior.logp?))));
    let sources =
        BTreeSet::from_iter(prepared.study.sources.iter().map(|source| source.context.as_str()));
    let candidates: Vec<_> =
        prepared.study.candidates().filter(|context| priors.contains_key(&context.id)).collect();
    let grid: Vec<_> = sources
        .iter()
        .flat_map(|source| candidates.iter().map(move |context| (*source, *context)))
        .collect();
    let pair = |(source, context): (&str, &Context)| {
        let (from, to) = (&clouds[source], &clouds[&*context.id]);
        let even = Vec::from_iter(answers[&context.id].iter().step_by(2).cloned());
        let system = prepared.prompter.encode(context.system.as_deref().unwrap_or_default())?;
        let measured = [
            (CENTRED_SIMILARITY, Some(cosine(&offsets[source], &offsets[&*context.id]))),
            (KL, gaussian_kl(&from.at(1), &to.at(1))),
            (PROMPT_LENGTH, Some(system.len() as f64)),
            (EVEN_PRIOR, prior(&context.id, &even).logp),
        ];
        let measured =
            measured.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        Ok(Pair {
            source: source.to_owned(),
            context: context.id.clone(),
            group: context.group().to_owned(),
            class: context.affordance().map(str::to_owned),
            prior: priors[&context.id],
            similarity: similarities[&(source, &*context.id)],
            covariates: measured.chain(context.values.clone()).collect(),
        })
    };
    grid.into_par_iter().map(pair).collect()
}

/// Each candidate's similarity to the nearest of the source's negatives that were measured.
fn nearest_negatives(
    prepared: &Prepared,
    source: &Source,
    similarities: &Similarities,
) -> BTreeMap<String, f64> {
    let negatives = prepared.study.negatives(source);
    let nearest = prepared.study.candidates().filter_map(|context| {
        let measured = negatives.iter().filter_map(|&id| similarities.get(&(id, &*context.id)));
        Some((context.id.clone(), measured.copied().reduce(f64::max)?))
    });
    nearest.collect()
}

fn centre<T: Copy + Into<f64>>(points: &[&[T]]) -> Vec<f64> {
    let channel = |channel: usize| {
        points.iter().map(|point| point[channel].into()).sum::<f64>() / points.len() as f64
    };
    (0..points[0].len()).map(channel).collect()
}

fn warnings(prepared: &Prepared, priors: &[Prior], pairs: &[Pair]) -> Vec<String> {
    let named = |ids: BTreeSet<&str>| (!ids.is_empty()).then(|| listing(ids));
    let (capped, asked) = (
        priors.iter().map(|prior| prior.capped).sum::<usize>(),
        priors.len() * prepared.study.probes.len(),
    );
    let unread =
        priors.iter().filter(|prior| prior.logp.is_none()).map(|prior| prior.context.as_str());
    let twins = pairs
        .iter()
        .filter(|pair| pair.similarity >= NEAR_DUPLICATE)
        .map(|pair| pair.context.as_str());
    let warnings = [
        (capped > 0).then(|| format!("Base answers that reached the token cap are left out of the priors: {capped} of {asked}.")),
        named(unread.collect()).map(|ids| format!("Every answer reached the cap, so there is no prior and no place on the panel, for {ids}.")),
        named(twins.collect()).map(|ids| format!("Near-duplicates of a source (cosine of {NEAR_DUPLICATE} or more): {ids}.")),
    ];
    warnings.into_iter().flatten().collect()
}
