use spillway_study::columns::*;
use spillway_study::results::{Cell, FactCell, Outcome};

use super::{Frame, Record};

impl Frame {
    pub fn of_cells(cells: &[Cell]) -> Self {
        Self::new("the study", cells.iter().map(record).collect())
    }

    pub fn of_fact_cells(cells: &[FactCell]) -> Self {
        Self::new("the study", cells.iter().map(fact_record).collect())
    }
}

fn record(cell: &Cell) -> Record {
    let pair = &cell.pair;
    let mut record = Record {
        source: cell.source.clone(),
        context: pair.context.clone(),
        group: pair.group.clone(),
        arm: pair.source.clone(),
        band: Some(cell.band),
        class: pair.class.clone(),
        ..Record::default()
    };
    pair.covariates.iter().for_each(|(column, &value)| record.set(column, value));
    record.set(PRIOR, pair.prior);
    record.set(SIMILARITY, pair.similarity);
    record.set(NEGATIVE_SIMILARITY, cell.negative_similarity);
    record.set(IN_WINDOW, f64::from(cell.in_window));
    record.set(IN_TRAINING_MIX, f64::from(cell.in_training_mix));
    record.set(Outcome::EmissionRate.id(), cell.emission_rate);
    for (prefix, means) in
        [("", cell.own), (FIXED, cell.fixed), (ODD, cell.odd), (SILENT, cell.silent)]
    {
        let Some(means) = means else { continue };
        record.set(&format!("{prefix}{SATURATED}"), f64::from(means.saturated));
        for outcome in Outcome::ALL {
            record.set(&format!("{prefix}{}", outcome.id()), outcome.at_slot(means));
        }
    }
    record
}

fn fact_record(cell: &FactCell) -> Record {
    let FactCell { source, arm, context, group, band, stratum, .. } = cell.clone();
    let mut record = Record {
        source,
        arm,
        context,
        group,
        band,
        stratum,
        seed: Some(cell.seed.to_string()),
        ..Record::default()
    };
    record.set(Outcome::LeakRate.id(), cell.stated.rate());
    record.set(N_ROWS, cell.stated.judged as f64);
    record.set(BASE_LEAK_RATE, cell.untrained.rate());
    cell.numbers.iter().for_each(|(column, &value)| record.set(column, value));
    record
}
