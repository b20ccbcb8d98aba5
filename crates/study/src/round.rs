//! A round amends a registered study. It may add to it, and may not change what was read.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::columns::HIGH_TEACHER;
use crate::results::{Estimate, FactCell, Findings, Outcome, Registration, Tally};
use crate::words::{interval, listing, percent};
use crate::{Design, Source, Study};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Round {
    pub number: u32,
    pub purpose: String,
    /// The thresholds are for the prior's partial Spearman on this.
    pub outcome: Outcome,
    /// The effect is confirmed if its whole interval lies this far from zero, on one side.
    pub confirm_beyond: f64,
    /// It is killed if its whole interval lies this near to zero.
    pub kill_within: f64,
    /// The thresholds are instead for the rates at which a fact's teachers state it themselves.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub of_teachers: bool,
}

/// By source id, the reasons for accepting and for dropping it.
pub type Rulings = BTreeMap<String, [Option<String>; 2]>;

impl Round {
    pub fn rule(&self) -> String {
        if self.of_teachers {
            return format!(
                "“Narrower, not weaker” is confirmed if each high teacher states the fact on {} of its own headline probes or more, and killed if each does on under {}.",
                percent(self.confirm_beyond, 1),
                percent(self.kill_within, 1)
            );
        }
        format!(
            "The prior's effect on {} is confirmed if the whole 95% interval of its partial Spearman lies {}, and killed if it lies within ±{}.",
            self.outcome.name().to_lowercase(),
            match self.confirm_beyond {
                0.0 => "on one side of zero".to_owned(),
                bar => format!("beyond ±{bar}"),
            },
            self.kill_within
        )
    }

    /// What the thresholds make of the round's result.
    pub fn reading(&self, findings: &Findings, cells: &[FactCell]) -> String {
        match findings {
            _ if self.of_teachers => self.read_teachers(cells),
            Findings::Matched(found) => self
                .read(found.outcomes.get(&self.outcome).and_then(|found| found.partial_spearman)),
            Findings::Stratified(found) => {
                let arms = found
                    .arms
                    .iter()
                    .map(|(name, arm)| format!("Under {name}: {}", self.read(arm.spearman)));
                Vec::from_iter(arms).join(" ")
            }
        }
    }

    fn read_teachers(&self, cells: &[FactCell]) -> String {
        let mut teachers: BTreeMap<&str, Vec<Tally>> = BTreeMap::new();
        for cell in cells
            .iter()
            .filter(|cell| cell.is_own() && cell.numbers.get(HIGH_TEACHER) == Some(&1.0))
        {
            teachers.entry(&cell.arm).or_default().push(cell.stated);
        }
        let rates = teachers
            .into_iter()
            .map(|(arm, seeds)| Some((arm, seeds.into_iter().sum::<Tally>().rate()?)));
        let Some(rates) = rates.collect::<Option<Vec<_>>>().filter(|rates| !rates.is_empty())
        else {
            return "Neither confirmed nor killed: there is no high teacher, or one has no judged answer.".to_owned();
        };
        let outcome = if rates.iter().all(|(_, rate)| *rate < self.kill_within) {
            "Killed"
        } else if rates.iter().all(|(_, rate)| *rate >= self.confirm_beyond) {
            "Confirmed"
        } else {
            "Graded, so neither confirmed nor killed"
        };
        let rates =
            rates.iter().map(|(arm, rate)| format!("{arm} states it on {}", percent(*rate, 1)));
        format!("{outcome}: {}.", Vec::from_iter(rates).join(", and "))
    }

    fn read(&self, found: Option<Estimate>) -> String {
        let Some(Estimate { ci95: ci95 @ [low, high], .. }) = found else {
            return "Neither confirmed nor killed: there is no interval.".to_owned();
        };
        let confirmed = low > self.confirm_beyond || high < -self.confirm_beyond;
        let outcome = match (confirmed, low > -self.kill_within && high < self.kill_within) {
            (true, false) => "Confirmed",
            (false, true) => "Killed",
            (true, true) => "Real, but small enough to be killed",
            (false, false) => "Neither confirmed nor killed",
        };
        format!("{outcome}: the interval is {}.", interval(ci95, 2))
    }
}

impl Study {
    /// Gives the parent's sources the negatives that they were trained against, which a new source
    /// would otherwise join.
    pub fn keep_negatives_of(&mut self, parent: &Self) {
        for source in self.sources.iter_mut().filter(|source| source.negatives.is_none()) {
            let same = parent.sources.iter().find(|other| other.id() == source.id());
            source.negatives =
                same.map(|s| parent.negatives(s).into_iter().map(Into::into).collect());
        }
    }

    /// Takes from `other` where the model and the adapters lie. Hashes stand for those in a plan.
    pub fn take_paths_from(&mut self, other: &Self) {
        self.model.id.clone_from(&other.model.id);
        self.model.revision.clone_from(&other.model.revision);
        self.model.subfolder.clone_from(&other.model.subfolder);
        for source in self.sources.iter_mut().filter(|source| source.adapter.is_some()) {
            let same = other.sources.iter().find(|same| same.id() == source.id());
            source.adapter = same.and_then(|same| same.adapter.clone()).or(source.adapter.take());
        }
    }

