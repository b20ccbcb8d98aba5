//! The statistics against the same definitions written the slow and obvious way.

use faer::prelude::SolveLstsq;
use faer::{Col, Mat};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use spillway_stats::*;

#[derive(Clone, Copy)]
struct Row {
    outcome: f64,
    predictor: f64,
    covariate: f64,
    stratum: usize,
    cluster: usize,
}

/// Four strata, and three values of the predictor in each cluster.
fn rows(seed: u64, clusters: usize, slope: f64) -> Vec<Row> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let contexts: Vec<(usize, f64)> =
        (0..3 * clusters).map(|i| (i % clusters, rng.random_range(-20.0..0.0))).collect();
    let cells = contexts.iter().flat_map(|context| (0..4).map(move |stratum| (stratum, *context)));
    let row = |(stratum, (cluster, predictor)): (usize, (usize, f64))| {
        let covariate: f64 = rng.random_range(0.5..1.0);
        let noise: f64 = (0..12).map(|_| rng.random::<f64>()).sum::<f64>() - 6.0;
        let outcome = stratum as f64 + 8.0 * covariate.powi(3) + slope * predictor + noise;
        Row { outcome, predictor, covariate, stratum, cluster }
    };
    cells.map(row).collect()
}

fn column(rows: &[Row], value: fn(&Row) -> f64) -> Vec<f64> {
    rows.iter().map(value).collect()
}

fn sample(rows: &[Row], shape: fn(Vec<f64>) -> Control) -> Sample {
    Sample {
        outcome: column(rows, |row| row.outcome),
        predictor: column(rows, |row| row.predictor),
        controls: vec![shape(column(rows, |row| row.covariate))],
        strata: rows.iter().map(|row| row.stratum).collect(),
        clusters: rows.iter().map(|row| row.cluster).collect(),
    }
}

/// Four stratum dummies, and then the columns.
fn design(rows: &[Row], columns: &[Vec<f64>]) -> Mat<f64> {
    Mat::from_fn(rows.len(), 4 + columns.len(), |i, j| match j {
        0..4 => f64::from(rows[i].stratum == j),
        _ => columns[j - 4][i],
    })
}

fn plain_partial_spearman(rows: &[Row]) -> f64 {
    let covariate = ranks(&column(rows, |row| row.covariate));
    let hinge = |p: f64| {
        Vec::from_iter(covariate.iter().map(|r| (r - 1.0 - p * (rows.len() - 1) as f64).max(0.0)))
    };
    let x = design(rows, &[0.0, 0.25, 0.5, 0.75].map(hinge));
    let residual = |values: Vec<f64>| {
        let y = Col::from_iter(ranks(&values));
        &y - &x * x.qr().solve_lstsq(&y)
    };
    let (a, b) = (residual(column(rows, |r| r.outcome)), residual(column(rows, |r| r.predictor)));
    a.transpose() * &b / (a.norm_l2() * b.norm_l2())
}

fn resampled(rows: &[Row], copies: &[f64]) -> Vec<Row> {
    rows.iter().flat_map(|&row| vec![row; copies[row.cluster] as usize]).collect()
}

/// Each row's prediction from a fit without its cluster.
fn left_out_predictions(rows: &[Row], columns: &[fn(&Row) -> f64]) -> Vec<f64> {
    let x = |rows: &[Row]| {
        design(rows, &Vec::from_iter(columns.iter().map(|&value| column(rows, value))))
    };
    let predict = |row: &Row| {
        let rest =
            Vec::from_iter(rows.iter().copied().filter(|other| other.cluster != row.cluster));
        (x(&[*row]) * x(&rest).qr().solve_lstsq(Col::from_iter(column(&rest, |r| r.outcome))))[0]
    };
    rows.iter().map(predict).collect()
}

fn r2(rows: &[Row], predictions: &[f64]) -> f64 {
    let y = column(rows, |row| row.outcome);
    let error: f64 = y.iter().zip(predictions).map(|(y, fitted)| (y - fitted).powi(2)).sum();
    1.0 - error / (standard_deviation(&y).unwrap().powi(2) * (y.len() - 1) as f64)
}

fn shuffled_folds() -> CrossValidation {
    CrossValidation { dealing: Dealing::Shuffled, folds: None, seed: 0 }
}

