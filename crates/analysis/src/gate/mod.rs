//! The gates: which contexts to read a trained model on, chosen from the base model alone.
//!
//! The matched gate looks for a panel in which similarity and prior vary apart from each other.

mod checks;
mod corners;
mod faults;
mod pool;
mod prune;
mod search;
mod stratified;
mod table;

use itertools::Itertools;
use serde::Deserialize;
use spillway_study::plan::{Family, GatePlan, Procedure};
use spillway_study::results::{Band, GateRecord, GateStatus, Pair};
use spillway_study::words::listing;
use spillway_study::{InputError, require};

pub use self::corners::corners;
pub use self::stratified::{StratifiedRequest, default_cut_offs, select_teachers};
pub use self::table::{TableRequest, gate_each_teacher, gate_table};

use self::checks::Tally;
use self::pool::Pool;
use crate::evidence::explained_by_class;

/// The least size of a widened panel, as published.
const LEAST_WIDENED: usize = 80;

/// An earlier gate's bands, windows and panel, as its JSON has them.
#[derive(Debug, Clone, Deserialize)]
pub struct Frozen {
    pub passed: bool,
    pub edges: [f64; 2],
    pub bands: [FrozenBand; 3],
    pub panel: Vec<String>,
    pub plan: Option<GatePlan>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct FrozenBand {
    pub window: [f64; 2],
}

impl From<&GateRecord> for Frozen {
    fn from(gate: &GateRecord) -> Self {
        let bands = gate.bands.each_ref().map(|band| FrozenBand { window: band.window });
        let (panel, plan) = (gate.panel.clone(), Some(gate.plan.clone()));
        Self { passed: gate.passed, edges: gate.edges, bands, panel, plan }
    }
}

#[derive(Clone, Copy)]
pub struct Gate<'a> {
    pub family: Family,
    pub plan: &'a GatePlan,
    /// Contexts that the panel must have.
    pub pinned: &'a [String],
}

impl<'a> Gate<'a> {
    pub fn new(family: Family, plan: &'a GatePlan) -> Self {
        Self { family, plan, pinned: &[] }
    }

    /// A failed gate is a result, not an error.
    pub fn select(self, pairs: &[Pair]) -> Result<GateRecord, InputError> {
        let pool = Pool::new(pairs, self, None)?;
        Ok(conclude(&pool, choose(&pool, &[])?))
    }

    /// One round of expansion: if the gate fails or falls short, it starts over with the reserve added.
    pub fn select_or_expand(
        self,
        pairs: &[Pair],
        reserve: &[Pair],
    ) -> Result<GateRecord, InputError> {
        let whole = GatePlan { descope: false, ..self.plan.clone() };
        let first = Gate { plan: &whole, ..self }.select(pairs)?;
        let is_short =
            self.plan.procedure == Procedure::Standard && first.panel.len() < self.plan.size;
        if first.passed && !is_short {
            return Ok(first);
        }
        let mut second = self.select(&[pairs, reserve].concat())?;
        if second.bands.iter().all(|band| !band.passed) {
            second.status = GateStatus::Dropped;
        }
        Ok(GateRecord { before_expansion: Some(Box::new(first)), ..second })
    }

    /// A larger panel that keeps the parent's edges, windows and contexts.
    pub fn widen(self, pairs: &[Pair], parent: &Frozen) -> Result<GateRecord, InputError> {
        require!(parent.passed, "the parent gate did not pass, so it cannot be widened");
        require!(!self.plan.descope, "a widened panel cannot be descoped");
        let pool = Pool::new(pairs, self, Some(parent))?;
        let inherited = places(&pool, &parent.panel)?;
        let least = match self.plan.procedure {
            Procedure::Published => LEAST_WIDENED.max(inherited.len() + 1),
            Procedure::Standard => inherited.len() + 1,
        };
        let most = self.plan.size.min(pool.candidates.len());
        require!(most >= least, "this widening needs {least} contexts or more, and has {most}");
        let record = conclude(&pool, choose(&pool, &inherited)?);
        Ok(GateRecord { inherited: parent.panel.iter().cloned().sorted().collect(), ..record })
    }

