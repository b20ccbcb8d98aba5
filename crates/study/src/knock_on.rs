//! Changes to a study that must reach further than the field they start in.

use crate::plan::GatePlan;
use crate::{Model, OwnSourceBar, Study, Training};

impl Study {
    /// Leaves behind what suited only the old model: its blocks and files, and the constants that
    /// the examples set for SmolLM2.
    pub fn change_model(&mut self, id: &str) {
        if id == self.model.id {
            return;
        }
        let old = std::mem::replace(&mut self.model.id, id.to_owned());
        let Model { revision, subfolder, layer, kl_layer, max_new_tokens, .. } = &mut self.model;
        (*revision, *subfolder, *layer, *kl_layer) = (None, None, None, None);
        if old.contains("SmolLM2") && !id.contains("SmolLM2") {
            *max_new_tokens = Model::default_cap();
            let Training { questions, negatives, background, background_contexts, .. } =
                std::mem::take(&mut self.training);
            self.training = Training {
                questions,
                negatives,
                background,
                background_contexts,
                ..Training::default()
            };
            self.own_source = OwnSourceBar::default();
            let preset = GatePlan::preset(self.family(), None);
            (self.gate.window_width, self.gate.min_spread) =
                (preset.window_width, preset.min_spread);
            self.gate.cut_offs = None;
            self.apply_presets(|key| key != "gate.size");
        }
    }

    /// Also renames it wherever the study names it.
    pub fn rename_context(&mut self, old: &str, new: &str) {
        let in_sources = self.sources.iter_mut().flat_map(|source| {
            [&mut source.context].into_iter().chain(source.negatives.iter_mut().flatten())
        });
        let own = self.contexts.iter_mut().map(|context| &mut context.id);
        let ids = own
            .chain(in_sources)
            .chain(&mut self.training.negatives)
            .chain(&mut self.training.background_contexts);
        ids.filter(|id| *id == old).for_each(|id| new.clone_into(id));
    }
}
