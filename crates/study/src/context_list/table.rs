use super::{Entry, ID_NAMES, PROMPT_NAMES};
use crate::sheet::{Sheet, is_blank};
use crate::{Context, InputError};

/// The column of prompts, if the top of `text` has a header with one.
pub fn prompt_column(text: &str) -> Option<&'static str> {
    PROMPT_NAMES.into_iter().find(|column| Sheet::has_column(text, column))
}

/// A column that means nothing else gives values if it holds numbers, and otherwise tags.
pub fn read(name: &str, text: &str) -> Result<Vec<Entry>, InputError> {
    let prompts = prompt_column(text).unwrap_or(PROMPT_NAMES[0]);
    let sheet = Sheet::read_every_row(name, text, &[prompts])?;
    let ids = ID_NAMES.into_iter().find(|column| sheet.texts(column).is_some());
    let lines = sheet.lines().iter();
    let mut entries =
        Vec::from_iter(lines.map(|&line| Entry::at_line(line, Ok(Context::default()))));

    for column in sheet.columns.iter().map(String::as_str).filter(|column| !column.is_empty()) {
        let texts = Vec::from_iter(sheet.exact_texts(column).into_iter().flatten());
        let filled = texts.iter().map(|text| text.trim()).filter(|text| !is_blank(text));
        let (numbers, others): (Vec<_>, Vec<_>) = filled.partition(|text| {
            text.contains(|c: char| c.is_ascii_digit()) && sheet.number(text).is_ok()
        });
        let is_numeric = column.starts_with("values.")
            || !column.starts_with("tags.") && numbers.len() > others.len();
        let key = column.trim_start_matches("tags.").trim_start_matches("values.");
        for (Entry { context, faults, .. }, exact) in entries.iter_mut().zip(texts) {
            let text = exact.trim();
            let number =
                || sheet.number(text).map_err(|why| format!("`{column}` is {text:?}, {why}"));
            let flag = || match sheet.number(text) {
                Ok(Some(value @ (0.0 | 1.0))) => Ok(value == 1.0),
                _ => Err(format!("`{column}` is {text:?}, but it must be true or false")),
            };
            let mut outcome = Ok(());
            match column {
                _ if Some(column) == ids => context.id = text.to_owned(),
                _ if is_blank(text) => {}
                _ if column == prompts => context.system = Some(exact.to_owned()),
                "wrap" => context.wrap = Some(exact.to_owned()),
                "group" => context.group = Some(text.to_owned()),
                "exclude" => outcome = flag().map(|flag| context.exclude = flag),
                "pin" => outcome = flag().map(|flag| context.pin = flag),
                _ if is_numeric => {
                    outcome =
                        number().map(|n| context.values.extend(n.map(|n| (key.to_owned(), n))))
                }
                _ if key == "affordance" => {
                    drop(context.tags.insert(key.to_owned(), text.to_lowercase()))
                }
                _ => drop(context.tags.insert(key.to_owned(), text.to_owned())),
            }
            faults.extend(outcome.err());
        }
    }

    // A persona may well be called "mean", but then it has a prompt.
    let last = entries.last_mut().filter(|last| last.context.system.is_none() || ids.is_none());
    if let Some((last, (_, fault))) = last.zip(sheet.summary_row()) {
        last.faults.push(fault);
    }
    Ok(entries)
}
