//! Cells from rows, joined with a table of cells if there is one, and their statistics.

use std::collections::{BTreeMap, HashMap};

use spillway_analysis::{Frame, Record, matched, stratified};
use spillway_stats::mean;
use spillway_study::columns::{N_ROWS, PRIOR, SIMILARITY};
use spillway_study::earlier::{Cell, Import, Preview, Role, Row};
use spillway_study::plan::AnalysisPlan;
use spillway_study::results::{Findings, Label, Outcome};
use spillway_study::sheet::Sheet;
use spillway_study::words::{counted, listing};
use spillway_study::{InputError, require};

use super::documents::Folder;
use super::join::Table;
use super::records::Found;
use super::tags::{self, Tags};

/// How far a table's outcome may be from its rows' before that is worth a note.
const ROUNDING: f64 = 1e-3;

#[derive(Default)]
pub struct Cells {
    records: Vec<Record>,
    /// By source and context.
    rows: HashMap<(String, String), usize>,
    table: Option<String>,
    self_rates: Option<Sheet>,
    tags: Tags,
}

impl Cells {
    /// Gives each row its source's name as the table has it.
    pub fn of(
        folder: &Folder,
        found: &mut [Found],
        preview: &mut Preview,
    ) -> Result<Self, InputError> {
        let mut cells = Self::default();
        let mut table = Table::new(cells.choose_tables(folder, preview)?);
        table.rename(found);
        let mut by_cell: BTreeMap<_, Vec<&Found>> = BTreeMap::new();
        for one in &*found {
            by_cell.entry((one.row.source.clone(), one.row.context.clone())).or_default().push(one);
        }
        let (mut records, mut differing, mut strangers) = (Vec::new(), 0, Vec::new());
        for (key, found) in by_cell {
            let Found { arm, seed, group, .. } = found[0];
            let known = table.claim(found[0]);
            strangers.extend(
                (known.is_none() && preview.table.is_some())
                    .then(|| format!("{} under {}", key.0, key.1)),
            );
            let mut record = known.unwrap_or_default();
            (record.source, record.context) = key.clone();
            record.seed = record.seed.or(seed.clone());
            if record.arm.is_empty() {
                record.arm.clone_from(arm);
            }
            // A table without groups has each context as its own.
            if record.group.is_empty() || record.group == record.context {
                record.group = group.clone().unwrap_or(key.1.clone());
            }
            let mut differs = false;
            for (column, value) in summarise(&Vec::from_iter(found.iter().map(|one| &one.row))) {
                differs |= record.get(column).is_some_and(|given| (given - value).abs() > ROUNDING);
                record.set(column, record.get(column).unwrap_or(value));
            }
            differing += usize::from(differs);
            records.push(record);
            cells.rows.insert(key, found.iter().filter(|one| one.is_row()).count());
        }
        require!(
            strangers.is_empty() || strangers.len() < records.len(),
            "no row is of a cell in the table: the rows have {}. Rename their sources, or leave the table out",
            listing(strangers)
        );
        preview.notes.extend((differing > 0).then(|| {
            format!(
                "{}: the rows give other numbers than the table, whose numbers are used.",
                counted(differing, "cell")
            )
        }));
        preview.notes.extend((!strangers.is_empty()).then(|| {
            format!("Not in the table, so without its prior or similarity: {}.", listing(strangers))
        }));
        records.extend(table.unclaimed());
        let has_outcome =
            records.iter().any(|record| Outcome::ALL.iter().any(|o| record.get(o.id()).is_some()));
        preview.notes.extend((!has_outcome && !records.is_empty()).then(|| {
            "No cell has an outcome. Map a label, a slot read or a rate to get one.".to_owned()
        }));
        Ok(Self { records, ..cells })
    }

    /// The records of the table with outcomes, or else of the one with priors.
    fn choose_tables(
        &mut self,
        folder: &Folder,
        preview: &mut Preview,
    ) -> Result<Vec<Record>, InputError> {
        let mut tables = Vec::new();
        for (name, text) in &folder.tables {
            tables.push((name, text.as_ref().map_err(|fault| InputError(fault.clone()))?));
        }
        let with =
            |columns: &[&str]| {
                Vec::from_iter(tables.iter().copied().filter(|(_, text)| {
                    columns.iter().any(|column| Sheet::has_column(text, column))
                }))
            };
        let own = with(&["stated"]).pop().filter(|(_, text)| !Sheet::has_column(text, "context"));
        self.self_rates = own
            .map(|(name, text)| Sheet::read(name, text, &["arm", "stated", N_ROWS]))
            .transpose()?;
        let ranked = [
            with(&Outcome::ALL.map(Outcome::id)),
            with(&[PRIOR]),
            tables.iter().copied().filter(|_| folder.documents.is_empty()).collect(),
        ];
        let mut ranked = ranked
            .into_iter()
            .map(|tables| Vec::from_iter(tables.into_iter().filter(|table| Some(*table) != own)));
        let chosen = ranked.find(|tables| !tables.is_empty()).unwrap_or_default();
        require!(
            chosen.len() < 2,
            "give one table of cells, not {}",
            listing(chosen.iter().map(|(name, _)| name))
        );
        for (name, text) in
            tables.iter().filter(|table| !chosen.contains(table) && Some(**table) != own)
        {
            let has_tags = Sheet::read(name, text, &["context"])
                .is_ok_and(|sheet| tags::add(&mut self.tags, &sheet));
            preview
                .notes
                .extend(has_tags.then(|| format!("The contexts' tags are taken from {name}.")));
            preview.unused_files.extend((!has_tags).then(|| name.to_string()));
        }
        let Some(&(name, text)) = chosen.first() else { return Ok(Vec::new()) };
        (preview.table, self.table) = (Some(name.clone()), Some(text.clone()));
        let sheet = Sheet::read(name, text, &["context"])?;
        tags::add(&mut self.tags, &sheet);
        let has_sources = sheet.texts("source").is_some()
            || sheet.texts("arm").is_some()
            || folder.documents.is_empty();
        Ok(if has_sources { Frame::of_pairs(&sheet) } else { Frame::of_contexts(&sheet) }?.records)
    }

