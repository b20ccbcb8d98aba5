//! Attention over a paged cache, and the read-out.

use candle_core::{DType, Result, Tensor, bail};
use spillway_prompt::ModelConfig;

use super::driver::{self, address};
use super::program::{Program, THREADS, rows};
use super::{Attention, CudaKernels, norm_addresses};
use crate::decoder::Decoder;
use crate::inference::{Batch, PAGE};
use crate::kernels::{Cached, Summary};

/// Memory left free for a step's intermediate results.
const WORKSPACE_BYTES: usize = 4 << 30;

pub struct Paged {
    pages: usize,
    /// Each block's keys and values.
    tiles: Vec<Tensor>,
    /// The batch's places and spans.
    batch: Option<[Tensor; 2]>,
}

pub fn cached(decoder: &Decoder, pages: usize) -> Result<CudaKernels<Paged>> {
    let Decoder { config, device, operand, .. } = decoder;
    let program =
        Program::new(decoder, include_str!("inference.cu"), &["keep", "attend", "summarise"])?;
    let per_page = 2 * PAGE * config.kv_width();
    let free = driver::free_memory(&program.cuda)?;
    let room = free - WORKSPACE_BYTES.min(free / 2);
    let pages = pages.min(room / (config.blocks * per_page * operand.size_in_bytes())).max(1);
    // Zeroed, because masked values are still multiplied, by zero.
    let tiles = (0..config.blocks).map(|_| Tensor::zeros((pages, per_page), *operand, device));
    let attention = Paged { pages, tiles: tiles.collect::<Result<_>>()?, batch: None };
    Ok(CudaKernels { program, attention })
}

impl Attention for Paged {
    fn attend(
        &self,
        program: &Program,
        block: usize,
        qkv: &Tensor,
        head_norms: Option<&[Tensor; 2]>,
    ) -> Result<Tensor> {
        let ModelConfig { heads, kv_heads, head_width, .. } = program.config;
        let tokens = rows(qkv, (heads + 2 * kv_heads) * head_width, DType::F32)?;
        let Some([places, spans]) =
            self.batch.as_ref().filter(|[places, _]| places.dims()[0] == tokens)
        else {
            bail!("these tokens are not the batch that was begun");
        };
        let [query_norm, key_norm] = norm_addresses(head_norms)?;
        let (queries, attended) = (
            program.blank(tokens, heads * head_width, program.operand)?,
            program.blank(tokens, heads * head_width, program.operand)?,
        );
        let (places, tiles) = (address(places)?, address(&self.tiles[block])?);
        let to_keep = [
            address(qkv)?,
            places,
            address(&program.frequencies)?,
            query_norm,
            key_norm,
            address(&queries)?,
            tiles,
        ];
        let to_attend = [address(&queries)?, places, address(spans)?, tiles, address(&attended)?];
        let head_blocks = (heads + 2 * kv_heads).div_ceil(THREADS / 32);
        // SAFETY: `rows` checked the input, and `begin` that every page of the batch exists.
        unsafe {
            program.launch("keep", [tokens, head_blocks], THREADS, &to_keep)?;
            program.launch("attend", [tokens, kv_heads], THREADS, &to_attend)?;
        }
        Ok(attended)
    }
}

impl Cached for CudaKernels<Paged> {
    /// A little under the truth, since the scheduler cannot foresee every branch.
    fn capacity(&self) -> usize {
        self.attention.pages - self.attention.pages / 20
    }

    fn begin(&mut self, batch: Batch) -> Result<()> {
        if batch.pages() > self.attention.pages {
            bail!("the GPU has too little free memory for these prompts and answers");
        }
        let places =
            batch.places.iter().flat_map(|p| [p.position, p.slot, p.first_span, p.earlier_spans]);
        let spans = batch.spans.iter().flat_map(|span| [span.page, span.count]);
        self.attention.batch = Some([
            Tensor::from_vec(places.collect(), ((), 4), &self.program.device)?,
            Tensor::from_vec(spans.collect(), ((), 2), &self.program.device)?,
        ]);
        Ok(())
    }

    fn summarise(&self, logits: &Tensor, picks: &[u32]) -> Result<Vec<Summary>> {
        let count = rows(logits, self.program.config.vocabulary, DType::F32)?;
        let per_row = picks.len() / count;
        let (picks, summaries) = (
            Tensor::new(picks, &self.program.device)?,
            self.program.blank(count, 2 + per_row, DType::F32)?,
        );
        let arguments = [address(logits)?, address(&picks)?, per_row as u64, address(&summaries)?];
        // SAFETY: `rows` checked the logits, and each sequence checked its ids when it was made.
        unsafe { self.program.launch("summarise", [count, 1], 1024, &arguments) }?;
        let summary = |row: Vec<f32>| Summary {
            argmax: row[0] as u32,
            log_z: row[1],
            picked: row[2..].to_vec(),
        };
        Ok(summaries.to_vec2()?.into_iter().map(summary).collect())
    }
}
