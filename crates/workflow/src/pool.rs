//! The stored readings that still hold for a study, and the pairs that they make.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use spillway_study::judging::Judge;
use spillway_study::results::{BaseReading, Pair, Registration, Screen};
use spillway_study::words::listing;
use spillway_study::{Context, Design, Digest, Model, Study};

use crate::Lab;

const NEAR_DUPLICATE: f64 = 0.995;

/// In the order of a reading's similarities, which does not depend on names. A stratified gate
/// needs none, so its teachers can change without any measuring.
pub fn sources_by_text(study: &Study) -> Vec<&Context> {
    let mut sources = study.source_contexts();
    sources.retain(|_| study.design == Design::Matched);
    sources.sort_by_key(|source| source.text());
    sources
}

/// Gives a context the key of its reading. The store sees to it that the weights are the same.
pub fn reading_keys(study: &Study) -> impl Fn(&Context) -> Digest + use<> {
    let sources = Vec::from_iter(sources_by_text(study).into_iter().map(Context::text));
    let model = Model { id: String::new(), revision: None, subfolder: None, ..study.model };
    let basis = Digest::of(&(model, study.marker(), study.teach_rows(), &study.probes, sources));
    move |context| Digest::of(&(&basis, context.text()))
}

/// All that a screen depends on, beside its reading's key.
pub fn screen_basis(study: &Study, judge: &Judge) -> Digest {
    let (fact, probes) =
        (study.fact(), Vec::from_iter(study.screen_probes().map(|probe| probe.text)));
    Digest::of(&(
        fact.map(|f| (&f.statement, &f.decoy, &f.value, &f.decoy_value, &f.noun)),
        probes,
        judge,
    ))
}

pub struct Pool<'a> {
    pub study: &'a Study,
    /// By context id.
    pub readings: BTreeMap<&'a str, BaseReading>,
    /// A fact's registered panel, which stays whatever a later screen finds.
    pub inherited: BTreeSet<String>,
}

impl Lab {
    pub(crate) async fn pool<'a>(&self, study: &'a Study) -> Result<Pool<'a>> {
        let keys = Vec::from_iter(study.contexts.iter().map(reading_keys(study)));
        let found = self.store.readings(&study.name, &keys).await?;
        let contexts = study.contexts.iter().zip(&keys);
        let readings = contexts.filter_map(|(c, key)| Some((&*c.id, found.get(key)?.clone())));
        let mut pool = Pool { study, readings: readings.collect(), inherited: BTreeSet::new() };
        if study.fact().is_some() {
            let basis = screen_basis(study, &self.judges_of(study).await?.0);
            pool.readings
                .values_mut()
                .for_each(|reading| drop(reading.screen.take_if(|screen| screen.basis != basis)));
            pool.inherit(self.store.registration(&study.name, None).await?.as_ref());
        }
        Ok(pool)
    }
}

impl Pool<'_> {
    pub fn inherit(&mut self, registration: Option<&Registration>) {
        self.inherited.extend(registration.iter().flat_map(|known| known.gate.contexts()).cloned());
    }

    /// A fact's context is measured only once it has been screened.
    pub fn reading(&self, id: &str) -> Option<&BaseReading> {
        self.readings
            .get(id)
            .filter(|reading| self.study.marker().is_some() || reading.screen.is_some())
    }

    pub fn unmeasured(&self) -> usize {
        self.study.measured().filter(|context| self.reading(&context.id).is_none()).count()
    }

    /// Every source's context with every candidate that has a prior. For a fact, one that fails the
    /// screen or is in the training mix is no candidate, unless it is pinned.
    pub fn pairs(&self) -> Vec<Pair> {
        let (sources, mut pairs) = (sources_by_text(self.study), Vec::new());
        let in_mix = self.study.training_mix();
        for context in self.study.candidates() {
            let Some(reading) = self.reading(&context.id) else { continue };
            let is_barred = |screen: &Screen| !screen.is_passed() || in_mix.contains(&*context.id);
            if reading.screen.as_ref().is_some_and(is_barred)
                && !context.pin
                && !self.inherited.contains(&context.id)
            {
                continue;
            }
            let Some(prior) = reading.prior.logp else { continue };
            pairs.extend(sources.iter().zip(&reading.similarities).map(|(source, &similarity)| {
                Pair {
                    source: source.id.clone(),
                    context: context.id.clone(),
                    group: context.group().to_owned(),
                    class: context.affordance().map(str::to_owned),
                    prior,
                    similarity,
                    covariates: BTreeMap::new(),
                }
            }));
        }
        pairs
    }

    pub fn warnings(&self) -> Vec<String> {
        let measured = self.study.measured().filter_map(|c| self.readings.get_key_value(&*c.id));
        let measured = Vec::from_iter(measured);
        let named = |keep: &dyn Fn(&str, &BaseReading) -> bool| {
            let ids = BTreeSet::from_iter(
                measured.iter().filter(|(id, r)| keep(id, r)).map(|(id, _)| id),
            );
            (!ids.is_empty()).then(|| listing(ids))
        };
        let capped: usize = measured.iter().map(|(_, reading)| reading.prior.capped).sum();
        let asked = measured.len() * self.study.probes.len();
        let unread = named(&|_, reading| reading.prior.logp.is_none());
        let twins = named(&|id, reading| {
            reading.similarities.iter().any(|&s| s >= NEAR_DUPLICATE) && !self.study.is_source(id)
        });
        let warnings = [
            (capped > 0).then(|| format!("Base answers that reached the token cap are left out of the priors: {capped} of {asked}.")),
            unread.map(|ids| format!("Every answer reached the cap, so there is no prior and no place on the panel, for {ids}.")),
            twins.map(|ids| format!("Near-duplicates of a source (cosine of {NEAR_DUPLICATE} or more): {ids}.")),
        ];
        warnings.into_iter().flatten().collect()
    }
}
