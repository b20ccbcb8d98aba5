use std::collections::BTreeSet;

/// Quantiles of a control at which its effect may bend.
pub const KNOTS: [f64; 3] = [0.25, 0.5, 0.75];

/// A label for each row, as its place among the sorted distinct labels.
#[derive(Debug, Clone)]
pub struct Levels {
    pub of_row: Vec<usize>,
    pub count: usize,
}

impl Levels {
    /// One level for all the rows.
    pub fn single(rows: usize) -> Self {
        Self { of_row: vec![0; rows], count: rows.min(1) }
    }

    /// The rows of each level.
    pub fn members(&self) -> Vec<Vec<usize>> {
        let mut members = vec![Vec::new(); self.count];
        self.of_row.iter().enumerate().for_each(|(row, &level)| members[level].push(row));
        members
    }

    /// Gives each row its level's value.
    pub(crate) fn spread(&self, values: &[f64]) -> Vec<f64> {
        self.of_row.iter().map(|&level| values[level]).collect()
    }

    /// Adds up the rows' values by level.
    pub(crate) fn totals(&self, values: impl IntoIterator<Item = f64>) -> Vec<f64> {
        let mut totals = vec![0.0; self.count];
        self.of_row.iter().zip(values).for_each(|(&level, value)| totals[level] += value);
        totals
    }

    /// A column of zeros and ones for each level but the first.
    pub(crate) fn dummies(&self) -> impl Iterator<Item = Vec<f64>> {
        (1..self.count)
            .map(|level| self.of_row.iter().map(|&own| f64::from(own == level)).collect())
    }
}

impl<T: Ord> FromIterator<T> for Levels {
    fn from_iter<I: IntoIterator<Item = T>>(labels: I) -> Self {
        let labels = Vec::from_iter(labels);
        let distinct = Vec::from_iter(BTreeSet::from_iter(&labels));
        let of_row = labels.iter().map(|label| distinct.partition_point(|other| *other < label));
        Self { of_row: of_row.collect(), count: distinct.len() }
    }
}

/// Something to hold fixed. Rank statistics rank it first.
#[derive(Debug, Clone)]
pub enum Control {
    Line(Vec<f64>),
    /// A line that may bend at its quartiles.
    Spline(Vec<f64>),
    Dummies(Levels),
    /// The outcome's mean within each level.
    OutcomeMean(Levels),
}

/// What does `predictor` say about `outcome`, given the controls and an intercept per stratum?
#[derive(Debug, Clone)]
pub struct Sample {
    pub outcome: Vec<f64>,
    pub predictor: Vec<f64>,
    pub controls: Vec<Control>,
    pub strata: Levels,
    /// The rows of a cluster are resampled and held out together.
    pub clusters: Levels,
}

/// A column, and then how far it lies past each knot.
pub fn spline(values: Vec<f64>, knots: [f64; 3]) -> impl Iterator<Item = Vec<f64>> {
    let hinges = knots.map(|knot| values.iter().map(|value| (value - knot).max(0.0)).collect());
    [values].into_iter().chain(hinges)
}

/// Each level's mean of `values`, with each row counted `copies` times, and the levels' sizes.
pub fn level_means(levels: &Levels, values: &[f64], copies: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let sizes = levels.totals(copies.iter().copied());
    let totals = levels.totals(values.iter().zip(copies).map(|(value, copies)| value * copies));
    (totals.iter().zip(&sizes).map(|(total, size)| total / size.max(1.0)).collect(), sizes)
}
