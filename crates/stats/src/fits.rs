use crate::gram::{Factor, Gram};
use crate::inference::jackknife;
use crate::sample::{Design, ranked};
use crate::{Inference, Observation, Undefined};

/// The least-squares fit of the outcome on all the other columns.
pub struct Fit {
    pub design: Design,
    pub factor: Factor,
}

impl Fit {
    pub fn of(sample: &[Observation]) -> Result<Self, Undefined> {
        if sample.is_empty() {
            return Err(Undefined::TooFewRows);
        }
        let design = Design::new(sample);
        if sample.len() < design.width + 2 {
            return Err(Undefined::TooFewRows);
        }
        let gram = Gram::of(&design);
        let total = gram.row(design.outcome())[design.outcome()];
        let fit = Self { factor: gram.factor(), design };
        if fit.factor.at(fit.design.predictor(), fit.design.predictor()) == 0.0 {
            Err(Undefined::ConstantPredictor)
        } else if fit.along().hypot(fit.residual()) <= 1e-5 * total.sqrt() {
            Err(Undefined::ConstantOutcome)
        } else {
            Ok(fit)
        }
    }

    /// The length of the adjusted outcome along the adjusted predictor.
    fn along(&self) -> f64 {
        self.factor.at(self.design.outcome(), self.design.predictor())
    }

    /// The root of the residual sum of squares.
    pub fn residual(&self) -> f64 {
        self.factor.at(self.design.outcome(), self.design.outcome())
    }

    pub fn slope(&self) -> f64 {
        self.along() / self.factor.at(self.design.predictor(), self.design.predictor())
    }
}

/// The correlation of the ranks of outcome and predictor, each adjusted for stratum and for a
/// spline in the covariate's rank. Jackknifed over clusters in Fisher's z, re-ranking each time.
pub fn partial_spearman(sample: &[Observation]) -> Result<Inference, Undefined> {
    let z = jackknife(sample, |sample| {
        let fit = Fit::of(&ranked(sample))?;
        let rho = fit.along() / fit.along().hypot(fit.residual());
        Ok(rho.clamp(-1.0 + 1e-12, 1.0 - 1e-12).atanh())
    })?;
    Ok(Inference { estimate: z.estimate.tanh(), ci95: z.ci95.map(f64::tanh), ..z })
}

/// The predictor's least-squares slope with all numeric columns ranked, jackknifed over clusters.
pub fn rank_fit(sample: &[Observation]) -> Result<Inference, Undefined> {
    jackknife(sample, |sample| Ok(Fit::of(&ranked(sample))?.slope()))
}
