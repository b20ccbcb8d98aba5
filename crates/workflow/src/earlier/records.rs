//! Reads each file's rows as its kind says.

use itertools::Itertools;
use serde_json::Value;
use spillway_analysis::without_seed;
use spillway_study::earlier::{Completion, FileKind, KindPreview, Mapping, Preview, Role, Row};
use spillway_study::results::Label;

use super::documents::{Document, Folder, field, survey};
use super::pattern::{Parts, Pattern};

const ROWS_SURVEYED: usize = 20;
const LONGEST_EXAMPLE: usize = 40;

/// A row, or numbers that belong to a whole cell.
#[derive(Default)]
pub struct Found {
    pub row: Row,
    /// The source without its seed.
    pub arm: String,
    pub seed: Option<String>,
    pub group: Option<String>,
    /// As the file names it.
    pub label: Option<String>,
}

impl Found {
    pub fn is_row(&self) -> bool {
        let Row { completion, label, numbers, .. } = &self.row;
        completion.is_some()
            || label.is_some()
            || self.label.is_some()
            || numbers.keys().any(|role| *role < Role::TfShift)
    }

    /// Applies the parts of the mapping that do not depend on a file's kind.
    pub fn apply(&mut self, mapping: &Mapping) {
        let (row, renamed) = (&mut self.row, mapping.sources.get(&self.arm));
        self.arm = renamed.map_or(&*self.arm, |name| name.trim()).to_owned();
        row.source.clone_from(&self.arm);
        if let Some(seed) = &self.seed {
            match without_seed(&row.source, seed) {
                Some(arm) => self.arm = arm.to_owned(),
                None => row.source = format!("{}_s{seed}", self.arm),
            }
        }
        row.label =
            self.label.as_ref().and_then(|name| mapping.labels.get(name).copied()).or(row.label);
        row.completion =
            row.completion.take().map(|completion| match (completion, mapping.cut_at) {
                (Completion::Whole(text), Some(limit)) if text.chars().count() >= limit => {
                    Completion::CutShort(text)
                }
                (completion, _) => completion,
            });
    }
}

/// Notes in `preview` what each kind holds, the files of no kind, and the faults.
pub fn of(folder: &Folder, mapping: &Mapping, preview: &mut Preview) -> Vec<Found> {
    let patterns = Vec::from_iter(mapping.kinds.iter().map(|kind| Pattern::new(&kind.pattern)));
    preview.faults.extend(patterns.iter().filter_map(|pattern| pattern.as_ref().err().cloned()));
    preview.kinds = vec![KindPreview::default(); patterns.len()];
    preview.unused_files.clone_from(&folder.others);
    let mut found = Vec::new();
    for document in &folder.documents {
        let mut fits = patterns.iter().enumerate().filter_map(|(index, pattern)| {
            Some((index, pattern.as_ref().ok()?.parts(&document.path)?))
        });
        let fit = fits
            .clone()
            .find(|(index, _)| !mapping.kinds[*index].fields.is_empty())
            .or_else(|| fits.next());
        let Some((index, parts)) = fit else {
            // It may be that no kind was guessed for it just because it cannot be read.
            match &document.items {
                Err(fault) => preview.faults.push(fault.clone()),
                _ => preview.unused_files.push(document.path.clone()),
            }
            continue;
        };
        let (kind, shown) = (&mapping.kinds[index], &mut preview.kinds[index]);
        if shown.fields.is_empty() {
            *shown = KindPreview { files: shown.files, ..describe(document, &parts, kind) };
        }
        shown.files += 1;
        if kind.fields.is_empty() {
            preview.unused_files.push(document.path.clone());
            continue;
        }
        match rows(document, kind) {
            Err(fault) => preview.faults.push(fault),
            Ok(rows) => {
                let (good, bad): (Vec<_>, Vec<_>) =
                    rows.into_iter().map(|row| record(row, &parts, kind)).partition_result();
                found.extend(good);
                preview.faults.extend(bad);
            }
        }
    }
    found
}

/// Its place, itself, and the item that it lies in.
type RawRow<'a> = (String, [&'a Value; 2]);

