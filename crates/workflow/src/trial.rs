//! "Try it": one context through the base model, ahead of any run's shards.

use std::time::Instant;

use anyhow::Result;
use spillway_study::job::{Answer, Finish};
use spillway_study::view::{Trial, TrialAnswer};
use spillway_study::{Context, faults, input_error};
use tokio::task::block_in_place;

use crate::Lab;
use crate::compute::{Batch, Computer, of_kind};
use crate::prepare::Prepared;
use crate::stages::measure::{self, Measured};

impl Lab {
    /// Its reading is kept, so the gate needs no run to take it in.
    pub async fn try_context(&self, name: &str, id: &str) -> Result<Trial> {
        let (start, stored) = (Instant::now(), self.stored(name).await?);
        let context = stored.study.context(id).ok_or(input_error!("there is no context `{id}`"))?;
        let sources = stored.study.source_contexts().into_iter().filter(|source| source.id != id);
        let tried = Context { exclude: false, ..context.clone() };
        let study = stored.study.with_contexts(sources.cloned().chain([tried]).collect());
        let bears_on_reading = |key: &str| {
            ["model", "behaviour", "probes", "wrap", "rewrites"].iter().any(|k| key.starts_with(k))
        };
        if let Some(fault) = faults(&study).into_iter().find(|fault| bears_on_reading(&fault.key)) {
            return Err(input_error!("{}", fault.text).into());
        }

        let model = self.model_of(&stored).await?;
        let prepared = block_in_place(|| Prepared::for_reading(study, model))?;
        let executor = self.executor_of(name).await?;
        let mut computer = Computer::new(self, name, &prepared.job, &executor, None).await?;
        let Measured { pool, clouds, .. } = measure::run(&prepared, &mut computer, None).await?;
        let asks = Batch::base(prepared.probe_asks(id));
        let answers: Vec<Answer> = of_kind(computer.replies("Answering", vec![asks]).await?)?;

        let study = &prepared.study;
        let answers = answers.iter().zip(study.probes.iter()).map(|(answer, probe)| {
            Ok(TrialAnswer {
                question: context.question(probe),
                text: prepared.model.prompter.decode(&answer.ids)?,
                capped: answer.finish == Finish::Cap,
                logp: (answer.has_slot() && study.marker().is_some()).then(|| answer.read.logp()),
            })
        });
        let sources = study.source_contexts().into_iter();
        let mut similarities = Vec::from_iter(
            sources.map(|source| (source.id.clone(), clouds[&*source.id].similarity(&clouds[id]))),
        );
        similarities.sort_by(|a, b| b.1.total_cmp(&a.1));
        Ok(Trial {
            prior: pool.readings[id].prior.clone(),
            similarities,
            answers: answers.collect::<Result<_>>()?,
            computed: computer.requests_computed,
            seconds: start.elapsed().as_secs_f64(),
        })
    }
}
