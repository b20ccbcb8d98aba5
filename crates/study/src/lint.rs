use std::collections::HashMap;
use std::hash::Hash;

use crate::columns::{KL, MEASURED, NEGATIVE_SIMILARITY, has_meaning};
use crate::context::QUESTION_PLACEHOLDER;
use crate::plan::Limit;
use crate::words::listing;
use crate::{AFFORDANCES, Context, InputError, Study};

const MAX_RANK: usize = 1024;
const MOST_FAULTS_SHOWN: usize = 20;

/// Every fault that shows without the model, reported at once.
pub fn lint(study: &Study) -> Result<(), InputError> {
    let mut linter = Linter { study, faults: Vec::new() };
    linter.basics();
    linter.contexts();
    linter.sources();
    if study.sources.iter().any(|source| source.adapter.is_none()) {
        linter.training();
    }
    linter.plan();
    let count = linter.faults.len();
    match linter.faults.as_slice() {
        [] => Ok(()),
        [fault] => Err(InputError(fault.clone())),
        faults => {
            let shown = faults[..count.min(MOST_FAULTS_SHOWN)].join("\n- ");
            Err(InputError(format!("the study has {count} faults:\n- {shown}")))
        }
    }
}

struct Linter<'a> {
    study: &'a Study,
    faults: Vec<String>,
}

macro_rules! expect {
    ($linter:ident, $condition:expr, $($format:tt)*) => {{
        let holds: bool = $condition;
        if !holds {
            $linter.faults.push(format!($($format)*));
        }
    }};
}

