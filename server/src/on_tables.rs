//! `gate` and `analyze`: their arguments, and what they print.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use spillway_study::plan::{Family, Procedure};
use spillway_study::{input_error, require};
use spillway_workflow::StratifiedRequest;
use spillway_workflow::on_tables::{self, AnalysisOptions, GateOptions};

use crate::printing::{self, analysis, gate};

#[derive(Subcommand)]
pub enum TableCommand {
    /// Choose a panel from a table of base-model measurements
    Gate(GateArguments),
    /// Run the registered statistics on a table of cells
    #[command(alias = "analyse")]
    Analyze(AnalyzeArguments),
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Design {
    Matched,
    Stratified,
}

const MATCHED: &str = "Matched design";
const STRATIFIED: &str = "Stratified design";

#[derive(Args)]
pub struct GateArguments {
    /// Pairs (source, context, similarity, prior), or for the stratified design candidates (context, prior)
    #[arg(value_name = "TABLE.csv")]
    table: PathBuf,
    #[arg(long, default_value = "matched")]
    design: Design,
    /// standard or published [default: standard, or the parent's]
    #[arg(long, value_name = "P")]
    procedure: Option<Procedure>,
    /// Contexts in the panel [default: 40 for a marker, 18 for a fact; stratified, the originals and 9]
    #[arg(long, value_name = "N")]
    size: Option<usize>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    /// marker or fact
    #[arg(long, alias = "behavior", help_heading = MATCHED)]
    behaviour: Option<Family>,
    #[command(flatten)]
    matched: MatchedGate,
    /// The two personas that always teach
    #[arg(long, value_name = "LOW,HIGH", value_parser = two::<String>, conflicts_with = "MatchedGate", help_heading = STRATIFIED)]
    anchors: Option<[String; 2]>,
    /// The priors at which the strata are cut [default: the candidates' quartiles]
    #[arg(long, value_name = "LOW,HIGH", value_parser = two::<f64>, allow_hyphen_values = true, requires = "anchors", help_heading = STRATIFIED)]
    cut_offs: Option<[f64; 2]>,
}

#[derive(Args)]
#[command(next_help_heading = MATCHED)]
struct MatchedGate {
    /// Enlarge the panel of this earlier gate, at its windows
    #[arg(long, value_name = "PARENT.json", conflicts_with_all = ["reserve", "descope", "window_width"])]
    widen: Option<PathBuf>,
    /// Check the panel of this gate, which you may have edited, at its windows
    #[arg(long, value_name = "GATE.json", conflicts_with_all = ["widen", "reserve", "window_width", "size"])]
    check: Option<PathBuf>,
    /// More pairs to add, once, if the gate fails
    #[arg(long, value_name = "PAIRS.csv")]
    reserve: Option<PathBuf>,
    /// If some windows fail, go on with the members of those that pass
    #[arg(long)]
    descope: bool,
    /// In cosine [default: 0.06]
    #[arg(long, value_name = "WIDTH")]
    window_width: Option<f64>,
    /// Contexts that each window must hold [default: a quarter of the size; a third for a fact]
    #[arg(long, value_name = "N")]
    fill: Option<usize>,
    /// The least p90 − p10 of a window's priors [default: 6 for a marker, 0.35 for a fact]
    #[arg(long, value_name = "NATS")]
    min_spread: Option<f64>,
    /// The most |r(similarity, prior)| in a window [default: 0.3]
    #[arg(long, value_name = "R")]
    max_correlation: Option<f64>,
}

#[derive(Args)]
pub struct AnalyzeArguments {
    /// A row for each source and context, with its prior and outcomes
    #[arg(value_name = "CELLS.csv")]
    table: PathBuf,
    #[arg(long)]
    design: Design,
    /// standard or published [default: standard]
    #[arg(long, value_name = "P")]
    procedure: Option<Procedure>,
    /// A numeric column to test beside the prior; can be repeated
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    predictor: Vec<String>,
    /// A numeric column to hold fixed in every test; can be repeated
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    control: Vec<String>,
    /// The JSON of the analysis that these cells widen
    #[arg(long, value_name = "ANALYSIS.json")]
    parent: Option<PathBuf>,
    /// The keys of a study's [analysis] table, such as a decision table of your own
    #[arg(long, value_name = "PLAN.toml")]
    plan: Option<PathBuf>,
    /// [default: 1000]
    #[arg(long, value_name = "N")]
    resamples: Option<usize>,
    /// [default: 42]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    /// The JSON of the gate, for its panel and its bands or strata
    #[arg(long, value_name = "GATE.json")]
    gate: Option<PathBuf>,
    /// Each teacher under its own persona: arm, seed, stated, n_rows
    #[arg(long = "self", value_name = "FILE", help_heading = STRATIFIED)]
    self_rates: Option<PathBuf>,
}

fn two<T: std::str::FromStr>(text: &str) -> Result<[T; 2], &'static str> {
    let both = text.split(',').map(|part| part.trim().parse().ok()).collect::<Option<Vec<T>>>();
    both.and_then(|both| both.try_into().ok()).ok_or("give two, with a comma between them")
}

impl TableCommand {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Gate(arguments) => arguments.run(),
            Self::Analyze(arguments) => arguments.run(),
        }
    }
}

impl GateArguments {
    fn run(self) -> Result<()> {
        let Self { table, design, procedure, size, json, behaviour, matched, anchors, cut_offs } =
            self;
        if design == Design::Stratified {
            require!(behaviour != Some(Family::Marker), "the stratified design is for facts");
            let anchors =
                anchors.ok_or(input_error!("the stratified gate needs --anchors LOW,HIGH"))?;
            let (procedure, anchors) =
                (procedure.unwrap_or_default(), anchors.each_ref().map(String::as_str));
            let request =
                StratifiedRequest { procedure, anchors, size, cut_offs, ..Default::default() };
            return printing::result(
                &on_tables::stratified_gate(&table, &request)?,
                json,
                gate::stratified,
            );
        }
        require!(anchors.is_none(), "--anchors goes with --design stratified");
        let family =
            behaviour.ok_or(input_error!("the matched gate needs --behaviour marker or fact"))?;
        let MatchedGate {
            widen,
            check,
            reserve,
            descope,
            window_width,
            fill,
            min_spread,
            max_correlation,
        } = matched;
        let options = GateOptions {
            procedure,
            size,
            window_width,
            fill,
            min_spread,
            max_correlation,
            descope,
            reserve,
            only_check: check.is_some(),
            parent: widen.or(check),
        };
        printing::result(&on_tables::matched_gate(&table, family, options)?, json, gate::matched)
    }
}

impl AnalyzeArguments {
    fn run(self) -> Result<()> {
        let Self { table, plan, procedure, seed, resamples, gate, parent, json, .. } = self;
        let (predictors, controls) = (self.predictor, self.control);
        let options = AnalysisOptions {
            plan,
            procedure,
            seed,
            resamples,
            predictors,
            controls,
            gate,
            parent,
        };
        if self.design == Design::Stratified {
            let found =
                on_tables::stratified_analysis(&table, options, self.self_rates.as_deref())?;
            return printing::result(&found, json, analysis::stratified);
        }
        require!(self.self_rates.is_none(), "--self goes with --design stratified");
        let found = on_tables::matched_analysis(&table, options)?;
        printing::result(&found, json, analysis::matched)
    }
}
