use std::collections::BTreeMap;
use std::sync::Arc;

use spillway_study::columns::{self, FLAGS, N_ROWS, SHARES};
use spillway_study::results::{Band, Stratum};
use spillway_study::sheet::{Sheet, is_blank};
use spillway_study::{InputError, require};

use super::{Frame, Record, distinct, grouped};

/// The columns that hold names, not numbers.
const NAMES: [&str; 10] =
    ["source", "context", "group", "arm", "seed", "band", "stratum", "class", "fold", "origin"];
/// Sums are kept for every source in every group, whether or not the cell is there.
const MOST_GRID_CELLS: usize = 1_000_000;

impl Frame {
    /// A table with a row for each source and context.
    pub fn of_pairs(sheet: &Sheet) -> Result<Self, InputError> {
        let named = sheet.texts("source").is_some() || sheet.texts("arm").is_some();
        require!(named, "{} has no `source` column", sheet.name);
        let frame = Self::of_contexts(sheet)?;
        let rows = frame.rows();
        let (sources, contexts) = (distinct(&rows, |r| &r.source), distinct(&rows, |r| &r.context));
        require!(
            sources.len() * contexts.len() <= MOST_GRID_CELLS,
            "{} has {} sources and {} contexts; the limit is {MOST_GRID_CELLS} for their product",
            sheet.name,
            sources.len(),
            contexts.len()
        );
        frame.require_one("one source is in two arms", |r| &r.source, |r| &r.arm)?;
        Ok(frame)
    }

    /// The same, but sources may be left out.
    pub fn of_contexts(sheet: &Sheet) -> Result<Self, InputError> {
        let lines = sheet.lines().iter();
        let mut records = Vec::from_iter(lines.map(|&line| Record { line, ..Record::default() }));
        for column in NAMES {
            for (record, text) in records.iter_mut().zip(sheet.texts(column).into_iter().flatten())
            {
                let set = set_name(sheet, record, column, text);
                set.map_err(|fault| sheet.fault(record.line, column, text, fault))?;
            }
        }
        fill_in_names(&mut records);

        let mut not_numeric = BTreeMap::new();
        for column in sheet.columns.iter().filter(|c| !c.is_empty() && !NAMES.contains(&c.as_str()))
        {
            match sheet.numbers(column) {
                Ok(values) => set_numbers(sheet, &mut records, column, values)?,
                Err(fault) if columns::has_meaning(column) => return Err(fault),
                Err(fault) => drop(not_numeric.insert(column.clone(), fault)),
            }
        }
        let frame = Self { not_numeric, ..Self::new(&sheet.name, records) };
        let repeated =
            if frame.records[0].source.is_empty() { "context" } else { "source and context" };
        let repeated = format!("the same {repeated} twice");
        frame.require_one(&repeated, |r| (&r.source, &r.context), |r| r.line)?;
        frame.require_one("one context is in two groups", |r| &r.context, |r| &r.group)?;
        Ok(frame)
    }
}

fn set_name(
    sheet: &Sheet,
    record: &mut Record,
    column: &str,
    text: &str,
) -> Result<(), &'static str> {
    if text.contains(char::is_control) {
        return Err("which has a line break or another control character");
    }
    let lower = text.to_lowercase();
    match column {
        "source" | "context" | "arm" if text.is_empty() => return Err("and every row needs one"),
        "source" => record.source = text.to_owned(),
        "context" => record.context = text.to_owned(),
        "arm" => record.arm = text.to_owned(),
        _ if is_blank(text) => {}
        "group" => record.group = text.to_owned(),
        "seed" => record.seed = sheet.label(text),
        "fold" => record.fold = sheet.label(text),
        "class" => record.class = Some(lower),
        "origin" => record.origin = Some(lower),
        "band" => {
            record.band = Some(match lower.as_str() {
                "far" | "low" => Band::Far,
                "mid" | "middle" => Band::Mid,
                "close" | "high" => Band::Close,
                _ => return Err("but a band is far, mid or close"),
            });
        }
        _ => {
            record.stratum = Some(match lower.as_str() {
                "h" | "high" => Stratum::H,
                "m" | "mid" | "middle" => Stratum::M,
                "l" | "low" => Stratum::L,
                _ => return Err("but a stratum is H, M or L"),
            });
        }
    }
    Ok(())
}

/// A source is one trained model, so a name that several seeds share is an arm's.
fn fill_in_names(records: &mut [Record]) {
    let rows = Vec::from_iter(records.iter());
    let seeds_share_a_name = grouped(&rows, |r| &r.source)
        .values()
        .any(|rows| rows.iter().any(|r| r.seed != rows[0].seed));
    for record in records {
        if record.arm.is_empty() {
            let stem = record.seed.as_ref().and_then(|seed| without_seed(&record.source, seed));
            record.arm = stem.unwrap_or(&record.source).to_owned();
        } else if record.source.is_empty() {
            record.source.clone_from(&record.arm);
        }
        if let Some(seed) = record.seed.as_ref().filter(|_| seeds_share_a_name) {
            record.source = format!("{}_s{seed}", record.source);
        }
        if record.group.is_empty() {
            record.group.clone_from(&record.context);
        }
    }
}

/// The source's name, less an ending such as `_s42` or `_seed42`; none if it has no such ending.
pub fn without_seed<'a>(source: &'a str, seed: &str) -> Option<&'a str> {
    let stem = source.strip_suffix(seed)?;
    ["_seed", "-seed", "_seed_", "_s", "-s"].iter().find_map(|ending| stem.strip_suffix(ending))
}

fn set_numbers(
    sheet: &Sheet,
    records: &mut [Record],
    column: &str,
    values: Vec<Option<f64>>,
) -> Result<(), InputError> {
    let name = Arc::<str>::from(column);
    let (is_share, is_flag) = (SHARES.contains(&column), FLAGS.iter().any(|f| column.ends_with(f)));
    for (record, value) in records.iter_mut().zip(values) {
        let Some(value) = value else { continue };
        let fault = if is_share && !(0.0..=1.0).contains(&value) {
            "but a share lies between 0 and 1"
        } else if is_flag && columns::has_meaning(column) && value != 0.0 && value != 1.0 {
            "but it must be true or false"
        } else if column == N_ROWS && (value < 0.0 || value.fract() != 0.0) {
            "which is not a count"
        } else {
            record.numbers.insert(name.clone(), value);
            continue;
        };
        return Err(sheet.fault(record.line, column, &value.to_string(), fault));
    }
    Ok(())
}
