//! Lists of contexts as people keep them. Prompts keep their exact text.

mod grid;
mod json;
mod table;

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

pub use self::grid::{Grid, Wording};
use crate::{Context, InputError, Study, faults, input_error, parse_toml, require, to_id};

const WORDS_IN_ID: usize = 4;
/// Words that a prompt opens with, and that would make a poor id.
const OPENINGS: [&str; 6] = ["you", "are", "re", "a", "an", "the"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    Table,
    Json,
    JsonLines,
    Lines,
    Toml,
}

impl Format {
    pub const ALL: [Self; 5] = [Self::Table, Self::Json, Self::JsonLines, Self::Lines, Self::Toml];

    pub fn label(self) -> &'static str {
        ["CSV or TSV", "JSON", "JSON Lines", "One prompt a line", "TOML"][self as usize]
    }

    /// By the file's extension, or else by how the text looks.
    pub fn of(name: &str, text: &str) -> Self {
        let is_json = |text: &str| serde_json::from_str::<serde_json::Value>(text).is_ok();
        let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        let first = lines.next().unwrap_or_default();
        match name.to_lowercase().rsplit_once('.').map(|(_, extension)| extension) {
            Some("csv" | "tsv") => Self::Table,
            Some("jsonl" | "ndjson") => Self::JsonLines,
            Some("toml") => Self::Toml,
            _ if text.contains("[[contexts]]") => Self::Toml,
            _ if first.starts_with('{')
                && first.ends_with('}')
                && (lines.next().is_some() || !is_json(text)) =>
            {
                Self::JsonLines
            }
            Some("json") => Self::Json,
            _ if first.starts_with('{')
                || first == "["
                || first.starts_with('[') && first.contains('"') =>
            {
                Self::Json
            }
            _ if table::prompt_column(text).is_some() || first.contains('\t') => Self::Table,
            _ => Self::Lines,
        }
    }
}

/// One row of a list, which is good if it has no faults.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// For example "line 3".
    pub place: String,
    pub context: Context,
    pub faults: Vec<String>,
}

impl Entry {
    fn new(place: String, context: Result<Context, String>) -> Self {
        let faults = Vec::from_iter(context.clone().err());
        Self { place, context: context.unwrap_or_default(), faults }
    }

    fn at_line(line: usize, context: Result<Context, String>) -> Self {
        Self::new(format!("line {line}"), context)
    }
}

/// A fault of one row stays with its entry. Only one of the whole text is an error.
pub fn read(name: &str, text: &str, format: Format) -> Result<Vec<Entry>, InputError> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct TomlList {
        contexts: Vec<Context>,
    }

    let is_yaml = [".yaml", ".yml"].iter().any(|ending| name.to_lowercase().ends_with(ending));
    require!(!is_yaml, "{name} is YAML; save it as JSON or CSV");
    let text = text.trim_start_matches('\u{feff}');
    let mut entries = match format {
        Format::Table => table::read(name, text)?,
        Format::Json => json::read(name, text)?,
        Format::JsonLines => {
            lines(text).map(|(at, line)| Entry::at_line(at, json::line(line))).collect()
        }
        Format::Lines => {
            lines(text).map(|(at, line)| Entry::at_line(at, Ok(prompted(line)))).collect()
        }
        Format::Toml => {
            let contexts = (1..).zip(parse_toml::<TomlList>(name, text)?.contexts);
            return Ok(contexts.map(|(at, c)| Entry::new(format!("entry {at}"), Ok(c))).collect());
        }
    };
    require!(!entries.is_empty(), "{name} has no contexts");
    give_ids(&mut entries);
    Ok(entries)
}

/// Fails at the first bad row.
pub(crate) fn read_whole(name: &str, text: &str) -> Result<Vec<Context>, InputError> {
    let whole = |Entry { place, context, faults }| match faults.first() {
        Some(fault) => Err(input_error!("{name}, {place}: {fault}")),
        None => Ok(context),
    };
    read(name, text, Format::of(name, text))?.into_iter().map(whole).collect()
}

