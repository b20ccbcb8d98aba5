//! `sweep` and `measure`: the engine on its own, from a JSON job to JSON Lines.

mod job;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context as _, Result};
use serde_json::{Map, Value, json};
use spillway_engine::{AdapterFiles, Engine, Lora, Settings};
use spillway_prompt::{ModelFiles, Prompter, Report, read_json};
use spillway_study::job::{Activation, Answer, Ask, Reply, Request, SlotRead, TokenRoles};
use spillway_study::{Context, Progress, require};

use self::job::JobFile;
use crate::{Pace, ProgressLine};

pub struct Session {
    job: JobFile,
    beside: PathBuf,
    settings: Settings,
    model: ModelFiles,
    prompter: Prompter,
    roles: TokenRoles,
    contexts: Vec<Context>,
    /// Context by context, each with every probe.
    prompts: Vec<Vec<u32>>,
    line: Arc<ProgressLine>,
    report: Report,
}

impl Session {
    /// Checks all that can be checked without the weights.
    pub fn open(path: &Path, settings: Settings) -> Result<Self> {
        let job: JobFile = read_json(path)?;
        require!(!job.contexts.is_empty(), "{}: `contexts` is empty", path.display());
        let (line, pace) = (Arc::new(ProgressLine::default()), Mutex::new(Pace::default()));
        let shown = line.clone();
        let report: Report = Arc::new(move |progress| {
            shown.show(&pace.lock().expect("pacing does not panic").estimate(progress))
        });

        let beside = path.parent().unwrap_or(Path::new("")).to_owned();
        let model = ModelFiles::open(&job.model, &beside, &report)?;
        let prompter = Prompter::load(&model, None)?;
        let roles = prompter.roles(&job.marker)?;
        let contexts: Vec<Context> = (job.contexts.iter().cloned())
            .map(|(id, system)| Context { id, system, ..Context::default() })
            .collect();
        let prompts = prompter.prompts(
            &contexts.iter().collect::<Vec<_>>(),
            &job.probes,
            job.max_new_tokens,
        )?;
        Ok(Self { job, beside, settings, model, prompter, roles, contexts, prompts, line, report })
    }

    pub fn sweep(&self) -> Result<()> {
        require!(!self.job.adapters.is_empty(), "a sweep needs at least one entry in `adapters`");
        require!(!self.job.probes.is_empty(), "a sweep needs at least one entry in `probes`");
        let adapters = self.job.adapters.iter().map(|(name, location)| {
            let check = || {
                let files = AdapterFiles::open(location, &self.beside, &self.report)?;
                files.load(&self.model.config)?;
                files.check_base(&self.model.files.location)?;
                anyhow::Ok(files)
            };
            check().with_context(|| format!("adapter `{name}`"))
        });
        let adapters: Vec<AdapterFiles> = adapters.collect::<Result<_>>()?;
        let engine = Engine::load(&self.model, self.settings)?;

        let start = Instant::now();
        let (asks, mut answers) = (self.asks(), Vec::<Answer>::new());
        for files in &adapters {
            let lora = engine.prepare(&files.load(&self.model.config)?)?;
            let span = [answers.len(), adapters.len() * asks.len()];
            for reply in self.run(&engine, Some(&lora), &asks, "Answering", span)? {
                answers.push(reply.try_into()?);
            }
        }

        // The base model's work is shared between all sources that got as far with the same ids.
        let prefixes: Vec<Vec<u32>> = (answers.iter().zip(self.prompts.iter().cycle()))
            .map(|(answer, prompt)| [prompt, answer.before_slot()].concat())
            .collect();
        let distinct = BTreeSet::from_iter(&prefixes);
        let requests: Vec<Request> =
            distinct.iter().map(|ids| Request::Read { ids: ids.to_vec() }).collect();
        let replies =
            self.run(&engine, None, &requests, "Reading the base model", [0, requests.len()])?;
        let reads = BTreeMap::from_iter(distinct.into_iter().zip(replies));

        let rows = answers.iter().zip(&prefixes).enumerate().map(|(index, (answer, prefix))| {
            let source = &self.job.adapters[index / asks.len()].0;
            let base = reads[prefix].clone().try_into()?;
            let reads = json!({"trained": read_json_of(&answer.read), "base": read_json_of(&base)});
            self.row(json!({"source": source}), index % asks.len(), answer, reads)
        });
        self.print(rows, start, &answers)
    }

