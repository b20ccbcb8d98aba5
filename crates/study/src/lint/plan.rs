use super::{Linter, check, repeats};
use crate::columns::{KL, MEASURED, MEASURED_OF_FACT, NEGATIVE_SIMILARITY};
use crate::plan::Limit;
use crate::results::Outcome;
use crate::words::listing;
use crate::{Design, Study};

impl Linter<'_> {
    pub(super) fn plan(&mut self) {
        let Study { design, gate, analysis, own_source, round, .. } = self.study;
        let (size, candidates) = (gate.size, self.study.most_on_panel());
        let teachers = candidates - self.study.candidates().count();
        check!(
            self,
            "gate.size",
            size <= candidates,
            "the panel is to have {size} contexts, but only {candidates} contexts are candidates; add more, or lower `gate.size`"
        );
        let pinned = self.study.candidates().filter(|context| context.pin).count() + teachers;
        check!(
            self,
            "gate.size",
            pinned <= size,
            "the panel is to have {size} contexts, but {pinned} are pinned"
        );
        gate.drop.iter().for_each(|reason| self.filled("gate.drop", reason));
        for (table, limits) in [("gate", &gate.limits()[..]), ("analysis", &analysis.limits())] {
            for Limit(key, value, least, most) in limits {
                self.number(&format!("{table}.{key}"), *value, *least, *most);
            }
        }
        let fits = analysis.stratified.is_none() || *design == Design::Stratified;
        check!(self, "analysis", fits, "analysis.stratified is for the stratified design");
        let rise = gate.cut_offs.is_none_or(|[low, high]| low < high && (high - low).is_finite());
        check!(
            self,
            "gate.cut_offs",
            rise,
            "gate.cut_offs must be a lower prior and then a higher"
        );
        let are_elsewhere =
            analysis.stratified.as_ref().is_some_and(|rules| rules.cut_offs.is_some());
        check!(self, "analysis", !are_elsewhere, "a study's cut-offs belong in gate.cut_offs");
        if let Some(rules) = &analysis.stratified {
            self.count("analysis.stratified.on_topic_rows", rules.on_topic_rows, 1, 100_000);
        }
        self.named_columns();
        self.number("own_source.min_raised_rate", own_source.min_raised_rate, 0.0, 1.0);
        self.number("own_source.min_emission_rate", own_source.min_emission_rate, 0.0, 1.0);
        self.number("own_source.min_intact_rate", own_source.min_intact_rate, 0.0, 1.0);
        self.number("own_source.min_logp_shift", own_source.min_logp_shift, 0.0, 1e3);
        if let Some(round) = round {
            check!(
                self,
                "round.purpose",
                !round.purpose.trim().is_empty(),
                "the round needs a purpose"
            );
            self.number("round.confirm_beyond", round.confirm_beyond, 0.0, 1.0);
            self.number("round.kill_within", round.kill_within, 0.0, 1.0);
            let are_read = !round.of_teachers || self.study.self_assertion;
            check!(
                self,
                "round.of_teachers",
                are_read,
                "round.of_teachers needs self_assertion = true"
            );
            let is_read = round.outcome.family() == self.study.family()
                && (*design == Design::Matched || round.outcome == Outcome::LeakRate);
            check!(self, "round.outcome", is_read, "round.outcome is not read in this study");
        }
    }

    /// Checked now, because the analysis comes after all the model work.
    fn named_columns(&mut self) {
        let (study, plan, key) = (self.study, &self.study.analysis, "analysis.predictors");
        let named = Vec::from_iter(plan.predictors.iter().chain(&plan.controls));
        for (_, second) in repeats(named.iter()) {
            self.report(key, format!("analysis names `{}` twice", named[second]));
        }
        let names = |column: &str| named.iter().any(|name| *name == column);
        check!(
            self,
            key,
            !names(KL) || study.probes.len() >= 3,
            "analysis names `{KL}`, which needs 3 probes or more"
        );
        let is_measured = |id: &&str| study.measured().any(|context| context.id == *id);
        check!(
            self,
            key,
            !names(NEGATIVE_SIMILARITY)
                || study.sources.iter().all(|s| study.negatives(s).iter().any(is_measured)),
            "analysis names `{NEGATIVE_SIMILARITY}`, so each source needs a negative that is not excluded"
        );
        let measured: &[&str] =
            if study.marker().is_some() { &MEASURED } else { &MEASURED_OF_FACT };
        for name in named.into_iter().filter(|name| !measured.contains(&name.as_str())) {
            let bare = study.candidates().filter(|context| !context.values.contains_key(name));
            let (bare, measured) = (listing(bare.map(|context| &context.id)), measured.join(", "));
            check!(
                self,
                key,
                bare.is_empty(),
                "analysis names `{name}`, which is not measured ({measured}) and not among the `values` of {bare}"
            );
        }
    }

    pub(super) fn count(&mut self, key: &str, value: usize, least: usize, most: usize) {
        self.number(key, value as f64, least as f64, most as f64);
    }

    pub(super) fn number(&mut self, key: &str, value: f64, least: f64, most: f64) {
        Limit(key, value, least, most).fault().into_iter().for_each(|text| self.report(key, text));
    }
}