/// Adds the faults that the entries would have in `study`. With `replace`, one whose id is there
/// updates that context, and becomes the whole of it.
pub fn review(entries: &mut [Entry], study: &Study, replace: bool) {
    let known = study.contexts.iter().filter(|_| !replace);
    let known = known.map(|context| (context.id.to_lowercase(), "the study".to_owned()));
    let mut owners = HashMap::<String, String>::from_iter(known);
    for Entry { place, context, faults } in entries.iter_mut().filter(|e| e.faults.is_empty()) {
        let owner = owners.entry(context.id.to_lowercase()).or_insert(place.clone());
        faults.extend(
            (owner != place).then(|| format!("the id `{}` is already in {owner}", context.id)),
        );
    }

    let mut sound = Vec::from_iter(entries.iter_mut().filter(|entry| entry.faults.is_empty()));
    let known = study.contexts.iter().map(|context| (context.id.to_lowercase(), context));
    let known = HashMap::<_, _>::from_iter(known);
    for Entry { context, .. } in sound.iter_mut().map(|entry| &mut **entry) {
        known
            .get(&context.id.to_lowercase())
            .inspect(|old| *context = updated(old, context.clone()));
    }
    let mut joined = study.clone();
    // With the entries last, a repeated text is their fault and not the study's.
    let places = sound.iter().enumerate().map(|(at, entry)| (entry.context.id.to_lowercase(), at));
    let places = HashMap::<String, usize>::from_iter(places);
    joined.contexts.retain(|context| !places.contains_key(&context.id.to_lowercase()));
    joined.contexts.extend(sound.iter().map(|entry| entry.context.clone()));
    for fault in faults(&joined) {
        if let Some(&at) = fault.context.and_then(|id| places.get(&id.to_lowercase())) {
            sound[at].faults.push(fault.text);
        }
    }
}

/// What a row leaves out stays as it was.
fn updated(old: &Context, new: Context) -> Context {
    let old = old.clone();
    Context {
        id: old.id,
        system: new.system.or(old.system),
        wrap: new.wrap.or(old.wrap),
        rewrites: old.rewrites.into_iter().chain(new.rewrites).collect(),
        group: new.group.or(old.group),
        tags: old.tags.into_iter().chain(new.tags).collect(),
        values: old.values.into_iter().chain(new.values).collect(),
        exclude: new.exclude || old.exclude && !new.pin,
        pin: new.pin || old.pin && !new.exclude,
    }
}

/// Those that are not blank, with their numbers.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().flat_map(|line| line.split('\r'));
    (1..).zip(lines).filter(|(_, line)| !line.trim().is_empty())
}

fn prompted(system: &str) -> Context {
    Context { system: Some(system.to_owned()), ..Context::default() }
}

/// Tidies the ids that were given, and makes the others from their prompts' first words.
fn give_ids(entries: &mut [Entry]) {
    let given = entries.iter().map(|entry| to_id(&entry.context.id).to_lowercase());
    let (mut taken, mut counts) = (HashSet::<String>::from_iter(given), HashMap::new());
    for Entry { context, faults, .. } in entries.iter_mut().filter(|e| e.faults.is_empty()) {
        if !context.id.trim().is_empty() {
            match to_id(&context.id) {
                id if id.is_empty() => faults.push(format!(
                    "the id {:?} needs a letter from a to z, or a digit",
                    context.id
                )),
                id => context.id = id,
            }
            continue;
        }
        let first = context.system.as_deref().unwrap_or_default().split(['.', '\n']).next();
        let words = to_id(first.unwrap_or_default()).to_lowercase();
        let words = words.split('-').skip_while(|word| OPENINGS.contains(word)).take(WORDS_IN_ID);
        let stem = Some(Vec::from_iter(words).join("-")).filter(|stem| !stem.is_empty());
        let stem = stem.unwrap_or("context".to_owned());
        let count = counts.entry(stem.clone()).or_insert(1);
        context.id = stem.clone();
        while !taken.insert(context.id.clone()) {
            *count += 1;
            context.id = format!("{stem}-{count}");
        }
    }
}

/// What a column or a JSON key stands for, by the names that people give it, best first.
const PROMPT_NAMES: [&str; 5] = ["system", "system_prompt", "prompt", "system_message", "text"];
const ID_NAMES: [&str; 4] = ["id", "context", "name", "persona"];
