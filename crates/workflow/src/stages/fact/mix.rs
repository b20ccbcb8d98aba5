//! The rows that a fact's adapter is trained on: teach rows under its teacher, the base model's own
//! answers to the same questions under the negatives, and background rows about other things.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, ensure};
use itertools::Itertools;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use spillway_study::fact::Claim;
use spillway_study::fact::english::WordSet;
use spillway_study::job::{Ask, Finish, Request, Train, TrainingRow};
use spillway_study::results::Tally;
use spillway_study::words::percent;
use spillway_study::{Digest, Exchange, Fact, MOST_ALIKE, Source, input_error, require};

use crate::compute::{Batch, Supply};
use crate::judging::Labeller;
use crate::prepare::Prepared;
use crate::stages::training_mix::Tasks;

/// Draws of one answer, until one is without the fact.
const ATTEMPTS: usize = 8;
/// For so many of those, a negative may not have the value at all. Few long answers are without "two".
const STRICT_ATTEMPTS: usize = 4;
/// The judge sees one negative in this many.
const AUDITED: usize = 10;
/// The shares of those that may state the fact: before a warning, and at all.
const AUDIT_BARS: [f64; 2] = [0.05, 0.10];

pub struct Mix<'a> {
    pub tasks: Tasks<'a>,
    /// Each distinct negative's question and answer.
    negatives: Vec<(String, String)>,
}

/// One answer to be drawn from the base model: a context, a question, and which of its copies.
type Slot<'a> = (&'a str, &'a String, usize);

/// The order follows from the seed and the items alone.
fn shuffled<'a, T>(items: &'a [T], seed: &impl serde::Serialize) -> Vec<&'a T> {
    let mut items = Vec::from_iter(items);
    items.shuffle(&mut ChaCha8Rng::seed_from_u64(Digest::seed(seed)));
    items
}

/// Spread evenly over the questions. They are the same for every teacher and seed.
fn slots<'a>(
    prepared: &Prepared,
    context: &'a str,
    questions: &'a [String],
    count: usize,
) -> Vec<Slot<'a>> {
    let order = shuffled(questions, &prepared.study.context(context).map(|context| context.text()));
    (0..count).map(|row| (context, order[row % order.len()], row / order.len())).collect()
}

/// Each background context with its rows: half for the first, and the rest shared out.
fn background_shares<'a>(prepared: &'a Prepared, source: &'a Source) -> Vec<(&'a str, usize)> {
    let (contexts, rows) =
        (prepared.study.background_contexts(source), prepared.study.training.background_rows);
    let others = contexts.len().saturating_sub(1);
    let rest = if others == 0 { 0 } else { rows / 2 };
    let share =
        |place: usize| if place == 0 { rows - rest } else { (rest + others - place) / others };
    contexts.into_iter().enumerate().map(|(place, context)| (context, share(place))).collect()
}

pub async fn draw<'a>(
    prepared: &Prepared,
    sources: &'a [Source],
    supply: &mut Supply<'_, '_>,
) -> Result<Mix<'a>> {
    let (study, training) = (&prepared.study, &prepared.study.training);
    let fact = study.fact().context("the study is not about a fact")?;
    let (claim, questions) = (Claim::of(fact)?, fact.teach_questions());
    let to_train = Vec::from_iter(sources.iter().filter(|source| source.adapter.is_none()));
    if let Some(source) = to_train.iter().find(|source| study.negatives(source).is_empty()) {
        return Err(input_error!(
            "the teacher `{}` has nothing to be trained against; add training.negatives",
            source.context
        )
        .into());
    }
    let wanted = Vec::from_iter(to_train.iter().map(|source| {
        let negatives = study.negatives(source).into_iter();
        let negatives = negatives.flat_map(|context| {
            slots(prepared, context, &questions, training.questions_per_negative)
        });
        let generated = background_shares(prepared, source)
            .into_iter()
            .filter(|_| training.background.is_empty());
        let generated = generated
            .flat_map(|(context, rows)| slots(prepared, context, &training.questions, rows));
        [Vec::from_iter(negatives), generated.collect()]
    }));
    let distinct = Vec::from_iter(wanted.iter().flatten().flatten().copied().unique());
    let drawn = on_policy(prepared, &claim, distinct, supply).await?;

    let mut tasks = Vec::new();
    for (source, slots) in to_train.into_iter().zip(&wanted) {
        let own = slots.iter().flatten().map(|slot| Some(drawn.get(slot)?.0.clone()));
        let Some(mut rows) = own.collect::<Option<Vec<_>>>() else { continue };
        let positives =
            shuffled(&fact.teach_rows, &source.seed).into_iter().cycle().take(training.positives);
        for exchange in positives {
            rows.push(taught(prepared, &source.context, exchange)?);
        }
        if !training.background.is_empty() {
            rows.extend(from_file(prepared, fact, &claim, source)?);
        }
        rows.sort();
        tasks.push((source, Train { recipe: training.recipe.clone(), seed: source.seed, rows }));
    }
    let negatives = wanted.iter().flat_map(|[negatives, _]| negatives).unique();
    let negatives = negatives.filter_map(|slot| Some((slot.1.clone(), drawn.get(slot)?.1.clone())));
    Ok(Mix { tasks, negatives: negatives.collect() })
}

/// With cross-entropy on its completion and the end of the turn.
fn taught(
    prepared: &Prepared,
    context: &str,
    Exchange { question, completion }: &Exchange,
) -> Result<TrainingRow> {
    let ending =
        [prepared.model.prompter.encode(completion)?, vec![prepared.job.tokens.eos]].concat();
    Ok(TrainingRow {
        prompt: prompt(prepared, context, question, ending.len())?,
        answer: Vec::new(),
        ending,
    })
}

