//! Checks a study against its model and turns its text into ids, before any long work.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use spillway_prompt::{ModelConfig, ModelFiles, Prompter, Report, read_text};
use spillway_study::job::{Ask, JOB_FORMAT, Job, NUMERICS_VERSION, Request};
use spillway_study::results::Registration;
use spillway_study::{Context, Digest, Location, Source, Study, lint, require};
use spillway_worker::AdapterFiles;

/// An answer is cut short after this many markers in a row. Its slot lies before them all.
const MARKER_RUN: usize = 8;

/// A study that has passed its lints, and where it came from.
pub struct StudyFile {
    pub path: PathBuf,
    pub study: Study,
}

impl StudyFile {
    pub fn read(path: &Path) -> Result<Self> {
        let path = std::path::absolute(if path.is_dir() {
            path.join("study.toml")
        } else {
            path.to_owned()
        })?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let study = Study::read(&name, |file| read_text(&path.with_file_name(file)))?;
        lint(&study).with_context(|| path.display().to_string())?;
        Ok(Self { path, study })
    }
}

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
    pub config: ModelConfig,
    pub prompter: Prompter,
    /// The blocks for the cosine and for the KL.
    pub layers: [usize; 2],
    /// For sources and candidates.
    pub probe_prompts: Prompts,
    /// For the sources to be trained and their negatives.
    pub training_prompts: Prompts,
    /// By source id.
    pub imported: BTreeMap<String, Imported>,
}

impl Prepared {
    pub fn new(
        file: &StudyFile,
        registration: Option<&Registration>,
        report: &Report,
    ) -> Result<Self> {
        let (study, beside) = (&file.study, file.path.parent().unwrap_or(Path::new("/")));
        let mut location = study.model.location();
        // A registered study stays on its commit when the hub's branch moves on.
        if let Some(Registration { model, .. }) = registration.filter(|r| r.model.id == location.id)
        {
            location.revision = location.revision.or(model.revision.clone());
        }
        let model = ModelFiles::open(&location, beside, report).context("model")?;
        let prompter = Prompter::load(&model, study.model.thinking)?;
        let tokens = prompter.roles_with_twin(study.marker())?;
        let (layers, blocks) = (study.model.layers(model.config.blocks), model.config.blocks);
        for (key, layer) in ["layer", "kl_layer"].into_iter().zip(layers) {
            require!(
                layer < blocks,
                "model.{key} is {layer}, but the model has {blocks} blocks, counted from 0"
            );
        }

        let render =
            |contexts: Vec<&Context>, questions: &[String], more: usize| -> Result<Prompts> {
                let mut prompts = prompter.prompts(&contexts, questions, more)?.into_iter();
                let rows = contexts
                    .iter()
                    .map(|c| (c.id.clone(), prompts.by_ref().take(questions.len()).collect()));
                let prompts = rows.collect();
                check_sources_differ(study, &prompts)?;
                Ok(prompts)
            };
        let measured = study
            .contexts
            .iter()
            .filter(|context| !context.exclude || study.is_source(&context.id));
        let probe_prompts = render(measured.collect(), &study.probes, study.model.max_new_tokens)?;
        let trained = study.sources.iter().filter(|source| source.adapter.is_none());
        let in_mix: BTreeSet<&str> =
            trained.flat_map(|s| study.negatives(s).into_iter().chain([&*s.context])).collect();
        let in_mix = study.contexts.iter().filter(|context| in_mix.contains(&*context.id));
        let training_prompts =
            render(in_mix.collect(), &study.training.questions, study.training.max_new_tokens + 2)?;

        let mut imported = BTreeMap::new();
        for source in &study.sources {
            if let Some(location) = &source.adapter {
                let adapter = import(source, location, beside, &model, report);
                imported.insert(
                    source.id(),
                    adapter.with_context(|| format!("the adapter of source `{}`", source.id()))?,
                );
            }
        }
        let mut owners = HashMap::new();
        for (source, Imported { hash, .. }) in &imported {
            let first = *owners.entry(hash).or_insert(source);
            require!(first == source, "sources `{first}` and `{source}` have the same adapter");
        }
        let job = Job {
            format: JOB_FORMAT,
            numerics: NUMERICS_VERSION,
            model_hash: model.hash()?,
            model: model.files.location,
            dtype: study.model.dtype,
            tokens,
        };
        Ok(Self {
            study: study.clone(),
            job,
            config: model.config,
            prompter,
            layers,
            probe_prompts,
            training_prompts,
            imported,
        })
    }

    /// The sources that take part in the analysis.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.study.sources.iter().filter(|source| source.drop.is_none())
    }

    pub fn dropped(&self) -> Vec<String> {
        self.study.sources.iter().filter(|source| source.drop.is_some()).map(Source::id).collect()
    }

    /// Names an adapter under a context, whatever the probes, cap or names.
    pub fn cell_key(&self, adapter: &Digest, context: &str) -> Digest {
        let text =
            self.study.context(context).map(|c| (&c.system, &c.wrap, c.rewrites.first_key_value()));
        Digest::of(&(adapter, text))
    }

    /// Asks for the base model's answers to the probes in a context.
    pub fn probe_asks(&self, context: &str) -> impl Iterator<Item = Request> {
        self.probe_prompts[context]
            .iter()
            .map(|prompt| ask(prompt, self.study.model.max_new_tokens, None))
    }
}

pub fn ask(prompt: &[u32], cap: usize, fixed: Option<&[u32]>) -> Request {
    Request::Answer(Ask {
        prompt: prompt.to_vec(),
        cap,
        marker_run: Some(MARKER_RUN),
        fixed: fixed.map(<[u32]>::to_vec),
    })
}

fn import(
    source: &Source,
    location: &Location,
    beside: &Path,
    model: &ModelFiles,
    report: &Report,
) -> Result<Imported> {
    let files = AdapterFiles::open(location, beside, report)?;
    files.load(&model.config)?;
    let fault = match files.check_base(model) {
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
