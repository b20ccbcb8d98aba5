//! Least squares on raw values, from sums kept per cluster. Clusters can then be resampled and
//! held out without going back to their rows, and the strata's intercepts cost one pass.

use crate::describe::dot;
use crate::sample::{KNOTS, level_means, spline};
use crate::triangle::{DEPENDENT, Factor, Partial, quadratic_form, start};
use crate::{Control, Levels, Sample, Undefined, mean, quantile, sorted};

/// A row for each observation, with the outcome last. Columns are centred, which changes no slope.
pub struct Design<'a> {
    pub width: usize,
    values: Vec<f64>,
    /// The columns at which a spline bends.
    pub bends: Vec<usize>,
    pub strata: &'a Levels,
    pub clusters: &'a Levels,
}

impl<'a> Design<'a> {
    pub fn new(columns: &[&[f64]], strata: &'a Levels, clusters: &'a Levels) -> Self {
        let (width, rows) = (columns.len(), strata.of_row.len());
        let mut values = vec![0.0; width * rows];
        for (index, column) in columns.iter().enumerate() {
            // Measured from one of its values, a constant column is exactly zero.
            let offsets: Vec<f64> = column.iter().map(|value| value - column[0]).collect();
            let mean = mean(&offsets).unwrap_or_default();
            (0..rows).for_each(|row| values[row * width + index] = offsets[row] - mean);
        }
        Self { width, values, bends: Vec::new(), strata, clusters }
    }

    /// The controls, then the predictor, then the outcome.
    pub fn of(sample: &'a Sample) -> Self {
        let (mut controls, mut bends) = (Vec::new(), Vec::new());
        for control in &sample.controls {
            match control {
                Control::Line(values) => controls.push(values.clone()),
                Control::Spline(values) if values.is_empty() => {}
                Control::Spline(values) => {
                    let sorted = sorted(values.iter().copied());
                    controls.extend(spline(values.clone(), KNOTS.map(|p| quantile(&sorted, p))));
                    bends.extend(controls.len() - KNOTS.len()..controls.len());
                }
                Control::Dummies(levels) => controls.extend(levels.dummies()),
                Control::OutcomeMean(levels) => {
                    let once = vec![1.0; sample.outcome.len()];
                    controls.push(levels.spread(&level_means(levels, &sample.outcome, &once).0));
                }
            }
        }
        let columns = controls.iter().chain([&sample.predictor, &sample.outcome]);
        let columns = Vec::from_iter(columns.map(Vec::as_slice));
        Self { bends, ..Self::new(&columns, &sample.strata, &sample.clusters) }
    }

    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.width..][..self.width]
    }

    pub fn no_rows(&self) -> Sums {
        let (width, strata) = (self.width, self.strata.count);
        Sums { width, strata, values: vec![0.0; start(width) + (1 + width) * strata] }
    }

    /// Each cluster's sums over the rows to `keep`.
    pub fn by_cluster(&self, keep: impl Fn(usize) -> bool) -> Vec<Sums> {
        let mut sums = vec![self.no_rows(); self.clusters.count];
        for (row, &cluster) in self.clusters.of_row.iter().enumerate().filter(|(row, _)| keep(*row))
        {
            sums[cluster].add_row(self.row(row), self.strata.of_row[row], 1.0);
        }
        sums
    }

    pub fn pooled(&self, by_cluster: &[Sums], copies: &[f64]) -> Sums {
        let mut pooled = self.no_rows();
        by_cluster.iter().zip(copies).for_each(|(sums, &copies)| pooled.add(sums, copies));
        pooled
    }
}

#[derive(Clone)]
pub struct Sums {
    width: usize,
    strata: usize,
    /// The lower triangle of XᵀX; then by stratum, the rows' count and each column's total.
    values: Vec<f64>,
}

impl Sums {
    fn products(&self) -> &[f64] {
        &self.values[..start(self.width)]
    }

    pub fn counts(&self) -> &[f64] {
        &self.values[start(self.width)..][..self.strata]
    }

    fn totals(&self, column: usize) -> &[f64] {
        &self.values[start(self.width) + (1 + column) * self.strata..][..self.strata]
    }

    pub fn rows(&self) -> f64 {
        self.counts().iter().sum()
    }

    /// For each column, the squares that are only rounding.
    pub fn floors(&self) -> Vec<f64> {
        (0..self.width).map(|column| DEPENDENT * self.values[start(column) + column]).collect()
    }

    /// The outcome's squares about its mean, if it varies.
    pub fn variation(&self) -> Option<f64> {
        let (squares, last) = (self.values[start(self.width) - 1], self.width - 1);
        let variation = squares - self.totals(last).iter().sum::<f64>().powi(2) / self.rows();
        (variation > 1e-12 * squares).then_some(variation)
    }