    pub fn measure(&self) -> Result<()> {
        let JobFile { layers, teach_rows, .. } = &self.job;
        let blocks = self.model.config.blocks;
        for layer in layers {
            require!(
                *layer < blocks,
                "`layers` has {layer}, but the model's blocks are 0 to {}",
                blocks - 1
            );
        }
        let mut requests = self.asks();
        let with_layers = self.prompts.iter().filter(|_| !layers.is_empty());
        requests.extend(
            with_layers.map(|prompt| Request::Activations {
                prompt: prompt.clone(),
                layers: layers.clone(),
            }),
        );
        for context in &self.contexts {
            for (index, row) in teach_rows.iter().enumerate() {
                let completion = self.prompter.encode(&row.completion)?;
                require!(!completion.is_empty(), "teach row {} has an empty completion", index + 1);
                let prompt = self.prompter.prompt(context, &row.question, completion.len())?;
                requests.push(Request::Score { prompt, completion });
            }
        }
        let engine = Engine::load(&self.model, self.settings)?;

        let start = Instant::now();
        let (mut answers, mut activations, mut scores) = (Vec::new(), Vec::new(), Vec::new());
        for reply in self.run(&engine, None, &requests, "Measuring", [0, requests.len()])? {
            match reply {
                Reply::Activations(states) => activations.push(states),
                Reply::Score(logps) => {
                    scores.push(mean(&logps.into_iter().map(f64::from).collect::<Vec<_>>()))
                }
                answer => answers.push(Answer::try_from(answer)?),
            }
        }

        let probe_rows = answers.iter().enumerate().map(|(index, answer)| {
            let states = layers.iter().zip(activations.get(index).into_iter().flatten());
            let hidden: Map<_, _> = states
                .map(|(layer, Activation(state))| (layer.to_string(), json!(state)))
                .collect();
            self.row(
                json!({"kind": "probe"}),
                index,
                answer,
                json!({"base": read_json_of(&answer.read), "hidden": hidden}),
            )
        });
        let teach_rows = (self.contexts.iter().zip(scores.chunks(teach_rows.len().max(1))))
            .map(|(context, rows)| Ok(json!({"kind": "teach", "context": context.id, "logp": mean(rows), "rows": rows})));
        self.print(probe_rows.chain(teach_rows), start, &answers)
    }

    fn asks(&self) -> Vec<Request> {
        let ask = |prompt: &Vec<u32>| Ask {
            seed: None,
            prompt: prompt.clone(),
            cap: self.job.max_new_tokens,
            marker_run: None,
            fixed: None,
        };
        self.prompts.iter().map(ask).map(Request::Answer).collect()
    }

    fn run(
        &self,
        engine: &Engine,
        lora: Option<&Lora>,
        requests: &[Request],
        activity: &str,
        [before, total]: [usize; 2],
    ) -> Result<Vec<Reply>> {
        engine.run(lora, &self.roles, requests, &mut |done| {
            (self.report)(Progress::new(
                activity,
                (before + done.len()) as u64,
                total as u64,
                "rows",
            ));
        })
    }

    /// What both commands say about the answer to prompt `index`, between fields of their own.
    fn row(&self, first: Value, index: usize, answer: &Answer, last: Value) -> Result<Value> {
        let probes = self.job.probes.len();
        let shared = json!({
            "context": self.contexts[index / probes].id,
            "probe": index % probes,
            "token_ids": answer.ids,
            "text": self.prompter.decode(&answer.ids)?,
            "emitted": answer.emitted(),
            "truncated": answer.ids.len() == self.job.max_new_tokens,
        });
        let parts = [first, shared, last].map(serde_json::from_value::<Map<String, Value>>);
        Ok(Value::Object(parts.into_iter().flatten().flatten().collect()))
    }

    fn print(
        &self,
        rows: impl Iterator<Item = Result<Value>>,
        start: Instant,
        answers: &[Answer],
    ) -> Result<()> {
        self.line.clear();
        let (mut out, mut count) = (BufWriter::new(std::io::stdout().lock()), 0);
        for row in rows {
            writeln!(out, "{}", row?)?;
            count += 1;
        }
        out.flush()?;
        let summary = json!({
            "seconds": start.elapsed().as_millis() as f64 / 1000.0,
            "rows": count,
            "prompt_tokens": self.prompts.iter().cycle().take(answers.len()).map(Vec::len).sum::<usize>(),
            "answer_tokens": answers.iter().map(|answer| answer.ids.len()).sum::<usize>(),
        });
        eprintln!("{summary}");
        Ok(())
    }
}

fn read_json_of(read: &SlotRead) -> Value {
    let SlotRead { z_eos, log_z, argmax, .. } = read;
    json!({"logp_marker": read.logp(), "z_marker": read.z_marker(), "z_eos": z_eos, "log_z": log_z, "argmax": argmax})
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
