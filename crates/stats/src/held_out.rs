//! ΔCV-R²: how much the predictor raises the pooled out-of-fold R² of a least-squares fit.

use std::borrow::Cow;

use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::resample::{LEAST_CLUSTERS, stream};
use crate::sums::{Design, Fit, Sums};
use crate::{Inference, Levels, Sample, Undefined, bootstrap, mean};

const FOLDS: usize = 5;
const ASSIGNMENTS: usize = 20;
/// A spline stays straight at a knot where the held-out fold has more leverage on the bend than
/// this. A typical fold has a quarter; a lone far context can have thousands, and swamp the score.
const MOST_LEVERAGE: f64 = 1.0;

/// How clusters go into folds. The copies of a resampled cluster always share one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dealing {
    /// At random, 20 times over, with the scores averaged.
    Shuffled,
    /// Once: the largest first, and among equals the last, each into the lightest fold.
    BySize,
}

pub struct CrossValidation {
    pub dealing: Dealing,
    /// A fold for each row, the same throughout a cluster. Resamples are dealt all the same.
    pub folds: Option<Levels>,
    pub seed: u64,
}

pub struct HeldOut<'a> {
    design: Design<'a>,
    by_cluster: Vec<Sums>,
    plan: &'a CrossValidation,
    /// The out-of-fold R² without the predictor and with it.
    pub scores: [f64; 2],
}

/// The clusters of each fold.
type Deal = Vec<Vec<usize>>;

impl<'a> HeldOut<'a> {
    pub fn new(sample: &'a Sample, plan: &'a CrossValidation) -> Result<Self, Undefined> {
        if sample.clusters.count < LEAST_CLUSTERS {
            return Err(Undefined::TooFewClusters);
        }
        let design = Design::of(sample);
        let (by_cluster, once) = (design.by_cluster(|_| true), vec![1.0; sample.clusters.count]);
        let all = design.pooled(&by_cluster, &once);
        all.fit(&all.floors()).partial()?;

        let mut held_out = Self { design, by_cluster, plan, scores: [0.0; 2] };
        let deals = match &plan.folds {
            Some(folds) if folds.count < 2 => return Err(Undefined::TooFewClusters),
            Some(folds) => {
                let mut deal = vec![Vec::new(); folds.count];
                for (cluster, rows) in sample.clusters.members().iter().enumerate() {
                    deal[folds.of_row[rows[0]]].push(cluster);
                }
                vec![deal]
            }
            None => held_out.deals(plan.dealing, &once, &mut stream(plan.seed, 0)),
        };
        let scores = held_out.score(&deals, &once).ok_or(Undefined::ConstantOutcome)?;
        held_out.scores = [0, 1].map(|model| {
            scores.iter().map(|scores| scores[model]).sum::<f64>() / scores.len() as f64
        });
        Ok(held_out)
    }

    pub fn gain(&self) -> f64 {
        self.scores[1] - self.scores[0]
    }

    /// The gain under each of 20 random fold assignments.
    pub fn gain_by_assignment(&self) -> Vec<f64> {
        let once = vec![1.0; self.by_cluster.len()];
        self.gains(Dealing::Shuffled, &once, &mut stream(self.plan.seed, 0)).unwrap_or_default()
    }

    /// The gain with its interval over clusters. Each resample is dealt into folds afresh.
    pub fn bootstrapped(&self, draws: usize) -> Result<Inference, Undefined> {
        let draws = bootstrap(self.by_cluster.len(), draws, self.plan.seed, |copies, rng| {
            mean(&self.gains(self.plan.dealing, copies, rng)?)
        });
        Inference::from_draws(self.gain(), draws)
    }

    fn gains(&self, dealing: Dealing, copies: &[f64], rng: &mut ChaCha8Rng) -> Option<Vec<f64>> {
        let scores = self.score(&self.deals(dealing, copies, rng), copies)?;
        Some(scores.into_iter().map(|[without, with]| with - without).collect())
    }

    fn deals(&self, dealing: Dealing, copies: &[f64], rng: &mut ChaCha8Rng) -> Vec<Deal> {
        let mut present: Vec<usize> = (0..copies.len()).filter(|&c| copies[c] > 0.0).collect();
        let folds = FOLDS.min(present.len());
        if dealing == Dealing::BySize {
            let sized =
                present.iter().map(|&c| ((copies[c] * self.by_cluster[c].rows()) as u64, c));
            let mut sized = Vec::from_iter(sized);
            sized.sort_unstable();
            let (mut deal, mut loads) = (vec![Vec::new(); folds], vec![0; folds]);
            for (size, cluster) in sized.into_iter().rev() {
                let lightest = (0..folds).min_by_key(|&fold| loads[fold]).unwrap_or_default();
                loads[lightest] += size;
                deal[lightest].push(cluster);
            }
            return vec![deal];
        }
        let shuffled = |_| {
            present.shuffle(rng);
            (0..folds)
                .map(|fold| present[fold..].iter().step_by(folds).copied().collect())
                .collect()
        };
        (0..ASSIGNMENTS).map(shuffled).collect()
    }

    /// The outcome plays no part in which bends are left out.
    fn fit_without_wild_bends<'s>(
        &self,
        training: &'s Sums,
        held_out: &Sums,
        floors: &[f64],
    ) -> Fit<'s> {
        let (mut fit, mut floors) = (training.fit(floors), Cow::from(floors));
        for &bend in &self.design.bends {
            let seen = fit.factor.pivot(bend).powi(2);
            if seen > 0.0 && held_out.error(&fit.model_of(bend, bend)) > MOST_LEVERAGE * seen {
                floors.to_mut()[bend] = f64::INFINITY;
                fit = training.fit(&floors);
            }
        }
        fit
    }

    /// Both models' R² under each deal.
    fn score(&self, deals: &[Deal], copies: &[f64]) -> Option<Vec<[f64; 2]>> {
        let all = self.design.pooled(&self.by_cluster, copies);
        let (floors, variation) = (all.floors(), all.variation()?);
        let predictor = self.design.width - 2;
        let (mut held_out, mut training) = (self.design.no_rows(), self.design.no_rows());
        let score = |deal: &Deal| {
            let mut errors = [0.0; 2];
            for fold in deal {
                held_out.clear();
                fold.iter().for_each(|&c| held_out.add(&self.by_cluster[c], copies[c]));
                training.set_to_rest(&all, &held_out, 1.0);
                let fit = self.fit_without_wild_bends(&training, &held_out, &floors);
                errors[0] += held_out.error(&fit.model(predictor));
                errors[1] += held_out.error(&fit.model(predictor + 1));
            }
            (deal.len() > 1).then(|| errors.map(|error| 1.0 - error / variation))
        };
        deals.iter().map(score).collect()
    }
}
