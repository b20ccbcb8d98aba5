use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use crate::fits::Fit;
use crate::gram::{Gram, dot};
use crate::inference::jackknife;
use crate::{Inference, Observation, Undefined};

const MOST_STEPS: usize = 100;

/// The predictor's slope by maximum likelihood, with censored outcomes as lower bounds.
/// Jackknifed over clusters.
pub fn tobit_fit(sample: &[Observation]) -> Result<Inference, Undefined> {
    jackknife(sample, slope)
}

/// Newton's method on θ = (β, −1)/σ, in which the likelihood is concave. For a row v of the
/// design, outcome included, θ·v is the fitted value's lead over the outcome in units of σ.
fn slope(sample: &[Observation]) -> Result<f64, Undefined> {
    let fit = Fit::of(sample)?;
    if !sample.iter().any(|o| o.censored) {
        return Ok(fit.slope());
    }
    let (design, normal) = (&fit.design, Normal::standard());
    let (last, exact) = (design.outcome(), sample.iter().filter(|o| !o.censored).count() as f64);
    if exact < design.width as f64 {
        return Err(Undefined::TooFewRows);
    }
    let likelihood = |theta: &[f64]| {
        let rows = design.rows().zip(sample).map(|(row, o)| match dot(theta, row) {
            z if o.censored => normal.cdf(z).ln(),
            z => -z * z / 2.0,
        });
        rows.sum::<f64>() + exact * (-theta[last]).ln()
    };

    let sigma = (fit.residual() / (sample.len() as f64).sqrt()).max(1e-3);
    let mut theta: Vec<f64> =
        fit.factor.regress(last, last).into_iter().chain([-1.0]).map(|b| b / sigma).collect();
    let scale_axis: Vec<f64> = (0..design.width).map(|column| f64::from(column == last)).collect();
    for _ in 0..MOST_STEPS {
        let (mut gradient, mut curvature) = (vec![0.0; design.width], Gram::zeros(design.width));
        for (row, observation) in design.rows().zip(sample) {
            let z = dot(&theta, row);
            let (first, second) = match observation.censored {
                true => {
                    let hazard = normal.pdf(z) / normal.cdf(z);
                    (hazard, hazard * (hazard + z))
                }
                false => (-z, 1.0),
            };
            gradient.iter_mut().zip(row).for_each(|(sum, value)| *sum += first * value);
            curvature.add_row(row, second);
        }
        gradient[last] += exact / theta[last];
        curvature.add_row(&scale_axis, exact / theta[last].powi(2));

        let step = curvature.factor().solve(gradient.clone());
        if dot(&step, &gradient) < 1e-9 {
            return Ok(-theta[design.predictor()] / theta[last]);
        }
        let now = likelihood(&theta);
        let mut shortened = (0..40).map(|halvings| {
            theta.iter().zip(&step).map(|(t, s)| t + s * 0.5f64.powi(halvings)).collect::<Vec<_>>()
        });
        theta = shortened.find(|next| likelihood(next) >= now).ok_or(Undefined::NotConverged)?;
    }
    Err(Undefined::NotConverged)
}
