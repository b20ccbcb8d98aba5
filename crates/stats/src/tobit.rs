//! Maximum likelihood with some outcomes known only as lower bounds.
//!
//! The model is kept divided by σ, so that a residual is in units of σ and the outcome's weight is
//! 1/σ. The likelihood is concave in that form, and each Newton step is a weighted least squares.

use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use crate::describe::dot;
use crate::sums::{Design, Model, Sums};
use crate::{Inference, Resampling, Sample, Undefined};

const MOST_STEPS: usize = 200;
/// A step that gains less log-likelihood than this is the last.
const SETTLED: f64 = 1e-7;

/// The predictor's slope, where each `censored` row's true outcome is at least the one given.
pub fn tobit_fit(
    sample: &Sample,
    censored: &[bool],
    resampling: Resampling,
) -> Result<Inference, Undefined> {
    let design = Design::of(sample);
    let exact = design.by_cluster(|row| !censored[row]);
    let problem = |copies: &[f64]| {
        let bounds = (0..censored.len()).filter(|&row| censored[row]);
        let bounds = bounds.map(|row| (row, copies[design.clusters.of_row[row]]));
        let bounds = bounds.filter(|(_, copies)| *copies > 0.0).collect();
        Problem { design: &design, exact: design.pooled(&exact, copies), bounds }
    };
    // Resamples start from the whole sample's fit, a few steps from their own.
    let whole = problem(&vec![1.0; sample.clusters.count]).solve(None);
    resampling.infer(sample.clusters.count, |copies| {
        let weights = problem(copies).solve(Some(whole.as_ref().map_err(|why| *why)?))?.weights;
        Ok(-weights[design.width - 2] / weights[design.width - 1])
    })
}

struct Problem<'a> {
    design: &'a Design<'a>,
    exact: Sums,
    /// The censored rows, and how often each counts.
    bounds: Vec<(usize, f64)>,
}

impl Problem<'_> {
    fn solve(&self, start: Option<&Model>) -> Result<Model, Undefined> {
        // The exact rows must pin the slope down, or the likelihood may rise for ever.
        let fit = self.exact.fit(&self.exact.floors());
        let sigma = (fit.partial()?.residual / self.exact.rows().sqrt()).max(1e-3);
        let least_squares = fit.model(self.design.width - 1);
        if self.bounds.is_empty() {
            return Ok(least_squares);
        }
        let mut model = match start {
            Some(start) => start.clone(),
            None => self.first_guess(sigma),
        };
        let mut likelihood = self.likelihood(&model);
        for _ in 0..MOST_STEPS {
            let target = self.newton_target(&model);
            let mut shortened = (0..40).map(|halvings| {
                let next = between(&model, &target, 0.5f64.powi(halvings));
                (self.likelihood(&next), next)
            });
            let better = shortened.find(|(found, _)| *found > likelihood - SETTLED);
            let (reached, next) = better.ok_or(Undefined::NotConverged)?;
            if reached - likelihood < SETTLED {
                return Ok(next);
            }
            (likelihood, model) = (reached, next);
        }
        Err(Undefined::NotConverged)
    }

    /// Least squares as if nothing were censored.
    fn first_guess(&self, least_sigma: f64) -> Model {
        let mut all = self.exact.clone();
        self.bounds().for_each(|(row, stratum, copies)| all.add_row(row, stratum, copies));
        let fit = all.fit(&all.floors());
        let model = fit.model(self.design.width - 1);
        let sigma = (all.error(&model) / all.rows()).sqrt().max(least_sigma);
        fit.with_weights(model.weights.iter().map(|weight| weight / sigma).collect())
    }

    fn bounds(&self) -> impl Iterator<Item = (&[f64], usize, f64)> {
        let design = self.design;
        self.bounds
            .iter()
            .map(|&(row, copies)| (design.row(row), design.strata.of_row[row], copies))
    }

    fn likelihood(&self, model: &Model) -> f64 {
        let tails = self.bounds().map(|(row, stratum, copies)| {
            copies * Normal::standard().sf(model.residual(row, stratum)).ln()
        });
        let precision = model.weights[self.design.width - 1];
        tails.sum::<f64>() + self.exact.rows() * precision.ln() - self.exact.error(model) / 2.0
    }

    /// Where the likelihood's quadratic approximation at `model` peaks.
    fn newton_target(&self, model: &Model) -> Model {
        let (normal, last) = (Normal::standard(), self.design.width - 1);
        let mut curvature = self.exact.clone();
        let (mut pull, mut pull_by_stratum) =
            (vec![0.0; last + 1], vec![0.0; model.intercepts.len()]);
        for (row, stratum, copies) in self.bounds() {
            let residual = model.residual(row, stratum);
            let hazard = normal.pdf(residual) / normal.sf(residual);
            let weight = hazard * (hazard - residual);
            curvature.add_row(row, stratum, copies * weight);
            let own = copies * (weight * residual - hazard);
            pull.iter_mut().zip(row).for_each(|(sum, value)| *sum += own * value);
            pull_by_stratum[stratum] += own;
        }
        let (exact, precision) = (self.exact.rows(), model.weights[last]);
        curvature.add_to_outcome_squares(exact / (precision * precision));
        pull[last] += 2.0 * exact / precision;

        let fit = curvature.fit(&curvature.floors());
        (0..=last).for_each(|column| pull[column] -= dot(fit.means(column), &pull_by_stratum));
        fit.factor.forward_substitute(&mut pull);
        fit.factor.back_substitute(&mut pull);
        let mut target = fit.with_weights(pull);
        for (stratum, intercept) in target.intercepts.iter_mut().enumerate() {
            *intercept = match curvature.counts()[stratum] {
                weight if weight > 0.0 => *intercept - pull_by_stratum[stratum] / weight,
                _ => model.intercepts[stratum],
            };
        }
        target
    }
}

fn between(from: &Model, to: &Model, share: f64) -> Model {
    let mix = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a + share * (b - a)).collect();
    Model {
        weights: mix(&from.weights, &to.weights),
        intercepts: mix(&from.intercepts, &to.intercepts),
    }
}
