use itertools::Itertools;
use spillway_study::results::{Corner, GateRecord, Pair};

/// For each band's window, the candidates with a low prior and those with a high one. A panel can
/// part similarity from prior only where it has both.
pub fn corners(pairs: &[Pair], gate: &GateRecord) -> Vec<Corner> {
    let Some((lowest, highest)) = pairs.iter().map(|pair| pair.prior).minmax().into_option() else {
        return Vec::new();
    };
    let third = (highest - lowest) / 3.0;
    let ends = [(false, [lowest, lowest + third]), (true, [highest - third, highest])];
    let corners = gate.bands.iter().cartesian_product(ends).map(|(band, (high, priors))| {
        let inside = pairs.iter().filter(|pair| {
            (priors[0]..=priors[1]).contains(&pair.prior)
                && band.name.admits(pair.similarity, band.window, gate.edges, gate.plan.procedure)
        });
        let candidates = inside.map(|pair| &pair.context).unique().count();
        Corner { band: band.name, high, priors, candidates }
    });
    corners.collect()
}
