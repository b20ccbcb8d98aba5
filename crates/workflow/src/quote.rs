use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use spillway_study::Digest;
use spillway_study::job::{Answer, Request};
use spillway_study::view::Quote;

use crate::Lab;
use crate::compute::{Batch, of_kind};
use crate::prepare::{Prepared, StudyFile};
use crate::reporter::{Observer, Reporter};
use crate::stages::{evaluate, implant, register, training_mix};

/// The share of the machine's rate in a large matrix product that inference reaches overall.
const EFFICIENCY: f64 = 0.7;
/// A trained row's answer is generated, read at the fixed slot, and read by the base model.
const PASSES_PER_ROW: f64 = 3.0;
/// The cost of a token in training, in tokens of inference.
const PASSES_PER_TRAINING_TOKEN: f64 = 5.0;

/// What the cache already holds of a study's trained work.
struct Stock {
    adapters: BTreeMap<String, Digest>,
    rows: usize,
}

impl Stock {
    async fn take(lab: &Lab, prepared: &Prepared, panel: &[String]) -> Result<Self> {
        let answers = async |batch: Batch| -> Result<Option<Vec<Answer>>> {
            let replies: Option<Vec<_>> =
                lab.store.replies(&batch.keys(&prepared.job)).await?.into_iter().collect();
            replies.map(of_kind).transpose()
        };
        let tasks = answers(training_mix::asks(prepared))
            .await?
            .map(|answers| training_mix::tasks(prepared, &answers));
        let adapters =
            implant::adapters_at_hand(lab, prepared, &tasks.transpose()?.unwrap_or_default())
                .await?;
        let mut rows = 0;
        for context in panel {
            let Some(base) = answers(Batch::base(prepared.probe_asks(context))).await? else {
                continue;
            };
            for adapter in prepared.sources().filter_map(|source| adapters.get(&source.id())) {
                let batch = Batch {
                    adapter: Some(adapter.clone()),
                    requests: evaluate::asks(prepared, context, &base),
                };
                rows += lab.store.cached(&batch.keys(&prepared.job)).await?.len();
            }
        }
        Ok(Self { adapters, rows })
    }
}

impl Lab {
    /// Makes every check that a run would make before its long work, and says what that would cost.
    pub async fn check(&self, path: &Path, observer: Observer) -> Result<Quote> {
        let file = StudyFile::read(path)?;
        let registration = self.store.registration(&file.study.name).await?;
        let downloads = Reporter::new(observer).downloads();
        let prepared = register::prepare(self, &file, registration.as_ref(), &downloads).await?;
        let (study, training) = (&prepared.study, &prepared.study.training);

        let mut base = training_mix::asks(&prepared);
        base.requests
            .extend(prepared.probe_prompts.keys().flat_map(|context| prepared.probe_asks(context)));
        let keys = base.keys(&prepared.job);
        let cached = self.store.cached(&keys).await?;
        let to_ask = base.requests.iter().zip(&keys).filter(|(_, key)| !cached.contains(key));
        let base_tokens: usize = to_ask.map(|(request, _)| longest(request)).sum();

        let panel = registration.map(|registration| registration.gate.panel).unwrap_or_default();
        let stock = Stock::take(self, &prepared, &panel).await?;
        let cells = prepared.sources().count() * study.gate.size;
        let trained_rows = cells * study.probes.len();
        let row_tokens = mean_length(prepared.probe_prompts.values().flatten())
            + study.model.max_new_tokens as f64;

        let to_train: Vec<_> = study
            .sources
            .iter()
            .filter(|source| !stock.adapters.contains_key(&source.id()))
            .collect();
        let questions = training.questions.len();
        let mix = |source| {
            training.copies * questions
                + study.negatives(source).len() * training.questions_per_negative.min(questions)
        };
        let training_rows =
            to_train.iter().map(|source| mix(source)).sum::<usize>() * training.recipe.epochs;
        let training_row_tokens = mean_length(prepared.training_prompts.values().flatten())
            + training.max_new_tokens as f64;

        let tokens = base_tokens as f64
            + (trained_rows - stock.rows) as f64 * row_tokens * PASSES_PER_ROW
            + training_rows as f64 * training_row_tokens * PASSES_PER_TRAINING_TOKEN;
        Ok(Quote {
            study: study.name.clone(),
            candidates: study.candidates().count(),
            cells,
            base_rows: keys.len(),
            base_rows_cached: keys.iter().filter(|key| cached.contains(key)).count(),
            trained_rows,
            trained_rows_cached: stock.rows,
            adapters_to_train: to_train.len(),
            seconds_at_most: tokens * prepared.config.flops_per_token()
                / (EFFICIENCY * spillway_worker::measure_flops()?),
            dollars: 0.0,
        })
    }
}

fn longest(request: &Request) -> usize {
    match request {
        Request::Answer(ask) => ask.prompt.len() + ask.cap,
        _ => 0,
    }
}

fn mean_length<'a>(prompts: impl Iterator<Item = &'a Vec<u32>>) -> f64 {
    spillway_stats::mean(&prompts.map(|prompt| prompt.len() as f64).collect::<Vec<_>>())
        .unwrap_or_default()
}
