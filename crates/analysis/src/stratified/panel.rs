//! The cells of a stratified study, and its bystanders with their seeds pooled.

use std::collections::BTreeMap;

use itertools::Itertools;
use spillway_stats::{mean, median};
use spillway_study::columns::*;
use spillway_study::plan::{AnalysisPlan, Procedure, StratifiedPlan};
use spillway_study::results::{Outcome, Stratum, Terciles};
use spillway_study::sheet::Sheet;
use spillway_study::words::{listing, number};
use spillway_study::{InputError, input_error, require};

use crate::frame::{Frame, Record, complete, filter, grouped, has, values};
use crate::gate::default_cut_offs;

pub const LEAK: &str = Outcome::LeakRate.id();
/// Derived columns, under names that no table can have.
pub const HIGH: &str = "In the high stratum";
pub const RAW_LEAK: &str = "Leak before the untrained rate is taken off";
pub const PRIOR_LESS_DECOY: &str = "Prior less the decoy's";

/// Each persona is left out in turn, and every time all the others are predicted again.
const MOST_CONTEXTS: usize = 2_000;

pub struct Panel {
    pub bystanders: Frame,
    /// The teachers under their own personas.
    pub own: Vec<Record>,
    pub teacher_priors: BTreeMap<String, f64>,
    pub cut_offs: [f64; 2],
    pub notes: Vec<String>,
}

impl Panel {
    pub fn new(
        table: &Frame,
        self_rates: Option<&Sheet>,
        plan: &AnalysisPlan,
        rules: &StratifiedPlan,
    ) -> Result<Self, InputError> {
        table.require_named(plan, &[LEAK, PRIOR])?;
        table.require_one("one context is in two strata", |r| &r.context, |r| r.stratum)?;
        let mut bystanders = table.keeping(|record| !record.is_own());
        for column in [LEAK, PRIOR] {
            require!(
                has(&bystanders.rows(), column),
                "{}: no bystander has a `{column}`",
                table.name
            );
        }
        let personas = grouped(&table.rows(), |row| row.context.as_str());
        require!(
            personas.len() <= MOST_CONTEXTS,
            "{} has over {MOST_CONTEXTS} contexts",
            table.name
        );
        let priors = personas.iter().filter_map(|(&id, rows)| Some((id, shared(rows, PRIOR)?)));
        let priors = BTreeMap::from_iter(priors);
        let arms =
            grouped(&bystanders.rows(), |row| &row.arm).into_iter().filter_map(|(arm, rows)| {
                Some((
                    arm.clone(),
                    shared(&rows, TEACHER_PRIOR).or(priors.get(arm.as_str()).copied())?,
                ))
            });
        let teacher_priors = arms.collect();

        let mut notes = Vec::new();
        let all = Vec::from_iter(priors.values().copied());
        let mut cut_offs = rules.cut_offs.unwrap_or_else(|| default_cut_offs(plan.procedure, &all));
        require!(cut_offs[0] <= cut_offs[1], "the first of `cut_offs` must be the lower");
        if table.is_without(
            "stratum",
            |record| record.stratum.is_some(),
            |record| !record.is_own(),
        )? {
            let from_cells = rules.cut_offs.is_none() && plan.procedure == Procedure::Standard;
            let warning = if from_cells {
                " Those are this panel's quartiles; give the gate to use the candidates'."
            } else {
                ""
            };
            let [low, high] = cut_offs.map(|cut_off| number(cut_off, 3));
            notes.push(format!(
                "With no `stratum` column, the strata are cut at {low} and {high}.{warning}"
            ));
        } else {
            // Only to place a teacher that is nobody's bystander.
            let below = filter(&table.rows(), |row| row.stratum != Some(Stratum::H));
            cut_offs[1] = values(&below, PRIOR).into_iter().fold(f64::MIN, f64::max);
        }
        for record in &mut bystanders.records {
            let prior = record.get(PRIOR);
            record.stratum = record.stratum.or(prior.map(|prior| Stratum::of(prior, cut_offs)));
            record.set(HIGH, f64::from(record.stratum == Some(Stratum::H)));
            record.set(PRIOR_LESS_DECOY, prior.zip(record.get(DECOY_PRIOR)).map(|(a, b)| a - b));
        }
        if values(&bystanders.rows(), BASE_LEAK_RATE).iter().any(|&rate| rate > 0.0) {
            bystanders
                .records
                .iter()
                .try_for_each(|r| table.needed(r, BASE_LEAK_RATE).map(drop))?;
            notes.push(
                "The untrained model states the fact too, so each leak is less its rate."
                    .to_owned(),
            );
        }

        let own = match self_rates {
            Some(sheet) => read_self_rates(sheet, &bystanders.rows())?,
            None => table.keeping(Record::is_own).records,
        };
        Ok(Self { bystanders, own, teacher_priors, cut_offs, notes })
    }

    pub fn is_high_teacher(&self, arm: &str) -> bool {
        match self.bystanders.records.iter().find(|record| record.context == arm) {
            Some(as_bystander) => as_bystander.is(HIGH),
            None => self.teacher_priors.get(arm).is_some_and(|&prior| prior > self.cut_offs[1]),
        }
    }
}

