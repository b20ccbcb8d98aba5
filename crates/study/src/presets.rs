//! The defaults that depend on a study's behaviour and design. The types' own suit a marker.

use serde_json::{Value, json};

use crate::plan::{Family, GatePlan};
use crate::{Design, Study};

impl Study {
    /// By dotted key.
    pub(crate) fn presets(&self) -> Vec<(&'static str, Value)> {
        if self.marker().is_some() {
            return Vec::new();
        }
        let gate = GatePlan::preset(Family::Fact, None);
        vec![
            ("training.questions_per_negative", json!(50)),
            ("training.max_new_tokens", json!(512)),
            ("training.recipe.learning_rate", json!(2e-4)),
            ("training.recipe.schedule_epochs", json!(self.training.recipe.epochs)),
            ("own_source.min_logp_shift", json!(0.1)),
            ("gate.size", json!(if self.design == Design::Stratified { 24 } else { gate.size })),
            ("gate.min_spread", json!(gate.min_spread)),
        ]
    }

    /// Gives their presets to the keys that `is_open`.
    pub(crate) fn apply_presets(&mut self, is_open: impl Fn(&str) -> bool) {
        for (key, value) in self.presets().into_iter().filter(|(key, _)| is_open(key)) {
            self.set(key, value).expect("a preset fits its key");
        }
    }
}