    pub fn add_row(&mut self, row: &[f64], stratum: usize, weight: f64) {
        let (products, by_stratum) = self.values.split_at_mut(start(self.width));
        by_stratum[stratum] += weight;
        for (i, value) in row.iter().map(|value| weight * value).enumerate() {
            by_stratum[(1 + i) * self.strata + stratum] += value;
            let sums = products[start(i)..start(i + 1)].iter_mut();
            sums.zip(row).for_each(|(sum, other)| *sum += value * other);
        }
    }

    pub fn add_to_outcome_squares(&mut self, amount: f64) {
        self.values[start(self.width) - 1] += amount;
    }

    pub fn add(&mut self, other: &Self, copies: f64) {
        if copies != 0.0 {
            self.values.iter_mut().zip(&other.values).for_each(|(sum, v)| *sum += copies * v);
        }
    }

    pub fn clear(&mut self) {
        self.values.fill(0.0);
    }

    /// Becomes `all` less `copies` of a `part`, in place, since this is done millions of times.
    pub fn set_to_rest(&mut self, all: &Self, part: &Self, copies: f64) {
        let pairs = all.values.iter().zip(&part.values);
        self.values
            .iter_mut()
            .zip(pairs)
            .for_each(|(rest, (all, part))| *rest = all - copies * part);
    }

    /// `floors` are those of the sums that these were taken from, or else their own.
    pub fn fit(&self, floors: &[f64]) -> Fit<'_> {
        let shares = self.counts().iter().map(|&n| if n > 0.0 { 1.0 / n } else { 0.0 });
        let shares: Vec<f64> = shares.collect();
        let mut means = Vec::with_capacity(self.width * self.strata);
        let mut within = self.products().to_vec();
        for i in 0..self.width {
            means.extend(self.totals(i).iter().zip(&shares).map(|(total, share)| total * share));
            for j in 0..=i {
                within[start(i) + j] -= dot(&means[i * self.strata..], self.totals(j));
            }
        }
        Fit { sums: self, means, factor: Factor::of(within, floors) }
    }

    /// The sum of these rows' squared residuals.
    pub fn error(&self, model: &Model) -> f64 {
        let Model { weights, intercepts } = model;
        let crossed = weights.iter().enumerate().map(|(i, w)| w * dot(intercepts, self.totals(i)));
        let own =
            self.counts().iter().zip(intercepts).map(|(n, intercept)| n * intercept * intercept);
        quadratic_form(self.products(), weights) - 2.0 * crossed.sum::<f64>() + own.sum::<f64>()
    }
}

pub struct Fit<'a> {
    sums: &'a Sums,
    /// By column, and within it by stratum.
    means: Vec<f64>,
    pub factor: Factor,
}

impl Fit<'_> {
    pub fn partial(&self) -> Result<Partial, Undefined> {
        let strata = self.sums.counts().iter().filter(|&&n| n > 0.0).count();
        self.factor.partial(self.sums.rows() - strata as f64)
    }

    pub fn means(&self, column: usize) -> &[f64] {
        &self.means[column * self.sums.strata..][..self.sums.strata]
    }

    /// The outcome on the first `count` columns.
    pub fn model(&self, count: usize) -> Model {
        self.model_of(self.sums.width - 1, count)
    }

    pub fn model_of(&self, target: usize, count: usize) -> Model {
        let mut model = self.with_weights(self.factor.residual_weights(target, count));
        // As minimum-norm least squares would with dummies: a stratum that was not seen takes the
        // first one's intercept, or if that was not seen either, the mean of those that were.
        let counts = self.sums.counts();
        if counts.contains(&0.0) {
            let seen = counts.iter().filter(|&&n| n > 0.0).count().max(1) as f64;
            let mean = model.intercepts.iter().sum::<f64>() / seen;
            let stand_in = if counts[0] > 0.0 { model.intercepts[0] } else { mean };
            let unseen = model.intercepts.iter_mut().zip(counts).filter(|(_, n)| **n == 0.0);
            unseen.for_each(|(intercept, _)| *intercept = stand_in);
        }
        model
    }

    /// With the intercepts at which each stratum's residuals sum to zero.
    pub fn with_weights(&self, weights: Vec<f64>) -> Model {
        let mut intercepts = vec![0.0; self.sums.strata];
        for (column, weight) in weights.iter().enumerate() {
            intercepts.iter_mut().zip(self.means(column)).for_each(|(sum, m)| *sum += weight * m);
        }
        Model { weights, intercepts }
    }
}

/// A row's residual is `weights` · row, less its stratum's intercept.
#[derive(Clone)]
pub struct Model {
    pub weights: Vec<f64>,
    pub intercepts: Vec<f64>,
}

impl Model {
    pub fn residual(&self, row: &[f64], stratum: usize) -> f64 {
        dot(&self.weights, row) - self.intercepts[stratum]
    }
}
