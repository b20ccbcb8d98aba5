//! Least squares from sums of products.

use crate::Undefined;

/// A column with less than this share of its squares left over counts as explained.
pub const DEPENDENT: f64 = 1e-10;

/// Where a row starts in a lower triangle that is stored row after row.
pub fn start(row: usize) -> usize {
    row * (row + 1) / 2
}

fn short_dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// vᵀ·M·v, for the symmetric M with this lower triangle.
pub fn quadratic_form(triangle: &[f64], v: &[f64]) -> f64 {
    let term = |i: usize| {
        let row = &triangle[start(i)..start(i + 1)];
        v[i] * (2.0 * short_dot(&row[..i], v) + row[i] * v[i])
    };
    (0..v.len()).map(term).sum()
}

/// L, where L·Lᵀ = XᵀX. Entry (i, j) is column i's share along what is new in column j.
pub struct Factor {
    values: Vec<f64>,
    width: usize,
    last_floor: f64,
}

impl Factor {
    /// Cholesky, in column order. A column that the earlier ones explain is skipped and gets a
    /// zero coefficient; a library's pivoting would lose the order that nested models rely on.
    /// It counts as explained if no more than its floor is left of its squares.
    pub fn of(mut values: Vec<f64>, floors: &[f64]) -> Self {
        for (i, &floor) in floors.iter().enumerate() {
            let (earlier, row) = values.split_at_mut(start(i));
            for j in 0..i {
                let other = &earlier[start(j)..start(j + 1)];
                let left = row[j] - short_dot(&row[..j], other);
                row[j] = if other[j] > 0.0 { left / other[j] } else { 0.0 };
            }
            let left = row[i] - short_dot(&row[..i], &row[..i]);
            row[i] = if left > floor { left.sqrt() } else { 0.0 };
        }
        Self { values, width: floors.len(), last_floor: floors[floors.len() - 1] }
    }

    fn row(&self, row: usize) -> &[f64] {
        &self.values[start(row)..start(row + 1)]
    }

    /// The length of what is new in a column.
    pub fn pivot(&self, column: usize) -> f64 {
        self.row(column)[column]
    }

    /// How many of the first `count` columns add something to those before them.
    fn rank(&self, count: usize) -> usize {
        (0..count).filter(|&column| self.pivot(column) > 0.0).count()
    }

    /// The last column against the one before it, both adjusted for the rest. `spare_rows` is
    /// the number of rows less the intercepts that were taken out beforehand.
    pub fn partial(&self, spare_rows: f64) -> Result<Partial, Undefined> {
        let (outcome, predictor) = (self.width - 1, self.width - 2);
        let partial = Partial {
            along: self.row(outcome)[predictor],
            residual: self.pivot(outcome),
            predictor: self.pivot(predictor),
        };

        if spare_rows < (self.rank(predictor) + 2) as f64 {
            Err(Undefined::TooFewRows)
        } else if partial.predictor == 0.0 {
            Err(Undefined::ConstantPredictor)
        } else if partial.along.hypot(partial.residual).powi(2) <= self.last_floor {
            Err(Undefined::ConstantOutcome)
        } else {
            Ok(partial)
        }
    }

    /// The weights that give the `target` column's residual on the first `count` columns.
    pub fn residual_weights(&self, target: usize, count: usize) -> Vec<f64> {
        let mut weights = self.row(target).to_vec();
        weights[count..].fill(0.0);
        self.back_substitute(&mut weights[..count]);
        weights.iter_mut().for_each(|weight| *weight = -*weight);
        weights[target] = 1.0;
        weights
    }

    /// Solves L · v = `values` in place, for as many columns as there are values.
    pub fn forward_substitute(&self, values: &mut [f64]) {
        for i in 0..values.len() {
            values[i] = self.over_pivot(values[i] - short_dot(&values[..i], self.row(i)), i);
        }
    }

    /// Solves Lᵀ · v = `values` likewise.
    pub fn back_substitute(&self, values: &mut [f64]) {
        for i in (0..values.len()).rev() {
            let solved = self.over_pivot(values[i], i);
            values[i] = solved;
            values[..i].iter_mut().zip(self.row(i)).for_each(|(value, l)| *value -= solved * l);
        }
    }

    fn over_pivot(&self, value: f64, column: usize) -> f64 {
        if self.pivot(column) > 0.0 { value / self.pivot(column) } else { 0.0 }
    }
}

/// Lengths, once the controls are taken out.
#[derive(Debug, Clone, Copy)]
pub struct Partial {
    /// The outcome's, along the predictor and across it.
    along: f64,
    pub residual: f64,
    predictor: f64,
}

impl Partial {
    pub fn correlation(self) -> f64 {
        self.along / self.along.hypot(self.residual)
    }

    pub fn slope(self) -> f64 {
        self.along / self.predictor
    }
}
