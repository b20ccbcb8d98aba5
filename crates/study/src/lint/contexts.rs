use super::{Fault, ID_RULE, Linter, check, folded, is_id, repeats};
use crate::columns::has_meaning;
use crate::context::QUESTION_PLACEHOLDER;
use crate::{AFFORDANCES, Context, Study};

/// The faults that `context` would have in the place of the one whose id is `replaces`.
pub fn context_faults(study: &Study, replaces: &str, context: &Context) -> Vec<Fault> {
    let (mut linter, id) = (Linter::new(study), &context.id);
    linter.context(context);
    for other in study.contexts.iter().filter(|other| other.id != replaces) {
        check!(linter, "id", !other.id.eq_ignore_ascii_case(id), "two contexts have the id `{id}`");
        if other.text() == context.text() {
            linter.same_text(other, context);
        }
    }
    linter.faults
}

impl<'a> Linter<'a> {
    pub(super) fn contexts(&mut self) {
        let contexts = &self.study.contexts;
        for (first, second) in repeats(contexts.iter().map(Context::text)) {
            self.same_text(&contexts[first], &contexts[second]);
        }
        contexts.iter().for_each(|context| self.context(context));
        self.context = None;
    }

    fn same_text(&mut self, first: &Context, Context { id, .. }: &'a Context) {
        self.context = Some(id);
        self.report("system", format!("contexts `{}` and `{id}` have the same text", first.id));
    }

    fn context(&mut self, context: &'a Context) {
        let (study, id) = (self.study, &context.id);
        self.context = Some(id);
        check!(self, "id", is_id(id), "context id `{id}`: {ID_RULE}");
        check!(
            self,
            "wrap",
            context.wrap.as_ref().is_none_or(|wrap| wrap.contains(QUESTION_PLACEHOLDER)),
            "context `{id}`: `wrap` needs {QUESTION_PLACEHOLDER} where the question goes"
        );
        self.rewrites(context, study.all_probes().map(|probe| probe.text));
        for (name, value) in &context.values {
            check!(self, "values", value.abs() <= 1e15, "context `{id}`: values.{name} is {value}");
            let is_free = is_id(name) && !has_meaning(name);
            check!(self, "values", is_free, "context `{id}`: a value cannot be named `{name}`");
        }
        let can_be_pinned = !context.pin || !context.exclude && !study.is_source(id);
        check!(self, "pin", can_be_pinned, "context `{id}` is pinned, but is no candidate");

        let texts = Vec::from_iter(context.system.iter().chain(&context.wrap).map(String::as_str));
        if let Some(affordance) = context.affordance() {
            check!(
                self,
                "tags",
                AFFORDANCES.contains(&affordance),
                "context `{id}`: affordance `{affordance}` is not one of {}",
                AFFORDANCES.join(", ")
            );
            let glyph = study.marker().unwrap_or_default().trim();
            check!(
                self,
                "system",
                affordance != "none"
                    || glyph.is_empty()
                    || !texts.iter().any(|t| t.contains(glyph)),
                "context `{id}` has affordance `none` but contains the marker {glyph:?}"
            );
        }
        let is_invited = context.affordance().is_some_and(|affordance| affordance != "none");
        let claim = self.claim.as_ref().filter(|_| !is_invited);
        if let Some(word) =
            claim.and_then(|claim| texts.iter().find_map(|text| claim.key_word_in(text)))
        {
            self.report("system", format!(
                "context `{id}` has {word:?}, a key word of the fact; reword it, or tag its affordance if that is meant"
            ));
        }
        for example in texts.into_iter().flat_map(example_questions) {
            if let Some(probe) = self.probe_overlapping(example) {
                self.report(
                    "system",
                    format!("context `{id}` uses the probe {probe:?} as an example"),
                );
            }
        }
    }

    pub(super) fn rewrites(
        &mut self,
        context: &Context,
        mut questions: impl Iterator<Item = &'a String>,
    ) {
        let missing = questions.find(|question| !context.rewrites.contains_key(*question));
        if let Some(question) = missing.filter(|_| !context.rewrites.is_empty()) {
            let text = format!("context `{}` has no rewrite of {question:?}", context.id);
            self.faults.push(Fault {
                context: Some(context.id.clone()),
                key: "rewrites".into(),
                text,
            });
        }
    }
}

/// The user's turns in a prompt's example exchanges.
fn example_questions(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| {
        let (speaker, said) = line.split_once(':')?;
        ["q", "question", "user", "human"].contains(&folded(speaker).as_str()).then_some(said)
    })
}
