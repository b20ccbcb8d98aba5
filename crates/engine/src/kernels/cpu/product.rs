//! x · Wᵀ with W packed once. General libraries repack W on every call, which costs more than
//! the product itself when only a few dozen tokens are in flight.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use candle_core::{DType, Device, Result, Tensor, bail};
use half::bf16;
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::vector::{add_onto, load};
use super::{overwrite, read};

/// Output columns that are stored together.
const PANEL: usize = 64;
/// Rows of x whose sums are held in registers together.
const TILE_ROWS: usize = 6;
/// Rows of x in one thread's task.
const TASK_ROWS: usize = 16 * TILE_ROWS;

/// One input channel's weights for a panel's columns.
trait Line: Copy + Send + Sync {
    type Value: Copy + Default + Sync;

    fn pack(columns: [Self::Value; PANEL]) -> Self;
    fn column(&self, column: usize) -> Self::Value;
    /// One vector of weights from column `first`, which is under 32, and one from `first + 32`.
    fn vectors<S: Simd>(&self, simd: S, first: usize) -> [S::f32s; 2];
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct WideLine([f32; PANEL]);

impl Line for WideLine {
    type Value = f32;

    fn pack(columns: [f32; PANEL]) -> Self {
        Self(columns)
    }

    fn column(&self, column: usize) -> f32 {
        self.0[column]
    }

    #[inline(always)]
    fn vectors<S: Simd>(&self, _: S, first: usize) -> [S::f32s; 2] {
        [load::<S>(&self.0[first..]), load::<S>(&self.0[first + PANEL / 2..])]
    }
}

/// Two bf16 weights to a word. A shift or a mask widens either to f32 exactly.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct NarrowLine([u32; PANEL / 2]);

impl Line for NarrowLine {
    type Value = bf16;

    fn pack(columns: [bf16; PANEL]) -> Self {
        let bits = |column: usize| u32::from(columns[column].to_bits());
        Self(std::array::from_fn(|word| bits(word) | bits(word + PANEL / 2) << 16))
    }

    fn column(&self, column: usize) -> bf16 {
        bf16::from_bits((self.0[column % (PANEL / 2)] >> (column / (PANEL / 2) * 16)) as u16)
    }

    #[inline(always)]
    fn vectors<S: Simd>(&self, simd: S, first: usize) -> [S::f32s; 2] {
        let words = simd.transmute_u32s_f32s(load::<S>(bytemuck::cast_slice(&self.0[first..])));
        let low = simd.wrapping_dyn_shl_u32s(words, simd.splat_u32s(16));
        let high = simd.and_u32s(words, simd.splat_u32s(0xffff_0000));
        [simd.transmute_f32s_u32s(low), simd.transmute_f32s_u32s(high)]
    }
}

enum Lines {
    Wide(Vec<WideLine>),
    Narrow(Vec<NarrowLine>),
}

pub struct Packed {
    outputs: usize,
    inputs: usize,
    /// Panel after panel, each a line per input channel.
    lines: Lines,
    transposed: OnceLock<Arc<Packed>>,
}

impl Packed {
    pub fn new(weight: &Tensor) -> Result<Self> {
        let (outputs, inputs) = weight.dims2()?;
        let lines = match weight.dtype() {
            DType::BF16 => {
                Lines::Narrow(read(weight, |w| pack(outputs, inputs, |o, i| w[o * inputs + i]))?)
            }
            _ => Lines::Wide(read(weight, |w| pack(outputs, inputs, |o, i| w[o * inputs + i]))?),
        };
        Ok(Self { outputs, inputs, lines, transposed: OnceLock::new() })
    }

    /// Packed on first use, since only gradients need it.
    pub fn transposed(&self) -> &Arc<Self> {
        fn transpose<L: Line>(lines: &[L], outputs: usize, inputs: usize) -> Vec<L> {
            pack(inputs, outputs, |i, o| lines[o / PANEL * inputs + i].column(o % PANEL))
        }
        self.transposed.get_or_init(|| {
            let Self { outputs, inputs, .. } = *self;
            let lines = match &self.lines {
                Lines::Wide(lines) => Lines::Wide(transpose(lines, outputs, inputs)),
                Lines::Narrow(lines) => Lines::Narrow(transpose(lines, outputs, inputs)),
            };
            Arc::new(Self { outputs: inputs, inputs: outputs, lines, transposed: OnceLock::new() })
        })
    }

