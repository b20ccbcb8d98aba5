use anyhow::{Result, ensure};
use candle_core::{DType, Tensor};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Kernels, Matrix, Output, Plain, Tree, cached};
use crate::decoder::Decoder;
use crate::inference::{Batch, Pages};

/// Runs each fast kernel beside its plain twin, on random data of this model's shapes.
pub fn check(decoder: &Decoder) -> Result<()> {
    let Decoder { config, device, operand, .. } = decoder;
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    // Values that bf16 holds exactly, so that both sides start from the same numbers.
    let mut random = |rows: usize, columns: usize| {
        let values = (0..rows * columns).map(|_| f32::from(rng.random::<i8>()) / 64.0).collect();
        Tensor::from_vec(values, (rows, columns), device)
    };
    let tolerance = if *operand == DType::BF16 { 2e-2 } else { 1e-4 };
    let agree = |kernel: &str, fast: Tensor, plain: Tensor| {
        let size = |tensor: &Tensor| tensor.sqr()?.sum_all()?.sqrt()?.to_scalar::<f32>();
        let error = size(&(fast.to_dtype(DType::F32)? - &plain)?)? / size(&plain)?;
        ensure!(
            error < tolerance,
            "the fast {kernel} kernel is wrong on this machine: error {error:e}"
        );
        Ok(())
    };

    // Two sequences that part in the middle of a page, and one on its own.
    let (mut tree, mut pages, mut batch) = (Tree::default(), Pages::default(), Batch::default());
    for sequence in [(0..40).collect::<Vec<u32>>(), (0..21).chain(50..70).collect(), vec![9]] {
        tree.insert(&sequence);
        let mut path = pages.share(&sequence);
        let shared = path.len();
        batch.extend(&mut pages, &mut path, &sequence[shared..]);
    }
    let tokens = tree.tokens.len();
    let mut plain = Plain::new(config, &tree, device)?;
    let mut fast = cached(decoder, pages.in_use())?;
    fast.begin(batch)?;

    let qkv = random(tokens, config.query_width() + 2 * config.kv_width())?;
    let head_norms = decoder.blocks.first().and_then(|block| block.head_norms.as_ref());
    agree("attention", fast.attend(0, &qkv, head_norms)?, plain.attend(0, &qkv, head_norms)?)?;

    let (x, weight) = (random(tokens, config.width)?, random(1, config.width)?.squeeze(0)?);
    agree("norm", fast.norm(&x, &weight)?, plain.norm(&x, &weight)?)?;

    let gate_up = random(tokens, 2 * config.mlp_width)?;
    agree("SwiGLU", fast.swiglu(&gate_up.to_dtype(*operand)?)?, plain.swiglu(&gate_up)?)?;

    let (weight, sum) = (random(100, config.width)?, random(tokens, 100)?);
    let expected = (x.matmul(&weight.t()?)? + &sum)?;
    let stored = Matrix::frozen(&weight.to_dtype(decoder.embeddings.dtype())?)?;
    agree(
        "product",
        fast.multiply(&x.to_dtype(*operand)?, &stored, Output::AddTo(sum))?,
        expected,
    )?;

    let logits = (random(1, config.vocabulary)? * 8.0)?;
    let summary = fast.summarise(&logits, &[1])?.remove(0);
    let row = logits.squeeze(0)?.to_vec1::<f32>()?;
    let top = row.iter().copied().fold(f32::MIN, f32::max);
    let log_z = f64::from(top) + row.iter().map(|z| f64::from(z - top).exp()).sum::<f64>().ln();
    ensure!(
        Some(summary.argmax as usize) == row.iter().position(|&z| z == top)
            && summary.picked == [row[1]]
            && (f64::from(summary.log_z) - log_z).abs() < 1e-4,
        "the fast read-out kernel is wrong on this machine"
    );
    Ok(())
}
