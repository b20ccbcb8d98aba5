//! Bands and windows, and each candidate's share in them.

use std::collections::BTreeMap;

use itertools::Itertools;
use rayon::prelude::*;
use spillway_stats::{Levels, Moments, median, quantile, ranks};
use spillway_study::plan::{Family, GatePlan, Procedure};
use spillway_study::results::{Band, Pair};
use spillway_study::{InputError, input_error};

use super::checks::{Window, spread};
use super::{Frozen, Gate};

/// Windows are tried at starts this share of their width apart: 0.005 for a width of 0.06.
const WINDOW_STEP: f64 = 1.0 / 12.0;
/// A very narrow window takes longer steps instead.
const MOST_STEPS: f64 = 2000.0;

pub struct Candidate<'a> {
    pub id: &'a str,
    pub prior: f64,
    pub class: Option<&'a str>,
    pub group: usize,
    /// Which third of the candidates' range of priors it lies in.
    pub third: usize,
    /// The rank of its similarity to the nearest source, from 0 to 1.
    pub nearness: f64,
    /// Its (similarity, prior) pairs in each band, and in each band's window.
    pub in_band: [Moments; 3],
    pub in_window: [Moments; 3],
}

impl Candidate<'_> {
    pub fn is_member(&self, band: usize) -> bool {
        self.in_window[band].count() > 0
    }
}

pub struct Pool<'a> {
    pub plan: &'a GatePlan,
    pub family: Family,
    pub pinned: &'a [String],
    pub edges: [f64; 2],
    pub windows: [[f64; 2]; 3],
    /// By rising prior, and then by id.
    pub candidates: Vec<Candidate<'a>>,
    pub groups: usize,
    pub sources: Vec<String>,
    /// Over all pairs.
    pub median_prior: f64,
}

/// A candidate's pairs, by rising similarity.
type Pairs<'a> = Vec<&'a Pair>;

/// The numbers of those pairs.
struct Points {
    prior: f64,
    similarities: Vec<f64>,
}

impl<'a> Pool<'a> {
    pub fn new(
        pairs: &'a [Pair],
        gate: Gate<'a>,
        frozen: Option<&Frozen>,
    ) -> Result<Self, InputError> {
        let Gate { family, plan, pinned } = gate;
        let median_prior = median(pairs.iter().map(|pair| pair.prior))
            .ok_or(input_error!("no context is eligible for the panel"))?;
        let mut sorted: Pairs = pairs.iter().collect();
        sorted.sort_by(|a, b| a.similarity.total_cmp(&b.similarity));
        let similarities: Vec<f64> = sorted.iter().map(|pair| pair.similarity).collect();
        let bounds = [0.0, 1.0 / 3.0, 2.0 / 3.0, 1.0].map(|p| quantile(&similarities, p));
        let edges = frozen.map_or([bounds[1], bounds[2]], |frozen| frozen.edges);

        let mut by_context: BTreeMap<&str, Pairs> = BTreeMap::new();
        sorted.into_iter().for_each(|pair| by_context.entry(&pair.context).or_default().push(pair));
        let mut contexts: Vec<Pairs> = by_context.into_values().collect();
        contexts.sort_by(|a, b| a[0].prior.total_cmp(&b[0].prior));

        // Side by side, since every window that is tried goes through them all.
        let points = Vec::from_iter(contexts.iter().map(|pairs| Points {
            prior: pairs[0].prior,
            similarities: pairs.iter().map(|pair| pair.similarity).collect(),
        }));
        let moments = |prior: f64, similarities: &[f64], keep: &dyn Fn(f64) -> bool| -> Moments {
            let kept = similarities.iter().filter(|&&similarity| keep(similarity));
            kept.map(|similarity| Moments::of(similarity - edges[0], prior - median_prior)).sum()
        };
        let within = |Points { prior, similarities }: &Points, band: Band, window: [f64; 2]| {
            let from = &similarities[similarities.partition_point(|&own| own < window[0])..];
            let inside = &from[..from.partition_point(|&own| own <= window[1])];
            moments(*prior, inside, &|own| band.admits(own, window, edges, plan.procedure))
        };
        let windows = Band::ALL.map(|band| match frozen {
            Some(frozen) => frozen.bands[band as usize].window,
            None => {
                best_window([bounds[band as usize], bounds[band as usize + 1]], plan, |window| {
                    let members = points.iter().map(|own| (own.prior, within(own, band, window)));
                    let (priors, moments): (Vec<_>, Vec<_>) =
                        members.filter(|(_, m)| m.count() > 0).unzip();
                    let correlation = moments.into_iter().sum::<Moments>().correlation();
                    Window { members: priors.len(), spread: spread(&priors), correlation }
                })
            }
        });

        let groups = Levels::from_iter(contexts.iter().map(|pairs| &pairs[0].group));
        let nearest: Vec<f64> =
            contexts.iter().map(|pairs| pairs[pairs.len() - 1].similarity).collect();
        let (lowest, highest) = (contexts[0][0].prior, contexts[contexts.len() - 1][0].prior);
        let facts = contexts.iter().zip(ranks(&nearest)).zip(groups.of_row).zip(&points);
        let candidates = facts.map(|(((pairs, rank), group), own)| Candidate {
            id: &pairs[0].context,
            prior: pairs[0].prior,
            class: pairs[0].class.as_deref(),
            group,
            third: ((3.0 * (pairs[0].prior - lowest) / (highest - lowest)) as usize).min(2),
            nearness: rank / contexts.len() as f64,
            in_band: Band::ALL
                .map(|band| moments(own.prior, &own.similarities, &|s| Band::of(s, edges) == band)),
            in_window: Band::ALL.map(|band| within(own, band, windows[band as usize])),
        });
        let (candidates, groups) = (candidates.collect(), groups.count);
        let sources = pairs.iter().map(|pair| &pair.source).unique().sorted().cloned().collect();
        Ok(Self { sources, plan, family, pinned, edges, windows, candidates, groups, median_prior })
    }
}

/// The window of a band that passes, then is full, then has the widest spread of priors.
/// Among equals the lowest wins.
fn best_window(
    [low, high]: [f64; 2],
    plan: &GatePlan,
    assess: impl Fn([f64; 2]) -> Window + Sync,
) -> [f64; 2] {
    let width = plan.window_width;
    // Rounded as the published starts were, which decides a pair that lies on an end.
    let step = (low + (WINDOW_STEP * width).max((high - low) / MOST_STEPS)) - low;
    let starts = (0..=MOST_STEPS as u32).map(|steps| low + f64::from(steps) * step);
    let end = if plan.procedure == Procedure::Published { f64::INFINITY } else { high };
    let starts = Vec::from_iter(starts.take_while(|start| *start < (high - width).max(low) + 1e-9));
    let scored = starts.into_par_iter().map(|start| {
        let bounds = [start, (start + width).min(end)];
        let window = assess(bounds);
        let passes = window.shortfalls(plan) == [0.0; 3];
        ((passes, window.members.min(plan.fill()), window.spread), bounds)
    });
    scored
        .reduce_with(|best, next| if next.0 > best.0 { next } else { best })
        .map_or([low, high], |best| best.1)
}
