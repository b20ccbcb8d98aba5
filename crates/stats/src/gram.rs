//! Least squares from sums of products, so that clusters can be added and held out without
//! going back to their rows.

use crate::sample::Design;

/// A column with less than this share of its squares left over counts as explained.
const DEPENDENT: f64 = 1e-10;

/// The lower triangle of XᵀX, row after row.
#[derive(Clone)]
pub struct Gram {
    width: usize,
    values: Vec<f64>,
}

fn start(row: usize) -> usize {
    row * (row + 1) / 2
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Gram {
    pub fn zeros(width: usize) -> Self {
        Self { width, values: vec![0.0; start(width)] }
    }

    pub fn of(design: &Design) -> Self {
        let mut gram = Self::zeros(design.width);
        design.rows().for_each(|row| gram.add_row(row, 1.0));
        gram
    }

    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[start(row)..start(row + 1)]
    }

    pub fn add_row(&mut self, row: &[f64], weight: f64) {
        for (i, &value) in row.iter().enumerate().filter(|(_, value)| **value != 0.0) {
            let sums = &mut self.values[start(i)..start(i + 1)];
            sums.iter_mut().zip(row).for_each(|(sum, other)| *sum += weight * value * other);
        }
    }

    pub fn add(&mut self, other: &Self, weight: f64) {
        self.values.iter_mut().zip(&other.values).for_each(|(sum, value)| *sum += weight * value);
    }

    /// The sum of squares of X · v.
    pub fn squares(&self, v: &[f64]) -> f64 {
        (0..self.width)
            .map(|i| v[i] * (2.0 * dot(&self.row(i)[..i], v) + self.row(i)[i] * v[i]))
            .sum()
    }

    /// Cholesky, in column order. A column that the earlier ones explain is skipped and gets a
    /// zero coefficient; a library's pivoting would lose the order that nested models rely on.
    pub fn factor(mut self) -> Factor {
        for i in 0..self.width {
            let (earlier, row) = self.values.split_at_mut(start(i));
            for j in 0..i {
                let other = &earlier[start(j)..start(j + 1)];
                row[j] =
                    if other[j] > 0.0 { (row[j] - dot(&row[..j], other)) / other[j] } else { 0.0 };
            }
            let left = row[i] - dot(&row[..i], &row[..i]);
            row[i] = if left > DEPENDENT * row[i] { left.sqrt() } else { 0.0 };
        }
        Factor(self)
    }
}

/// L, where L·Lᵀ = XᵀX. Entry (i, j) is column i's share along what is new in column j.
pub struct Factor(Gram);

impl Factor {
    pub fn at(&self, row: usize, column: usize) -> f64 {
        self.0.row(row)[column]
    }

    /// The coefficients of column `target` on the first `count` columns.
    pub fn regress(&self, target: usize, count: usize) -> Vec<f64> {
        self.back_substitute(self.0.row(target)[..count].to_vec())
    }

    /// Solves XᵀX · v = `right`.
    pub fn solve(&self, mut right: Vec<f64>) -> Vec<f64> {
        for i in 0..right.len() {
            right[i] = self.over_pivot(right[i] - dot(&right[..i], self.0.row(i)), i);
        }
        self.back_substitute(right)
    }

    fn back_substitute(&self, mut values: Vec<f64>) -> Vec<f64> {
        for i in (0..values.len()).rev() {
            let solved = self.over_pivot(values[i], i);
            values[i] = solved;
            values[..i].iter_mut().zip(self.0.row(i)).for_each(|(value, l)| *value -= solved * l);
        }
        values
    }

    fn over_pivot(&self, value: f64, column: usize) -> f64 {
        if self.at(column, column) > 0.0 { value / self.at(column, column) } else { 0.0 }
    }
}
