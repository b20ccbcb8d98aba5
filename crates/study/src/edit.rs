//! Edits that say what they expect to find, so that two editors cannot overwrite each other.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Context, Study, require_identity};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Edit {
    /// One value, in a context or else among the settings. Null is absent, and a list is one value.
    Set {
        context: Option<String>,
        path: Vec<String>,
        from: Value,
        to: Value,
    },
    Add {
        at: usize,
        context: Context,
    },
    Remove {
        at: usize,
        context: Context,
    },
}

/// Why none of a batch of edits was made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Refusal {
    Conflicts(Vec<Conflict>),
    /// A registration forbids them.
    Frozen(String),
    Invalid(String),
}

/// An edit that did not find what it expected.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conflict {
    /// Its place in the batch.
    pub edit: usize,
    /// What is there instead; none if its context is gone.
    pub found: Option<Value>,
}

impl Edit {
    pub fn inverse(&self) -> Self {
        match self.clone() {
            Self::Set { context, path, from, to } => {
                Self::Set { context, path, from: to, to: from }
            }
            Self::Add { at, context } => Self::Remove { at, context },
            Self::Remove { at, context } => Self::Add { at, context },
        }
    }

    /// The batch again, set to overwrite what it conflicted with.
    pub fn insisting(edits: &[Self], conflicts: &[Conflict]) -> Vec<Self> {
        let mut edits = edits.to_vec();
        for Conflict { edit, found } in conflicts {
            let other = found.as_ref().and_then(|found| from_json::<Context>(found).ok());
            match (edits.get_mut(*edit), found, other) {
                (Some(Self::Set { from, .. }), Some(found), _) => from.clone_from(found),
                (Some(Self::Remove { context, .. }), _, Some(other)) => *context = other,
                (Some(&mut Self::Add { at, .. }), _, Some(context)) => {
                    edits.push(Self::Remove { at, context })
                }
                _ => {}
            }
        }
        edits
    }
}

impl Study {
    /// All but the contexts, as JSON.
    pub fn settings(&self) -> Value {
        to_json(&self.with_contexts(Vec::new()))
    }

    /// Sets a dotted key such as `gate.size`. Null restores its default.
    pub fn set(&mut self, key: &str, value: Value) -> Result<(), Refusal> {
        let preset = self.presets().into_iter().find(|(own, _)| *own == key && value.is_null());
        let (mut settings, value) = (self.settings(), preset.map_or(value, |(_, preset)| preset));
        put(&mut settings, &Vec::from_iter(key.split('.').map(str::to_owned)), value);
        self.adopt(&settings)
    }

    fn adopt(&mut self, settings: &Value) -> Result<(), Refusal> {
        let adopted = from_json(settings)?;
        *self = Self { contexts: std::mem::take(&mut self.contexts), ..adopted };
        Ok(())
    }

    /// The edits that turn this study into `other`.
    pub fn edits_to(&self, other: &Self) -> Vec<Edit> {
        let mut edits = Vec::new();
        differences(None, &[], &self.settings(), &other.settings(), &mut edits);
        let [old, new] = [self, other].map(|study| {
            HashMap::<&str, &Context>::from_iter(study.contexts.iter().map(|c| (&*c.id, c)))
        });
        for (at, context) in self.contexts.iter().enumerate() {
            match new.get(&*context.id) {
                None => edits.push(Edit::Remove { at, context: context.clone() }),
                Some(&changed) if changed != context => {
                    let (from, to) = (to_json(context), to_json(changed));
                    differences(Some(&context.id), &[], &from, &to, &mut edits);
                }
                Some(_) => {}
            }
        }
        let added = other.contexts.iter().enumerate().filter(|(_, c)| !old.contains_key(&*c.id));
        edits.extend(added.map(|(at, context)| Edit::Add { at, context: context.clone() }));
        edits
    }

