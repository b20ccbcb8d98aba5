//! Attention straight from the shared pages.

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;
use spillway_prompt::ModelConfig;

use super::vector::{self, load, store};
use crate::inference::{Batch, PAGE};
use crate::rope;

/// Vectors of a value's channels that are summed together.
const VALUE_VECTORS: usize = 4;
/// Values are padded to this many channels, which suits every vector width.
const VALUE_STRIDE: usize = VALUE_VECTORS * 16;

pub struct KeyValueCache {
    config: ModelConfig,
    frequencies: Vec<f32>,
    /// For each page, block and key-value head: keys as [channel][token], so that one vector
    /// scores many tokens, then values as [token][channel].
    pages: Vec<Vec<f32>>,
    batch: Batch,
    rope_table: Vec<f32>,
}

impl KeyValueCache {
    pub fn new(config: &ModelConfig) -> Self {
        let (config, frequencies) = (config.clone(), rope::frequencies(config));
        Self {
            config,
            frequencies,
            pages: Vec::new(),
            batch: Batch::default(),
            rope_table: Vec::new(),
        }
    }

    fn value_stride(&self) -> usize {
        self.config.head_width.next_multiple_of(VALUE_STRIDE)
    }

    /// Where a head's keys start within a page.
    fn offset(&self, block: usize, kv_head: usize) -> usize {
        (block * self.config.kv_heads + kv_head)
            * PAGE
            * (self.config.head_width + self.value_stride())
    }

    pub fn page_bytes(&self) -> usize {
        self.offset(self.config.blocks, 0) * size_of::<f32>()
    }

    pub fn begin(&mut self, batch: Batch) {
        let floats = self.offset(self.config.blocks, 0);
        self.pages.resize_with(self.pages.len().max(batch.pages()), || vec![0.0; floats]);
        self.rope_table = rope::table(&self.frequencies, &batch.positions());
        self.batch = batch;
    }

    pub fn attend(
        &mut self,
        block: usize,
        qkv: &[f32],
        head_norms: Option<&[Vec<f32>; 2]>,
    ) -> Vec<f32> {
        let (queries, kv_heads) = (self.config.query_width(), self.config.kv_heads);
        let row = queries + 2 * self.config.kv_width();
        // All keys first: a token may attend to others that arrive in the same step.
        let mut key = vec![0.0; self.config.head_width];
        for (token, qkv) in qkv.chunks(row).enumerate() {
            self.keep(
                block,
                token,
                &qkv[queries..],
                head_norms.map(|norms| &norms[1][..]),
                &mut key,
            );
        }

        let (cache, group) = (&*self, queries / kv_heads);
        let mut attended = vec![0.0; qkv.len() / row * queries];
        attended.par_chunks_mut(group).enumerate().with_min_len(4).for_each_init(
            Scratch::default,
            |scratch, (index, output)| {
                let (token, kv_head) = (index / kv_heads, index % kv_heads);
                scratch.queries.clear();
                scratch.queries.extend(&qkv[token * row + kv_head * group..][..group]);
                for query in scratch.queries.chunks_mut(cache.config.head_width) {
                    cache.norm_and_rotate(query, token, head_norms.map(|norms| &norms[0][..]));
                }
                let offset = cache.offset(block, kv_head);
                Arch::new().dispatch(Group { cache, token, offset, scratch, output });
            },
        );
        attended
    }

    fn keep(
        &mut self,
        block: usize,
        token: usize,
        kv: &[f32],
        norm: Option<&[f32]>,
        key: &mut [f32],
    ) {
        let (width, stride) = (self.config.head_width, self.value_stride());
        let slot = self.batch.places[token].slot as usize;
        let (keys, values) = kv.split_at(kv.len() / 2);
        for (kv_head, (raw_key, value)) in keys.chunks(width).zip(values.chunks(width)).enumerate()
        {
            key.copy_from_slice(raw_key);
            self.norm_and_rotate(key, token, norm);
            let offset = self.offset(block, kv_head);
            let (keys, values) = self.pages[slot / PAGE][offset..].split_at_mut(width * PAGE);
            for (channel, &number) in keys.chunks_exact_mut(PAGE).zip(&*key) {
                channel[slot % PAGE] = number;
            }
            values[slot % PAGE * stride..][..width].copy_from_slice(value);
        }
    }

    fn norm_and_rotate(&self, head: &mut [f32], token: usize, norm: Option<&[f32]>) {
        let width = head.len();
        if let Some(weight) = norm {
            let mean_square = head.iter().map(|x| x * x).sum::<f32>() / width as f32;
            let scale = (mean_square + self.config.norm_eps).sqrt().recip();
            head.iter_mut().zip(weight).for_each(|(x, weight)| *x = *x * scale * weight);
        }
        let (cos, sin) = self.rope_table[token * width..][..width].split_at(width / 2);
        let (first, second) = head.split_at_mut(width / 2);
        for (((a, b), cos), sin) in first.iter_mut().zip(second).zip(cos).zip(sin) {
            (*a, *b) = (*a * cos - *b * sin, *b * cos + *a * sin);
        }
    }
}

