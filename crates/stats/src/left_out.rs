//! How well least squares ranks the rows of a cluster that it has not seen.

use crate::rank::Ranker;
use crate::sums::{Design, Sums};
use crate::{Levels, Moments, mean};

#[derive(Debug, Clone, PartialEq)]
pub struct Score {
    /// Spearman's ρ of prediction and outcome in each stratum.
    pub by_stratum: Vec<Option<f64>>,
    /// Its mean over the strata where it is defined.
    pub spearman: f64,
    pub r2: f64,
}

/// Models with an intercept per stratum and shared slopes, leaving out one cluster at a time.
pub struct LeftOut<'a> {
    design: Design<'a>,
    by_cluster: Vec<Sums>,
    clusters: Vec<Vec<usize>>,
    /// Each stratum's rows, and their outcomes.
    strata: Vec<(Vec<usize>, Ranker)>,
}

impl<'a> LeftOut<'a> {
    pub fn new(
        predictors: &[&[f64]],
        outcome: &[f64],
        strata: &'a Levels,
        clusters: &'a Levels,
    ) -> Self {
        let design = Design::new(&[predictors, &[outcome]].concat(), strata, clusters);
        let ranked = strata.members().into_iter().map(|rows| {
            let ranker = Ranker::new(&pick(outcome, &rows));
            (rows, ranker)
        });
        let by_cluster = design.by_cluster(|_| true);
        Self { design, by_cluster, clusters: clusters.members(), strata: ranked.collect() }
    }

    /// Scores the model on each given number of leading predictors, with each cluster counted
    /// `copies` times. Copies are left out together.
    pub fn scores<const N: usize>(&self, models: [usize; N], copies: &[f64]) -> Option<[Score; N]> {
        let (design, rows) = (&self.design, self.design.strata.of_row.len());
        let all = design.pooled(&self.by_cluster, copies);
        let (floors, variation) = (all.floors(), all.variation()?);
        let mut training = design.no_rows();
        let mut found = models.map(|_| (vec![0.0; rows], 0.0));
        for (cluster, &copies) in copies.iter().enumerate().filter(|(_, copies)| **copies > 0.0) {
            training.set_to_rest(&all, &self.by_cluster[cluster], copies);
            let fit = (training.rows() > 0.0).then(|| training.fit(&floors))?;
            for (count, (predictions, error)) in models.into_iter().zip(&mut found) {
                let model = fit.model(count);
                for &row in &self.clusters[cluster] {
                    let (predictors, outcome) = design.row(row).split_at(design.width - 1);
                    let terms = predictors.iter().zip(&model.weights).map(|(x, weight)| x * weight);
                    predictions[row] =
                        model.intercepts[design.strata.of_row[row]] - terms.sum::<f64>();
                    *error += copies * (outcome[0] - predictions[row]).powi(2);
                }
            }
        }

        let copies = design.clusters.spread(copies);
        let scores = found.into_iter().map(|(predictions, error)| {
            let by_stratum = self.strata.iter().map(|(rows, outcomes)| {
                let copies = pick(&copies, rows);
                let predicted = Ranker::new(&pick(&predictions, rows)).ranks(&copies);
                let points = predicted.into_iter().zip(outcomes.ranks(&copies)).zip(copies);
                points.map(|((x, y), n)| Moments::of(x, y).times(n)).sum::<Moments>().correlation()
            });
            let by_stratum = Vec::from_iter(by_stratum);
            let spearman = mean(&Vec::from_iter(by_stratum.iter().flatten().copied()))?;
            Some(Score { by_stratum, spearman, r2: 1.0 - error / variation })
        });
        scores.collect::<Option<Vec<_>>>()?.try_into().ok()
    }
}

fn pick(values: &[f64], rows: &[usize]) -> Vec<f64> {
    rows.iter().map(|&row| values[row]).collect()
}