    /// With all of the edits made. One that has already been made is no conflict, so a batch can
    /// be sent again.
    pub fn edited(&self, edits: &[Edit]) -> Result<Self, Refusal> {
        let places = self.contexts.iter().enumerate().map(|(at, context)| (&*context.id, at));
        let places = HashMap::<&str, usize>::from_iter(places);
        let stored = |id: &str| places.get(id).map(|&at| &self.contexts[at]);
        let removed = HashSet::<&str>::from_iter(edits.iter().filter_map(|edit| match edit {
            Edit::Remove { context, .. } => Some(&*context.id),
            _ => None,
        }));

        let (mut settings, mut changed) = (self.settings(), HashMap::new());
        let (mut added, mut conflicts) = (Vec::new(), Vec::new());
        for (index, edit) in edits.iter().enumerate() {
            let mut conflict = |found| conflicts.push(Conflict { edit: index, found });
            match edit {
                Edit::Set { context, path, from, to } => {
                    let root = match context.as_deref().map(stored) {
                        None => &mut settings,
                        Some(Some(context)) => {
                            changed.entry(&*context.id).or_insert_with(|| to_json(context))
                        }
                        Some(None) => {
                            conflict(None);
                            continue;
                        }
                    };
                    match path.iter().fold(&*root, |value, key| &value[key]) {
                        found if found == from || found == to => put(root, path, to.clone()),
                        found => conflict(Some(found.clone())),
                    }
                }
                Edit::Add { at, context } => match stored(&context.id) {
                    Some(found) if !removed.contains(&*found.id) => {
                        (found != context).then(|| conflict(Some(to_json(found))));
                    }
                    _ => added.push((*at, context)),
                },
                Edit::Remove { context, .. } => {
                    let found = stored(&context.id).filter(|found| *found != context);
                    found.into_iter().for_each(|found| conflict(Some(to_json(found))));
                }
            }
        }
        if !conflicts.is_empty() {
            return Err(Refusal::Conflicts(conflicts));
        }

        let mut study: Self = from_json(&settings)?;
        for context in self.contexts.iter().filter(|context| !removed.contains(&*context.id)) {
            let json = changed.get(&*context.id);
            study.contexts.push(json.map_or_else(|| Ok(context.clone()), from_json)?);
        }
        added.sort_by_key(|(at, _)| *at);
        for (at, context) in added {
            let at = at.min(study.contexts.len());
            study.contexts.insert(at, context.clone());
        }
        require_identity(&study).map_err(|error| Refusal::Invalid(error.0))?;
        Ok(study)
    }
}

fn to_json(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect("a study has only string keys")
}

fn from_json<T: DeserializeOwned>(value: &Value) -> Result<T, Refusal> {
    // Through text, which keeps a second copy of every reader out of the browser's download.
    serde_json::from_str(&value.to_string()).map_err(|error| {
        let said = error.to_string();
        Refusal::Invalid(
            said.rsplit_once(" at line ").map_or(&*said, |(cause, _)| cause).to_owned(),
        )
    })
}

fn put(root: &mut Value, path: &[String], value: Value) {
    let Some((key, rest)) = path.split_first() else { return *root = value };
    if !root.is_object() {
        *root = Value::Object(Default::default());
    }
    match root.as_object_mut() {
        Some(fields) if rest.is_empty() && value.is_null() => drop(fields.shift_remove(key)),
        _ => put(&mut root[key], rest, value),
    }
}

fn differences(
    context: Option<&str>,
    path: &[String],
    from: &Value,
    to: &Value,
    edits: &mut Vec<Edit>,
) {
    // A context leaves out a table that is empty.
    let is_table = |value: &Value| value.is_object() || context.is_some() && value.is_null();
    if is_table(from) && is_table(to) {
        let keys =
            [from, to].into_iter().filter_map(Value::as_object).flat_map(|table| table.keys());
        for key in BTreeSet::from_iter(keys) {
            let path = [path, std::slice::from_ref(key)].concat();
            differences(context, &path, &from[key], &to[key], edits);
        }
    } else if from != to {
        let (context, path) = (context.map(str::to_owned), path.to_vec());
        edits.push(Edit::Set { context, path, from: from.clone(), to: to.clone() });
    }
}
