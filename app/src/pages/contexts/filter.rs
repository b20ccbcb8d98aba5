//! Which contexts are listed, and in what order. An edit never moves or hides the row it is in.

use std::collections::{HashMap, HashSet};

use leptos::prelude::*;
use spillway_study::{Context, Study};

use super::Readings;
use crate::editing::Draft;

pub const SHOWN: [(&str, &str); 7] = [
    ("", "All contexts"),
    ("candidates", "Candidates"),
    ("sources", "Sources"),
    ("pinned", "Pinned"),
    ("excluded", "Excluded"),
    ("unmeasured", "Not measured"),
    ("faults", "With faults"),
];
pub const ORDERS: [(&str, &str); 5] = [
    ("", "As listed"),
    ("id", "By id"),
    ("group", "By group"),
    ("prior", "By prior"),
    ("similarity", "By similarity"),
];

/// Names a context for as long as the page is open, whatever its id becomes.
pub type Key = usize;

#[derive(Clone, Default, PartialEq)]
pub struct Filter {
    pub search: String,
    pub shown: String,
    pub order: String,
    pub has_readings: bool,
}

#[derive(Clone, Default, PartialEq)]
pub struct Listed {
    filter: Filter,
    /// Both in the study's order.
    ids: Vec<String>,
    keys: Vec<Key>,
    keys_given: usize,
    pub matching: Vec<Key>,
}

impl Listed {
    /// The filter is applied again only if it has changed, or contexts have come or gone.
    pub fn after(
        &self,
        filter: Filter,
        ids: Vec<String>,
        draft: Draft,
        readings: Readings,
    ) -> Self {
        let renamed = ids.iter().zip(&self.ids).filter(|(new, old)| new != old).count();
        let are_the_same = ids.len() == self.ids.len() && renamed <= 1;
        let mut next = Self { filter, ids, ..self.clone() };
        if !are_the_same {
            let known = HashMap::<_, _>::from_iter(self.ids.iter().zip(&self.keys));
            let fresh = self.keys_given..;
            next.keys = next
                .ids
                .iter()
                .zip(fresh)
                .map(|(id, fresh)| known.get(id).map_or(fresh, |key| **key))
                .collect();
            next.keys_given += next.ids.len();
        }
        if !are_the_same || next.filter != self.filter {
            let places = untrack(|| next.filter.places(draft, readings));
            next.matching = places.into_iter().map(|at| next.keys[at]).collect();
        }
        next
    }

    /// In the study's list.
    pub fn place(&self, key: Key) -> Option<usize> {
        self.keys.iter().position(|own| *own == key)
    }

    /// Those of `keys` that are listed.
    pub fn ids(&self, keys: &HashSet<Key>) -> HashSet<String> {
        let listed =
            HashSet::<&Key>::from_iter(self.matching.iter().filter(|key| keys.contains(key)));
        self.keys
            .iter()
            .zip(&self.ids)
            .filter(|(key, _)| listed.contains(key))
            .map(|(_, id)| id.clone())
            .collect()
    }
}

pub fn role(study: &Study, context: &Context) -> Option<&'static str> {
    let roles = [
        (study.is_source(&context.id), "Source"),
        (context.exclude, "Excluded"),
        (context.pin, "Pinned"),
    ];
    roles.into_iter().find(|(is, _)| *is).map(|(_, role)| role)
}

impl Filter {
    fn places(&self, draft: Draft, readings: Readings) -> Vec<usize> {
        let (study, readings, faults) = (draft.study.read(), readings.read(), draft.faults.read());
        let reading =
            |context: &Context| readings.as_ref().and_then(|known| known.get(&context.id));
        let faulty = HashSet::<&String>::from_iter(faults.iter().flat_map(|fault| &fault.context));
        let is_shown = |context: &Context| match &*self.shown {
            "candidates" => matches!(role(&study, context), None | Some("Pinned")),
            "sources" => study.is_source(&context.id),
            "pinned" => context.pin,
            "excluded" => context.exclude,
            "unmeasured" => reading(context).is_none() && role(&study, context) != Some("Excluded"),
            "faults" => faulty.contains(&context.id),
            _ => true,
        };
        let search = self.search.to_lowercase();
        let is_found = |context: &Context| {
            let tags = String::from_iter(
                context.tags.iter().map(|(name, value)| format!("{name}={value} ")),
            );
            let texts = [
                &*context.id,
                context.system.as_deref().unwrap_or_default(),
                &tags,
                &format!("group={}", context.group()),
            ];
            let text = texts.join("\n").to_lowercase();
            search.split_whitespace().all(|word| text.contains(word))
        };

        let all = &study.contexts;
        let mut places = Vec::from_iter(
            (0..all.len())
                .filter(|&at| is_shown(&all[at]) && (search.is_empty() || is_found(&all[at]))),
        );
        let measure = |at: usize| {
            let found = reading(&all[at]).and_then(|found| {
                if self.order == "prior" { found.prior } else { found.similarity }
            });
            found.unwrap_or(f64::MIN)
        };
        match &*self.order {
            "id" => places.sort_by_key(|&at| &all[at].id),
            "group" => places.sort_by_key(|&at| all[at].group()),
            "" => {}
            _ => places.sort_by(|&a, &b| measure(b).total_cmp(&measure(a))),
        }
        places
    }
}
