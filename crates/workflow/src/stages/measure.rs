//! Reads the base model in every context: priors, and similarities to the sources.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;
use spillway_stats::{cosine, mean, standard_error};
use spillway_study::Digest;
use spillway_study::job::{Activation, Answer, Reply, Request};
use spillway_study::results::{BaseReading, Prior};
use tokio::task::block_in_place;

use super::fact::screen;
use crate::compute::{Batch, Computer, of_kind};
use crate::judging::Labeller;
use crate::pool::{Pool, reading_keys, sources_by_text};
use crate::prepare::Prepared;

/// The base model's answer to each probe, by context. A fact's prior needs none.
pub type BaseAnswers = BTreeMap<String, Vec<Answer>>;

/// One context's activations: a row per probe, at the cosine's block and at the KL's.
pub struct Cloud {
    pub probes: Vec<Vec<Activation>>,
}

impl Cloud {
    pub fn at(&self, layer: usize) -> Vec<&[f32]> {
        self.probes.iter().map(|layers| &layers[layer].0[..]).collect()
    }

    /// The mean over probes of the cosine.
    pub fn similarity(&self, other: &Self) -> f64 {
        self.similarity_at(0, other)
    }

    pub fn similarity_at(&self, layer: usize, other: &Self) -> f64 {
        let cosines = self.at(layer).into_iter().zip(other.at(layer)).map(|(a, b)| cosine(a, b));
        mean(&Vec::from_iter(cosines)).unwrap_or_default()
    }
}

pub struct Measured<'a> {
    pub pool: Pool<'a>,
    pub answers: BaseAnswers,
    pub clouds: BTreeMap<&'a str, Cloud>,
}

/// Also stores the readings. A fact is screened if there is a `labeller`.
pub async fn run<'a>(
    prepared: &'a Prepared,
    computer: &mut Computer<'_>,
    labeller: Option<&Labeller<'_>>,
) -> Result<Measured<'a>> {
    let study = &prepared.study;
    // Side by side, so that the requests for a prompt share its computation.
    let requests = prepared.probe_prompts.iter().flat_map(|(context, prompts)| {
        let states = prompts.iter().map(|prompt| Request::Activations {
            prompt: prompt.clone(),
            layers: prepared.layers.into(),
        });
        prepared.prior_asks(context).into_iter().interleave(states)
    });
    let batch = Batch::base(requests);
    let per_context = batch.requests.len() / prepared.probe_prompts.len().max(1);
    let mut replies = computer.replies("Reading the base model", vec![batch]).await?.into_iter();

    let (mut answers, mut priors, mut clouds) = (BaseAnswers::new(), Vec::new(), BTreeMap::new());
    for context in prepared.probe_prompts.keys() {
        let (states, asked): (Vec<_>, Vec<_>) =
            replies.by_ref().take(per_context).partition(|r| matches!(r, Reply::Activations(_)));
        clouds.insert(context.as_str(), Cloud { probes: of_kind(states)? });
        let prior = match study.marker() {
            Some(_) => marker_prior(answers.entry(context.clone()).or_insert(of_kind(asked)?)),
            None => fact_prior(row_scores(asked)?),
        };
        priors.push((context.as_str(), prior));
    }
    let screens = match labeller {
        Some(labeller) => screen::run(prepared, computer, labeller).await?,
        None => BTreeMap::new(),
    };
    let sources = sources_by_text(study);
    let reading = |(id, prior): (&'a str, Prior)| {
        let similarities = sources.iter().map(|source| clouds[&*source.id].similarity(&clouds[id]));
        (
            id,
            BaseReading {
                prior,
                similarities: similarities.collect(),
                screen: screens.get(id).cloned(),
            },
        )
    };
    let readings: BTreeMap<_, _> = block_in_place(|| priors.into_par_iter().map(reading).collect());

    let key = reading_keys(study);
    let keyed = Vec::from_iter(study.measured().map(|c| (key(c), readings[&*c.id].clone())));
    let model = Digest::of(&(&prepared.job.model_hash, prepared.job.numerics));
    computer.lab.store.save_readings(study, &model, &keyed).await?;
    let mut pool = Pool { study, readings, inherited: Default::default() };
    pool.inherit(prepared.registration.as_ref().or(prepared.parent.as_ref()));
    Ok(Measured { pool, answers, clouds })
}

pub fn marker_prior(answers: &[Answer]) -> Prior {
    let slots = answers.iter().filter(|answer| answer.has_slot());
    let logps = Vec::from_iter(slots.map(|answer| answer.read.logp()));
    Prior {
        logp: mean(&logps),
        standard_error: standard_error(&logps),
        emission_rate: mean(&Vec::from_iter(answers.iter().map(|a| f64::from(a.emitted())))),
        capped: answers.len() - logps.len(),
    }
}

/// The mean log-probability per token of each scored row.
pub fn row_scores(replies: Vec<Reply>) -> Result<Vec<f64>> {
    let score =
        |logps: Vec<f32>| logps.iter().copied().map(f64::from).sum::<f64>() / logps.len() as f64;
    Ok(of_kind(replies)?.into_iter().map(score).collect())
}

/// Each row counts alike, however many tokens it has.
fn fact_prior(scores: Vec<f64>) -> Prior {
    Prior {
        logp: mean(&scores),
        standard_error: standard_error(&scores),
        emission_rate: None,
        capped: 0,
    }
}