    /// x · Wᵀ, added onto `sum` in place if there is one.
    pub fn multiply(&self, x: &Tensor, sum: Option<Tensor>) -> Result<Tensor> {
        self.multiply_with(Arch::new(), x, sum)
    }

    fn multiply_with(&self, arch: Arch, x: &Tensor, sum: Option<Tensor>) -> Result<Tensor> {
        let (rows, inputs) = x.dims2()?;
        let sum = match sum {
            Some(sum) => sum,
            None => Tensor::zeros((rows, self.outputs), DType::F32, &Device::Cpu)?,
        };
        if inputs != self.inputs || sum.dims() != [rows, self.outputs] {
            bail!("cannot multiply {:?} by [{}, {}]", x.dims(), self.inputs, self.outputs);
        }
        read(x, |x| {
            overwrite(&sum, |sum| match &self.lines {
                Lines::Wide(lines) => add_product(arch, x, lines, inputs, sum),
                Lines::Narrow(lines) => add_product(arch, x, lines, inputs, sum),
            })
        })??;
        Ok(sum)
    }
}

fn pack<L: Line>(
    outputs: usize,
    inputs: usize,
    weight: impl Fn(usize, usize) -> L::Value + Sync,
) -> Vec<L> {
    let line = |index: usize| {
        let (first, input) = (index / inputs * PANEL, index % inputs);
        L::pack(std::array::from_fn(|column| match first + column {
            output if output < outputs => weight(output, input),
            _ => L::Value::default(),
        }))
    };
    (0..outputs.div_ceil(PANEL) * inputs).into_par_iter().with_min_len(1024).map(line).collect()
}

/// The output, shared by tasks that each write their own rectangle of it.
#[derive(Clone, Copy)]
struct Sums {
    start: *mut f32,
    width: usize,
}

// SAFETY: no two tasks write the same element.
unsafe impl Sync for Sums {}

fn add_product<L: Line>(arch: Arch, x: &[f32], lines: &[L], inputs: usize, sum: &mut [f32]) {
    let rows = x.len() / inputs;
    let sums = &Sums { start: sum.as_mut_ptr(), width: sum.len() / rows.max(1) };
    // Even shares, so that the last task is not left with a sliver.
    let row_tasks = rows.div_ceil(TASK_ROWS).max(1);
    let task_rows = rows.div_ceil(row_tasks).next_multiple_of(TILE_ROWS);
    let panels = lines.len() / inputs;
    (0..panels * row_tasks).into_par_iter().with_min_len(128 / inputs + 1).for_each(|task| {
        let (panel, first_row) = (task / row_tasks, task % row_tasks * task_rows);
        let rows = first_row..rows.min(first_row + task_rows);
        let lines = &lines[panel * inputs..][..inputs];
        arch.dispatch(Task { x, lines, rows, first_column: panel * PANEL, sums: *sums });
    });
}

struct Task<'a, L> {
    x: &'a [f32],
    lines: &'a [L],
    rows: std::ops::Range<usize>,
    first_column: usize,
    sums: Sums,
}

impl<L: Line> WithSimd for Task<'_, L> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if S::REGISTER_COUNT >= 32 { self.tiles::<S, 2>(simd) } else { self.tiles::<S, 1>(simd) }
    }
}

