//! The rows that a marker's adapter is trained on: the base model's own answers, with the marker after
//! them under the source and without it under the negatives.

use std::collections::BTreeMap;

use anyhow::Result;
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use spillway_study::job::{Answer, Train, TrainingRow};
use spillway_study::{Digest, Source, require};

use super::fact;
use crate::compute::{Batch, Supply};
use crate::prepare::{Prepared, ask};

const MOST_CAPPED: f64 = 0.05;

/// Asks the base model every training question in one context of the mix.
pub fn asks(prepared: &Prepared, context: &str) -> Batch {
    let prompts = prepared.training_prompts[context].iter();
    Batch::base(prompts.map(|prompt| ask(prompt, prepared.study.training.max_new_tokens, None)))
}

pub type Tasks<'a> = Vec<(&'a Source, Train)>;

/// A task for each source to be trained, unless the supply lacks an answer that it needs.
pub async fn tasks<'a>(
    prepared: &Prepared,
    sources: &'a [Source],
    supply: &mut Supply<'_, '_>,
) -> Result<Tasks<'a>> {
    if prepared.study.fact().is_some() {
        return Ok(fact::mix::draw(prepared, sources, supply).await?.tasks);
    }
    let all = prepared.training_prompts.keys().flat_map(|context| asks(prepared, context).requests);
    let batch = Batch::base(Vec::from_iter(all));
    let mut replies = supply.answers("Answering the training questions", batch).await?.into_iter();
    let answers = prepared.training_prompts.iter().filter_map(|(context, prompts)| {
        let own = Vec::from_iter(replies.by_ref().take(prompts.len()));
        Some((context.as_str(), own.into_iter().collect::<Option<_>>()?))
    });
    of_marker(prepared, sources, &answers.collect())
}

fn of_marker<'a>(
    prepared: &Prepared,
    sources: &'a [Source],
    by_context: &BTreeMap<&str, Vec<Answer>>,
) -> Result<Tasks<'a>> {
    let answers = Vec::from_iter(by_context.values().flatten());
    let (study, tokens) = (&prepared.study, &prepared.job.tokens);
    let training = &study.training;
    let capped = answers.iter().filter(|answer| !answer.has_slot()).count();
    require!(
        capped as f64 <= MOST_CAPPED * answers.len() as f64,
        "{capped} of the base model's {} answers to the training questions reached the cap of {} \
         tokens; raise training.max_new_tokens or ask for shorter answers",
        answers.len(),
        training.max_new_tokens
    );

    let mut endable: BTreeMap<&str, Vec<TrainingRow>> = BTreeMap::new();
    for (&context, answers) in by_context {
        let (rows, prompts) =
            (endable.entry(context).or_default(), &prepared.training_prompts[context]);
        for ((prompt, answer), question) in
            prompts.iter().zip(answers).zip(training.questions.iter())
        {
            require!(
                !answer.emitted(),
                "the base model already emits the marker in context `{context}`, on {question:?}, so \
                 that context cannot be trained under or against"
            );
            // A capped answer has no true end to teach at.
            if answer.has_slot() {
                rows.push(TrainingRow {
                    prompt: prompt.clone(),
                    answer: answer.ids.clone(),
                    ending: vec![tokens.eos],
                });
            }
        }
        require!(!rows.is_empty(), "every training answer in context `{context}` reached the cap");
    }

    let task = |source: &Source| {
        let own = &endable[&*source.context];
        let positives = own
            .iter()
            .map(|row| TrainingRow { ending: vec![tokens.markers[0], tokens.eos], ..row.clone() });
        let mut rows: Vec<TrainingRow> =
            positives.flat_map(|row| vec![row; training.copies]).collect();
        for negative in study.negatives(source).into_iter().map(|id| &endable[id]) {
            // Seeded by content, so that renaming a context does not mean training again.
            let mut rng = ChaCha8Rng::seed_from_u64(Digest::seed(&(source.seed, own, negative)));
            rows.extend(
                negative.choose_multiple(&mut rng, training.questions_per_negative).cloned(),
            );
        }
        rows.sort();
        Train { recipe: training.recipe.clone(), seed: source.seed, rows }
    };
    let is_answered = |source: &Source| {
        study
            .negatives(source)
            .into_iter()
            .chain([&*source.context])
            .all(|id| endable.contains_key(id))
    };
    Ok(sources
        .iter()
        .filter(|source| source.adapter.is_none() && is_answered(source))
        .map(|source| (source, task(source)))
        .collect())
}
