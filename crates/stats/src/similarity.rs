use faer::linalg::solvers::Solve;
use faer::{Mat, Side};

const MOST_COMPONENTS: usize = 16;
const RIDGE: f64 = 1e-6;

/// a·b / (‖a‖‖b‖), or zero if either is zero.
pub fn cosine<T: Copy + Into<f64>>(a: &[T], b: &[T]) -> f64 {
    let dot = |a: &[T], b: &[T]| a.iter().zip(b).map(|(&a, &b)| a.into() * b.into()).sum::<f64>();
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt().max(1e-12)
}

/// At most a third of a cloud's points, or its covariance would be set by the ridge.
pub fn kl_components(points: usize) -> usize {
    (points / 3).min(MOST_COMPONENTS)
}

/// The KL divergence between Gaussians fitted to two clouds, averaged over both directions, in
/// the top principal components of the two together. Undefined under three points a cloud.
pub fn gaussian_kl(first: &[&[f32]], second: &[&[f32]]) -> Option<f64> {
    gaussian_kl_in(kl_components(first.len().min(second.len())), first, second)
}

/// The same, in this many components.
pub fn gaussian_kl_in(components: usize, first: &[&[f32]], second: &[&[f32]]) -> Option<f64> {
    let points = [first, second].concat();
    let (count, width) = (points.len(), points.first()?.len());
    let k = components.min(width);
    if k == 0 {
        return None;
    }
    let (_, stacked) = centred(Mat::from_fn(count, width, |i, j| f64::from(points[i][j])));
    let eigen = (&stacked * stacked.transpose()).self_adjoint_eigen(Side::Lower).ok()?;
    let score = |point: usize, component: usize| {
        let column = count - 1 - component;
        eigen.U()[(point, column)] * eigen.S()[column].max(1e-12).sqrt()
    };

    let gaussian = |start: usize, rows: usize| {
        let (mean, scores) = centred(Mat::from_fn(rows, k, |i, j| score(start + i, j)));
        (
            mean,
            scores.transpose() * &scores / (rows - 1) as f64 + Mat::<f64>::identity(k, k) * RIDGE,
        )
    };
    let (a, b) = (gaussian(0, first.len()), gaussian(first.len(), second.len()));
    let gap = &a.0 - &b.0;
    // The log-determinants cancel between the two directions.
    let direction = |from: &Mat<f64>, to: &Mat<f64>| {
        let ratio = to.llt(Side::Lower).ok()?.solve(from + &gap * gap.transpose());
        Some((ratio.diagonal().column_vector().sum() - k as f64) / 2.0)
    };
    Some((direction(&a.1, &b.1)? + direction(&b.1, &a.1)?) / 2.0)
}

/// The columns' means, as one column, and the rows less those means.
fn centred(rows: Mat<f64>) -> (Mat<f64>, Mat<f64>) {
    let means = Mat::from_fn(rows.ncols(), 1, |j, _| rows.col(j).sum() / rows.nrows() as f64);
    let centred = Mat::from_fn(rows.nrows(), rows.ncols(), |i, j| rows[(i, j)] - means[(j, 0)]);
    (means, centred)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clouds_on_a_line_give_the_one_dimensional_formula() {
        // Along (0.6, 0.8): means 0 and 3, variances 1 and 4.
        let cloud = |along: [f32; 3]| along.map(|t| [0.6 * t + 7.0, 0.8 * t - 2.0]);
        let (a, b) = (cloud([-1.0, 0.0, 1.0]), cloud([1.0, 3.0, 5.0]));
        let (a, b) = (a.each_ref().map(|p| &p[..]), b.each_ref().map(|p| &p[..]));
        let expected = ((1.0 + 9.0) / 4.0 - 1.0 + (4.0 + 9.0) / 1.0 - 1.0) / 4.0;
        assert!((gaussian_kl(&a, &b).unwrap() - expected).abs() < 1e-4);
        assert!(gaussian_kl(&a, &a).unwrap().abs() < 1e-9);
        assert_eq!(gaussian_kl(&a[..2], &b), None);
    }
}
