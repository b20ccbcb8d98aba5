//! All that is known of one round's cells, or of imported ones, and the part that a lens keeps.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use itertools::Itertools;
use spillway_study::columns::{IN_TRAINING_MIX, IN_WINDOW, SATURATED};
use spillway_study::plan::{AnalysisPlan, Family};
use spillway_study::results::{Band, Distances, Findings, GateOutcome, Label, Pair, Stratum};
use spillway_study::view::{Lens, Place};
use spillway_study::{AFFORDANCES, Design, InputError, input_error, require};

use crate::frame::{Frame, Record};
use crate::{matched, stratified};

/// Before a tag's name, in a facet's.
pub const TAG: &str = "tag.";
pub const AFFORDANCE: &str = "tag.affordance";
const OWN_FACETS: [&str; 8] =
    ["source", "arm", "seed", "band", "stratum", "saturation", "window", "training"];
/// A facet with more values than this is not offered.
const MOST_VALUES: usize = 64;

#[derive(Default)]
pub struct Dataset {
    /// None for imported cells.
    pub round: Option<u32>,
    /// With any sources under their own contexts.
    pub frame: Frame,
    pub family: Family,
    pub design: Design,
    pub plan: AnalysisPlan,
    pub findings: Option<Findings>,
    pub gate: Option<GateOutcome>,
    /// All that were measured, on the panel or not.
    pub candidates: Vec<Pair>,
    /// By context, like the prompts.
    pub tags: BTreeMap<String, BTreeMap<String, String>>,
    pub prompts: BTreeMap<String, String>,
    pub labels: Vec<LabelCount>,
    pub distances: Distances,
    /// The block that gives the similarities.
    pub layer: Option<usize>,
    /// The rates that confirm and that kill, if a round registered them for the teachers.
    pub teacher_lines: Option<[f64; 2]>,
}

pub struct LabelCount {
    pub source: String,
    pub context: String,
    pub framing: String,
    pub is_headline: bool,
    pub label: Label,
    pub rows: usize,
}

impl Dataset {
    /// A record's line becomes its place, by which a lasso knows it.
    pub fn of(mut frame: Frame) -> Self {
        frame.records.iter_mut().enumerate().for_each(|(place, record)| record.line = place);
        Self { frame, ..Self::default() }
    }

    pub fn cell(&self, source: &str, context: &str) -> Option<&Record> {
        let records = &self.frame.records;
        let place =
            records.binary_search_by_key(&(context, source), |own| (&own.context, &own.source));
        place.ok().map(|place| &records[place])
    }

    pub fn value<'a>(&'a self, facet: &str, record: &'a Record) -> Option<&'a str> {
        let flag = |column, words: [&'static str; 2]| {
            record.get(column).map(|is| words[usize::from(is == 1.0)])
        };
        match facet {
            "source" => Some(&record.source),
            "arm" => Some(&record.arm),
            "seed" => record.seed.as_deref(),
            "context" => Some(&record.context),
            "class" => record.class.as_deref(),
            "band" => record.band.map(Band::id),
            "stratum" => record.stratum.map(Stratum::label),
            "saturation" => flag(SATURATED, ["not saturated", "saturated"]),
            "window" => flag(IN_WINDOW, ["outside", "inside"]),
            "training" => flag(IN_TRAINING_MIX, ["not in the mix", "in the mix"]),
            _ => self.tags.get(&record.context)?.get(facet.strip_prefix(TAG)?).map(String::as_str),
        }
    }

    /// In their own order where they have one.
    pub fn values(&self, facet: &str) -> Vec<&str> {
        let known = [&AFFORDANCES[..], &Band::ALL.map(Band::id), &Stratum::ALL.map(Stratum::label)]
            .concat();
        let values = BTreeSet::from_iter(
            self.frame.records.iter().filter_map(|record| self.value(facet, record)),
        );
        values
            .into_iter()
            .sorted_by_key(|value| known.iter().position(|own| own == value))
            .collect()
    }

