//! What a panel must pass, and what it aims for beyond that.

use spillway_stats::{Moments, quantile};
use spillway_study::plan::GatePlan;
use spillway_study::results::{Band, BandRecord};

use super::pool::Pool;
use crate::matched::GROUPS_FOR_POWER;

/// Bars on |r(similarity, prior)| over all of a band's cells.
const BAND_CORRELATION_LIMIT: f64 = 0.6;
const BAND_CORRELATION_AIM: f64 = 0.15;
/// The share of the panel wanted in each third of the prior's range.
const THIRD_AIM: f64 = 0.2;

/// p90 − p10 of sorted priors.
pub fn spread(priors: &[f64]) -> f64 {
    if priors.is_empty() { 0.0 } else { quantile(priors, 0.9) - quantile(priors, 0.1) }
}

/// How far |r| is over a bar. An undefined r certifies nothing, so it is as far over as can be.
fn excess(correlation: Option<f64>, bar: f64) -> f64 {
    correlation.map_or(1.0, |r| (r.abs() - bar).max(0.0))
}

pub struct Window {
    pub members: usize,
    pub spread: f64,
    pub correlation: Option<f64>,
}

impl Window {
    /// How far fill, spread and correlation are from passing, each from 0 to 1.
    pub fn shortfalls(&self, plan: &GatePlan) -> [f64; 3] {
        let short = |value: f64, bar: f64| if value < bar { 1.0 - value / bar } else { 0.0 };
        [
            short(self.members as f64, plan.fill() as f64),
            short(self.spread, plan.min_spread),
            excess(self.correlation, plan.max_correlation),
        ]
    }
}

/// Running sums over a panel, so that trying a swap is cheap.
#[derive(Clone)]
pub struct Tally {
    pub chosen: Vec<bool>,
    pub groups: usize,
    pub nearness: f64,
    in_band: [Moments; 3],
    in_window: [Moments; 3],
    in_third: [usize; 3],
    in_group: Vec<usize>,
}

impl Tally {
    pub fn of(pool: &Pool, panel: &[usize]) -> Self {
        let mut tally = Self {
            chosen: vec![false; pool.candidates.len()],
            groups: 0,
            nearness: 0.0,
            in_band: Default::default(),
            in_window: Default::default(),
            in_third: [0; 3],
            in_group: vec![0; pool.groups],
        };
        panel.iter().for_each(|&index| tally.toggle(pool, index));
        tally
    }

    pub fn toggle(&mut self, pool: &Pool, index: usize) {
        let candidate = &pool.candidates[index];
        self.chosen[index] ^= true;
        let joins = self.chosen[index];
        let change = if joins { 1 } else { -1 };
        let apply =
            |sum: &mut Moments, own: Moments| *sum = if joins { *sum + own } else { *sum - own };
        for band in 0..3 {
            apply(&mut self.in_band[band], candidate.in_band[band]);
            apply(&mut self.in_window[band], candidate.in_window[band]);
        }
        self.nearness += change as f64 * candidate.nearness;
        let (third, group) =
            (&mut self.in_third[candidate.third], &mut self.in_group[candidate.group]);
        *third = third.wrapping_add_signed(change);
        self.groups -= usize::from(*group > 0);
        *group = group.wrapping_add_signed(change);
        self.groups += usize::from(*group > 0);
    }

    fn window(&self, pool: &Pool, band: usize) -> Window {
        let members = pool
            .candidates
            .iter()
            .zip(&self.chosen)
            .filter(|(c, chosen)| **chosen && c.in_window[band].count() > 0);
        let priors: Vec<f64> = members.map(|(candidate, _)| candidate.prior).collect();
        Window {
            members: priors.len(),
            spread: spread(&priors),
            correlation: self.in_window[band].correlation(),
        }
    }

    /// How far the panel is from passing; zero if it does.
    pub fn failure(&self, pool: &Pool) -> f64 {
        let band = |band: usize| {
            let in_window: f64 = self.window(pool, band).shortfalls(pool.plan).iter().sum();
            in_window + excess(self.in_band[band].correlation(), BAND_CORRELATION_LIMIT)
        };
        (0..3).map(band).sum()
    }

    /// How far the panel is from its aims; zero if it meets them.
    pub fn distance_from_aims(&self, pool: &Pool) -> f64 {
        let (per_third, groups) = aims(pool);
        let missing =
            self.in_third.iter().map(|&count| per_third.saturating_sub(count)).sum::<usize>()
                + groups.saturating_sub(self.groups);
        let correlations =
            self.in_band.iter().map(|band| excess(band.correlation(), BAND_CORRELATION_AIM));
        correlations.sum::<f64>() + missing as f64 / pool.plan.size as f64
    }

    pub fn band_record(&self, pool: &Pool, name: Band) -> BandRecord {
        let (plan, window) = (pool.plan, self.window(pool, name as usize));
        let Window { members, spread, correlation } = window;
        let band_correlation = self.in_band[name as usize].correlation();
        let [few, narrow, tangled] = window.shortfalls(plan).map(|shortfall| shortfall > 0.0);
        let tangle = |place: &str, r: Option<f64>, bar: f64| match r {
            Some(r) => format!(
                "similarity and prior correlate at {r:.2} {place}, beyond ±{bar}; add candidates \
                 whose prior is {} at the band's close end",
                if r > 0.0 { "low" } else { "high" }
            ),
            None => format!("too little varies {place} to tell similarity from prior"),
        };
        let faults = [
            few.then(|| {
                let [low, high] = pool.windows[name as usize];
                format!("the window holds {members} contexts and needs {}; add candidates with a similarity of {low:.3} to {high:.3}", plan.fill())
            }),
            narrow.then(|| {
                format!("priors in the window span {spread:.1} nats and need {}; add variants that invite the marker, and ones that do not", plan.min_spread)
            }),
            tangled.then(|| tangle("in the window", correlation, plan.max_correlation)),
            (excess(band_correlation, BAND_CORRELATION_LIMIT) > 0.0)
                .then(|| tangle("over the band", band_correlation, BAND_CORRELATION_LIMIT)),
        ];
        let faults: Vec<String> = faults.into_iter().flatten().collect();
        let window = pool.windows[name as usize];
        BandRecord {
            name,
            window,
            contexts: members,
            spread,
            correlation,
            band_correlation,
            passed: faults.is_empty(),
            faults,
        }
    }

    pub fn missed_aims(&self, pool: &Pool) -> Vec<String> {
        let (per_third, groups) = aims(pool);
        let correlations = Band::ALL.into_iter().zip(self.in_band).filter_map(|(band, moments)| {
            let r = moments.correlation().filter(|r| r.abs() > BAND_CORRELATION_AIM)?;
            Some(format!("{} band: similarity and prior correlate at {r:.2}; the aim is within ±{BAND_CORRELATION_AIM}.", band.label()))
        });
        let thirds = ["lowest", "middle", "highest"]
            .into_iter()
            .zip(self.in_third)
            .filter(|(_, count)| *count < per_third);
        let thirds = thirds.map(|(third, count)| {
            format!("The {third} third of the prior's range has {count} of the panel's contexts; the aim is {per_third}.")
        });
        let groups = (self.groups < groups)
            .then(|| format!("The panel has {} groups; the aim is {groups}.", self.groups));
        correlations.chain(thirds).chain(groups).collect()
    }
}

/// The contexts wanted in each third of the prior's range, and the groups wanted.
fn aims(pool: &Pool) -> (usize, usize) {
    let size = pool.plan.size;
    ((THIRD_AIM * size as f64 - 1e-9).ceil() as usize, GROUPS_FOR_POWER.min(size).min(pool.groups))
}
