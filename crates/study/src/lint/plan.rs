use super::{Linter, check, repeats};
use crate::columns::{KL, MEASURED, NEGATIVE_SIMILARITY};
use crate::plan::Limit;
use crate::words::listing;
use crate::{Design, Study};

impl Linter<'_> {
    pub(super) fn plan(&mut self) {
        let Study { design, gate, analysis, own_source, round, .. } = self.study;
        let (size, candidates) = (gate.size, self.study.candidates().count());
        check!(
            self,
            "gate.size",
            size <= candidates,
            "the panel is to have {size} contexts, but only {candidates} contexts are candidates; add more, or lower `gate.size`"
        );
        let pinned = self.study.candidates().filter(|context| context.pin).count();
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
        self.named_columns();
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
            let is_read = round.outcome.family() == self.study.family();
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
        for name in named.into_iter().filter(|name| !MEASURED.contains(&name.as_str())) {
            let bare = study.candidates().filter(|context| !context.values.contains_key(name));
            let (bare, measured) = (listing(bare.map(|context| &context.id)), MEASURED.join(", "));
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
