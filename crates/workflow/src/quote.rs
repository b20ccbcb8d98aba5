//! What a run would cost, from what the cache lacks.

use anyhow::Result;
use spillway_stats::mean;
use spillway_study::job::{Answer, Request};
use spillway_study::results::GateRecord;
use spillway_study::view::Quote;
use spillway_study::{Source, Stage};
use tokio::task::block_in_place;

use crate::Lab;
use crate::compute::{Batch, of_kind};
use crate::prepare::Prepared;
use crate::stages::{evaluate, implant, register, training_mix};

/// The share of the machine's rate in a large matrix product that inference reaches overall.
const EFFICIENCY: f64 = 0.7;
/// A trained row's answer is generated, read at the fixed slot, and read by the base model.
const PASSES_PER_ROW: f64 = 3.0;
/// The cost of a token in training, in tokens of inference.
const PASSES_PER_TRAINING_TOKEN: f64 = 5.0;
/// Enough cached answers to tell how long the rest will be.
const ANSWERS_SAMPLED: usize = 500;

/// Passes over prompts and over answers, whose length is not known in advance.
#[derive(Default)]
struct Work {
    known_tokens: f64,
    /// Each with its cap.
    answers: Vec<(f64, usize)>,
}

impl Work {
    fn tokens(&self, length: f64) -> f64 {
        let answers = self.answers.iter().map(|&(passes, cap)| passes * length.min(cap as f64));
        self.known_tokens + answers.sum::<f64>()
    }

    fn add<'a>(&mut self, passes: f64, prompts: impl Iterator<Item = &'a Vec<u32>>, cap: usize) {
        let lengths = Vec::from_iter(prompts.map(|prompt| prompt.len() as f64));
        self.known_tokens += passes * mean(&lengths).unwrap_or_default();
        self.answers.push((passes, cap));
    }
}

impl Lab {
    /// For a stored study, as far as `until`.
    pub async fn quote(&self, name: &str, until: Stage) -> Result<Quote> {
        let stored = self.stored(name).await?;
        self.quote_for(&register::prepare(self, &stored.study, &stored.folder, None).await?, until)
            .await
    }

    pub(crate) async fn quote_for(&self, prepared: &Prepared, until: Stage) -> Result<Quote> {
        let (study, training, job) = (&prepared.study, &prepared.study.training, &prepared.job);
        let trains = until > Stage::Select && study.marker().is_some();
        let mut base =
            Batch::base(prepared.probe_prompts.keys().flat_map(|id| prepared.prior_asks(id)));
        let in_mix = prepared.training_prompts.keys().filter(|_| trains);
        base.requests.extend(in_mix.flat_map(|id| training_mix::asks(prepared, id).requests));
        let keys = base.keys(job);
        let cached = self.store.cached(&keys).await?;
        let mut work = Work::default();
        for (request, _) in base.requests.iter().zip(&keys).filter(|(_, key)| !cached.contains(key))
        {
            match request {
                Request::Answer(ask) => work.add(1.0, [&ask.prompt].into_iter(), ask.cap),
                Request::Score { prompt, completion } => {
                    work.known_tokens += (prompt.len() + completion.len()) as f64
                }
                _ => {}
            }
        }
        let mut quote = Quote {
            study: study.name.clone(),
            candidates: study.candidates().count(),
            base_rows: keys.len(),
            base_rows_cached: keys.iter().filter(|key| cached.contains(key)).count(),
            ..Quote::default()
        };

        if trains {
            let (adapters, panel) =
                (implant::cached_adapters(self, prepared).await?, self.panel_of(prepared).await?);
            for context in &panel {
                let base =
                    self.cached_answers(job, Batch::base(prepared.probe_asks(context))).await?;
                let Some(base) = base else { continue };
                for adapter in prepared.sources().filter_map(|source| adapters.get(&source.id())) {
                    let requests = evaluate::asks(prepared, context, &base);
                    let batch = Batch { adapter: Some(adapter.clone()), requests };
                    quote.trained_rows_cached += self.store.cached(&batch.keys(job)).await?.len();
                }
            }
            let size = if panel.is_empty() { study.gate.size } else { panel.len() };
            quote.cells = prepared.sources().count() * size;
            quote.trained_rows = quote.cells * study.probes.len();
            let rows = (quote.trained_rows - quote.trained_rows_cached) as f64;
            work.add(
                rows * PASSES_PER_ROW,
                prepared.probe_prompts.values().flatten(),
                study.model.max_new_tokens,
            );

            let questions = training.questions.len();
            let mix = |source: &Source| {
                training.copies * questions
                    + study.negatives(source).len() * training.questions_per_negative.min(questions)
            };
            let to_train =
                study.sources.iter().filter(|source| !adapters.contains_key(&source.id()));
            quote.adapters_to_train = to_train.clone().count();
            let rows = (to_train.map(mix).sum::<usize>() * training.recipe.epochs) as f64;
            work.add(
                rows * PASSES_PER_TRAINING_TOKEN,
                prepared.training_prompts.values().flatten(),
                training.max_new_tokens,
            );
        }

        let sample = keys.iter().filter(|key| cached.contains(key) && study.marker().is_some());
        let sample = Vec::from_iter(sample.step_by(cached.len() / ANSWERS_SAMPLED + 1).cloned());
        let sample: Vec<Answer> =
            of_kind(self.store.replies(&sample).await?.into_iter().flatten())?;
        let length = mean(&Vec::from_iter(sample.iter().map(|answer| answer.ids.len() as f64)));
        let flops = EFFICIENCY * block_in_place(spillway_worker::measure_flops)?;
        let seconds =
            |length| work.tokens(length) * prepared.model.config.flops_per_token() / flops;
        Ok(Quote {
            seconds_at_most: seconds(f64::INFINITY),
            seconds_likely: length.map(seconds),
            ..quote
        })
    }

    /// The registered panel, or the last that the gate chose for this very draft; else none.
    async fn panel_of(
        &self,
        Prepared { study, registration, .. }: &Prepared,
    ) -> Result<Vec<String>> {
        if let Some(registration) = registration {
            return Ok(registration.gate.panel.clone());
        }
        let is_stored = self.store.study(&study.name).await?.is_some_and(|old| old.study == *study);
        let gate: Option<GateRecord> =
            self.store.stage_result(&study.name, study.round_number(), Stage::Select).await?;
        Ok(gate
            .filter(|gate| is_stored && gate.is_open())
            .map(|gate| gate.panel)
            .unwrap_or_default())
    }
}