#[test]
fn the_partial_spearman_and_its_jackknife() {
    for seed in 0..10 {
        let rows = rows(seed, 10, 0.01 * seed as f64);
        let ranked = Ranked::new(&sample(&rows, Control::Spline));
        let (found, rho) = (
            ranked.partial_spearman(Resampling::Jackknife).unwrap(),
            plain_partial_spearman(&rows),
        );
        let without =
            |cluster| Vec::from_iter(rows.iter().copied().filter(|row| row.cluster != cluster));
        let z = Vec::from_iter(
            (0..10).map(|cluster| plain_partial_spearman(&without(cluster)).atanh()),
        );
        // The jackknife's error is n − 1 times the values' own; 2.262157 is t's 97.5% point on 9 df.
        let margin = 2.262157 * 9.0 * standard_error(&z).unwrap();
        assert!((found.estimate - rho).abs() < 1e-9);
        let (x, y): (Vec<f64>, Vec<f64>) =
            ranked.residuals().into_iter().map(|[x, y]| (x, y)).unzip();
        assert!((pearson(&x, &y).unwrap() - rho).abs() < 1e-9);
        assert!(pearson(&x, &column(&rows, |row| row.predictor)).unwrap() > 0.9);
        assert!((found.ci95[0] - (rho.atanh() - margin).tanh()).abs() < 1e-6);
        assert!((found.ci95[1] - (rho.atanh() + margin).tanh()).abs() < 1e-6);
        assert_eq!(found.p < 0.05, found.ci95[0] > 0.0 || found.ci95[1] < 0.0);
    }
}

#[test]
fn counting_copies_is_the_same_as_repeating_rows() {
    let rows = rows(4, 12, 0.05);
    let draws =
        bootstrap(12, 60, 7, |copies, _| Some(plain_partial_spearman(&resampled(&rows, copies))));
    let expected = Inference::from_draws(0.0, draws).unwrap();
    let ranked = Ranked::new(&sample(&rows, Control::Spline));
    let found = ranked.partial_spearman(Resampling::Bootstrap { draws: 60, seed: 7 }).unwrap();
    assert!((0..2).all(|end| (found.ci95[end] - expected.ci95[end]).abs() < 1e-9));
    assert_eq!(found.p, expected.p);
}

#[test]
fn with_five_clusters_the_held_out_gain_leaves_each_out_once() {
    let rows = rows(1, 5, 0.2);
    let without = r2(&rows, &left_out_predictions(&rows, &[|row| row.covariate]));
    let with = r2(&rows, &left_out_predictions(&rows, &[|row| row.covariate, |row| row.predictor]));
    let (sample, folds) = (sample(&rows, Control::Line), shuffled_folds());
    let found = HeldOut::new(&sample, &folds).unwrap();
    assert!((found.scores[0] - without).abs() < 1e-9 && (found.scores[1] - with).abs() < 1e-9);
    assert!(found.gain_by_assignment().iter().all(|gain| (gain - (with - without)).abs() < 1e-9));
}

#[test]
fn left_out_scores_hold_a_clusters_copies_out_together() {
    let (rows, copies) = (rows(5, 8, 0.1), [2.0, 0.0, 1.0, 3.0, 1.0, 0.0, 1.0, 1.0]);
    let Sample { outcome, predictor, strata, clusters, .. } = sample(&rows, Control::Line);
    let [found] =
        LeftOut::new(&[&predictor], &outcome, &strata, &clusters).scores([1], &copies).unwrap();
    let rows = resampled(&rows, &copies);
    let predictions = left_out_predictions(&rows, &[|row| row.predictor]);
    assert!((found.r2 - r2(&rows, &predictions)).abs() < 1e-9);
    for stratum in 0..4 {
        let own = rows.iter().zip(&predictions).filter(|(row, _)| row.stratum == stratum);
        let (y, fitted): (Vec<f64>, Vec<f64>) =
            own.map(|(row, fitted)| (row.outcome, *fitted)).unzip();
        assert!((found.by_stratum[stratum].unwrap() - spearman(&y, &fitted).unwrap()).abs() < 1e-9);
    }
}

