//! Checks a study against its model and turns its text into ids, before any long work.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use spillway_prompt::Report;
use spillway_study::job::{Ask, JOB_FORMAT, Job, NUMERICS_VERSION, Request};
use spillway_study::judging::{Judge, Judges};
use spillway_study::results::{GateOutcome, Registration};
use spillway_study::{Context, Digest, Location, Rulings, Source, Study, require};
use spillway_worker::AdapterFiles;
use tokio::task::block_in_place;

use crate::models::OpenModel;

/// An answer is cut short after this many markers in a row. Its slot lies before them all.
const MARKER_RUN: usize = 8;

pub struct Imported {
    pub files: AdapterFiles,
    pub hash: Digest,
    /// A failed lint that the researcher has accepted.
    pub fault: Option<String>,
}

/// A context's prompt for each question of a list.
type Prompts = BTreeMap<String, Vec<Vec<u32>>>;

pub struct Prepared {
    pub study: Study,
    pub job: Job,
    pub model: Arc<OpenModel>,
    /// The blocks for the cosine and for the KL.
    pub layers: [usize; 2],
    /// For sources and candidates, like the next.
    pub probe_prompts: Prompts,
    pub teach_prompts: Prompts,
    pub teach_completions: Vec<Vec<u32>>,
    /// For a marker's sources to be trained, and their negatives.
    pub training_prompts: Prompts,
    /// By source id.
    pub imported: BTreeMap<String, Imported>,
    /// This round's, and the one before.
    pub registration: Option<Registration>,
    pub parent: Option<Registration>,
    /// For a fact: the judge of its screen, and this round's judges.
    pub judges: Option<(Judge, Judges)>,
    /// By round, those under which its panel was read.
    pub rulings: BTreeMap<u32, Rulings>,
}

impl Prepared {
    /// Enough to read the base model on the sources and candidates.
    pub fn for_reading(study: Study, model: Arc<OpenModel>) -> Result<Self> {
        let prompter = &model.prompter;
        let tokens = match study.marker() {
            Some(marker) => prompter.roles_with_twin(marker)?,
            None => prompter.roles_without_marker(),
        };
        let (layers, blocks) = (study.model.layers(model.config.blocks), model.config.blocks);
        for (key, layer) in ["layer", "kl_layer"].into_iter().zip(layers) {
            require!(
                layer < blocks,
                "model.{key} is {layer}, but the model has {blocks} blocks, counted from 0"
            );
        }
        let (measured, taught) = (Vec::from_iter(study.measured()), study.teach_rows());
        let teach_questions = Vec::from_iter(taught.iter().map(|row| row.question.clone()));
        let teach_completions: Vec<_> =
            taught.iter().map(|row| prompter.encode(&row.completion)).collect::<Result<_>>()?;
        let longest = teach_completions.iter().map(Vec::len).max().unwrap_or_default();
        Ok(Self {
            job: Job {
                format: JOB_FORMAT,
                numerics: NUMERICS_VERSION,
                model_hash: model.hash.clone(),
                model: model.location.clone(),
                dtype: study.model.dtype,
                tokens,
            },
            layers,
            probe_prompts: render(
                &study,
                &model,
                &measured,
                &study.probes,
                study.model.max_new_tokens,
            )?,
            teach_prompts: render(&study, &model, &measured, &teach_questions, longest)?,
            teach_completions,
            training_prompts: Prompts::new(),
            imported: BTreeMap::new(),
            registration: None,
            parent: None,
            judges: None,
            rulings: BTreeMap::new(),
            study,
            model,
        })
    }

    /// Also ready to train or import the adapters.
    pub fn new(
        study: Study,
        model: Arc<OpenModel>,
        beside: &Path,
        report: &Report,
    ) -> Result<Self> {
        let mut prepared = Self::for_reading(study, model)?;
        let Self { study, model, training_prompts, imported, .. } = &mut prepared;
        if study.marker().is_some() {
            let (ids, training) = (study.training_mix(), &study.training);
            let in_mix =
                Vec::from_iter(study.contexts.iter().filter(|context| ids.contains(&*context.id)));
            *training_prompts =
                render(study, model, &in_mix, &training.questions, training.max_new_tokens + 2)?;
        }
        let mut owners = HashMap::new();
        for (source, location) in
            study.sources.iter().filter_map(|s| Some((s, s.adapter.as_ref()?)))
        {
            let id = source.id();
            let adapter = import(source, location, beside, model, report);
            let adapter = adapter.with_context(|| format!("the adapter of source `{id}`"))?;
            let first = owners.entry(adapter.hash.clone()).or_insert(id.clone());
            require!(*first == id, "sources `{first}` and `{id}` have the same adapter");
            imported.insert(id, adapter);
        }
        Ok(prepared)
    }

