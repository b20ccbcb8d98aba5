//! Gates and statistics on anyone's table, with no model and no database.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::Value;
use spillway_analysis::{
    Frame, Frozen, Gate, StratifiedRequest, TableRequest, matched, stratified,
};
use spillway_prompt::{read_json, read_text};
use spillway_study::columns::{N_ROWS, PRIOR, SIMILARITY};
use spillway_study::plan::{AnalysisPlan, Family, GatePlan, Limit, Procedure};
use spillway_study::results::{Analysis, GateOutcome, Outcome, StratifiedAnalysis, StratifiedGate};
use spillway_study::sheet::{Sheet, column_name};
use spillway_study::{InputError, input_error, parse_toml, require};

const MOST_MEGABYTES: u64 = 100;
/// How much larger a widened panel is by default: the published 40 became 100.
const WIDENING: f64 = 2.5;

/// What is left out comes from the parent gate, or else from the behaviour's preset.
#[derive(Default)]
pub struct GateOptions {
    pub procedure: Option<Procedure>,
    pub size: Option<usize>,
    pub window_width: Option<f64>,
    pub fill: Option<usize>,
    pub min_spread: Option<f64>,
    pub max_correlation: Option<f64>,
    pub descope: bool,
    pub reserve: Option<PathBuf>,
    pub parent: Option<PathBuf>,
    /// Check the parent's own panel, instead of widening it.
    pub only_check: bool,
}

/// What is left out comes from the plan file, or else from the defaults.
#[derive(Default)]
pub struct AnalysisOptions {
    pub plan: Option<PathBuf>,
    pub procedure: Option<Procedure>,
    pub seed: Option<u64>,
    pub resamples: Option<usize>,
    pub predictors: Vec<String>,
    pub controls: Vec<String>,
    /// The gate that chose the panel.
    pub gate: Option<PathBuf>,
    /// The analysis of the round that these cells add to.
    pub parent: Option<PathBuf>,
}

pub fn matched_gate(
    path: &Path,
    family: Family,
    options: GateOptions,
) -> Result<GateOutcome, InputError> {
    let parent: Option<Frozen> =
        options.parent.as_deref().map(|path| result_of("gate", path)).transpose()?;
    let widened = parent.as_ref().filter(|_| !options.only_check);
    let widened = widened.map(|parent| (WIDENING * parent.panel.len() as f64) as usize);
    let preset = GatePlan::preset(family, options.size.or(widened));
    let earlier = parent.as_ref().and_then(|parent| parent.plan.as_ref()).unwrap_or(&preset);
    let sized = if options.only_check { earlier } else { &preset };
    let plan = &GatePlan {
        procedure: options.procedure.unwrap_or(earlier.procedure),
        size: sized.size,
        window_width: options.window_width.unwrap_or(earlier.window_width),
        fill: options.fill.or(sized.fill),
        min_spread: options.min_spread.unwrap_or(earlier.min_spread),
        max_correlation: options.max_correlation.unwrap_or(earlier.max_correlation),
        descope: options.descope,
        ..preset.clone()
    };
    within(&plan.limits())?;
    let reserve = options.reserve.as_deref().map(|path| pairs(path, SIMILARITY)).transpose()?;
    spillway_analysis::gate_table(&TableRequest {
        gate: Gate::new(family, plan),
        pairs: &pairs(path, SIMILARITY)?,
        reserve: reserve.as_ref(),
        parent: parent.as_ref(),
        only_check: options.only_check,
    })
}

pub fn stratified_gate(
    path: &Path,
    request: &StratifiedRequest,
) -> Result<StratifiedGate, InputError> {
    spillway_analysis::select_teachers(
        &Frame::of_contexts(&sheet(path, &["context", PRIOR])?)?,
        request,
    )
}

pub fn matched_analysis(path: &Path, options: AnalysisOptions) -> Result<Analysis, InputError> {
    let gate: Option<GateOutcome> =
        options.gate.as_deref().map(|path| result_of("gate", path)).transpose()?;
    let parent: Option<Analysis> =
        options.parent.as_deref().map(|path| result_of("analyze", path)).transpose()?;
    let earlier =
        matched::Earlier { gate: gate.as_ref(), parent: parent.as_ref(), inherited: None };
    matched::analyse(&pairs(path, SIMILARITY)?, &options.plan()?, earlier)
}

pub fn stratified_analysis(
    path: &Path,
    options: AnalysisOptions,
    self_rates: Option<&Path>,
) -> Result<StratifiedAnalysis, InputError> {
    let self_rates = self_rates.map(|path| sheet(path, &["arm", "stated", N_ROWS])).transpose()?;
    let parent: Option<StratifiedAnalysis> =
        options.parent.as_deref().map(|path| result_of("analyze", path)).transpose()?;
    let gate: Option<StratifiedGate> =
        options.gate.as_deref().map(|path| result_of("gate", path)).transpose()?;
    let extras = stratified::Extras {
        gate: gate.as_ref(),
        self_rates: self_rates.as_ref(),
        inherited: parent.as_ref().map(|parent| &parent.contexts[..]),
        verdicts_only: false,
    };
    stratified::analyse(&pairs(path, Outcome::LeakRate.id())?, &options.plan()?, extras)
}

impl AnalysisOptions {
    fn plan(self) -> Result<AnalysisPlan, InputError> {
        let mut plan: AnalysisPlan = match &self.plan {
            Some(path) => parse_toml(&path.display().to_string(), &read_text(path)?)?,
            None => AnalysisPlan::default(),
        };
        plan.procedure = self.procedure.unwrap_or(plan.procedure);
        plan.seed = self.seed.unwrap_or(plan.seed);
        plan.resamples = self.resamples.unwrap_or(plan.resamples);
        for (named, more) in
            [(&mut plan.predictors, self.predictors), (&mut plan.controls, self.controls)]
        {
            *named = named.iter().chain(&more).map(|name| column_name(name)).collect();
        }
        within(&plan.limits()).map(|()| plan)
    }
}

fn within(limits: &[Limit]) -> Result<(), InputError> {
    limits.iter().find_map(Limit::fault).map_or(Ok(()), |fault| Err(InputError(fault)))
}

fn sheet(path: &Path, required: &[&str]) -> Result<Sheet, InputError> {
    let (name, bytes) = (path.display().to_string(), path.metadata().map_or(0, |file| file.len()));
    require!(bytes <= MOST_MEGABYTES * 1_000_000, "{name} is larger than {MOST_MEGABYTES} MB");
    Sheet::read(&name, &read_text(path)?, required)
}

fn pairs(path: &Path, measure: &str) -> Result<Frame, InputError> {
    Frame::of_pairs(&sheet(path, &["context", PRIOR, measure])?)
}

/// What a command printed with `--json`. That of `run` holds both a gate and an analysis.
fn result_of<T: DeserializeOwned>(command: &str, path: &Path) -> Result<T, InputError> {
    let whole: Value = read_json(path)?;
    T::deserialize(whole.get(command).unwrap_or(&whole)).map_err(|error| {
        input_error!(
            "{} is not what `spillway {command} --json` prints for this design: {error}",
            path.display()
        )
    })
}
