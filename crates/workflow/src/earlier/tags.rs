//! A table's columns of text, as tags of its contexts.

use std::collections::BTreeMap;

use itertools::Itertools;
use spillway_study::sheet::{Sheet, is_blank};

/// These name a cell, or have a meaning of their own.
const NO_TAGS: [&str; 9] =
    ["", "source", "context", "group", "arm", "seed", "band", "stratum", "fold"];
const LONGEST_VALUE: usize = 80;

/// By context, and then by name.
pub type Tags = BTreeMap<String, BTreeMap<String, String>>;

/// Takes each column that has one short text for a context. False if there is none.
pub fn add(tags: &mut Tags, sheet: &Sheet) -> bool {
    let mut any = false;
    for column in sheet
        .columns
        .iter()
        .filter(|column| !NO_TAGS.contains(&column.as_str()) && sheet.numbers(column).is_err())
    {
        let [contexts, values] =
            ["context", column].map(|column| sheet.texts(column).into_iter().flatten());
        let pairs =
            Vec::from_iter(contexts.zip(values).filter(|(_, value)| !is_blank(value)).unique());
        if pairs.iter().map(|(context, _)| context).all_unique()
            && pairs.iter().all(|(_, value)| value.len() <= LONGEST_VALUE)
        {
            any = true;
            for (context, value) in pairs {
                tags.entry(context.to_owned())
                    .or_default()
                    .insert(column.clone(), value.to_owned());
            }
        }
    }
    any
}
