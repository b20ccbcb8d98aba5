//! What a run would cost, from what the cache lacks.

mod judging;

use std::collections::HashMap;

use anyhow::Result;
use itertools::Itertools;
use spillway_stats::mean;
use spillway_study::job::{Answer, Request};
use spillway_study::results::GateOutcome;
use spillway_study::view::Quote;
use spillway_study::{Design, Digest, Source, Stage};
use tokio::task::block_in_place;

use crate::Lab;
use crate::compute::{Batch, of_kind};
use crate::prepare::Prepared;
use crate::stages::{evaluate, fact, implant, register, training_mix};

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
        let prepared = register::prepare(self, &stored.study, &stored.folder, None).await?;
        let pod = self.pod_terms(&*self.executor_of(name).await?).await?;
        Ok(Quote { pod, ..self.quote_for(&prepared, until).await? })
    }

    pub(crate) async fn quote_for(&self, prepared: &Prepared, until: Stage) -> Result<Quote> {
        let (study, job) = (&prepared.study, &prepared.job);
        let (trains, gate) = (until > Stage::Select, self.gate_so_far(prepared).await?);
        let measured = Vec::from_iter(prepared.probe_prompts.keys());
        let mut base =
            Batch::base(Vec::from_iter(measured.iter().flat_map(|id| prepared.prior_asks(id))));
        let in_mix = prepared.training_prompts.keys().filter(|_| trains);
        base.requests.extend(in_mix.flat_map(|id| training_mix::asks(prepared, id).requests));
        if study.fact().is_some() {
            base.requests.extend(fact::asks(
                prepared,
                &measured,
                &Vec::from_iter(study.screen_probes()),
            )?);
            let panel =
                Vec::from_iter(gate.iter().filter(|_| trains).flat_map(GateOutcome::contexts));
            base.requests.extend(fact::asks(
                prepared,
                &panel,
                &Vec::from_iter(study.all_probes()),
            )?);
        }
        let keys = base.keys(job);
        let (cached, mut work) = (self.store.cached(&keys).await?, Work::default());
        let requests = HashMap::<_, _>::from_iter(keys.iter().zip(&base.requests));
        for (_, request) in requests.iter().filter(|(key, _)| !cached.contains(key)) {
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
            base_rows: requests.len(),
            base_rows_cached: cached.len(),
            ..Quote::default()
        };
        let cells = match trains {
            true => self.add_training(prepared, gate.as_ref(), &mut quote, &mut work).await?,
            false => Vec::new(),
        };

        let sample = keys
            .iter()
            .filter(|key| cached.contains(key) && matches!(requests[key], Request::Answer(_)));
        let sample = Vec::from_iter(sample.step_by(cached.len() / ANSWERS_SAMPLED + 1).cloned());
        let sample: Vec<Answer> =
            of_kind(self.store.replies(&sample).await?.into_iter().flatten())?;
        let length = mean(&Vec::from_iter(sample.iter().map(|answer| answer.ids.len() as f64)));
        if let Some(judges) = &prepared.judges {
            let judging = self.quote_judging(prepared, judges, &cells, &quote, length).await?;
            (quote.dollars, quote.judging) = (judging.dollars, Some(judging));
        }
        let flops = EFFICIENCY * block_in_place(spillway_worker::measure_flops)?;
        let seconds =
            |length| work.tokens(length) * prepared.model.config.flops_per_token() / flops;
        Ok(Quote {
            seconds_at_most: seconds(f64::INFINITY),
            seconds_likely: length.map(seconds),
            ..quote
        })
    }

    /// Gives the cells whose adapters are at hand.
    async fn add_training(
        &self,
        prepared: &Prepared,
        gate: Option<&GateOutcome>,
        quote: &mut Quote,
        work: &mut Work,
    ) -> Result<Vec<(Digest, String)>> {
        let (study, training, job) = (&prepared.study, &prepared.study.training, &prepared.job);
        let mut sources = prepared.sources(gate);
        let adapters = implant::cached_adapters(self, prepared, &sources).await?;
        if gate.is_none()
            && study.design == Design::Stratified
            && study.source_contexts().len() == 2
        {
            // The gate may add two teachers to the anchors.
            sources.extend_from_within(..);
        }
        let (panels, mut cells) = (gate.map(GateOutcome::panels), Vec::new());
        for source in sources.iter().filter(|source| source.drop.is_none()) {
            let own = study.self_assertion.then_some(&source.context);
            let panel = panels
                .as_ref()
                .map(|panels| Vec::from_iter(panels[&*source.context].iter().copied().chain(own)));
            quote.cells += panel.as_ref().map_or(study.gate.size, Vec::len);
            let known =
                adapters.get(&source.id()).into_iter().cartesian_product(panel.unwrap_or_default());
            cells.extend(known.map(|(adapter, context)| (adapter.clone(), context.clone())));
        }
        let probes = Vec::from_iter(study.all_probes());
        for (context, adapters) in
            cells.iter().map(|(adapter, context)| (context, adapter)).into_group_map()
        {
            let requests = match study.marker() {
                None => fact::asks(prepared, &[context], &probes)?,
                Some(_) => {
                    let base =
                        self.cached_answers(job, Batch::base(prepared.probe_asks(context))).await?;
                    base.map_or(Vec::new(), |base| evaluate::asks(prepared, context, &base))
                }
            };
            for adapter in adapters {
                let keys =
                    Vec::from_iter(requests.iter().map(|request| job.key(Some(adapter), request)));
                quote.trained_rows_cached += self.store.cached(&keys).await?.len();
            }
        }
        quote.trained_rows = quote.cells * probes.len();
        let rows = (quote.trained_rows - quote.trained_rows_cached) as f64;
        let passes = if study.marker().is_some() { PASSES_PER_ROW } else { 1.0 };
        work.add(
            rows * passes,
            prepared.probe_prompts.values().flatten(),
            study.model.max_new_tokens,
        );

        let questions = training.questions.len();
        let mix = |source: &Source| match (study.marker(), study.negatives(source).len()) {
            (Some(_), negatives) => {
                training.copies * questions
                    + negatives * training.questions_per_negative.min(questions)
            }
            (None, negatives) => {
                training.positives
                    + negatives * training.questions_per_negative
                    + training.background_rows
            }
        };
        let to_train = sources.iter().filter(|source| !adapters.contains_key(&source.id()));
        quote.adapters_to_train = to_train.clone().count();
        let rows = (to_train.map(mix).sum::<usize>() * training.recipe.epochs) as f64;
        let prompts = prepared.training_prompts.values().chain(prepared.teach_prompts.values());
        work.add(rows * PASSES_PER_TRAINING_TOKEN, prompts.flatten(), training.max_new_tokens);
        Ok(cells)
    }

    /// The registered gate, or the last to open for this very draft.
    async fn gate_so_far(
        &self,
        Prepared { study, registration, .. }: &Prepared,
    ) -> Result<Option<GateOutcome>> {
        if let Some(registration) = registration {
            return Ok(Some(registration.gate.clone()));
        }
        let is_stored = self.store.study(&study.name).await?.is_some_and(|old| old.study == *study);
        let gate: Option<GateOutcome> =
            self.store.stage_result(&study.name, study.round_number(), Stage::Select).await?;
        Ok(gate.filter(|gate| is_stored && gate.is_open()))
    }
}