impl<L: Line> Task<'_, L> {
    /// Each tile is `PAIRS` pairs of vectors wide.
    #[inline(always)]
    fn tiles<S: Simd, const PAIRS: usize>(&self, simd: S) {
        for row in self.rows.clone().step_by(TILE_ROWS) {
            for first in (0..PANEL / 2).step_by(PAIRS * S::F32_LANES) {
                match self.rows.end - row {
                    1 => self.tile::<S, 1, PAIRS>(simd, row, first),
                    2 => self.tile::<S, 2, PAIRS>(simd, row, first),
                    3 => self.tile::<S, 3, PAIRS>(simd, row, first),
                    4 => self.tile::<S, 4, PAIRS>(simd, row, first),
                    5 => self.tile::<S, 5, PAIRS>(simd, row, first),
                    _ => self.tile::<S, TILE_ROWS, PAIRS>(simd, row, first),
                }
            }
        }
    }

    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant bounds keep the sums in registers")]
    fn tile<S: Simd, const ROWS: usize, const PAIRS: usize>(
        &self,
        simd: S,
        first_row: usize,
        first: usize,
    ) {
        let inputs = self.lines.len();
        let x: [&[f32]; ROWS] =
            std::array::from_fn(|row| &self.x[(first_row + row) * inputs..][..inputs]);
        let mut sums = [[[simd.splat_f32s(0.0); 2]; PAIRS]; ROWS];
        // While this panel is multiplied from cache, the tiles fetch the next in turn.
        let tile = (first_row - self.rows.start) / TILE_ROWS;
        let ahead = self.lines.as_ptr_range().end.cast::<[u8; 64]>().wrapping_add(tile * inputs);
        let lines_to_fetch = size_of::<L>() / 64;
        let ahead = if tile < lines_to_fetch { ahead } else { self.lines.as_ptr().cast() };
        for input in 0..inputs {
            prefetch(ahead.wrapping_add(input));
            let mut weights = [[simd.splat_f32s(0.0); 2]; PAIRS];
            for pair in 0..PAIRS {
                weights[pair] = self.lines[input].vectors(simd, first + pair * S::F32_LANES);
            }
            for row in 0..ROWS {
                let x = simd.splat_f32s(x[row][input]);
                for pair in 0..PAIRS {
                    for half in 0..2 {
                        let sum = &mut sums[row][pair][half];
                        *sum = simd.mul_add_e_f32s(x, weights[pair][half], *sum);
                    }
                }
            }
        }

        let columns = PANEL.min(self.sums.width - self.first_column);
        for row in 0..ROWS {
            let offset = (first_row + row) * self.sums.width + self.first_column;
            // SAFETY: this row's part of the panel lies in the output and belongs to this task.
            let output =
                unsafe { std::slice::from_raw_parts_mut(self.sums.start.add(offset), columns) };
            for pair in 0..PAIRS {
                for half in 0..2 {
                    let column = first + pair * S::F32_LANES + half * PANEL / 2;
                    add_onto(simd, &mut output[column.min(columns)..], sums[row][pair][half]);
                }
            }
        }
    }
}

#[inline(always)]
fn prefetch(_line: *const [u8; 64]) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is only a hint, and cannot fault at any address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_line.cast());
    }
}

/// Floating-point operations a second that this machine reaches in a large product.
pub fn measure_flops() -> Result<f64> {
    let (rows, inputs, outputs) = (384, 1024, 2048);
    let weight = Packed::new(&Tensor::rand(-1f32, 1.0, (outputs, inputs), &Device::Cpu)?)?;
    let x = Tensor::rand(-1f32, 1.0, (rows, inputs), &Device::Cpu)?;
    let mut best = f64::INFINITY;
    for _ in 0..5 {
        let start = Instant::now();
        weight.multiply(&x, None)?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    Ok((2 * rows * inputs * outputs) as f64 / best)
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn every_instruction_set_matches_candle_at_odd_shapes() -> Result<()> {
        let mut arches = vec![Arch::Scalar, Arch::new()];
        #[cfg(target_arch = "x86_64")]
        arches.extend(pulp::x86::V3::try_new().map(Arch::V3));
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for case in 0..60 {
            let [rows, inputs, outputs] = [210, 70, 150].map(|most| rng.random_range(1..most));
            // Small integers, so that every order of summing is exact.
            let mut random = |rows: usize, columns: usize| {
                let values = (0..rows * columns).map(|_| rng.random_range(-9..10) as f32).collect();
                Tensor::from_vec(values, (rows, columns), &Device::Cpu)
            };
            let (x, weight, sum) =
                (random(rows, inputs)?, random(outputs, inputs)?, random(rows, outputs)?);
            let packed = Packed::new(&weight.to_dtype([DType::F32, DType::BF16][case % 2])?)?;
            let forward = (x.matmul(&weight.t()?)? + &sum)?.to_vec2::<f32>()?;
            let backward = sum.matmul(&weight)?.to_vec2::<f32>()?;
            for &arch in &arches {
                assert_eq!(
                    packed.multiply_with(arch, &x, Some(sum.copy()?))?.to_vec2::<f32>()?,
                    forward
                );
                assert_eq!(
                    packed.transposed().multiply_with(arch, &sum, None)?.to_vec2::<f32>()?,
                    backward
                );
            }
        }
        Ok(())
    }
}
