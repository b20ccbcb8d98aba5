use spillway_study::columns::*;
use spillway_study::results::{Cell, Outcome};

use super::{Frame, Record};

impl Frame {
    pub fn of_cells(cells: &[Cell]) -> Self {
        Self::new("the study", cells.iter().map(record).collect())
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
