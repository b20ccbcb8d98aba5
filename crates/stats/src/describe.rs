use std::ops::{Add, Sub};

pub fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

/// The sample standard deviation over √n. Undefined for fewer than two values.
pub fn standard_error(values: &[f64]) -> Option<f64> {
    let (mean, n) = (mean(values)?, values.len() as f64);
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (n > 1.0).then(|| (squares / (n - 1.0) / n).sqrt())
}

/// Interpolates linearly at index p(n − 1) of values that are sorted and not empty.
///
/// ```
/// assert_eq!(spillway_stats::quantile(&[1.0, 2.0, 4.0], 0.75), 3.0);
/// ```
pub fn quantile(sorted: &[f64], p: f64) -> f64 {
    let index = p * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[index.floor() as usize], sorted[index.ceil() as usize]);
    below + (above - below) * index.fract()
}

/// Ranks from 1, with ties sharing their mean rank.
///
/// ```
/// assert_eq!(spillway_stats::ranks(&[5.0, 1.0, 5.0]), [2.5, 1.0, 2.5]);
/// ```
pub fn ranks(values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_unstable_by(|&a, &b| values[a].total_cmp(&values[b]));
    let (mut ranks, mut below) = (vec![0.0; values.len()], 0);
    for tied in order.chunk_by(|&a, &b| values[a] == values[b]) {
        for &index in tied {
            ranks[index] = below as f64 + (tied.len() + 1) as f64 / 2.0;
        }
        below += tied.len();
    }
    ranks
}

/// The sums behind a correlation, which can be added up and taken away again.
#[derive(Debug, Clone, Copy, Default)]
pub struct Moments([f64; 6]);

impl Moments {
    pub fn of(x: f64, y: f64) -> Self {
        Self([1.0, x, y, x * x, y * y, x * y])
    }

    pub fn count(&self) -> usize {
        self.0[0] as usize
    }

    /// Pearson's r. Undefined under three points, or if either variable is constant.
    pub fn correlation(&self) -> Option<f64> {
        let [n, x, y, xx, yy, xy] = self.0;
        let (spread_x, spread_y) = (xx - x * x / n, yy - y * y / n);
        let varies = n >= 3.0 && spread_x > 1e-12 * xx && spread_y > 1e-12 * yy;
        varies.then(|| ((xy - x * y / n) / (spread_x * spread_y).sqrt()).clamp(-1.0, 1.0))
    }
}

impl Add for Moments {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] + other.0[i]))
    }
}

impl Sub for Moments {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] - other.0[i]))
    }
}

impl std::iter::Sum for Moments {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Add::add)
    }
}