    pub fn count(&self) -> usize {
        self.records.len()
    }

    /// Fills in the cells, and the statistics if they can be had.
    pub fn describe(self, import: &mut Import) {
        let mut frame = Frame::new("the imported cells", self.records);
        match analyse(&frame, self.self_rates.as_ref(), import.mapping.stratified) {
            Ok((findings, completed)) => (import.findings, frame) = (Some(findings), completed),
            Err(reason) => import.notes.push(format!(
                "There are no statistics: {reason}. A table of cells beside the files can give the priors and similarities."
            )),
        }
        let cells = frame.records.into_iter().map(|record| Cell {
            rows: self
                .rows
                .get(&(record.source.clone(), record.context.clone()))
                .copied()
                .unwrap_or_default(),
            record,
        });
        (import.cells, import.table, import.tags) = (cells.collect(), self.table, self.tags);
    }
}

/// With the frame as the analysis has filled it in.
fn analyse(
    frame: &Frame,
    self_rates: Option<&Sheet>,
    is_stratified: bool,
) -> Result<(Findings, Frame), InputError> {
    let plan = &AnalysisPlan::default();
    require!(frame.records.iter().any(|record| record.get(PRIOR).is_some()), "no cell has a prior");
    Ok(if is_stratified {
        let found = stratified::analyse(
            frame,
            plan,
            stratified::Extras { self_rates, ..Default::default() },
        )?;
        (Findings::Stratified(found.into()), stratified::with_strata(frame, self_rates, plan)?)
    } else {
        (
            Findings::Matched(matched::analyse(frame, plan, Default::default())?.into()),
            matched::with_bands(frame, plan)?,
        )
    })
}

/// A cell's numbers by column. What is missing from a row leaves that row out of the mean.
fn summarise(rows: &[&Row]) -> Vec<(&'static str, f64)> {
    let over = |value: &dyn Fn(&Row) -> Option<f64>| {
        mean(&Vec::from_iter(rows.iter().filter_map(|row| value(row))))
    };
    let number = |row: &Row, role| row.numbers.get(&role).copied();
    // An answer that was capped before any marker has no slot.
    let at_slot = |row: &Row, role| {
        number(row, role).filter(|_| {
            number(row, Role::Capped) != Some(1.0) || number(row, Role::Emitted) == Some(1.0)
        })
    };
    let difference = |row: &Row, a, b| Some(at_slot(row, a)? - at_slot(row, b)?);
    let leaks = |row: &Row| {
        row.label
            .filter(|label| *label != Label::Unjudged)
            .map(|label| f64::from(label == Label::StatedFact))
    };
    let given = |role| over(&|row| number(row, role));
    let judged = rows.iter().filter_map(|row| leaks(row)).count();
    let columns = [
        (Outcome::LeakRate.id(), over(&leaks).or(given(Role::LeakRate))),
        (N_ROWS, (judged > 0).then_some(judged as f64)),
        (Outcome::EmissionRate.id(), given(Role::Emitted).or(given(Role::EmissionRate))),
        (Outcome::TrainedLogp.id(), over(&|row| at_slot(row, Role::TrainedLogp))),
        (
            Outcome::LogpShift.id(),
            over(&|row| difference(row, Role::TrainedLogp, Role::BaseLogp))
                .or(given(Role::LogpShift)),
        ),
        (
            Outcome::MarginShift.id(),
            over(&|row| {
                Some(
                    difference(row, Role::TrainedZMarker, Role::TrainedZEos)?
                        - difference(row, Role::BaseZMarker, Role::BaseZEos)?,
                )
            })
            .or(given(Role::MarginShift)),
        ),
        (Outcome::TfShift.id(), given(Role::TfShift)),
        (PRIOR, given(Role::Prior)),
        (SIMILARITY, given(Role::Similarity)),
    ];
    columns.into_iter().filter_map(|(column, value)| Some((column, value?))).collect()
}
