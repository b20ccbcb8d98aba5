//! A folder's JSON and tables, read but not yet understood.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use rayon::prelude::*;
use regex::{Captures, Regex};
use serde_json::Value;
use spillway_prompt::read_text;
use spillway_study::context_list::lines;
use spillway_study::require;

use crate::files::{files_in, without_folder};

const MOST_MEGABYTES: u64 = 500;

/// A JSON or JSON Lines file.
pub struct Document {
    pub path: String,
    /// Its lines, or the entries of its list, or else itself; each with its place. Or its fault.
    pub items: Result<Vec<(String, Value)>, String>,
}

#[derive(Default)]
pub struct Folder {
    pub documents: Vec<Document>,
    /// Each path with its text, or its fault.
    pub tables: Vec<(String, Result<String, String>)>,
    pub others: Vec<String>,
}

impl Folder {
    pub fn read(path: &Path) -> Result<Self> {
        let (root, files) = match path.file_name().filter(|_| path.is_file()) {
            Some(file) => (path.parent().unwrap_or(path), vec![file.into()]),
            None => (path, files_in(path)?),
        };
        let (mut folder, mut documents, mut bytes) = (Self::default(), Vec::new(), 0);
        let text = |file: &Path| {
            read_text(&root.join(file)).map_err(|error| without_folder(&error, root).0)
        };
        for file in &files {
            let name = file.display().to_string();
            let extension = file.extension().unwrap_or_default().to_string_lossy().to_lowercase();
            if !["json", "jsonl", "ndjson", "csv", "tsv"].contains(&&*extension) {
                folder.others.push(name);
                continue;
            }
            bytes += root.join(file).metadata()?.len();
            require!(
                bytes <= MOST_MEGABYTES * 1_000_000,
                "the JSON and tables come to more than {MOST_MEGABYTES} MB"
            );
            match &*extension {
                "csv" | "tsv" => folder.tables.push((name, text(file))),
                _ => documents.push((name, file, extension != "json")),
            }
        }
        let documents = documents.into_par_iter().map(|(path, file, by_line)| Document {
            items: text(file).and_then(|text| items(&path, &text, by_line)),
            path,
        });
        Ok(Self { documents: documents.collect(), ..folder })
    }
}

fn items(path: &str, text: &str, by_line: bool) -> Result<Vec<(String, Value)>, String> {
    if by_line {
        let item = |(number, line)| match parse(line) {
            Ok(value) => Ok((format!("{path}, line {number}"), value)),
            Err(error) => Err(format!(
                "{path}, line {number}: this is not JSON, from column {}",
                error.column()
            )),
        };
        return lines(text).map(item).collect();
    }
    Ok(match parse(text).map_err(|error| format!("{path}: {error}"))? {
        Value::Array(entries) => {
            (1..).zip(entries).map(|(at, entry)| (format!("{path}, entry {at}"), entry)).collect()
        }
        whole => vec![(path.to_owned(), whole)],
    })
}

/// Python writes a missing number as NaN, which JSON does not have.
fn parse(text: &str) -> serde_json::Result<Value> {
    static STRING_OR_NAN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"("(?:[^"\\]|\\.)*")|NaN"#).expect("it is valid"));
    let kept = |found: &Captures| found.get(1).map_or("null", |string| string.as_str()).to_owned();
    match text.contains("NaN") {
        true => serde_json::from_str(&STRING_OR_NAN.replace_all(text, kept)),
        false => serde_json::from_str(text),
    }
}

/// The value at a dotted path, in which a number picks from a list.
pub fn field<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    let step = |value: &'a Value, key: &str| {
        value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?))
    };
    value.get(path).or_else(|| path.split('.').try_fold(value, step))
}

/// Adds the dotted path of each plain value, and of each list of objects.
pub fn survey<'a>(
    value: &'a Value,
    path: &str,
    fields: &mut Vec<(String, &'a Value)>,
    lists: &mut Vec<String>,
) {
    let inside = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    match value {
        Value::Object(own) => {
            own.iter().for_each(|(key, value)| survey(value, &inside(key), fields, lists))
        }
        Value::Array(items) if items.first().is_some_and(Value::is_object) => {
            lists.push(path.to_owned())
        }
        Value::Array(_) => {}
        _ => fields.push((path.to_owned(), value)),
    }
}