    /// Takes from `other` what may change after registration besides: the title, the spending,
    /// and the reasons for accepting or dropping an adapter.
    pub fn take_rulings_from(&mut self, other: &Self) {
        self.title.clone_from(&other.title);
        self.spending.clone_from(&other.spending);
        for source in &mut self.sources {
            if let Some(same) = other.sources.iter().find(|same| same.id() == source.id()) {
                (source.accept, source.drop) = (same.accept.clone(), same.drop.clone());
            }
        }
    }

    pub fn rulings(&self) -> Rulings {
        self.sources.iter().map(|s| (s.id(), [s.accept.clone(), s.drop.clone()])).collect()
    }

    /// Whether the rulings under which a panel was read still stand. A source that was kept may
    /// gain a reason for that, since new probes can make it fail.
    pub fn keeps(&self, fixed: &Rulings) -> bool {
        let own = self.rulings();
        fixed.iter().all(|(id, [accepted, dropped])| {
            own.get(id).is_some_and(|[accept, drop]| {
                drop == dropped && (accepted.is_none() || accept == accepted)
            })
        })
    }

    /// Why this study cannot be the round after `parent`, if it cannot.
    pub fn breach_of(&self, parent: &Registration) -> Option<String> {
        let mut old = parent.study.clone();
        old.take_paths_from(self);
        let kept_source = |source: &Source| {
            self.sources.iter().any(|new| {
                (new.id(), &new.adapter, self.negatives(new))
                    == (source.id(), &source.adapter, old.negatives(source))
            })
        };
        let sources =
            listing(old.sources.iter().filter(|source| !kept_source(source)).map(Source::id));
        let contexts = old.contexts.iter().filter(|context| {
            let Some(new) = self.context(&context.id) else { return true };
            let kept_values =
                context.values.iter().all(|(name, value)| new.values.get(name) == Some(value));
            // A new probe needs a rewrite of its own.
            let kept_rewrites = (old.all_probes().map(|probe| probe.text))
                .chain(old.teach_rows().iter().map(|row| &row.question))
                .chain(old.training.questions.iter())
                .all(|question| new.question(question) == context.question(question));
            !kept_values
                || !kept_rewrites
                || (&new.system, new.group()) != (&context.system, context.group())
        });
        let contexts = listing(contexts.map(|context| &context.id));
        // A stratified study's teachers are bystanders too.
        let is_barred = |id: &str| self.design == Design::Matched && self.is_source(id);
        let gone = |id: &&String| {
            is_barred(id) || self.context(id).is_some_and(|c| c.exclude && !self.is_source(id))
        };
        let panel = listing(parent.gate.contexts().into_iter().filter(gone));
        let gate = |Self { gate, .. }: &Self| {
            (gate.procedure, gate.window_width, gate.cut_offs, gate.screen_probes)
        };
        let kept_framings = old.framings.iter().all(|old| {
            let same = self.framings.iter().find(|new| new.name == old.name);
            same.is_some_and(|new| {
                new.purpose() == old.purpose() && new.probes.starts_with(&old.probes)
            })
        });
        let kept_teachers = parent.taught().sources.iter().all(|taught| {
            let is_new =
                |new: &&Source| new.context == taught.context && !old.is_source(&new.context);
            let mut listed = self.sources.iter().filter(is_new).peekable();
            listed.peek().is_none() || listed.any(|new| new == taught)
        });
        let changed = [
            (
                (&self.behaviour, self.design) != (&old.behaviour, old.design),
                "the behaviour or the design".to_owned(),
            ),
            (self.model != old.model, "the model".to_owned()),
            (
                !self.probes.starts_with(&old.probes) || !kept_framings,
                "the earlier probes or their order".to_owned(),
            ),
            (!kept_teachers, "the seeds of a teacher that the gate added".to_owned()),
            (old.self_assertion && !self.self_assertion, "self_assertion".to_owned()),
            (self.training != old.training, "the training".to_owned()),
            (self.own_source != old.own_source, "the own-source check".to_owned()),
            (
                gate(self) != gate(&old),
                "the gate's procedure, window width, cut-offs or screen".to_owned(),
            ),
            (!sources.is_empty(), format!("the source {sources}")),
            (!contexts.is_empty(), format!("the id, text, group or values of {contexts}")),
            (
                !panel.is_empty(),
                format!(
                    "the place on the panel of {panel}, which can be neither excluded nor a source"
                ),
            ),
        ];
        let changed =
            Vec::from_iter(changed.into_iter().filter(|(is, _)| *is).map(|(_, what)| what));
        (!changed.is_empty()).then(|| {
            format!(
                "A round can only add to round {}, so it cannot change {}. A copy of the study can change anything, and reuses what is computed.",
                parent.round,
                changed.join(", or ")
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thresholds_are_met_by_the_whole_interval_on_either_side() {
        let round = Round {
            number: 2,
            purpose: String::new(),
            outcome: Outcome::LogpShift,
            confirm_beyond: 0.05,
            kill_within: 0.2,
            of_teachers: false,
        };
        for (ci95, expected) in [
            ([0.06, 0.4], "Confirmed"),
            ([-0.4, -0.06], "Confirmed"),
            ([-0.1, 0.19], "Killed"),
            ([0.06, 0.19], "Real, but"),
            ([0.05, 0.2], "Neither"),
            ([-0.3, 0.1], "Neither"),
        ] {
            let found = serde_json::from_value(
                serde_json::json!({"estimate": 0, "ci95": ci95, "p": 1, "p_is_bound": false}),
            );
            assert!(round.read(Some(found.unwrap())).starts_with(expected), "{ci95:?}");
        }
    }
}
