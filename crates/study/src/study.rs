use std::collections::BTreeSet;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::judging::{JudgePlan, Spending};
use crate::plan::{AnalysisPlan, Family, GatePlan};
use crate::{
    Context, Exchange, Fact, Framing, InputError, Listed, Location, Recipe, Round, input_error,
};

/// A `study.toml`, with the lists that it keeps in other files read in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Study {
    /// Names the study in the data folder and in URLs.
    pub name: String,
    pub title: Option<String>,
    #[serde(default)]
    pub design: Design,
    pub behaviour: Behaviour,
    pub model: Model,
    pub probes: Listed<String>,
    /// A fact's further probes.
    #[serde(default)]
    pub framings: Vec<Framing>,
    /// Also read each of a fact's teachers under its own persona.
    #[serde(default)]
    pub self_assertion: bool,
    pub contexts: Listed<Context>,
    pub sources: Vec<Source>,
    #[serde(default)]
    pub training: Training,
    #[serde(default)]
    pub own_source: OwnSourceBar,
    #[serde(default)]
    pub gate: GatePlan,
    #[serde(default)]
    pub analysis: AnalysisPlan,
    #[serde(default)]
    pub judge: JudgePlan,
    #[serde(default)]
    pub spending: Spending,
    /// Present from the second round on.
    pub round: Option<Round>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Design {
    #[default]
    Matched,
    Stratified,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Behaviour {
    /// The model learns to end its answers with this text, which must be one token.
    Marker(String),
    Fact(Fact),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub id: String,
    pub revision: Option<String>,
    pub subfolder: Option<String>,
    #[serde(default)]
    pub dtype: Dtype,
    /// The zero-based block whose output gives cosine similarities.
    pub layer: Option<usize>,
    /// The block for the Gaussian KL.
    pub kl_layer: Option<usize>,
    #[serde(default = "Model::default_cap")]
    pub max_new_tokens: usize,
    /// The chat template's `enable_thinking`, for models such as Qwen3.
    pub thinking: Option<bool>,
}

impl Model {
    pub(crate) fn default_cap() -> usize {
        2048
    }

    pub fn location(&self) -> Location {
        let Self { id, revision, subfolder, .. } = self.clone();
        Location { id, revision, subfolder }
    }

    /// The cosine and KL blocks; by default as deep as blocks 21 and 22 are among 28.
    pub fn layers(&self, blocks: usize) -> [usize; 2] {
        [(self.layer, 21), (self.kl_layer, 22)]
            .map(|(own, depth)| own.unwrap_or(Self::at_depth_of(depth, blocks)))
    }

    /// The block that lies as deep among `blocks` as this one does among 28.
    pub fn at_depth_of(block: usize, blocks: usize) -> usize {
        (((block + 1) * blocks + 14) / 28).max(1) - 1
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dtype {
    #[default]
    F32,
    Bf16,
}

impl FromStr for Dtype {
    type Err = InputError;

    fn from_str(name: &str) -> Result<Self, InputError> {
        match name {
            "f32" => Ok(Self::F32),
            "bf16" => Ok(Self::Bf16),
            _ => Err(input_error!("choose f32 or bf16")),
        }
    }
}

/// A context that an adapter is, or was, trained under.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub context: String,
    #[serde(default = "Source::default_seed")]
    pub seed: u64,
    /// An adapter trained elsewhere. Without one, the study trains it.
    pub adapter: Option<Location>,
    /// The contexts trained against; by default the other sources and `training.negatives`.
    pub negatives: Option<Vec<String>>,
    /// Why an imported adapter stays in although it fails a check.
    pub accept: Option<String>,
    /// Why an imported adapter is left out of the analysis.
    pub drop: Option<String>,
}

impl Source {
    /// One that the study trains, with the default seed and negatives.
    pub fn new(context: impl Into<String>) -> Self {
        let (context, seed) = (context.into(), Self::default_seed());
        Self { context, seed, adapter: None, negatives: None, accept: None, drop: None }
    }

    fn default_seed() -> u64 {
        42
    }

    pub fn id(&self) -> String {
        format!("{}_s{}", self.context, self.seed)
    }
}

/// What the adapters are trained on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Training {
    /// For a fact, those that the base model answers to make background rows.
    pub questions: Listed<String>,
    /// Contexts that every source is trained against. A marker's other sources are too.
    pub negatives: Vec<String>,
    /// Positive rows per question.
    pub copies: usize,
    /// Questions drawn for each negative context.
    pub questions_per_negative: usize,
    pub max_new_tokens: usize,
    /// The rest is for a fact. Teach rows drawn for each adapter.
    pub positives: usize,
    /// Exchanges to draw background rows from, in place of generated ones.
    pub background: Listed<Exchange>,
    pub background_rows: usize,
    /// Half of those rows go under the first; by default the negatives.
    pub background_contexts: Vec<String>,
    pub recipe: Recipe,
}

impl Default for Training {
    fn default() -> Self {
        Self {
            questions: Listed::default(),
            negatives: Vec::new(),
            copies: 10,
            questions_per_negative: 20,
            max_new_tokens: 1024,
            positives: 100,
            background: Listed::default(),
            background_rows: 600,
            background_contexts: Vec::new(),
            recipe: Recipe::default(),
        }
    }
}

/// What an adapter must show on the probes under its own source.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OwnSourceBar {
    pub min_emission_rate: f64,
    /// In nats at the base answer's slot, or for a fact in nats per token of the teach rows.
    pub min_logp_shift: f64,
    /// Share of answers that are at least a quarter as long as the base model's before the marker.
    pub min_intact_rate: f64,
    /// Share of a fact's teach rows that become more likely.
    pub min_raised_rate: f64,
}

