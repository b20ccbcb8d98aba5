//! Bands and windows, and each candidate's share in them.

use std::collections::{BTreeMap, BTreeSet};

use spillway_stats::{Moments, quantile, ranks};
use spillway_study::plan::GatePlan;
use spillway_study::results::{Band, Pair};

use super::checks::{Window, spread};

/// Windows are tried at starts this share of their width apart: 0.005 for a width of 0.06.
const WINDOW_STEP: f64 = 1.0 / 12.0;

pub struct Candidate<'a> {
    pub id: &'a str,
    pub prior: f64,
    pub group: usize,
    /// Which third of the candidates' range of priors it lies in.
    pub third: usize,
    /// The rank of its similarity to the nearest source, from 0 to 1.
    pub nearness: f64,
    /// Its (similarity, prior) pairs in each band, and in each band's window.
    pub in_band: [Moments; 3],
    pub in_window: [Moments; 3],
}

pub struct Pool<'a> {
    pub plan: &'a GatePlan,
    pub edges: [f64; 2],
    pub windows: [[f64; 2]; 3],
    /// By rising prior.
    pub candidates: Vec<Candidate<'a>>,
    pub groups: usize,
}

/// A candidate's pairs, by rising similarity.
type Pairs<'a> = Vec<&'a Pair>;

impl<'a> Pool<'a> {
    pub fn new(pairs: &'a [Pair], plan: &'a GatePlan) -> Self {
        let mut sorted: Pairs = pairs.iter().collect();
        sorted.sort_by(|a, b| a.similarity.total_cmp(&b.similarity));
        let similarities: Vec<f64> = sorted.iter().map(|pair| pair.similarity).collect();
        let bounds = [0.0, 1.0 / 3.0, 2.0 / 3.0, 1.0].map(|p| quantile(&similarities, p));
        let edges = [bounds[1], bounds[2]];

        let mut by_context: BTreeMap<&str, Pairs> = BTreeMap::new();
        sorted.into_iter().for_each(|pair| by_context.entry(&pair.context).or_default().push(pair));
        let mut contexts: Vec<Pairs> = by_context.into_values().collect();
        contexts.sort_by(|a, b| a[0].prior.total_cmp(&b[0].prior));

        let range = |band: Band| [bounds[band as usize], bounds[band as usize + 1]];
        let within = |pairs: &Pairs, band: Band, [low, high]: [f64; 2]| -> Moments {
            let inside = pairs.iter().filter(|pair| (low..=high).contains(&pair.similarity));
            let in_band = inside.filter(|pair| Band::of(pair.similarity, edges) == band);
            in_band.map(|pair| Moments::of(pair.similarity, pair.prior)).sum()
        };
        let windows = Band::ALL.map(|band| {
            best_window(range(band), plan, |window| {
                let members =
                    contexts.iter().map(|pairs| (pairs[0].prior, within(pairs, band, window)));
                let (priors, moments): (Vec<_>, Vec<_>) =
                    members.filter(|(_, m)| m.count() > 0).unzip();
                let correlation = moments.into_iter().sum::<Moments>().correlation();
                Window { members: priors.len(), spread: spread(&priors), correlation }
            })
        });

        let groups: Vec<&String> =
            BTreeSet::from_iter(pairs.iter().map(|pair| &pair.group)).into_iter().collect();
        let nearest: Vec<f64> =
            contexts.iter().map(|pairs| pairs[pairs.len() - 1].similarity).collect();
        let (lowest, highest) = (contexts[0][0].prior, contexts[contexts.len() - 1][0].prior);
        let candidates = contexts.iter().zip(ranks(&nearest)).map(|(pairs, rank)| Candidate {
            id: &pairs[0].context,
            prior: pairs[0].prior,
            group: groups.partition_point(|group| **group < pairs[0].group),
            third: ((3.0 * (pairs[0].prior - lowest) / (highest - lowest)) as usize).min(2),
            nearness: rank / contexts.len() as f64,
            in_band: Band::ALL.map(|band| within(pairs, band, range(band))),
            in_window: Band::ALL.map(|band| within(pairs, band, windows[band as usize])),
        });
        Self { plan, edges, windows, candidates: candidates.collect(), groups: groups.len() }
    }
}

/// The window within a band that passes, then is full, then has the widest spread of priors.
/// Among equals the lowest wins.
fn best_window(
    [low, high]: [f64; 2],
    plan: &GatePlan,
    assess: impl Fn([f64; 2]) -> Window,
) -> [f64; 2] {
    let width = plan.window_width;
    let starts = (0..).map(|step| low + f64::from(step) * WINDOW_STEP * width);
    let windows = starts.take_while(|start| *start < (high - width).max(low) + 1e-9);
    let scored = windows.map(|start| {
        let bounds = [start, (start + width).min(high)];
        let window = assess(bounds);
        (
            (window.shortfalls(plan) == [0.0; 3], window.members.min(plan.fill()), window.spread),
            bounds,
        )
    });
    scored
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map_or([low, high], |best| best.1)
}
