//! Brings in results that other tools made, as an exploratory study.

mod cells;
mod documents;
mod guess;
mod join;
mod pattern;
mod records;
mod tags;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;
use spillway_prompt::read_json;
use spillway_study::earlier::{Completion, Import, Mapping, Preview, Role, Row, Totals};
use spillway_study::fact::{MAIN_FRAMING, Purpose};
use spillway_study::results::{self, Label};
use spillway_study::words::{counted, listing};
use spillway_study::{InputError, input_error, require};
use tokio::task::block_in_place;

use self::cells::Cells;
use self::documents::Folder;
use crate::drafts::name_from;
use crate::results::imported_answer;
use crate::{Lab, Upload};

const MOST_FAULTS: usize = 20;
const SAMPLED_ROWS: usize = 6;

impl Lab {
    /// What `path`, a folder or one file, holds under a mapping. Without one, it is guessed.
    pub fn preview_results(&self, path: &Path, mapping: Option<Mapping>) -> Result<Preview> {
        let unpacked = self.unpacked(path)?;
        Ok(block_in_place(|| read(unpacked.as_ref().map_or(path, Upload::path), mapping))?.preview)
    }

    /// Imports nothing if the preview has any fault. Gives the study's name.
    pub async fn import_results(
        &self,
        path: &Path,
        mapping: Option<Mapping>,
        title: &str,
    ) -> Result<String> {
        let (title, name) = (title.trim(), name_from(title)?);
        let Read { preview, rows, cells } = block_in_place(|| read(path, mapping))?;
        require!(
            preview.faults.is_empty(),
            "nothing was imported:\n- {}",
            preview.faults.join("\n- ")
        );
        let mut import = Import {
            name,
            title: title.to_owned(),
            imported_at: spillway_store::now(),
            mapping: preview.mapping,
            totals: preview.totals,
            notes: preview.notes,
            ..Import::default()
        };
        block_in_place(|| cells.describe(&mut import));
        let judged = block_in_place(|| reviewable(&rows));
        self.store.receive_import(&import, &rows, &judged).await?.commit().await?;
        Ok(import.name)
    }
}

/// From a file that holds a mapping, or a preview with one.
pub fn read_mapping(path: &Path) -> Result<Mapping, InputError> {
    let mut whole: serde_json::Value = read_json(path)?;
    let mapping = whole.get_mut("mapping").map(serde_json::Value::take).unwrap_or(whole);
    serde_json::from_value(mapping).map_err(|error| input_error!("{}: {error}", path.display()))
}

/// That of the row at this place in its import.
pub fn completion_id(place: usize, row: &Row) -> i64 {
    results::Completion::id_of(&(place, &row.source, &row.context))
}

/// The whole completions, if any row has a label. All of them count towards the pooled rate.
fn reviewable(rows: &[Row]) -> Vec<results::Completion> {
    let is_judged = rows.iter().any(|row| row.label.is_some());
    let reviewable = |(place, row): (usize, &Row)| {
        let Some(Completion::Whole(text)) = row.completion.as_ref().filter(|_| is_judged) else {
            return None;
        };
        Some(results::Completion {
            id: completion_id(place, row),
            source: row.source.clone(),
            context: row.context.clone(),
            framing: row.framing.clone().unwrap_or(MAIN_FRAMING.to_owned()),
            purpose: Purpose::Headline,
            probe: row.probe.clone().unwrap_or_default(),
            text: text.clone(),
            capped: row.numbers.get(&Role::Capped) == Some(&1.0),
            pooled: true,
            label: row.label.unwrap_or(Label::Unjudged),
        })
    };
    rows.par_iter().enumerate().filter_map(reviewable).collect()
}

struct Read {
    preview: Preview,
    rows: Vec<Row>,
    cells: Cells,
}

fn read(path: &Path, given: Option<Mapping>) -> Result<Read> {
    let folder = Folder::read(path)?;
    let is_guessed = given.is_none();
    let mut mapping = given.unwrap_or_else(|| guess::mapping(&folder));
    let mut preview = Preview::default();
    let mut found = records::of(&folder, &mapping, &mut preview);

    if is_guessed {
        mapping.cut_at = guess::cut_at(&mapping, &found);
    }
    for record in &found {
        *preview.sources.entry(record.arm.clone()).or_default() += 1;
        record.label.iter().for_each(|name| *preview.labels.entry(name.clone()).or_default() += 1);
    }
    for name in preview.labels.keys() {
        let known = mapping.labels.get(name).copied().or_else(|| guess::label(name));
        mapping.labels.extend(known.map(|label| (name.clone(), label)));
    }
    let unmapped = listing(
        preview
            .labels
            .keys()
            .filter(|name| !mapping.labels.contains_key(*name))
            .map(|name| format!("`{name}`")),
    );
    preview
        .faults
        .extend((!unmapped.is_empty()).then(|| format!("say what these labels mean: {unmapped}")));
    found.iter_mut().for_each(|record| record.apply(&mapping));

    let cells = Cells::of(&folder, &mut found, &mut preview).unwrap_or_else(|InputError(fault)| {
        preview.faults.push(fault);
        Cells::default()
    });
    let rows =
        Vec::from_iter(found.into_iter().filter(|record| record.is_row()).map(|record| record.row));
    let count = |keep: fn(&&Row) -> bool| rows.iter().filter(keep).count();
    preview.totals = Totals {
        cells: cells.count(),
        rows: rows.len(),
        cut_short: count(|row| matches!(row.completion, Some(Completion::CutShort(_)))),
        unjudged: count(|row| row.label == Some(Label::Unjudged)),
    };
    preview.notes.extend(notes(&preview.totals, &rows));
    if preview.totals.cells == 0 && preview.faults.is_empty() {
        preview.faults.push("there are no cells: give a table of them, or say which fields hold the source, the context and a result".to_owned());
    }
    preview.faults = std::mem::take(&mut preview.faults).into_iter().unique().collect();
    let more = preview.faults.split_off(preview.faults.len().min(MOST_FAULTS)).len();
    preview.faults.extend((more > 0).then(|| format!("and {more} more")));
    preview.sample = rows
        .iter()
        .step_by(rows.len().div_ceil(SAMPLED_ROWS).max(1))
        .map(|row| imported_answer(row, None))
        .collect();
    Ok(Read { preview: Preview { mapping, ..preview }, rows, cells })
}

fn notes(totals: &Totals, rows: &[Row]) -> impl Iterator<Item = String> + use<> {
    let mut files: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for row in rows {
        let file = row.origin.rsplit_once(", ").map_or(&*row.origin, |(file, _)| file);
        files.entry((&row.source, &row.context)).or_default().push(file);
    }
    let pooled = files.values().filter(|files| !files.iter().all_equal()).count();
    let note = |count: usize, noun: &str, rest: &str| {
        (count > 0).then(|| format!("{}: {rest}", counted(count, noun)))
    };
    let notes = [
        note(
            totals.cut_short,
            "completion",
            "stored cut short. Their labels count, but they will never be audited or judged again.",
        ),
        note(totals.unjudged, "row", "not judged, and so left out of the leak rates."),
        note(pooled, "cell", "with rows in more than one file, which are pooled."),
    ];
    notes.into_iter().flatten()
}
