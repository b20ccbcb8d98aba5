//! A panel's checks as a record: what failed, by how much, and what would mend it.

use spillway_stats::quantile;
use spillway_study::plan::Family;
use spillway_study::results::{Band, BandRecord, GateCheck, GateFault};
use spillway_study::words::{counted, number};

use super::checks::{BAND_CORRELATION_AIM, Tally, Window};
use super::pool::Pool;
use crate::evidence::COLLINEAR;

pub fn band_record(pool: &Pool, tally: &Tally, name: Band) -> BandRecord {
    let (plan, band) = (pool.plan, name as usize);
    let (window, bounds) = (tally.window(band), pool.windows[band]);
    let Window { members, spread, correlation } = window;
    let band_correlation = tally.in_band[band].correlation();
    let [few, narrow, tangled] = window.shortfalls(plan).map(|shortfall| shortfall > 0.0);
    let [low, high] = bounds.map(|end| number(end, 3));

    let fill = few.then(|| GateFault {
        check: GateCheck::Fill,
        found: Some(members as f64),
        bar: plan.fill() as f64,
        text: format!(
            "the window holds {} and needs {}; add {} more with a similarity of {low} to {high}",
            counted(members, "context"),
            plan.fill(),
            plan.fill() - members
        ),
    });
    let spread_fault = narrow.then(|| GateFault {
        check: GateCheck::Spread,
        found: Some(spread),
        bar: plan.min_spread,
        text: format!(
            "priors in the window span {} {} and need {}; add candidates with a similarity of \
             {low} to {high} and {}",
            number(spread, 2),
            pool.family.prior_unit(),
            plan.min_spread,
            wanted_priors(pool, &tally.priors[band])
        ),
    });
    let faults = [
        fill,
        spread_fault,
        tangled.then(|| tangle(GateCheck::Correlation, correlation, plan.max_correlation, bounds)),
        (tally.band_shortfall(plan, band) > 0.0)
            .then(|| tangle(GateCheck::BandCorrelation, band_correlation, COLLINEAR, bounds)),
    ];
    let faults: Vec<GateFault> = faults.into_iter().flatten().collect();
    BandRecord {
        name,
        window: bounds,
        contexts: members,
        pairs: tally.in_window[band].count(),
        spread,
        correlation,
        band_cells: tally.in_band[band].count(),
        band_correlation,
        passed: faults.is_empty(),
        faults,
    }
}

/// The priors that would stretch a window's sorted `priors` far enough.
fn wanted_priors(pool: &Pool, priors: &[f64]) -> String {
    let (raises, lowers) = match pool.family {
        Family::Marker => ("variants that invite the marker", "ones that do not"),
        Family::Fact => ("personas close to the fact's subject", "unrelated ones"),
    };
    if priors.is_empty() {
        return format!("both high priors ({raises}) and low priors ({lowers})");
    }
    let above = quantile(priors, 0.1) + pool.plan.min_spread;
    let below = quantile(priors, 0.9) - pool.plan.min_spread;
    let lower = format!("below {}", number(below, 2));
    // A prior is a log-probability.
    match above < 0.0 {
        true => format!("a prior above {} ({raises}) or {lower} ({lowers})", number(above, 2)),
        false => format!("a prior {lower}"),
    }
}

fn tangle(check: GateCheck, found: Option<f64>, bar: f64, [low, high]: [f64; 2]) -> GateFault {
    let (place, [far, close]) = match check {
        GateCheck::Correlation => ("in the window", [low, high].map(|end| number(end, 3))),
        _ => ("over the band", ["its far end", "its close end"].map(str::to_owned)),
    };
    let text = match found {
        Some(r) => format!(
            "similarity and prior correlate at {} {place}, {} beyond ±{bar}; add candidates with \
             a low prior near {}, or a high prior near {}",
            number(r, 3),
            number(r.abs() - bar, 3),
            if r > 0.0 { &close } else { &far },
            if r > 0.0 { &far } else { &close }
        ),
        None => format!(
            "too little varies {place} to tell similarity from prior; add candidates that differ in both"
        ),
    };
    GateFault { check, found, bar, text }
}

pub fn missed_aims(pool: &Pool, tally: &Tally) -> Vec<String> {
    let (per_third, groups) = tally.aims(pool);
    let correlations = Band::ALL.into_iter().zip(tally.in_band).filter_map(|(band, moments)| {
        let r = moments.correlation().filter(|r| r.abs() > BAND_CORRELATION_AIM)?;
        Some(format!(
            "{} band: similarity and prior correlate at {}; the aim is within ±{BAND_CORRELATION_AIM}.",
            band.label(),
            number(r, 2)
        ))
    });
    let thirds = ["lowest", "middle", "highest"].into_iter().zip(tally.in_third);
    let thirds = thirds.filter(|(_, count)| *count < per_third).map(|(third, count)| {
        format!("The {third} third of the prior's range has {count} of the panel's contexts; the aim is {per_third}.")
    });
    let groups = (tally.groups < groups)
        .then(|| format!("The panel has {}; the aim is {groups}.", counted(tally.groups, "group")));
    let (size, available) = (pool.plan.size, pool.candidates.len());
    let short = (available < size).then(|| {
        format!("The panel's size should be {size}, but there are only {available} candidates.")
    });
    short.into_iter().chain(correlations).chain(thirds).chain(groups).collect()
}