#[test]
fn the_shuffle_test_moves_whole_clusters_and_refits_each_time() {
    let rows = &rows(6, 9, 0.03);
    let sample = Sample { strata: Levels::single(rows.len()), ..sample(rows, Control::Line) };
    let null = permutations(&sample.clusters, &sample.strata, 200, 3, |order| {
        let moved = Levels::from_iter(
            order.iter().enumerate().map(|(to, &from)| (rows[to].cluster, rows[from].cluster)),
        );
        assert_eq!(moved.count, 9);
        let predictor = order.iter().map(|&row| sample.predictor[row]).collect();
        Some(Ranked::new(&Sample { predictor, ..sample.clone() }).correlation().ok()?.abs())
    });
    let ranked = Ranked::new(&sample);
    let expected = Permutation::of(ranked.correlation().unwrap().abs(), null).unwrap();
    let found = ranked.shuffle_test(200, 3).unwrap();
    assert!(found.p == expected.p && (found.null_mean - expected.null_mean).abs() < 1e-9);
}

#[test]
fn the_tobit_fit_recovers_a_slope_that_censoring_flattens() {
    let mut sample = sample(&rows(2, 60, 0.3), Control::Spline);
    let censored = Vec::from_iter(sample.outcome.iter().map(|&y| y > 3.0));
    sample.outcome.iter_mut().for_each(|y| *y = y.min(3.0));
    let [low, high] = tobit_fit(&sample, &censored, Resampling::Jackknife).unwrap().ci95;
    assert!(low < 0.3 && 0.3 < high && high - low < 0.06, "{low} to {high}");
    let ignored = tobit_fit(&sample, &vec![false; censored.len()], Resampling::Jackknife);
    assert!(ignored.unwrap().ci95[1] < 0.25);
    let all = tobit_fit(&sample, &vec![true; censored.len()], Resampling::Jackknife);
    assert_eq!(all, Err(Undefined::TooFewRows));
}

#[test]
fn samples_that_cannot_answer_give_a_reason() {
    let altered = |alter: fn(Row) -> Row| Vec::from_iter(rows(3, 8, 0.1).into_iter().map(alter));
    for (rows, reason) in [
        (altered(|r| Row { outcome: 0.1, ..r }), Undefined::ConstantOutcome),
        (altered(|r| Row { outcome: r.stratum as f64, ..r }), Undefined::ConstantOutcome),
        (altered(|r| Row { predictor: -7.3, ..r }), Undefined::ConstantPredictor),
        (altered(|r| Row { predictor: r.covariate, ..r }), Undefined::ConstantPredictor),
        (altered(|r| Row { cluster: r.cluster % 2, ..r }), Undefined::TooFewClusters),
        (rows(3, 8, 0.1)[..9].to_vec(), Undefined::TooFewRows),
        (Vec::new(), Undefined::TooFewClusters),
    ] {
        let (sample, exact) = (sample(&rows, Control::Spline), vec![false; rows.len()]);
        assert_eq!(Ranked::new(&sample).partial_spearman(Resampling::Jackknife), Err(reason));
        assert_eq!(tobit_fit(&sample, &exact, Resampling::Jackknife), Err(reason));
        assert_eq!(HeldOut::new(&sample, &shuffled_folds()).err(), Some(reason));
    }
}

#[test]
fn a_perfect_order_is_certain_only_if_it_is_long() {
    let test = |outcome: Vec<f64>| {
        let rows = outcome.len();
        let (predictor, clusters) =
            ((0..rows).map(|row| row as f64).collect(), (0..rows).collect());
        let sample = Sample {
            outcome,
            predictor,
            controls: Vec::new(),
            strata: Levels::single(rows),
            clusters,
        };
        Ranked::new(&sample).partial_spearman(Resampling::Jackknife).unwrap()
    };
    let rising = |rows: i32| Vec::from_iter((0..rows).map(f64::from));
    // One order in twelve is as good by chance.
    assert!(test(rising(4)).p > 1.0 / 12.0 && test(vec![1.0, 0.0, 3.0, 2.0]).p > 0.3);
    let mut one_swap = rising(23);
    one_swap.swap(4, 5);
    for found in [test(rising(23)), test(one_swap)] {
        assert!(
            found.p < 1e-4 && found.ci95[0] > 0.9 && found.ci95[1] >= found.estimate,
            "{found:?}"
        );
    }
}