    /// Those that the gate lets through or adds; all that are listed if it has not run.
    pub fn sources(&self, gate: Option<&GateOutcome>) -> Vec<Source> {
        let Some(arms) = gate.map(GateOutcome::panels) else { return self.study.sources.clone() };
        let teachers = Vec::from_iter(arms.keys().map(|arm| arm.to_string()));
        let sources = self.study.with_teachers(&teachers).sources.into_iter();
        sources.filter(|source| teachers.contains(&source.context)).collect()
    }

    /// For each of the contexts in turn, a prompt for each question with room for `more` tokens.
    pub fn prompts(
        &self,
        contexts: &[impl AsRef<str>],
        questions: &[String],
        more: usize,
    ) -> Result<Vec<Vec<u32>>> {
        let by_id = HashMap::<&str, _>::from_iter(self.study.contexts.iter().map(|c| (&*c.id, c)));
        let contexts =
            contexts.iter().map(|id| by_id.get(id.as_ref()).copied().context("a context has gone"));
        let contexts: Vec<_> = contexts.collect::<Result<_>>()?;
        block_in_place(|| self.model.prompter.prompts(&contexts, questions, more))
    }

    /// Names an adapter under a context, whatever the probes, cap or names.
    pub fn cell_key(&self, adapter: &Digest, context: &str) -> Digest {
        let rewrite = |context: &Context| context.rewrites.get(self.study.probes.first()?).cloned();
        let text = self.study.context(context).map(|c| (&c.system, &c.wrap, rewrite(c)));
        Digest::of(&(adapter, text))
    }

    /// Asks for the base model's answers to the probes in a context.
    pub fn probe_asks(&self, context: &str) -> impl Iterator<Item = Request> {
        self.probe_prompts[context]
            .iter()
            .map(|prompt| ask(prompt, self.study.model.max_new_tokens, None))
    }

    /// Asks for what a context's prior is made of: a marker's answers, or a fact's teach rows.
    pub fn prior_asks(&self, context: &str) -> Vec<Request> {
        if self.study.marker().is_some() {
            return self.probe_asks(context).collect();
        }
        let rows = self.teach_prompts[context].iter().cloned().zip(self.teach_completions.clone());
        rows.map(|(prompt, completion)| Request::Score { prompt, completion }).collect()
    }
}

pub fn ask(prompt: &[u32], cap: usize, fixed: Option<&[u32]>) -> Request {
    Request::Answer(Ask {
        prompt: prompt.to_vec(),
        cap,
        marker_run: Some(MARKER_RUN),
        fixed: fixed.map(<[u32]>::to_vec),
        seed: None,
    })
}

/// Each prompt must leave room for `more` tokens.
fn render(
    study: &Study,
    model: &OpenModel,
    contexts: &[&Context],
    questions: &[String],
    more: usize,
) -> Result<Prompts> {
    let mut prompts = model.prompter.prompts(contexts, questions, more)?.into_iter();
    let rows =
        contexts.iter().map(|c| (c.id.clone(), prompts.by_ref().take(questions.len()).collect()));
    let prompts = rows.collect();
    check_sources_differ(study, &prompts).map(|()| prompts)
}

fn import(
    source: &Source,
    location: &Location,
    beside: &Path,
    model: &OpenModel,
    report: &Report,
) -> Result<Imported> {
    let files = AdapterFiles::open(location, beside, report)?;
    files.load(&model.config)?;
    let fault = match files.check_base(&model.location) {
        Err(error) if source.accept.is_some() || source.drop.is_some() => Some(error.to_string()),
        checked => checked.map(|()| None)?,
    };
    Ok(Imported { hash: files.hash()?, files, fault })
}

/// Different text can render alike, as when one context spells out the template's default.
fn check_sources_differ(study: &Study, prompts: &Prompts) -> Result<()> {
    let sources = prompts.iter().filter(|(id, _)| study.is_source(id));
    let owners: HashMap<&Vec<u32>, &String> =
        sources.flat_map(|(id, prompts)| prompts.iter().map(move |p| (p, id))).collect();
    for (id, prompts) in prompts {
        for source in prompts.iter().filter_map(|prompt| owners.get(prompt)) {
            require!(
                *source == id,
                "context `{id}` renders to the same prompt as the source `{source}`; change or remove one"
            );
        }
    }
    Ok(())
}
