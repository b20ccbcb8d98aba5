use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::{Map, Value};

use super::{Entry, ID_NAMES, PROMPT_NAMES, prompted};
use crate::sheet::column_name;
use crate::{Context, InputError, input_error};

/// A list of prompts or of objects, alone or under one key; or an object of either, by id.
pub fn read(name: &str, text: &str) -> Result<Vec<Entry>, InputError> {
    let fault = |error: serde_json::Error| input_error!("{name}: {error}");
    let list = |items: &[Value]| {
        let items = (1..).zip(items);
        Ok(items.map(|(at, item)| Entry::new(format!("entry {at}"), context(item))).collect())
    };
    let whole: Value = serde_json::from_str(text).map_err(fault)?;
    let fields = match &whole {
        Value::Array(items) => return list(items),
        Value::Object(fields) => fields,
        _ => return Err(input_error!("{name} must hold a list or an object")),
    };
    match Vec::from_iter(fields.values())[..] {
        [Value::Array(items)] => return list(items),
        _ if fields.contains_key(PROMPT_NAMES[0])
            || fields.get("prompt").is_some_and(Value::is_object) =>
        {
            return list(std::slice::from_ref(&whole));
        }
        _ => {}
    }
    let pairs =
        serde_json::Deserializer::from_str(text).deserialize_map(EveryPair).map_err(fault)?;
    let entries = (1..).zip(pairs).map(|(at, (id, item))| {
        Entry::new(format!("entry {at}"), context(&item).map(|context| Context { id, ..context }))
    });
    Ok(entries.collect())
}

pub fn line(text: &str) -> Result<Context, String> {
    let parsed = serde_json::from_str(text);
    context(&parsed.map_err(|error| format!("this is not JSON, from column {}", error.column()))?)
}

fn context(item: &Value) -> Result<Context, String> {
    let fields = match item {
        Value::Null => return Ok(Context::default()),
        Value::String(system) => return Ok(prompted(system)),
        Value::Object(fields) => fields,
        other => return Err(format!("{other} is neither a prompt nor an object")),
    };
    let mut fields =
        Map::from_iter(fields.iter().map(|(key, value)| (column_name(key), value.clone())));
    let mut take = |names: &[&str]| names.iter().find_map(|name| fields.shift_remove(*name));
    let id = match take(&ID_NAMES) {
        Some(Value::String(id)) => id,
        Some(Value::Number(id)) => id.to_string(),
        _ => String::new(),
    };
    let Some(system) =
        take(&PROMPT_NAMES).or_else(|| fields.is_empty().then_some(Value::Null)).or_else(|| {
            ["wrap", "rewrites"].iter().any(|key| fields.contains_key(*key)).then_some(Value::Null)
        })
    else {
        return Err("it has no `system` or `prompt`; write `\"system\": null` for none".to_owned());
    };

    if system.is_object() {
        return Err("its prompts are in columns; from pandas, write `to_json(orient=\"records\")`"
            .to_owned());
    }
    if let Some(key) = ["tags", "values", "rewrites"]
        .into_iter()
        .find(|key| fields.get(*key).is_some_and(|v| !v.is_object() && !v.is_null()))
    {
        return Err(format!("`{key}` must be an object, with a name for each"));
    }
    let own = ["wrap", "rewrites", "group", "tags", "values", "exclude", "pin"];
    let given = fields.into_iter().filter(|(_, value)| !value.is_null());
    let (mut known, others): (Map<_, _>, Map<_, _>) =
        given.partition(|(key, _)| own.contains(&key.as_str()));
    known.extend([("id".to_owned(), id.into()), ("system".to_owned(), system)]);
    let mut context: Context =
        serde_json::from_value(known.into()).map_err(|error| error.to_string())?;
    for (key, value) in others {
        match value {
            Value::Number(number) => {
                context.values.extend(number.as_f64().map(|number| (key, number)))
            }
            Value::String(text) => drop(context.tags.insert(key, text)),
            Value::Bool(flag) => drop(context.tags.insert(key, flag.to_string())),
            _ => return Err(format!("`{key}` must be text or a number")),
        }
    }
    Ok(context)
}

/// Keeps a repeated key, which a map would silently drop.
struct EveryPair;

impl<'de> Visitor<'de> for EveryPair {
    type Value = Vec<(String, Value)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
