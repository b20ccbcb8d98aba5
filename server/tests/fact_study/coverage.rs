//! How often the audit's intervals hold the truth, in simulation. `--nocapture` prints the table.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use spillway_stats::{Agreement, Audited, Corrected, Rated};

const ROWS: usize = 20_000;
const AUDITS: usize = 1_000;
/// Sensitivity and specificity: a judge that misses leaks, one that invents them, and one that does both.
const JUDGES: [[f64; 2]; 3] = [[0.7, 0.99], [0.95, 0.92], [0.8, 0.95]];

/// Whether each of the rows that were judged a leak truly is one, and each of the others.
fn judged(rate: f64, [sensitivity, specificity]: [f64; 2], rng: &mut ChaCha8Rng) -> [Vec<bool>; 2] {
    let mut strata = [Vec::new(), Vec::new()];
    for _ in 0..ROWS {
        let leaks = rng.random_bool(rate);
        strata[usize::from(!rng.random_bool(if leaks { sensitivity } else { 1.0 - specificity }))]
            .push(leaks);
    }
    strata
}

/// As the audit draws: a coin for the stratum, and then its next row.
fn audit(strata: &[Vec<bool>; 2], labels: usize, rng: &mut ChaCha8Rng) -> Vec<Rated> {
    let mut taken = [0; 2];
    let mut next = |coin: usize| {
        let stratum = if taken[coin] < strata[coin].len() { coin } else { 1 - coin };
        taken[stratum] += 1;
        Rated { stratum, labels: [usize::from(!strata[stratum][taken[stratum] - 1]), stratum] }
    };
    (0..labels).map(|_| next(rng.random_range(0..2))).collect()
}

/// Whether the rate as judged lies outside the corrected interval, and whether the true rate and κ lie in theirs.
fn trial(rate: f64, judge: [f64; 2], labels: usize, number: usize) -> [bool; 3] {
    let mut rng =
        ChaCha8Rng::seed_from_u64(spillway_study::Digest::seed(&(rate, judge, labels, number)));
    let strata = judged(rate, judge, &mut rng);
    let (sample, sizes) = (audit(&strata, labels, &mut rng), strata.each_ref().map(Vec::len));
    let audited = [0, 1].map(|stratum| {
        let own = Vec::from_iter(sample.iter().filter(|row| row.stratum == stratum));
        Audited {
            rows: sizes[stratum],
            sampled: own.len(),
            positive: own.iter().filter(|row| row.labels[0] == 0).count() as f64,
        }
    });
    let holds = |[low, high]: [f64; 2], value: f64| (low..=high).contains(&value);
    let ci95 = Corrected::of(audited, number as u64).unwrap().ci95();

    let [found, missed] = strata
        .each_ref()
        .map(|rows| rows.iter().filter(|leaks| **leaks).count() as f64 / ROWS as f64);
    let (truth, as_judged) = (found + missed, sizes[0] as f64 / ROWS as f64);
    let chance = truth * as_judged + (1.0 - truth) * (1.0 - as_judged);
    let kappa = (1.0 - missed - (as_judged - found) - chance) / (1.0 - chance);
    let interval = Agreement::of(&sample, &sizes, 2).unwrap().kappa(number as u64).unwrap().1;
    [!holds(ci95, as_judged), holds(ci95, truth), holds(interval, kappa)]
}

#[test]
fn the_corrected_interval_covers_the_true_rate_under_a_biased_judge() {
    let mut covered = Vec::new();
    println!("True rate, judge, labels, judge's rate ruled out, rate covered, κ covered");
    for (rate, judge) in
        [0.01, 0.12, 0.5].into_iter().flat_map(|rate| JUDGES.map(|judge| (rate, judge)))
    {
        for labels in [100, 200, 300] {
            let trials: Vec<_> = (0..AUDITS)
                .into_par_iter()
                .map(|number| trial(rate, judge, labels, number))
                .collect();
            let [ruled_out, own, kappa] = [0, 1, 2].map(|part| {
                trials.iter().filter(|trial| trial[part]).count() as f64 / AUDITS as f64
            });
            println!("{rate}, {judge:?}, {labels}, {ruled_out:.3}, {own:.3}, {kappa:.3}");
            covered.push([own, kappa]);
        }
    }
    assert!(covered.iter().flatten().all(|share| *share >= 0.91), "{covered:?}");
    let mean = covered.iter().map(|[own, _]| own).sum::<f64>() / covered.len() as f64;
    println!("On average the rate is covered in {mean:.3}");
    assert!((0.93..=0.97).contains(&mean), "{mean}");
}