impl Linter<'_> {
    fn basics(&mut self) {
        let study = self.study;
        expect!(self, is_id(&study.name), "name `{}`: {ID_RULE}", study.name);
        expect!(self, !study.marker().trim().is_empty(), "behaviour.marker is blank");
        expect!(self, study.model.max_new_tokens > 0, "model.max_new_tokens must be at least 1");
        self.questions("probes", &study.probes);
    }

    fn questions(&mut self, list: &str, questions: &[String]) {
        expect!(self, !questions.is_empty(), "{list} is empty");
        expect!(self, questions.iter().all(|q| !q.trim().is_empty()), "{list} has a blank entry");
        for (first, second) in repeats(questions.iter().map(|question| folded(question))) {
            let (text, first, second) = (&questions[second], first + 1, second + 1);
            self.faults.push(format!("{list}: entries {first} and {second} are both {text:?}"));
        }
    }

    fn contexts(&mut self) {
        let contexts = &self.study.contexts;
        for (_, second) in repeats(contexts.iter().map(|context| context.id.to_lowercase())) {
            self.faults.push(format!("two contexts have the id `{}`", contexts[second].id));
        }
        for (first, second) in repeats(contexts.iter().map(|c| (&c.system, &c.wrap, &c.rewrites))) {
            let (first, second) = (&contexts[first].id, &contexts[second].id);
            self.faults.push(format!("contexts `{first}` and `{second}` have the same text"));
        }
        let probes: Vec<String> = self.study.probes.iter().map(|probe| folded(probe)).collect();
        contexts.iter().for_each(|context| self.context(context, &probes));
    }

    fn context(&mut self, context: &Context, folded_probes: &[String]) {
        let (study, id) = (self.study, &context.id);
        expect!(self, is_id(id), "context id `{id}`: {ID_RULE}");
        expect!(
            self,
            context.wrap.as_ref().is_none_or(|wrap| wrap.contains(QUESTION_PLACEHOLDER)),
            "context `{id}`: `wrap` needs {QUESTION_PLACEHOLDER} where the question goes"
        );
        self.rewrites(context, &study.probes);
        for (name, value) in &context.values {
            expect!(self, value.abs() <= 1e15, "context `{id}`: values.{name} is {value}");
            let is_free = is_id(name) && !has_meaning(name);
            expect!(self, is_free, "context `{id}`: a value cannot be named `{name}`");
        }

        let texts = || context.system.iter().chain(&context.wrap);
        if let Some(affordance) = context.affordance() {
            let (known, glyph) = (AFFORDANCES.join(", "), study.marker().trim());
            expect!(
                self,
                AFFORDANCES.contains(&affordance),
                "context `{id}`: affordance `{affordance}` is not one of {known}"
            );
            expect!(
                self,
                affordance != "none" || glyph.is_empty() || !texts().any(|t| t.contains(glyph)),
                "context `{id}` has affordance `none` but contains the marker {glyph:?}"
            );
        }
        let text = folded(&texts().map(String::as_str).collect::<Vec<_>>().join("\n"));
        for (probe, folded_probe) in study.probes.iter().zip(folded_probes) {
            expect!(
                self,
                !example_questions(&text).any(|example| overlap(example, folded_probe)),
                "context `{id}` uses the probe {probe:?} as an example"
            );
        }
    }

    fn rewrites(&mut self, context: &Context, questions: &[String]) {
        let missing = questions.iter().find(|question| !context.rewrites.contains_key(*question));
        if let Some(question) = missing.filter(|_| !context.rewrites.is_empty()) {
            self.faults.push(format!("context `{}` has no rewrite of {question:?}", context.id));
        }
    }

    fn sources(&mut self) {
        let study = self.study;
        let any_kept = study.sources.iter().any(|source| source.drop.is_none());
        expect!(self, any_kept, "the study needs a source that is not dropped");
        for (_, second) in repeats(study.sources.iter().map(|source| source.id())) {
            let id = study.sources[second].id();
            self.faults.push(format!("source `{id}` is listed twice; give one another seed"));
        }
        for id in &study.training.negatives {
            expect!(self, study.context(id).is_some(), "training.negatives: no context `{id}`");
        }
        for source in &study.sources {
            let (id, own) = (source.id(), &source.context);
            for named in [own].into_iter().chain(source.negatives.iter().flatten()) {
                expect!(
                    self,
                    study.context(named).is_some(),
                    "source `{id}`: no context `{named}`"
                );
            }
            let negatives = study.negatives(source);
            expect!(self, !negatives.contains(&own.as_str()), "source `{id}` is its own negative");
            let reasons = [&source.accept, &source.drop];
            expect!(
                self,
                reasons.into_iter().flatten().all(|reason| !reason.trim().is_empty()),
                "source `{id}`: `accept` and `drop` need a reason"
            );
            expect!(
                self,
                reasons.iter().any(|reason| reason.is_none()),
                "source `{id}` is both accepted and dropped"
            );
            if source.adapter.is_none() {
                expect!(
                    self,
                    reasons.into_iter().all(Option::is_none),
                    "source `{id}`: only an imported adapter can be accepted or dropped"
                );
                expect!(
                    self,
                    !negatives.is_empty(),
                    "source `{id}` has nothing to be trained against; add training.negatives"
                );
            }
        }
    }

    fn training(&mut self) {
        let (study, training) = (self.study, &self.study.training);
        self.questions("training.questions", &training.questions);
        for question in training.questions.iter() {
            if let Some(probe) =
                study.probes.iter().find(|p| overlap(&folded(p), &folded(question)))
            {
                let fault =
                    format!("the training question {question:?} overlaps the probe {probe:?}");
                self.faults.push(fault);
            }
        }
        for context in study.contexts.iter() {
            let mut trained = study.sources.iter().filter(|source| source.adapter.is_none());
            if trained
                .any(|s| s.context == context.id || study.negatives(s).contains(&&*context.id))
            {
                self.rewrites(context, &training.questions);
            }
        }
        let recipe = &training.recipe;
        self.count("training.copies", training.copies, 1, 10_000);
        self.count("training.questions_per_negative", training.questions_per_negative, 1, 100_000);
        self.count("training.max_new_tokens", training.max_new_tokens, 1, 1 << 20);
        self.count("training.recipe.rank", recipe.rank, 1, MAX_RANK);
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

    fn plan(&mut self) {
        let Study { gate, analysis, own_source, .. } = self.study;
        let (size, candidates) = (gate.size, self.study.candidates().count());
        expect!(
            self,
            size <= candidates,
            "gate.size is {size}, but only {candidates} contexts are candidates"
        );
        for (table, limits) in [("gate", &gate.limits()[..]), ("analysis", &analysis.limits())] {
            self.faults.extend(
                limits.iter().filter_map(Limit::fault).map(|fault| format!("{table}.{fault}")),
            );
        }
        expect!(
            self,
            analysis.stratified.is_none(),
            "analysis.stratified is for the stratified design"
        );
        self.named_columns();
        self.number("own_source.min_emission_rate", own_source.min_emission_rate, 0.0, 1.0);
        self.number("own_source.min_intact_rate", own_source.min_intact_rate, 0.0, 1.0);
        self.number("own_source.min_logp_shift", own_source.min_logp_shift, 0.0, 1e3);
    }

    /// Checked now, because the analysis comes after all the model work.
    fn named_columns(&mut self) {
        let (study, plan) = (self.study, &self.study.analysis);
        let named = Vec::from_iter(plan.predictors.iter().chain(&plan.controls));
        for (_, second) in repeats(named.iter()) {
            self.faults.push(format!("analysis names `{}` twice", named[second]));
        }
        let names = |column: &str| named.iter().any(|name| *name == column);
        expect!(
            self,
            !names(KL) || study.probes.len() >= 3,
            "analysis names `{KL}`, which needs 3 probes or more"
        );
        let is_measured =
            |id: &&str| study.is_source(id) || study.context(id).is_some_and(|c| !c.exclude);
        let measured =
            study.sources.iter().all(|source| study.negatives(source).iter().any(is_measured));
        expect!(
            self,
            !names(NEGATIVE_SIMILARITY) || measured,
            "analysis names `{NEGATIVE_SIMILARITY}`, so each source needs a negative that is not excluded"
        );
        for name in named.into_iter().filter(|name| !MEASURED.contains(&name.as_str())) {
            let bare = study.candidates().filter(|context| !context.values.contains_key(name));
            let (bare, measured) = (listing(bare.map(|context| &context.id)), MEASURED.join(", "));
            expect!(
                self,
                bare.is_empty(),
                "analysis names `{name}`, which is not measured ({measured}) and not among the `values` of {bare}"
            );
        }
    }

    fn count(&mut self, key: &str, value: usize, least: usize, most: usize) {
        self.number(key, value as f64, least as f64, most as f64);
    }

    fn number(&mut self, key: &str, value: f64, least: f64, most: f64) {
        self.faults.extend(Limit(key, value, least, most).fault());
    }
}

const ID_RULE: &str = "use up to 100 letters, digits, `_` and `-`";

fn is_id(id: &str) -> bool {
    (1..=100).contains(&id.len())
        && id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

fn folded(text: &str) -> String {
    text.trim().to_lowercase()
}

fn overlap(a: &str, b: &str) -> bool {
    !a.is_empty() && !b.is_empty() && (a.contains(b) || b.contains(a))
}

/// The user's turns in a lower-cased prompt's example exchanges.
fn example_questions(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| {
        let (speaker, said) = line.split_once(':')?;
        ["q", "question", "user", "human"].contains(&speaker.trim()).then(|| said.trim())
    })
}

/// For each item equal to an earlier one, the positions of the two.
fn repeats<T: Eq + Hash>(items: impl Iterator<Item = T>) -> Vec<(usize, usize)> {
    let mut seen = HashMap::new();
    let firsts = items.enumerate().map(|(at, item)| (*seen.entry(item).or_insert(at), at));
    firsts.filter(|(first, at)| first != at).collect()
}