#[derive(Default)]
struct Scratch {
    queries: Vec<f32>,
    scores: Vec<f32>,
}

/// One token's query heads that share a key-value head.
struct Group<'a> {
    cache: &'a KeyValueCache,
    token: usize,
    offset: usize,
    scratch: &'a mut Scratch,
    output: &'a mut [f32],
}

impl WithSimd for Group<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let heads = self.output.len() / self.cache.config.head_width;
        for first in (0..heads).step_by(4) {
            match heads - first {
                1 => self.attend::<S, 1>(simd, first),
                2 => self.attend::<S, 2>(simd, first),
                3 => self.attend::<S, 3>(simd, first),
                _ => self.attend::<S, 4>(simd, first),
            }
        }
    }
}

impl Group<'_> {
    /// Takes `HEADS` heads through the pages together, so that each key and value is loaded once.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant bounds keep the sums in registers")]
    fn attend<S: Simd, const HEADS: usize>(&mut self, simd: S, first_head: usize) {
        let (cache, Scratch { queries, scores }) = (self.cache, &mut *self.scratch);
        let (width, stride, lanes) = (cache.config.head_width, cache.value_stride(), S::F32_LANES);
        let queries: [&[[f32; 2]]; HEADS] = std::array::from_fn(|head| {
            &queries[(first_head + head) * width..].as_chunks().0[..width / 2]
        });
        let length = cache.batch.places[self.token].position as usize + 1;
        // A page writes whole vectors; the next page overwrites what was past its end.
        let row = length + PAGE;
        scores.resize(HEADS * row, 0.0);

        let (zero, scale) = (simd.splat_f32s(0.0), simd.splat_f32s((width as f32).sqrt().recip()));
        let mut seen = 0;
        for span in cache.batch.visible(self.token) {
            let keys: &[[f32; 2 * PAGE]] =
                cache.pages[span.page as usize][self.offset..].as_chunks().0;
            let keys = &keys[..width / 2];
            for lane in (0..(span.count as usize).min(PAGE)).step_by(lanes) {
                let mut sums = [[zero; 2]; HEADS];
                for pair in 0..width / 2 {
                    for odd in 0..2 {
                        let key = load::<S>(&keys[pair][odd * PAGE + lane..]);
                        for head in 0..HEADS {
                            let query = simd.splat_f32s(queries[head][pair][odd]);
                            sums[head][odd] = simd.mul_add_e_f32s(query, key, sums[head][odd]);
                        }
                    }
                }
                for head in 0..HEADS {
                    let score = simd.mul_f32s(simd.add_f32s(sums[head][0], sums[head][1]), scale);
                    store::<S>(&mut scores[head * row + seen + lane..], score);
                }
            }
            seen += span.count as usize;
        }

        let mut totals = [0.0; HEADS];
        for head in 0..HEADS {
            scores[head * row + length..][..PAGE].fill(f32::NEG_INFINITY);
            let scores = &mut scores[head * row..][..length.next_multiple_of(PAGE)];
            totals[head] = vector::exponentiate(simd, scores, vector::max(simd, scores));
        }

        let shares: [&[f32]; HEADS] = std::array::from_fn(|head| &scores[head * row..][..length]);
        for channel in (0..width).step_by(VALUE_VECTORS * lanes) {
            let (mut sums, mut seen) = ([[zero; VALUE_VECTORS]; HEADS], 0);
            for span in cache.batch.visible(self.token) {
                let values = &cache.pages[span.page as usize][self.offset + width * PAGE..];
                for token in 0..span.count as usize {
                    let value = &values[token * stride + channel..][..VALUE_VECTORS * lanes];
                    for head in 0..HEADS {
                        let share = simd.splat_f32s(shares[head][seen + token]);
                        for part in 0..VALUE_VECTORS {
                            let sum = &mut sums[head][part];
                            *sum =
                                simd.mul_add_e_f32s(share, load::<S>(&value[part * lanes..]), *sum);
                        }
                    }
                }
                seen += span.count as usize;
            }
            for head in 0..HEADS {
                let output = &mut self.output[(first_head + head) * width..][..width];
                for part in 0..VALUE_VECTORS {
                    let start = width.min(channel + part * lanes);
                    let mean = simd.div_f32s(sums[head][part], simd.splat_f32s(totals[head]));
                    vector::add_onto(simd, &mut output[start..], mean);
                }
            }
        }
    }
}
