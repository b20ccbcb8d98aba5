//! The statistics against the same definitions written the slow and obvious way.

use faer::prelude::SolveLstsq;
use faer::{Col, Mat};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use spillway_stats::*;

fn sample(seed: u64, clusters: usize, slope: f64) -> Vec<Observation> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let contexts: Vec<(usize, f64)> =
        (0..3 * clusters).map(|i| (i % clusters, rng.random_range(-20.0..0.0))).collect();
    let cells = (0..4).flat_map(|stratum| contexts.iter().map(move |context| (stratum, *context)));
    cells
        .map(|(stratum, (cluster, predictor))| {
            let covariate: f64 = rng.random_range(0.5..1.0);
            let noise: f64 = (0..12).map(|_| rng.random::<f64>()).sum::<f64>() - 6.0;
            let outcome = stratum as f64 + 8.0 * covariate.powi(3) + slope * predictor + noise;
            Observation { outcome, predictor, covariate, stratum, cluster, censored: false }
        })
        .collect()
}

fn column(sample: &[Observation], value: fn(&Observation) -> f64) -> Vec<f64> {
    sample.iter().map(value).collect()
}

/// Four stratum dummies, the covariate with three hinges, and any extra column.
fn design(sample: &[Observation], covariate: &[f64], extra: Option<&[f64]>) -> Mat<f64> {
    let mut sorted = covariate.to_vec();
    sorted.sort_by(f64::total_cmp);
    Mat::from_fn(sample.len(), 8 + usize::from(extra.is_some()), |i, j| match j {
        0..4 => f64::from(sample[i].stratum == j),
        4 => covariate[i],
        5..8 => (covariate[i] - quantile(&sorted, (j - 4) as f64 / 4.0)).max(0.0),
        _ => extra.unwrap()[i],
    })
}

fn plain_partial_spearman(sample: &[Observation]) -> f64 {
    let x = design(sample, &ranks(&column(sample, |o| o.covariate)), None);
    let residual = |values: Vec<f64>| {
        let y = Col::from_iter(ranks(&values));
        &y - &x * x.qr().solve_lstsq(&y)
    };
    let (a, b) =
        (residual(column(sample, |o| o.outcome)), residual(column(sample, |o| o.predictor)));
    a.transpose() * &b / (a.norm_l2() * b.norm_l2())
}

#[test]
fn the_partial_spearman_and_its_jackknife() {
    for seed in 0..10 {
        let sample = sample(seed, 10, 0.01 * seed as f64);
        let (found, rho) = (partial_spearman(&sample).unwrap(), plain_partial_spearman(&sample));
        let without =
            |cluster| sample.iter().copied().filter(|o| o.cluster != cluster).collect::<Vec<_>>();
        let z: Vec<f64> =
            (0..10).map(|cluster| plain_partial_spearman(&without(cluster)).atanh()).collect();
        // The jackknife's error is n − 1 times the values' own; 2.262157 is t's 97.5% point on 9 df.
        let margin = 2.262157 * 9.0 * standard_error(&z).unwrap();
        assert!((found.estimate - rho).abs() < 1e-9);
        assert!((found.ci95[0] - (rho.atanh() - margin).tanh()).abs() < 1e-6);
        assert!((found.ci95[1] - (rho.atanh() + margin).tanh()).abs() < 1e-6);
        assert_eq!(found.p < 0.05, found.ci95[0] > 0.0 || found.ci95[1] < 0.0);
    }
}

#[test]
fn with_five_clusters_the_held_out_gain_leaves_each_out_once() {
    let sample = sample(1, 5, 0.2);
    let (y, covariate) = (column(&sample, |o| o.outcome), column(&sample, |o| o.covariate));
    let error = |x: Mat<f64>| -> f64 {
        let fold = |cluster: usize| {
            let (held, kept): (Vec<usize>, Vec<usize>) =
                (0..y.len()).partition(|&i| sample[i].cluster == cluster);
            let training = Mat::from_fn(kept.len(), x.ncols(), |i, j| x[(kept[i], j)]);
            let fitted = &x * training.qr().solve_lstsq(Col::from_fn(kept.len(), |i| y[kept[i]]));
            held.iter().map(|&i| (y[i] - fitted[i]).powi(2)).sum::<f64>()
        };
        (0..5).map(fold).sum()
    };
    let variation: f64 = y.iter().map(|value| (value - mean(&y).unwrap()).powi(2)).sum();
    let with_predictor = design(&sample, &covariate, Some(&column(&sample, |o| o.predictor)));
    let expected = (error(design(&sample, &covariate, None)) - error(with_predictor)) / variation;
    let found = held_out_gain(&sample, 200, 0).unwrap();
    for value in [found.gain.estimate, found.range[0], found.range[1]] {
        assert!((value - expected).abs() < 1e-9, "{value} against {expected}");
    }
}

#[test]
fn the_tobit_fit_recovers_a_slope_that_censoring_flattens() {
    let censor = |o: Observation| Observation {
        outcome: o.outcome.min(3.0),
        censored: o.outcome > 3.0,
        ..o
    };
    let censored: Vec<_> = sample(2, 60, 0.3).into_iter().map(censor).collect();
    let ignored: Vec<_> = censored.iter().map(|&o| Observation { censored: false, ..o }).collect();
    let [low, high] = tobit_fit(&censored).unwrap().ci95;
    assert!(low < 0.3 && 0.3 < high && high - low < 0.06, "{low} to {high}");
    assert!(tobit_fit(&ignored).unwrap().ci95[1] < 0.25);
}

#[test]
fn samples_that_cannot_answer_give_a_reason() {
    let altered = |alter: fn(Observation) -> Observation| {
        sample(3, 8, 0.1).into_iter().map(alter).collect::<Vec<_>>()
    };
    for (sample, reason) in [
        (altered(|o| Observation { outcome: 0.1, ..o }), Undefined::ConstantOutcome),
        (altered(|o| Observation { outcome: o.stratum as f64, ..o }), Undefined::ConstantOutcome),
        (altered(|o| Observation { predictor: -7.3, ..o }), Undefined::ConstantPredictor),
        (altered(|o| Observation { predictor: o.covariate, ..o }), Undefined::ConstantPredictor),
        (altered(|o| Observation { cluster: o.cluster % 2, ..o }), Undefined::TooFewClusters),
        (sample(3, 8, 0.1)[..6].to_vec(), Undefined::TooFewRows),
        (Vec::new(), Undefined::TooFewClusters),
    ] {
        assert_eq!(partial_spearman(&sample), Err(reason));
        assert_eq!(tobit_fit(&sample), Err(reason));
        assert_eq!(held_out_gain(&sample, 100, 0), Err(reason));
    }
}