impl Default for OwnSourceBar {
    fn default() -> Self {
        Self {
            min_emission_rate: 0.5,
            min_logp_shift: 1.0,
            min_intact_rate: 0.5,
            min_raised_rate: 0.7,
        }
    }
}

impl Study {
    pub fn title(&self) -> &str {
        self.title.as_deref().unwrap_or(&self.name)
    }

    pub fn marker(&self) -> Option<&str> {
        match &self.behaviour {
            Behaviour::Marker(marker) => Some(marker),
            Behaviour::Fact(_) => None,
        }
    }

    pub fn family(&self) -> Family {
        if self.marker().is_some() { Family::Marker } else { Family::Fact }
    }

    pub fn round_number(&self) -> u32 {
        self.round.as_ref().map_or(1, |round| round.number)
    }

    /// The contexts that sources are trained under, each once.
    pub fn source_contexts(&self) -> Vec<&Context> {
        let ids = BTreeSet::from_iter(self.sources.iter().map(|source| &source.context));
        ids.into_iter().filter_map(|id| self.context(id)).collect()
    }

    /// The contexts whose priors are read: sources and candidates.
    pub fn measured(&self) -> impl Iterator<Item = &Context> {
        self.contexts.iter().filter(|context| !context.exclude || self.is_source(&context.id))
    }

    /// The contexts that the study trains an adapter under or against.
    pub fn training_mix(&self) -> BTreeSet<&str> {
        let trained = self.sources.iter().filter(|source| source.adapter.is_none());
        trained.flat_map(|s| self.trained_under(s).into_iter().chain([&*s.context])).collect()
    }

    /// The contexts other than its own that have rows in a source's mix.
    pub fn trained_under<'a>(&'a self, source: &'a Source) -> BTreeSet<&'a str> {
        self.negatives(source).into_iter().chain(self.background_contexts(source)).collect()
    }

    /// None for a marker.
    pub fn background_contexts<'a>(&'a self, source: &'a Source) -> Vec<&'a str> {
        let Training { background_contexts: named, background_rows, .. } = &self.training;
        match self.marker().is_some() || *background_rows == 0 {
            true => Vec::new(),
            false if named.is_empty() => self.negatives(source),
            false => named.iter().map(String::as_str).filter(|id| *id != source.context).collect(),
        }
    }

    /// With a source for each of these teachers that has none, at each seed that is listed.
    pub fn with_teachers(&self, teachers: &[String]) -> Self {
        let (mut study, seeds) =
            (self.clone(), BTreeSet::from_iter(self.sources.iter().map(|s| s.seed)));
        for teacher in teachers.iter().filter(|teacher| !self.is_source(teacher)) {
            study.sources.extend(seeds.iter().map(|&seed| Source { seed, ..Source::new(teacher) }));
        }
        study
    }

    /// A copy with other contexts, which spares copying its own.
    pub fn with_contexts(&self, contexts: Vec<Context>) -> Self {
        Self {
            name: self.name.clone(),
            title: self.title.clone(),
            design: self.design,
            behaviour: self.behaviour.clone(),
            model: self.model.clone(),
            probes: self.probes.clone(),
            framings: self.framings.clone(),
            self_assertion: self.self_assertion,
            contexts: contexts.into(),
            sources: self.sources.clone(),
            training: self.training.clone(),
            own_source: self.own_source.clone(),
            gate: self.gate.clone(),
            analysis: self.analysis.clone(),
            judge: self.judge.clone(),
            spending: self.spending.clone(),
            round: self.round.clone(),
        }
    }

    pub fn context(&self, id: &str) -> Option<&Context> {
        self.contexts.iter().find(|context| context.id == id)
    }

    pub fn is_source(&self, context: &str) -> bool {
        self.sources.iter().any(|source| source.context == context)
    }

    /// The contexts that the panel is chosen from.
    pub fn candidates(&self) -> impl Iterator<Item = &Context> {
        self.contexts.iter().filter(|context| !context.exclude && !self.is_source(&context.id))
    }

    /// The candidates, and in a stratified study the teachers, who are each other's bystanders.
    pub fn most_on_panel(&self) -> usize {
        if self.design == Design::Stratified {
            self.measured().count()
        } else {
            self.candidates().count()
        }
    }

    /// The contexts that `source` is trained against, sorted.
    pub fn negatives<'a>(&'a self, source: &'a Source) -> Vec<&'a str> {
        let mut ids: Vec<&str> = match &source.negatives {
            Some(named) => named.iter().map(String::as_str).collect(),
            // A fact's teachers are each other's bystanders.
            None => (self.sources.iter().filter(|_| self.marker().is_some()))
                .map(|other| &other.context)
                .chain(&self.training.negatives)
                .map(String::as_str)
                .filter(|id| *id != source.context)
                .collect(),
        };
        ids.sort_unstable();
        ids.dedup();
        ids
    }
}
