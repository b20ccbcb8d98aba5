use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

/// How an adapter is fitted to its rows. The defaults suit a 7B model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    pub rank: usize,
    pub alpha: f64,
    /// Scale by alpha/√rank instead of alpha/rank.
    pub rslora: bool,
    pub learning_rate: f64,
    pub schedule: Schedule,
    /// Share of the schedule spent warming up.
    pub warmup: f64,
    /// Rows per optimiser step.
    pub batch: usize,
    pub epochs: usize,
    /// Epochs over which the rate would reach zero, if training went on that long.
    pub schedule_epochs: usize,
    /// Weight of the mean KL(base ‖ adapter) over answer tokens.
    pub kl_weight: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Schedule {
    Cosine,
    Linear,
    Constant,
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            rank: 32,
            alpha: 64.0,
            rslora: true,
            learning_rate: 1e-5,
            schedule: Schedule::Cosine,
            warmup: 0.05,
            batch: 16,
            epochs: 1,
            schedule_epochs: 5,
            kl_weight: 0.0,
        }
    }
}

impl Recipe {
    pub fn steps(&self, rows: usize) -> usize {
        rows.div_ceil(self.batch) * self.epochs
    }

    /// The rate at a zero-based step, as Transformers' schedulers give it.
    pub fn rate_at(&self, step: usize, rows: usize) -> f64 {
        let horizon = (rows.div_ceil(self.batch) * self.schedule_epochs) as f64;
        let warmup = (self.warmup * horizon).ceil();
        let step = step as f64;
        let along = (step - warmup) / (horizon - warmup).max(1.0);
        self.learning_rate
            * match self.schedule {
                _ if step < warmup => step / warmup,
                Schedule::Cosine => 0.5 * (1.0 + (PI * along).cos()),
                Schedule::Linear => 1.0 - along,
                Schedule::Constant => 1.0,
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_recipe_stops_early_on_a_long_cosine() {
        let recipe = Recipe::default();
        assert_eq!(recipe.steps(600), 38);
        assert_eq!(recipe.rate_at(5, 600), 0.5e-5);
        assert_eq!(recipe.rate_at(10, 600), 1e-5);
        assert!((recipe.rate_at(37, 600) / 1e-5 - 0.9455).abs() < 1e-4);
    }
}
