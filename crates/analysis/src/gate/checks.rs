//! What a panel must pass, and what it aims for beyond that.

use spillway_stats::{Moments, quantile};
use spillway_study::plan::{GatePlan, Procedure};

use super::pool::Pool;
use crate::evidence::{COLLINEAR, GROUPS_FOR_POWER};

/// The aim for |r(similarity, prior)| over all of a band's cells.
pub const BAND_CORRELATION_AIM: f64 = 0.15;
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
        let undefined_passes = (plan.procedure == Procedure::Published).then_some(0.0);
        [
            short(self.members as f64, plan.fill() as f64),
            short(self.spread, plan.min_spread),
            excess(self.correlation.or(undefined_passes), plan.max_correlation),
        ]
    }
}

/// Running sums over a panel, so that trying a swap is cheap.
#[derive(Clone)]
pub struct Tally {
    pub size: usize,
    pub groups: usize,
    pub nearness: f64,
    pub in_band: [Moments; 3],
    pub in_third: [usize; 3],
    in_group: Vec<usize>,
    pub in_window: [Moments; 3],
    /// The sorted priors of each window's members.
    pub priors: [Vec<f64>; 3],
}

impl Tally {
    pub fn of(pool: &Pool, panel: &[usize]) -> Self {
        let mut tally = Self {
            size: 0,
            groups: 0,
            nearness: 0.0,
            in_band: Default::default(),
            in_third: [0; 3],
            in_group: vec![0; pool.groups],
            in_window: Default::default(),
            priors: Default::default(),
        };
        for &index in panel {
            tally.count_for_aims(pool, index, 1);
            tally.count_in_windows(pool, index, 1);
        }
        tally
    }

    /// `change` is 1 for a candidate that joins, and −1 for one that leaves.
    pub fn count_for_aims(&mut self, pool: &Pool, index: usize, change: isize) {
        let candidate = &pool.candidates[index];
        for (sum, own) in self.in_band.iter_mut().zip(candidate.in_band) {
            *sum = *sum + own.times(change as f64);
        }
        self.nearness += change as f64 * candidate.nearness;
        let (third, group) =
            (&mut self.in_third[candidate.third], &mut self.in_group[candidate.group]);
        self.groups -= usize::from(*group > 0);
        for count in [&mut self.size, third, &mut *group] {
            *count = count.wrapping_add_signed(change);
        }
        self.groups += usize::from(*group > 0);
    }

    pub fn count_in_windows(&mut self, pool: &Pool, index: usize, change: isize) {
        let candidate = &pool.candidates[index];
        for band in (0..3).filter(|&band| candidate.is_member(band)) {
            let (sum, priors) = (&mut self.in_window[band], &mut self.priors[band]);
            *sum = *sum + candidate.in_window[band].times(change as f64);
            let place = priors.partition_point(|&prior| prior < candidate.prior);
            if change > 0 {
                priors.insert(place, candidate.prior);
            } else {
                priors.remove(place);
            }
        }
    }

    pub fn window(&self, band: usize) -> Window {
        let (priors, correlation) = (&self.priors[band], self.in_window[band].correlation());
        Window { members: priors.len(), spread: spread(priors), correlation }
    }

    /// How far a band's r is over its bar. As published there is none.
    pub fn band_shortfall(&self, plan: &GatePlan, band: usize) -> f64 {
        match plan.procedure {
            Procedure::Standard => excess(self.in_band[band].correlation(), COLLINEAR),
            Procedure::Published => 0.0,
        }
    }

    /// How far the panel is from passing; zero if it does.
    pub fn failure(&self, plan: &GatePlan) -> f64 {
        let in_window = |band: usize| self.window(band).shortfalls(plan).iter().sum::<f64>();
        (0..3).map(|band| in_window(band) + self.band_shortfall(plan, band)).sum()
    }

    /// The contexts wanted in each third of the prior's range, and the groups wanted.
    pub fn aims(&self, pool: &Pool) -> (usize, usize) {
        let per_third = (THIRD_AIM * self.size as f64 - 1e-9).ceil() as usize;
        (per_third, GROUPS_FOR_POWER.min(self.size).min(pool.groups))
    }

    /// How far the panel is from its aims; zero if it meets them.
    pub fn distance_from_aims(&self, pool: &Pool) -> f64 {
        let (per_third, groups) = self.aims(pool);
        let missing =
            self.in_third.iter().map(|&count| per_third.saturating_sub(count)).sum::<usize>()
                + groups.saturating_sub(self.groups);
        let correlations =
            self.in_band.iter().map(|band| excess(band.correlation(), BAND_CORRELATION_AIM));
        correlations.sum::<f64>() + missing as f64 / self.size as f64
    }
}