    /// Checks a panel that was chosen some other way, at its own edges and windows.
    pub fn check(self, pairs: &[Pair], chosen: &Frozen) -> Result<GateRecord, InputError> {
        let pool = Pool::new(pairs, self, Some(chosen))?;
        Ok(conclude(&pool, places(&pool, &chosen.panel)?))
    }
}

fn places(pool: &Pool, panel: &[String]) -> Result<Vec<usize>, InputError> {
    let place = |id: &String| pool.candidates.iter().position(|candidate| candidate.id == id);
    let absent = listing(panel.iter().filter(|id| place(id).is_none()));
    require!(absent.is_empty(), "the earlier panel has contexts that are no candidates: {absent}");
    Ok(panel.iter().filter_map(place).unique().collect())
}

fn choose(pool: &Pool, inherited: &[usize]) -> Result<Vec<usize>, InputError> {
    let pinned = pool
        .candidates
        .iter()
        .positions(|candidate| pool.pinned.iter().any(|id| id == candidate.id));
    let kept = Vec::from_iter(inherited.iter().copied().chain(pinned).unique());
    let size = pool.plan.size;
    require!(
        kept.len() <= size,
        "a panel of {size} cannot hold the {} contexts that it must keep",
        kept.len()
    );
    Ok(match pool.plan.procedure {
        Procedure::Standard => search::choose(pool, &kept),
        Procedure::Published => prune::choose(pool, &kept),
    })
}

fn conclude(pool: &Pool, mut panel: Vec<usize>) -> GateRecord {
    panel.sort_unstable();
    let assess = |panel: &[usize]| {
        let tally = Tally::of(pool, panel);
        Band::ALL.map(|band| faults::band_record(pool, &tally, band))
    };
    let mut bands = assess(&panel);
    let passed = bands.iter().all(|band| band.passed);
    let descopes = !passed && pool.plan.descope;
    // Losing contexts can tip a band's r over its bar, so what is left is checked again.
    let rounds = if descopes { bands.len() } else { 0 };
    for _ in 0..rounds {
        panel.retain(|&index| {
            let mut kept = bands.iter().filter(|band| band.passed);
            kept.any(|band| pool.candidates[index].is_member(band.name as usize))
        });
        let again = bands.iter_mut().zip(assess(&panel));
        again.filter(|(band, _)| band.passed).for_each(|(band, again)| *band = again);
    }

    let tally = Tally::of(pool, &panel);
    let chosen =
        Vec::from_iter(panel.iter().map(|&index| pool.candidates[index].id.to_owned()).sorted());
    GateRecord {
        passed,
        status: match (passed, descopes, panel.is_empty()) {
            _ if pool.plan.drop.is_some() => GateStatus::Dropped,
            (true, ..) => GateStatus::Passed,
            (false, false, _) => GateStatus::Failed,
            (false, true, false) => GateStatus::Descoped,
            (false, true, true) => GateStatus::Dropped,
        },
        edges: pool.edges,
        pinned: chosen.iter().filter(|id| pool.pinned.contains(id)).cloned().collect(),
        panel: chosen,
        groups: tally.groups,
        sources: pool.sources.clone(),
        bands,
        prior_thirds: tally.in_third,
        prior_explained_by_class: explained_by_class(
            pool.candidates.iter().map(|c| (c.class, c.prior)),
        ),
        missed_aims: if panel.is_empty() { Vec::new() } else { faults::missed_aims(pool, &tally) },
        candidates: pool.candidates.len(),
        inherited: Vec::new(),
        before_expansion: None,
        behaviour: pool.family,
        plan: pool.plan.clone(),
    }
}