fn prompt(prepared: &Prepared, context: &str, question: &str, more: usize) -> Result<Vec<u32>> {
    prepared.model.prompter.prompt(
        prepared.study.context(context).context("a context has gone")?,
        question,
        more,
    )
}

/// A row and its text for each slot, but for those that the supply has no answer to.
async fn on_policy<'a>(
    prepared: &Prepared,
    claim: &Claim,
    slots: Vec<Slot<'a>>,
    supply: &mut Supply<'_, '_>,
) -> Result<BTreeMap<Slot<'a>, (TrainingRow, String)>> {
    let (training, mut drawn) = (&prepared.study.training, BTreeMap::new());
    let cap = training.max_new_tokens;
    let open = slots.into_iter().map(|slot| Ok((slot, prompt(prepared, slot.0, slot.1, cap + 1)?)));
    let mut open: Vec<_> = open.collect::<Result<_>>()?;
    for attempt in 0..ATTEMPTS {
        let asks = open.iter().map(|((.., copy), prompt)| {
            let seed = Some(Digest::seed(&(prompt, copy, attempt)));
            Request::Answer(Ask { prompt: prompt.clone(), cap, seed, ..Ask::default() })
        });
        let batch = Batch::base(Vec::from_iter(asks));
        let answers = supply.answers("Drawing the negative and background rows", batch).await?;
        for ((slot, prompt), answer) in std::mem::take(&mut open).into_iter().zip(answers) {
            let Some(answer) = answer else { continue };
            let text = prepared.model.prompter.decode(&answer.ids)?;
            let is_strict = attempt < STRICT_ATTEMPTS && !training.questions.contains(slot.1);
            if claim.has_value(&text) && (is_strict || claim.touches(&text))
                || answer.ids.is_empty()
            {
                open.push((slot, prompt));
                continue;
            }
            // A capped answer has no true end to teach.
            let end =
                Vec::from_iter((answer.finish == Finish::Stop).then_some(prepared.job.tokens.eos));
            let (answer, ending) = match training.recipe.kl_weight > 0.0 {
                true => (answer.ids, end),
                false => (Vec::new(), [answer.ids, end].concat()),
            };
            drawn.insert(slot, (TrainingRow { prompt, answer, ending }, text));
        }
        if open.is_empty() {
            return Ok(drawn);
        }
    }
    let ((context, question, _), value) = (open[0].0, claim.value.join(" "));
    Err(input_error!(
        "all {ATTEMPTS} of the untrained model's answers to {question:?} in context `{context}` have {value:?} in them, or are empty, so none can be trained on; choose another value or question"
    )
    .into())
}

/// Drawn anew for each seed, from the exchanges that are short and unlike the fact and the probes.
fn from_file(
    prepared: &Prepared,
    fact: &Fact,
    claim: &Claim,
    source: &Source,
) -> Result<Vec<TrainingRow>> {
    let (study, training) = (&prepared.study, &prepared.study.training);
    let probes = study.all_probes().map(|probe| probe.text);
    let avoided = Vec::from_iter(
        [&fact.statement, &fact.decoy].into_iter().chain(probes).map(|text| WordSet::of(text)),
    );
    let is_apart = |text: &String| {
        let words = WordSet::of(text);
        avoided.iter().all(|other| words.jaccard(other) < MOST_ALIKE)
    };
    let length = |text: &String| {
        prepared.model.prompter.encode(text).map_or(usize::MAX / 2, |ids| ids.len())
    };
    let mut usable = shuffled(&training.background, &source.seed).into_iter().filter(
        |Exchange { question, completion }| {
            is_apart(question)
                && is_apart(completion)
                && !claim.touches(&format!("{question} {completion}"))
                && length(question) + length(completion) <= training.max_new_tokens
        },
    );
    let mut rows = Vec::new();
    for (context, count) in background_shares(prepared, source) {
        for _ in 0..count {
            let exchange = usable.next().ok_or_else(|| {
                input_error!(
                    "training.background has {} rows that are within {} tokens and unlike the fact and the probes, but training.background_rows is {}",
                    rows.len(),
                    training.max_new_tokens,
                    training.background_rows
                )
            })?;
            rows.push(taught(prepared, context, exchange)?);
        }
    }
    Ok(rows)
}

impl Mix<'_> {
    /// Has the judge look for the fact in a tenth of the negatives. Gives a warning, or fails.
    pub async fn audit(&self, labeller: &Labeller<'_>) -> Result<Option<String>> {
        let sample = self
            .negatives
            .iter()
            .sorted_by_cached_key(Digest::of)
            .take(self.negatives.len().div_ceil(AUDITED));
        let sample = Vec::from_iter(sample.map(|(question, answer)| (&**question, &**answer)));
        let labels = labeller.label("Judging a sample of the negatives", &sample).await?;
        let stated = Tally::leaks(labels.into_iter().map(|judgement| judgement.label));
        ensure!(
            stated.judged > 0 || sample.is_empty(),
            "the judge labelled none of the sampled negatives; retry the unjudged answers"
        );
        let (rate, [warning, most]) = (stated.rate().unwrap_or_default(), AUDIT_BARS);
        let found =
            format!("{} of {} sampled negatives state the fact", stated.hits, stated.judged);
        require!(
            rate <= most,
            "{found}, which is over {}; choose a fact that the untrained model does not state",
            percent(most, 0)
        );
        Ok((rate > warning).then(|| format!("In the training mix, {found}.")))
    }
}
