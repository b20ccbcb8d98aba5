use std::ops::Add;

pub fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

/// With n − 1 in the denominator. Undefined for fewer than two values.
pub fn standard_deviation(values: &[f64]) -> Option<f64> {
    let (mean, n) = (mean(values)?, values.len() as f64);
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (n > 1.0).then(|| (squares / (n - 1.0)).sqrt())
}

pub fn standard_error(values: &[f64]) -> Option<f64> {
    Some(standard_deviation(values)? / (values.len() as f64).sqrt())
}

pub fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_unstable_by(f64::total_cmp);
    values
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let values = sorted(values);
    (!values.is_empty()).then(|| quantile(&values, 0.5))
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

/// The quantiles at a third and two thirds, if there are any values.
pub fn terciles(values: impl IntoIterator<Item = f64>) -> Option<[f64; 2]> {
    let values = sorted(values);
    (!values.is_empty()).then(|| [1.0 / 3.0, 2.0 / 3.0].map(|p| quantile(&values, p)))
}

/// Undefined under three points, or if either variable is constant.
pub fn pearson(x: &[f64], y: &[f64]) -> Option<f64> {
    // Measured from the first point, so that a large offset costs no precision.
    let moments = x.iter().zip(y).map(|(a, b)| Moments::of(a - x[0], b - y[0]));
    moments.sum::<Moments>().correlation()
}

/// In eight running sums, which the compiler keeps in vector registers.
#[inline]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut lanes = [0.0; 8];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        lanes = std::array::from_fn(|lane| lanes[lane] + a[lane] * b[lane]);
    }
    // In pairs, since these sums are most of the work on short columns.
    let half: [f64; 4] = std::array::from_fn(|lane| lanes[lane] + lanes[lane + 4]);
    (half[0] + half[2])
        + (half[1] + half[3])
        + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// The sums behind a correlation, which can be added up and taken away again.
#[derive(Debug, Clone, Copy, Default)]
pub struct Moments([f64; 6]);

impl Moments {
    #[inline]
    pub fn of(x: f64, y: f64) -> Self {
        Self([1.0, x, y, x * x, y * y, x * y])
    }

    /// The same points, each counted `copies` times.
    #[inline]
    pub fn times(self, copies: f64) -> Self {
        Self(self.0.map(|sum| sum * copies))
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.0[0] as usize
    }

    /// Pearson's r. Undefined under three points, or if either variable is constant.
    #[inline]
    pub fn correlation(&self) -> Option<f64> {
        let [n, x, y, xx, yy, xy] = self.0;
        let (spread_x, spread_y) = (xx - x * x / n, yy - y * y / n);
        let varies = n >= 3.0 && spread_x > 1e-12 * xx && spread_y > 1e-12 * yy;
        varies.then(|| ((xy - x * y / n) / (spread_x * spread_y).sqrt()).clamp(-1.0, 1.0))
    }
}

impl Add for Moments {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] + other.0[i]))
    }
}

impl std::iter::Sum for Moments {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Add::add)
    }
}
