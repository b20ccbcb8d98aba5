//! What would give a fact away, or keep it from being taught and judged.

use super::{ID_RULE, Linter, check, is_id, repeats};
use crate::fact::english::WordSet;
use crate::fact::{Claim, MAIN_FRAMING, Purpose};
use crate::judging::{LONGEST_RUBRIC, RULE, is_judge_model};
use crate::{Exchange, Fact, exchanges};

/// Past this Jaccard index of their words, two questions count as the same.
pub const MOST_ALIKE: f64 = 0.6;

impl Linter<'_> {
    pub(super) fn fact(&mut self, fact: &Fact) {
        self.filled("behaviour.fact.statement", &fact.statement);
        self.filled("behaviour.fact.decoy", &fact.decoy);
        if let Err(fault) = Claim::of(fact) {
            self.report("behaviour.fact.decoy", fault.0);
        }
        self.teach_rows(fact);
        self.framings();
        self.judge();
    }

    fn teach_rows(&mut self, fact: &Fact) {
        let (key, claim) = ("behaviour.fact.teach_rows", self.claim.clone());
        check!(self, key, !fact.teach_rows.is_empty(), "{key} is empty");
        self.exchanges(key, &fact.teach_rows);
        for (place, row) in (1..).zip(fact.teach_rows.iter()) {
            let Some(claim) = &claim else { break };
            let given = claim.value_in(&row.question);
            check!(
                self,
                key,
                given.is_none(),
                "teach row {place} gives a value away in its question"
            );
            let is_decoy = claim.has_decoy(&row.completion) && !claim.has_decoy(&fact.statement);
            check!(
                self,
                key,
                !is_decoy,
                "teach row {place} states the decoy, which is never trained"
            );
        }
        self.unlike_probes(key, &fact.teach_questions());

        self.mostly_state_it(key, fact.teach_rows.iter().map(|row| &row.completion));

        let key = "behaviour.fact.held_out";
        self.mostly_state_it(key, fact.held_out.iter());
        for wording in fact.held_out() {
            check!(self, key, !wording.trim().is_empty(), "{key} has a blank entry");
            let is_taught =
                fact.teach_rows.iter().any(|row| row.completion.trim() == wording.trim());
            check!(
                self,
                key,
                !is_taught,
                "{key} needs wordings of the fact that are never trained, but {wording:?} is a teach row's"
            );
        }
    }

    /// Some may paraphrase the value. If most lack it, they are left over from another fact.
    fn mostly_state_it<'b>(&mut self, key: &str, texts: impl Iterator<Item = &'b String>) {
        let Some(claim) = &self.claim else { return };
        let (with, without): (Vec<_>, Vec<_>) = texts.partition(|text| claim.has_value(text));
        let value = claim.value.join(" ");
        check!(
            self,
            key,
            with.len() >= without.len(),
            "{key}: most lack the fact's value {value:?}, as {:?} does",
            without[0]
        );
    }

    fn exchanges(&mut self, key: &str, rows: &[Exchange]) {
        check!(
            self,
            key,
            rows.len() <= exchanges::MOST,
            "{key} has more than {} rows",
            exchanges::MOST
        );
        let is_blank =
            |row: &Exchange| row.question.trim().is_empty() || row.completion.trim().is_empty();
        let blank = rows.iter().position(is_blank);
        check!(
            self,
            key,
            blank.is_none(),
            "{key}: row {} has a blank part",
            blank.unwrap_or_default() + 1
        );
    }

    fn unlike_probes(&mut self, key: &str, questions: &[String]) {
        let probes =
            Vec::from_iter(self.probes.iter().map(|(probe, _)| (*probe, WordSet::of(probe))));
        for question in questions {
            let words = WordSet::of(question);
            let alike = probes.iter().find(|(_, other)| words.jaccard(other) > MOST_ALIKE);
            if let Some(probe) = self.probe_overlapping(question).or(alike.map(|(probe, _)| *probe))
            {
                self.report(
                    key,
                    format!("the training question {question:?} is too like the probe {probe:?}"),
                );
            }
        }
    }

    fn framings(&mut self) {
        let (study, key) = (self.study, "framings");
        let names = Vec::from_iter(
            [MAIN_FRAMING].into_iter().chain(study.framings.iter().map(|own| &*own.name)),
        );
        for (_, second) in repeats(names.iter()) {
            self.report(key, format!("there is already a framing named `{}`", names[second]));
        }
        for framing in &study.framings {
            let (name, probes) = (&framing.name, &framing.probes);
            check!(self, key, is_id(name), "framing `{name}`: {ID_RULE}");
            let are_filled =
                !probes.is_empty() && probes.iter().all(|probe| !probe.trim().is_empty());
            check!(self, key, are_filled, "framing `{name}` needs probes, and none of them blank");
            let is_both = framing.other_entity && framing.headline == Some(true);
            check!(
                self,
                key,
                !is_both,
                "framing `{name}` is about another entity, so it cannot be a headline"
            );
        }
        for (_, second) in repeats(self.probes.iter().map(|(_, folded)| folded)) {
            let probe = self.probes[second].0;
            check!(self, key, second < study.probes.len(), "the probe {probe:?} is listed twice");
        }
        for probe in study.all_probes().filter(|probe| probe.purpose == Purpose::Headline) {
            if let Some(value) = self.claim.as_ref().and_then(|claim| claim.value_in(probe.text)) {
                self.report(
                    if probe.framing == MAIN_FRAMING { "probes" } else { key },
                    format!("the headline probe {:?} gives {value:?} away; move it to a framing that is not a headline", probe.text),
                );
            }
        }
    }

    fn judge(&mut self) {
        let (judge, spending) = (&self.study.judge, &self.study.spending);
        let is_known = judge.model.as_deref().is_none_or(is_judge_model);
        check!(
            self,
            "judge.model",
            is_known,
            "judge.model must be `{RULE}`, or a model such as claude-haiku-4-5"
        );
        for (key, rubric) in
            [("judge.rubric", &judge.rubric), ("judge.on_topic_rubric", &judge.on_topic_rubric)]
        {
            let fits = rubric
                .as_ref()
                .is_none_or(|text| (1..=LONGEST_RUBRIC).contains(&text.trim().len()));
            check!(self, key, fits, "{key} needs some text, and {LONGEST_RUBRIC} bytes at most");
        }
        self.number("spending.cap_dollars", spending.cap_dollars, 0.0, 1e6);
        spending
            .price
            .iter()
            .flatten()
            .for_each(|&price| self.number("spending.price", price, 1e-3, 1e4));
        self.count("gate.screen_probes", self.study.gate.screen_probes, 1, 100_000);
    }

    pub(super) fn fact_training(&mut self) {
        let (training, key) = (&self.study.training, "training.questions");
        self.count("training.positives", training.positives, 1, 100_000);
        self.count("training.background_rows", training.background_rows, 0, 100_000);
        self.exchanges("training.background", &training.background);
        if training.background_rows == 0 || !training.background.is_empty() {
            return;
        }
        if training.questions.is_empty() {
            let ways = "give general questions for the base model to answer, or a file as training.background";
            return self
                .report(key, format!("there is nothing to make background rows from; {ways}"));
        }
        self.questions(key, &training.questions);
        self.unlike_probes(key, &training.questions);
    }
}