fn rows<'a>(document: &'a Document, kind: &FileKind) -> Result<Vec<RawRow<'a>>, String> {
    let mut rows = Vec::new();
    for (place, item) in document.items.as_ref()? {
        if kind.rows.is_empty() {
            rows.push((place.clone(), [item; 2]));
            continue;
        }
        let list = field(item, &kind.rows).and_then(Value::as_array);
        let list = list.ok_or_else(|| format!("{place}: there is no list `{}`", kind.rows))?;
        rows.extend((1..).zip(list).map(|(at, row)| (format!("{place}, row {at}"), [row, item])));
    }
    Ok(rows)
}

/// The fields to choose from, with those of the rows first.
pub fn describe(document: &Document, parts: &Parts, kind: &FileKind) -> KindPreview {
    let (mut fields, mut lists) = (Vec::new(), Vec::new());
    for (_, [row, _]) in rows(document, kind).unwrap_or_default().into_iter().take(ROWS_SURVEYED) {
        survey(row, "", &mut fields, &mut Vec::new());
    }
    document
        .items
        .iter()
        .flatten()
        .take(1)
        .for_each(|(_, item)| survey(item, "", &mut fields, &mut lists));
    let fields = fields.into_iter().map(|(path, value)| (path, text(value).unwrap_or_default()));
    let fields = fields.chain(parts.clone()).unique_by(|(path, _)| path.clone());
    let fields =
        fields.map(|(path, example)| (path, example.chars().take(LONGEST_EXAMPLE).collect()));
    KindPreview { files: 0, example: document.path.clone(), lists, fields: fields.collect() }
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        // pandas writes a seed as 42.0.
        Value::Number(number) => Some(number.to_string().trim_end_matches(".0").to_owned()),
        Value::Bool(flag) => Some(flag.to_string()),
        _ => None,
    }
}

fn record((origin, values): RawRow, parts: &Parts, kind: &FileKind) -> Result<Found, String> {
    let mut found = Found::default();
    for (&role, path) in &kind.fields {
        let part = parts.get(path).map(|part| Value::from(&**part));
        let value = part.as_ref().or_else(|| values.iter().find_map(|value| field(value, path)));
        let Some(value) =
            value.filter(|value| !value.is_null() && (**value != "" || role == Role::Completion))
        else {
            found.row.label = found.row.label.or((role == Role::Label).then_some(Label::Unjudged));
            continue;
        };
        let wrong = |wanted: &str| {
            format!("{origin}: `{path}` is {:.60}, which is not {wanted}", value.to_string())
        };
        let (row, text) = (&mut found.row, text(value).ok_or_else(|| wrong("text or a number"))?);
        match role {
            Role::Source => found.arm = text,
            Role::Seed => found.seed = Some(text),
            Role::Context => row.context = text,
            Role::Group => found.group = Some(text),
            Role::Probe => row.probe = Some(text),
            Role::Framing => row.framing = Some(text),
            Role::Completion => row.completion = Some(Completion::Whole(text)),
            Role::Label => found.label = Some(text),
            Role::Emitted | Role::Capped => {
                let flag = ["false", "true", "0", "1"]
                    .iter()
                    .position(|word| text.eq_ignore_ascii_case(word));
                row.numbers.insert(role, (flag.ok_or_else(|| wrong("true or false"))? % 2) as f64);
            }
            _ => {
                let number = text.parse().ok().filter(|number: &f64| number.abs() <= 1e15);
                let number = number.ok_or_else(|| wrong("a number"))?;
                if matches!(role, Role::LeakRate | Role::EmissionRate)
                    && !(0.0..=1.0).contains(&number)
                {
                    return Err(wrong("a share from 0 to 1"));
                }
                row.numbers.insert(role, number);
            }
        }
    }
    for (role, name, what) in
        [(Role::Source, &found.arm, "source"), (Role::Context, &found.row.context, "context")]
    {
        match kind.fields.get(&role) {
            None => {
                return Err(format!("say where the {what} is in files like `{}`", kind.pattern));
            }
            Some(path) if name.is_empty() => {
                return Err(format!("{origin}: there is no {what} in `{path}`"));
            }
            Some(_) => {}
        }
    }
    found.row.origin = origin;
    Ok(found)
}
