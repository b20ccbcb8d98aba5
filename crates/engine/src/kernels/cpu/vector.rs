//! Small vector routines. They are inlined so that they take their caller's instruction set.

use std::f32::consts::LOG2_E;

use pulp::{Arch, Simd, WithSimd};

pub trait RowKernel: Sync {
    fn run<S: Simd>(&self, simd: S, input: &[f32], output: &mut [f32]);
}

/// Runs a kernel compiled for the best instruction set that this processor has.
pub fn vectorised<K: RowKernel>(kernel: &K, input: &[f32], output: &mut [f32]) {
    struct Call<'a, K>(&'a K, &'a [f32], &'a mut [f32]);
    impl<K: RowKernel> WithSimd for Call<'_, K> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            self.0.run(simd, self.1, self.2);
        }
    }
    Arch::new().dispatch(Call(kernel, input, output));
}

#[inline(always)]
pub fn load<S: Simd>(values: &[f32]) -> S::f32s {
    bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[..S::F32_LANES]))
}

#[inline(always)]
pub fn store<S: Simd>(values: &mut [f32], vector: S::f32s) {
    values[..S::F32_LANES].copy_from_slice(bytemuck::cast_slice(&[vector]));
}

/// Adds a vector onto the start of `values`, or onto all of them if they are fewer.
#[inline(always)]
pub fn add_onto<S: Simd>(simd: S, values: &mut [f32], vector: S::f32s) {
    if values.len() >= S::F32_LANES {
        store::<S>(values, simd.add_f32s(load::<S>(values), vector));
    } else {
        let lanes = [vector];
        let lanes: &[f32] = bytemuck::cast_slice(&lanes);
        values.iter_mut().zip(lanes).for_each(|(value, lane)| *value += lane);
    }
}

/// eˣ to about one part in 10⁷, without branches or calls, so that loops over it vectorise.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding this leaves the nearest integer in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    // ln 2 in two parts, the first exact in few bits.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    let x = x.clamp(-87.0, 88.0);
    let rounded = x * LOG2_E + ROUNDER;
    let twos = rounded - ROUNDER;
    let rest = x - twos * LN_2[0] - twos * LN_2[1];
    let mut series = 1.0 / 5040.0;
    for factorial in [720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        series = series * rest + 1.0 / factorial;
    }
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

/// Replaces each value v by exp(v − top) and gives their sum.
#[inline(always)]
pub fn exponentiate<S: Simd>(simd: S, values: &mut [f32], top: f32) -> f32 {
    for value in values.iter_mut() {
        *value = exp(*value - top);
    }
    let (vectors, tail) = S::as_simd_f32s(values);
    let mut sum = simd.partial_load_f32s(tail);
    for &vector in vectors {
        sum = simd.add_f32s(sum, vector);
    }
    simd.reduce_sum_f32s(sum)
}

#[inline(always)]
pub fn max<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let (vectors, tail) = S::as_simd_f32s(values);
    let mut top = simd.splat_f32s(f32::NEG_INFINITY);
    for &vector in vectors {
        top = simd.max_f32s(top, vector);
    }
    tail.iter().copied().fold(simd.reduce_max_f32s(top), f32::max)
}

#[inline(always)]
pub fn sum_of_squares<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let (vectors, tail) = S::as_simd_f32s(values);
    let tail = simd.partial_load_f32s(tail);
    let mut sum = simd.mul_f32s(tail, tail);
    for &vector in vectors {
        sum = simd.mul_add_e_f32s(vector, vector, sum);
    }
    simd.reduce_sum_f32s(sum)
}

#[cfg(test)]
mod tests {
    #[test]
    fn exp_matches_the_standard_library() {
        for step in -8600..8600 {
            let x = step as f32 / 100.0;
            assert!((f64::from(super::exp(x)) / f64::from(x).exp() - 1.0).abs() < 3e-7, "at {x}");
        }
        assert!(super::exp(f32::NEG_INFINITY) < 1e-37);
        assert!(super::exp(f32::NAN).is_nan());
    }
}
