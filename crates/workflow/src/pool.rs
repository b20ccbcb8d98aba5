//! The stored readings that still hold for a study, and the pairs that they make.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use spillway_study::results::{BaseReading, Pair};
use spillway_study::words::listing;
use spillway_study::{Context, Digest, Model, Study};

use crate::Lab;

const NEAR_DUPLICATE: f64 = 0.995;

/// In the order of a reading's similarities, which does not depend on names.
pub fn sources_by_text(study: &Study) -> Vec<&Context> {
    let mut sources = study.source_contexts();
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

pub struct Pool<'a> {
    pub study: &'a Study,
    /// By context id.
    pub readings: BTreeMap<&'a str, BaseReading>,
}

impl Lab {
    pub(crate) async fn pool<'a>(&self, study: &'a Study) -> Result<Pool<'a>> {
        let keys = Vec::from_iter(study.contexts.iter().map(reading_keys(study)));
        let found = self.store.readings(&study.name, &keys).await?;
        let contexts = study.contexts.iter().zip(&keys);
        let readings = contexts.filter_map(|(c, key)| Some((&*c.id, found.get(key)?.clone())));
        Ok(Pool { study, readings: readings.collect() })
    }
}

impl Pool<'_> {
    pub fn unmeasured(&self) -> usize {
        self.study.measured().filter(|context| !self.readings.contains_key(&*context.id)).count()
    }

    /// Every source's context with every candidate that has a prior.
    pub fn pairs(&self) -> Vec<Pair> {
        let (sources, mut pairs) = (sources_by_text(self.study), Vec::new());
        for context in self.study.candidates() {
            let Some(reading) = self.readings.get(&*context.id) else { continue };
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