fn read_self_rates(sheet: &Sheet, cells: &[&Record]) -> Result<Vec<Record>, InputError> {
    let arms = grouped(cells, |row| row.arm.as_str());
    let mut seeds = sheet.texts("seed").into_iter().flatten();
    let counts = sheet.numbers("stated")?.into_iter().zip(sheet.numbers(N_ROWS)?);
    let mut records = Vec::new();
    for ((arm, counts), &line) in
        sheet.texts("arm").into_iter().flatten().zip(counts).zip(sheet.lines())
    {
        let known = format!("but the arms are {}", listing(arms.keys()));
        require!(arms.contains_key(arm), "{}", sheet.fault(line, "arm", arm, &known));
        let counts = counts.0.zip(counts.1).filter(|&(stated, rows)| {
            rows > 0.0 && (0.0..=rows).contains(&stated) && stated.fract() + rows.fract() == 0.0
        });
        let (stated, rows) = counts.ok_or_else(|| {
            input_error!("{}, line {line}: `stated` must be a count out of `n_rows`", sheet.name)
        })?;
        let given = seeds.next();
        let seed = given.and_then(|seed| sheet.label(seed));
        if let Some(given) =
            given.filter(|_| arms[arm].iter().all(|row| row.seed.is_some() && row.seed != seed))
        {
            return Err(sheet.fault(
                line,
                "seed",
                given,
                "but that arm has no cells with such a seed",
            ));
        }
        let arm = arm.to_owned();
        let source = seed.clone().unwrap_or_default();
        let mut record =
            Record { line, source, context: arm.clone(), arm, seed, ..Record::default() };
        record.set(LEAK, stated / rows);
        record.set(N_ROWS, rows);
        records.push(record);
    }
    let frame = Frame::new(&sheet.name, records);
    frame.require_one("the same arm and seed twice", |r| (&r.arm, &r.seed), |r| r.line)?;
    Ok(frame.records)
}

/// What names a source among its arm's.
pub fn seed(row: &Record) -> &String {
    row.seed.as_ref().unwrap_or(&row.source)
}

/// A value that the rows should share: itself if they do, or else their mean.
fn shared(rows: &[&Record], column: &str) -> Option<f64> {
    let values = values(rows, column);
    values.iter().all_equal_value().ok().copied().or(mean(&values))
}

fn without_rounding_noise(rate: f64) -> f64 {
    (1e12 * rate).round() / 1e12
}

/// From pooled counts where the rates show them, so that equal counts tie.
pub fn pooled_leak(rows: &[&Record]) -> Option<f64> {
    let rows = complete(rows, &[LEAK]);
    let (rates, sizes) = (values(&rows, LEAK), values(&rows, N_ROWS));
    if sizes.len() < rates.len() {
        return mean(&rates).map(without_rounding_noise);
    }
    let counts = Vec::from_iter(rates.iter().zip(&sizes).map(|(rate, size)| rate * size));
    let whole = counts.iter().all(|count| (count - count.round()).abs() < 0.2);
    let stated: f64 = counts.iter().map(|&count| if whole { count.round() } else { count }).sum();
    (!rows.is_empty()).then(|| stated / sizes.iter().sum::<f64>())
}

/// A record for each arm and bystander that has a prior and a leak.
pub fn pool(cells: &[&Record]) -> Vec<Record> {
    let by_bystander = grouped(&complete(cells, &[LEAK, PRIOR]), |row| (&row.context, &row.arm));
    let bystander = |seeds: &Vec<&Record>| {
        let mut record = Record { source: seeds[0].arm.clone(), seed: None, ..seeds[0].clone() };
        for column in seeds.iter().flat_map(|seed| seed.numbers.keys()).unique() {
            record.numbers.extend(shared(seeds, column).map(|value| (column.clone(), value)));
        }
        let (leak, untrained) = (pooled_leak(seeds), record.get(BASE_LEAK_RATE));
        record.set(LEAK, leak);
        if let Some((leak, untrained)) = leak.zip(untrained) {
            record.set(RAW_LEAK, leak);
            record.set(LEAK, without_rounding_noise(leak - untrained));
        }
        record
    };
    by_bystander.values().map(bystander).collect()
}

/// Sorted by the column, and cut at ⌊n/3⌋ and ⌊2n/3⌋. The standard procedure moves a cut past the
/// ties that it would part. As published, ties go in panel order; without one, by name.
pub fn leak_by_terciles(personas: &[&Record], column: &str, procedure: Procedure) -> Terciles {
    let mut personas = complete(personas, &[column]);
    let key = |row: &Record| (row.get(column), row.get(PANEL_ORDER));
    personas.sort_by(|a, b| key(a).partial_cmp(&key(b)).expect("no value is NaN"));
    let cut = |third: usize| match (third * personas.len() / 3, procedure) {
        (cut @ 1.., Procedure::Standard) => {
            personas.partition_point(|row| row.get(column) <= personas[cut - 1].get(column))
        }
        (cut, _) => cut,
    };
    [0, 1, 2].map(|third| median(values(&personas[cut(third)..cut(third + 1)], LEAK)))
}