    /// Those that part the cells, each with its values.
    pub fn facets(&self) -> Vec<(String, Vec<String>)> {
        let tags = BTreeSet::from_iter(self.tags.values().flat_map(BTreeMap::keys));
        let names = OWN_FACETS
            .map(str::to_owned)
            .into_iter()
            .chain(tags.into_iter().map(|tag| format!("{TAG}{tag}")));
        let sources = self.values("source").len();
        let facet = |name: String| {
            let values = self.values(&name);
            let has_gaps = name.starts_with(TAG)
                && self.frame.records.iter().any(|own| self.value(&name, own).is_none());
            let repeats_sources = name == "arm" && values.len() == sources;
            ((2 - usize::from(has_gaps)..=MOST_VALUES).contains(&values.len()) && !repeats_sources)
                .then(|| (name, values.into_iter().map(str::to_owned).collect()))
        };
        names.filter_map(facet).collect()
    }

    /// `drawn_on` has the cells that the lasso was drawn around, which may be another round's.
    pub fn scene(&self, lens: &Lens, drawn_on: &Self) -> Result<Scene<'_>, InputError> {
        let lassoed = lens.lassoed().and_then(|places| {
            let cell = |place| {
                drawn_on.frame.records.get(place).map(|own: &Record| (&own.source, &own.context))
            };
            places.into_iter().map(cell).collect::<Option<HashSet<_>>>()
        });
        let lassoed =
            lassoed.ok_or(input_error!("the lasso in this address is not of these cells"))?;
        let wanted: Option<Vec<_>> = lens.only.iter().map(|only| only.split_once(':')).collect();
        let wanted = wanted.ok_or(input_error!("a filter in this address is not `facet:value`"))?;
        let wanted = wanted.into_iter().into_group_map();
        let is_kept = |record: &&Record| {
            wanted.iter().all(|(facet, values)| {
                self.value(facet, record).is_some_and(|own| values.contains(&own))
            }) && !lens
                .without
                .iter()
                .any(|persona| *persona == record.group || *persona == record.context)
                && (lassoed.is_empty() || lassoed.contains(&(&record.source, &record.context)))
        };
        let (own, cells) =
            self.frame.records.iter().filter(is_kept).partition(|record| record.is_own());
        let mut lens = Lens { round: self.round, against: None, page: 0, ..lens.clone() };
        if self.round != drawn_on.round {
            let here = lassoed.iter().filter_map(|(source, context)| self.cell(source, context));
            lens.set_lasso(&Vec::from_iter(here.map(|record| record.line)));
        }
        Ok(Scene { data: self, lens, cells, own })
    }
}

/// The cells that a lens keeps.
pub struct Scene<'a> {
    pub data: &'a Dataset,
    pub lens: Lens,
    pub cells: Vec<&'a Record>,
    /// Sources under their own contexts, which are in no statistic of leakage.
    pub own: Vec<&'a Record>,
}

impl Scene<'_> {
    /// The plan's whole analysis on these cells alone, which is exploratory.
    pub fn analyse(&self) -> Result<Findings, InputError> {
        require!(!self.cells.is_empty(), "no cell is left");
        let plan = &self.data.plan;
        let frame = |records: &[&Record]| {
            Frame::new("this view", records.iter().copied().cloned().collect())
        };
        Ok(match self.data.design {
            Design::Matched => Findings::Matched(
                matched::analyse(&frame(&self.cells), plan, Default::default())?.into(),
            ),
            Design::Stratified => Findings::Stratified(
                stratified::analyse(&frame(&self.all()), plan, Default::default())?.into(),
            ),
        })
    }

    pub fn all(&self) -> Vec<&Record> {
        [&self.cells[..], &self.own].concat()
    }

    pub(crate) fn cell_link(&self, record: &Record) -> String {
        Place::cell(self.data.round, &record.source, &record.context).link()
    }

    /// To the list of those of its cells that have these values.
    pub(crate) fn cells_link(&self, values: &[(&str, &str)]) -> String {
        let mut lens = self.lens.clone();
        lens.only
            .retain(|only| values.iter().all(|(facet, _)| only.split(':').next() != Some(facet)));
        lens.only.extend(values.iter().map(|(facet, value)| format!("{facet}:{value}")));
        lens.at("cells")
    }
}
