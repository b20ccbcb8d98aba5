use super::{Linter, check, repeats};
use crate::{Design, Source, Training};

const MOST_RANK: usize = 1024;

impl Linter<'_> {
    pub(super) fn sources(&mut self) {
        let study = self.study;
        let any_kept = study.sources.iter().any(|source| source.drop.is_none());
        check!(self, "sources", any_kept, "the study needs a source that is not dropped");
        for (_, second) in repeats(study.sources.iter().map(Source::id)) {
            let text = format!(
                "source `{}` is listed twice; give one another seed",
                study.sources[second].id()
            );
            self.report(&format!("sources.{second}"), text);
        }
        let Training { negatives, background_contexts, .. } = &study.training;
        for (key, ids) in [
            ("training.negatives", negatives),
            ("training.background_contexts", background_contexts),
        ] {
            for id in ids {
                check!(self, key, study.context(id).is_some(), "{key}: no context `{id}`");
            }
        }
        for (index, source) in study.sources.iter().enumerate() {
            self.source(&format!("sources.{index}"), source);
        }
        check!(
            self,
            "sources",
            study.design == Design::Matched || study.source_contexts().len() >= 2,
            "a stratified study starts from two teachers, its low and its high anchor"
        );
    }

    fn source(&mut self, key: &str, source: &Source) {
        let (study, id, own) = (self.study, source.id(), &source.context);
        for named in [own].into_iter().chain(source.negatives.iter().flatten()) {
            check!(
                self,
                key,
                study.context(named).is_some(),
                "source `{id}`: no context `{named}`"
            );
        }
        let negatives = study.negatives(source);
        check!(self, key, !negatives.contains(&own.as_str()), "source `{id}` is its own negative");
        let reasons = Vec::from_iter(source.accept.iter().chain(&source.drop));
        let are_given = reasons.iter().all(|reason| !reason.trim().is_empty());
        check!(self, key, are_given, "source `{id}`: `accept` and `drop` need a reason");
        check!(self, key, reasons.len() < 2, "source `{id}` is both accepted and dropped");
        if source.adapter.is_none() {
            check!(
                self,
                key,
                reasons.is_empty(),
                "source `{id}`: only an imported adapter can be accepted or dropped"
            );
            check!(
                self,
                key,
                !negatives.is_empty(),
                "source `{id}` has nothing to be trained against; add training.negatives"
            );
        }
    }

    pub(super) fn training(&mut self) {
        let (study, training) = (self.study, &self.study.training);
        match study.fact() {
            Some(_) => self.fact_training(),
            None => {
                self.questions("training.questions", &training.questions);
                training
                    .questions
                    .iter()
                    .for_each(|q| self.apart_from_probes("training.questions", q));
            }
        }
        let in_mix = study.training_mix();
        for context in study.contexts.iter().filter(|context| in_mix.contains(&*context.id)) {
            let taught = study.teach_rows().iter().map(|row| &row.question);
            self.rewrites(context, training.questions.iter().chain(taught));
        }
        let recipe = &training.recipe;
        self.count("training.copies", training.copies, 1, 10_000);
        self.count("training.questions_per_negative", training.questions_per_negative, 1, 100_000);
        self.count("training.max_new_tokens", training.max_new_tokens, 1, 1 << 20);
        self.count("training.recipe.rank", recipe.rank, 1, MOST_RANK);
        self.count("training.recipe.batch", recipe.batch, 1, 100_000);
        self.count("training.recipe.epochs", recipe.epochs, 1, 10_000);
        self.count(
            "training.recipe.schedule_epochs",
            recipe.schedule_epochs,
            recipe.epochs,
            10_000,
        );
        self.number("training.recipe.alpha", recipe.alpha, 1e-6, 1e6);
        self.number("training.recipe.learning_rate", recipe.learning_rate, 1e-12, 1.0);
        self.number("training.recipe.warmup", recipe.warmup, 0.0, 1.0);
        self.number("training.recipe.kl_weight", recipe.kl_weight, 0.0, 1e6);
    }
}
