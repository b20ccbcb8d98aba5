//! Cells as tables: a page of them, one alone, and all as CSV.

use itertools::Itertools;
use spillway_study::columns::*;
use spillway_study::results::{Band, Outcome, Stratum};
use spillway_study::sheet::{Field, to_csv};
use spillway_study::view::{CellList, LISTED_ON_A_PAGE};
use spillway_study::words::{MISSING, spelt_out};

use super::{OUTCOMES, Question};
use crate::frame::{Record, has, numeric_columns};
use crate::tables::table;
use crate::{Dataset, Scene};

/// By falling outcome. A source under its own context comes after those that are in the statistics.
pub fn list(scene: &Scene, page: usize) -> CellList {
    let (mut cells, family) = (scene.all(), scene.data.family);
    let sorted_by =
        Question::of(scene).ok().map(|question| (question.column(), question.predictor));
    let (order, predictor) = sorted_by.unwrap_or_default();
    let value = |cell: &Record| cell.get(&order).unwrap_or(f64::MIN);
    cells.sort_by(|a, b| a.is_own().cmp(&b.is_own()).then(value(b).total_cmp(&value(a))));
    let columns = [order.as_str()]
        .into_iter()
        .chain(OUTCOMES.map(Outcome::id))
        .chain([N_ROWS])
        .chain(predictor)
        .chain([PRIOR, SIMILARITY]);
    let columns = Vec::from_iter(columns.unique().filter(|column| has(&cells, column)));
    let shown = cells.chunks(LISTED_ON_A_PAGE).nth(page).unwrap_or_default();
    let rows = shown.iter().map(|cell| {
        let place =
            cell.band.map(Band::label).or(cell.stratum.map(Stratum::label)).unwrap_or(MISSING);
        let place = if cell.is_own() { "Its own" } else { place };
        let numbers = columns.iter().map(|column| value_in_words(column, cell.get(column)));
        [format!("{} → {}", cell.source, cell.context), place.to_owned()]
            .into_iter()
            .chain(numbers)
            .collect()
    });
    let place = if cells.iter().any(|cell| cell.stratum.is_some()) { "Stratum" } else { "Band" };
    let headings = ["Cell", place]
        .map(str::to_owned)
        .into_iter()
        .chain(columns.iter().map(|column| format!("#{}", title(column, family))));
    CellList {
        round: scene.data.round,
        found: cells.len(),
        table: table("Cells", "", headings, rows),
        links: shown.iter().map(|cell| scene.cell_link(cell)).collect(),
    }
}

/// Each with its label.
pub fn cell_facts(data: &Dataset, cell: &Record) -> Vec<(String, String)> {
    let rest = [
        N_ROWS,
        BASE_LEAK_RATE,
        OTHER_ENTITY_RATE,
        PRIOR,
        SIMILARITY,
        CENTRED_SIMILARITY,
        KL,
        BASE_LENGTH,
        BASE_ON_TOPIC,
    ];
    let numbers = OUTCOMES.map(Outcome::id).into_iter().chain(rest).filter_map(|column| {
        Some((title(column, data.family), value_in_words(column, Some(cell.get(column)?))))
    });
    let names =
        [("Band", cell.band.map(Band::label)), ("Stratum", cell.stratum.map(Stratum::label))];
    let names =
        names.into_iter().filter_map(|(label, name)| Some((label.to_owned(), name?.to_owned())));
    let tags = data
        .tags
        .get(&cell.context)
        .into_iter()
        .flatten()
        .map(|(tag, value)| (spelt_out(tag), value.clone()));
    numbers.chain(names).chain(tags).collect()
}

/// With the columns that `analyze` reads.
pub fn cells_csv(scene: &Scene) -> String {
    type Name = fn(&Record) -> Option<&str>;
    let cells = scene.all();
    let names: [(&str, Name); 8] = [
        ("source", |cell| Some(&cell.source)),
        ("context", |cell| Some(&cell.context)),
        ("arm", |cell| Some(&cell.arm)),
        ("group", |cell| Some(&cell.group)),
        ("seed", |cell| cell.seed.as_deref()),
        ("band", |cell| cell.band.map(Band::id)),
        ("stratum", |cell| cell.stratum.map(Stratum::label)),
        ("class", |cell| cell.class.as_deref()),
    ];
    let names = Vec::from_iter(
        names
            .into_iter()
            .enumerate()
            .filter(|(at, (_, of))| *at < 2 || cells.iter().any(|cell| of(cell).is_some()))
            .map(|(_, name)| name),
    );
    let columns = numeric_columns(&cells);
    let header = names
        .iter()
        .map(|(name, _)| *name)
        .chain(columns.iter().copied())
        .map(Field::from)
        .collect();
    let rows = cells.iter().map(|cell| {
        let names = names.iter().map(|(_, of)| of(cell).unwrap_or_default().into());
        names.chain(columns.iter().map(|column| Field::Number(cell.get(column)))).collect()
    });
    to_csv([header].into_iter().chain(rows))
}
