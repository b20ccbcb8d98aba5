//! The matched gate: a panel in which similarity and prior vary apart from each other.

mod checks;
mod pool;
mod search;

use spillway_study::plan::GatePlan;
use spillway_study::results::{Band, GateRecord, Pair};
use spillway_study::{InputError, require};

use self::checks::Tally;
use self::pool::Pool;

/// Chooses the panel from base-model measurements alone. A failed gate is a result, not an error.
pub fn select_panel(pairs: &[Pair], plan: &GatePlan) -> Result<GateRecord, InputError> {
    require!(
        !pairs.is_empty(),
        "no candidate has a prior; raise model.max_new_tokens so that answers can end"
    );
    let pool = Pool::new(pairs, plan);
    let (size, available) = (plan.size, pool.candidates.len());
    require!(
        size <= available,
        "gate.size is {size}, but only {available} candidates have a prior"
    );

    let chosen = search::choose(&pool);
    let tally = Tally::of(&pool, &chosen);
    let bands = Band::ALL.map(|band| tally.band_record(&pool, band));
    let mut panel: Vec<String> =
        chosen.iter().map(|&index| pool.candidates[index].id.to_owned()).collect();
    panel.sort();
    Ok(GateRecord {
        passed: bands.iter().all(|band| band.passed),
        edges: pool.edges,
        panel,
        groups: tally.groups,
        bands: bands.into(),
        missed_aims: tally.missed_aims(&pool),
    })
}
