//! The parts of a context as text fields.

use std::collections::BTreeMap;

use leptos::prelude::*;
use spillway_study::{Context, Fault, context_faults};

use crate::editing::{Draft, Field, pairs_from, pairs_to, trimmed};

#[derive(Clone, Copy)]
pub struct Part {
    pub key: &'static str,
    pub label: &'static str,
    pub hint: &'static str,
    pub get: fn(&Context) -> String,
    pub set: fn(&mut Context, &str) -> Result<(), String>,
}

pub const ID: Part = Part {
    key: "id",
    label: "Id",
    hint: "",
    get: |c| c.id.clone(),
    set: |c, text| {
        c.id = text.trim().to_owned();
        Ok(())
    },
};
pub const SYSTEM: Part = Part {
    key: "system",
    label: "System prompt",
    hint: "the chat template's default",
    get: |c| c.system.clone().unwrap_or_default(),
    set: |c, text| {
        c.system = filled(text);
        Ok(())
    },
};
pub const GROUP: Part = Part {
    key: "group",
    label: "Group",
    hint: "no group",
    get: |c| c.group.clone().unwrap_or_default(),
    set: |c, text| {
        c.group = trimmed(text);
        Ok(())
    },
};
pub const TAGS: Part = Part {
    key: "tags",
    label: "Tags",
    hint: "tag=value",
    get: |c| named_to(&c.tags),
    set: |c, text| {
        c.tags = named_from(text)?;
        Ok(())
    },
};
pub const WRAP: Part = Part {
    key: "wrap",
    label: "Text around the question",
    hint: "Kindly answer: {question}",
    get: |c| c.wrap.clone().unwrap_or_default(),
    set: |c, text| {
        c.wrap = filled(text);
        Ok(())
    },
};
pub const VALUES: Part = Part {
    key: "values",
    label: "Values, to use as predictors",
    hint: "formality=0.8",
    get: |c| named_to(&c.values),
    set: |c, text| {
        let number = |(name, text): (String, String)| match text.parse::<f64>() {
            Ok(number) if number.is_finite() => Ok((name, number)),
            _ => Err(format!("{text:?} is not a number")),
        };
        c.values = named_from(text)?.into_iter().map(number).collect::<Result<_, _>>()?;
        Ok(())
    },
};
pub const REWRITES: Part = Part {
    key: "rewrites",
    label: "Rewrites of the questions",
    hint: "a question => another wording",
    get: |c| pairs_to(c.rewrites.clone().into_iter()),
    set: |c, text| {
        c.rewrites = pairs_from(text)?.into_iter().collect();
        Ok(())
    },
};

fn filled(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

fn named_to(named: &BTreeMap<String, impl std::fmt::Display>) -> String {
    Vec::from_iter(named.iter().map(|(name, value)| format!("{name}={value}"))).join(", ")
}

/// From `name=value, name=value`. A value may have commas of its own.
pub fn named_from(text: &str) -> Result<BTreeMap<String, String>, String> {
    let mut named: Vec<(String, String)> = Vec::new();
    for piece in text.split(',').filter(|piece| !piece.trim().is_empty()) {
        match (piece.split_once('='), named.last_mut()) {
            (Some((name, value)), _) if !name.trim().is_empty() => {
                named.push((name.trim().to_owned(), value.trim().to_owned()))
            }
            (None, Some((_, value))) => *value = format!("{value},{}", piece.trim_end()),
            _ => return Err("write name=value, with commas between them".to_owned()),
        }
    }
    Ok(named.into_iter().collect())
}

/// `renamed` hears a new id once it is saved.
pub fn field(
    draft: Draft,
    context: Memo<Context>,
    part: Part,
    typed: RwSignal<Option<String>>,
    renamed: Callback<(String, String)>,
) -> AnyView {
    let id = Memo::new(move |_| context.read().id.clone());

    let is_own = move |fault: &&Fault| {
        fault.key == part.key || (fault.key.as_str(), part.key) == ("pin", "id")
    };
    let faults = Callback::new(move |typed: Option<String>| {
        let listed = |all: &[Fault], id: &String| {
            let own = all.iter().filter(is_own).filter(|fault| fault.context.as_ref() == Some(id));
            Vec::from_iter(own.map(|fault| fault.text.clone()))
        };
        let Some(text) = typed else { return listed(&draft.faults.read(), &id.read()) };
        let mut changed = context.get();
        let set = (part.set)(&mut changed, &text);
        set.map_or_else(
            |reason| vec![reason],
            |()| listed(&context_faults(&draft.study.read(), &id.read(), &changed), &changed.id),
        )
    });
    let save = Callback::new(move |text: String| {
        let (old, mut changed) = (id.get_untracked(), context.get_untracked());
        (part.set)(&mut changed, &text)?;
        let new = changed.id.clone();
        draft.try_change(|study| {
            let at = study
                .contexts
                .iter()
                .position(|context| context.id == old)
                .ok_or("it has been deleted")?;
            study.rename_context(&old, &new);
            study.contexts[at] = changed;
            Ok(())
        })?;
        renamed.run((old, new));
        Ok(())
    });
    Field {
        label: Signal::derive(move || format!("{} of {}", part.label, id.read())),
        hint: Signal::derive(move || {
            let is_empty_turn =
                part.key == "system" && context.read().system.as_deref() == Some("");
            if is_empty_turn { "an empty system turn" } else { part.hint }.to_owned()
        }),
        is_multiline: matches!(part.key, "system" | "wrap" | "rewrites"),
        is_locked: draft.is_frozen.into(),
        value: Signal::derive(move || context.with(part.get)),
        typed,
        faults,
        save,
    }
    .view()
}

impl Part {
    /// The context as it would be with what has been typed.
    pub fn applied(self, mut context: Context, typed: Option<String>) -> Context {
        typed.into_iter().for_each(|text| drop((self.set)(&mut context, &text)));
        context
    }
}
