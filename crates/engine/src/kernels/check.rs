//! Runs each fast kernel beside its plain twin, on random data of the model's shapes. The twin
//! runs on the CPU, so that a GPU need not compile kernels that serve only this check.

use anyhow::{Result, ensure};
use candle_core::{DType, Device, Tensor};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{
    Differentiable, Kernels, Matrix, Output, Plain, Pullback, Tree, Wanted, cached, differentiable,
};
use crate::decoder::Decoder;
use crate::inference::{Batch, Pages};

pub fn check_inference(decoder: &Decoder) -> Result<()> {
    let Decoder { config, device, operand, .. } = decoder;
    let (mut pages, mut batch) = (Pages::default(), Batch::default());
    for sequence in sequences() {
        let mut path = pages.share(&sequence);
        let shared = path.len();
        batch.extend(&mut pages, &mut path, &sequence[shared..]);
    }
    let mut trial = Trial::new(decoder);
    let mut plain = Plain::new(config, &trial.tree, &Device::Cpu)?;
    let mut fast = cached(decoder, pages.in_use())?;
    fast.begin(batch)?;
    let sent = |tensor: &Tensor| tensor.to_device(device);
    let sent_as = |dtype: DType, tensor: &Tensor| tensor.to_dtype(dtype)?.to_device(device);

    let qkv = trial.per_token(config.query_width() + 2 * config.kv_width())?;
    let found = fast.attend(0, &sent(&qkv)?, head_norms(decoder, device)?.as_ref())?;
    let expected = plain.attend(0, &qkv, head_norms(decoder, &Device::Cpu)?.as_ref())?;
    trial.agree("attention", &found, &expected)?;

    let (x, weight) = (trial.per_token(config.width)?, trial.random(1, config.width)?.squeeze(0)?);
    trial.agree("norm", &fast.norm(&sent(&x)?, &sent(&weight)?)?, &plain.norm(&x, &weight)?)?;
    trial.agree("repeat", &fast.repeat(&sent(&weight)?, 3)?, &plain.repeat(&weight, 3)?)?;
    let found = fast.select(&sent_as(*operand, &x)?, &[7, 0, 7])?;
    trial.agree("selection", &found, &plain.select(&x, &[7, 0, 7])?)?;

    let gate_up = trial.per_token(2 * config.mlp_width)?;
    trial.agree(
        "SwiGLU",
        &fast.swiglu(&sent_as(*operand, &gate_up)?)?,
        &plain.swiglu(&gate_up)?,
    )?;

    let (weight, sum) = (trial.random(100, config.width)?, trial.per_token(100)?);
    let expected = (x.matmul(&weight.t()?)? + &sum)?;
    let stored = Matrix::frozen(&sent_as(decoder.embeddings.dtype(), &weight)?)?;
    let found = fast.multiply(&sent_as(*operand, &x)?, &stored, Output::AddTo(sent(&sum)?))?;
    trial.agree("product", &found, &expected)?;

    let logits = (trial.random(1, config.vocabulary)? * 8.0)?;
    let summary = fast.summarise(&sent(&logits)?, &[1])?.remove(0);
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

/// A kernel with its pullback, on the device of its input.
type Reversible<'a> = &'a dyn Fn(&dyn Differentiable, &Tensor) -> Result<(Tensor, Pullback)>;

pub fn check_training(decoder: &Decoder) -> Result<()> {
    let Decoder { config, device, .. } = decoder;
    if decoder.operand == DType::F32 {
        // Training in f32 runs on the plain kernels themselves.
        return Ok(());
    }
    let mut trial = Trial::new(decoder);
    let plain = Plain::new(config, &trial.tree, &Device::Cpu)?;
    let fast = differentiable(decoder, &trial.tree)?;
    let sent = |tensor: &Tensor| tensor.to_device(device);
    let operand = |tensor: &Tensor| tensor.to_dtype(fast.operand())?.to_device(device);

    let weight = trial.random(1, config.width)?.squeeze(0)?;
    let kernels: [(_, _, Reversible); 3] = [
        ("attention", config.query_width() + 2 * config.kv_width(), &|kernels, qkv| {
            Ok(kernels.attend_with_pullback(qkv, head_norms(decoder, qkv.device())?.as_ref())?)
        }),
        ("norm", config.width, &|kernels, stream| {
            Ok(kernels.norm_with_pullback(stream, &weight.to_device(stream.device())?)?)
        }),
        ("SwiGLU", 2 * config.mlp_width, &|kernels, gate_up| {
            Ok(kernels.swiglu_with_pullback(&gate_up.to_dtype(kernels.operand())?)?)
        }),
    ];
    for (name, width, kernel) in kernels {
        let input = trial.per_token(width)?;
        let (found, fast_back) = kernel(&*fast, &sent(&input)?)?;
        let (expected, plain_back) = kernel(&plain, &input)?;
        trial.agree(name, &found, &expected)?;
        // Partly along the output, since a norm's gradient has a term that only sees that part.
        let gradient = (trial.per_token(expected.dim(1)?)? + expected)?;
        let found = fast_back(&operand(&gradient)?)?;
        trial.agree(&format!("{name} gradient"), &found, &plain_back(&gradient)?)?;
    }

    let (x, gradient) = (trial.per_token(config.width)?, trial.per_token(24)?);
    let by_output = Matrix::Dense(operand(&gradient)?.t()?);
    let found = fast.multiply(&operand(&x)?.t()?, &by_output, Output::F32)?;
    trial.agree("transposed product", &found, &x.t()?.matmul(&gradient)?)?;

    let logits = (trial.random(2, config.vocabulary)? * 4.0)?;
    let base = (trial.random(2, config.vocabulary)? * 2.0)?;
    for [there, here] in [[Wanted::Tokens(&[1, 0]); 2], [&sent(&base)?, &base].map(Wanted::Logits)]
    {
        let [found, found_slope] = fast.divergence(&sent(&logits)?, there, 0.5)?;
        let [expected, expected_slope] = plain.divergence(&logits, here, 0.5)?;
        trial.agree("loss", &found, &expected)?;
        trial.agree("loss gradient", &found_slope, &expected_slope)?;
    }
    Ok(())
}

/// Two that part in the middle of a page, and one on its own.
fn sequences() -> [Vec<u32>; 3] {
    [(0..40).collect(), (0..21).chain(50..80).collect(), vec![9]]
}

fn head_norms(decoder: &Decoder, device: &Device) -> Result<Option<[Tensor; 2]>> {
    Ok(match decoder.blocks.first().and_then(|block| block.head_norms.as_ref()) {
        Some([queries, keys]) => Some([queries.to_device(device)?, keys.to_device(device)?]),
        None => None,
    })
}

struct Trial {
    tolerance: f32,
    tree: Tree,
    rng: ChaCha8Rng,
}

impl Trial {
    fn new(decoder: &Decoder) -> Self {
        let mut tree = Tree::default();
        for sequence in sequences() {
            tree.insert(&sequence);
        }
        let tolerance = if decoder.operand == DType::BF16 { 2e-2 } else { 1e-4 };
        Self { tolerance, tree, rng: ChaCha8Rng::seed_from_u64(0) }
    }

    /// Values that bf16 holds exactly, so that both sides start from the same numbers.
    fn random(&mut self, rows: usize, columns: usize) -> Result<Tensor> {
        let values = (0..rows * columns).map(|_| f32::from(self.rng.random::<i8>()) / 64.0);
        Ok(Tensor::from_vec(values.collect(), (rows, columns), &Device::Cpu)?)
    }

    fn per_token(&mut self, columns: usize) -> Result<Tensor> {
        self.random(self.tree.tokens.len(), columns)
    }

    fn agree(&self, kernel: &str, fast: &Tensor, plain: &Tensor) -> Result<()> {
        let size = |tensor: &Tensor| tensor.sqr()?.sum_all()?.sqrt()?.to_scalar::<f32>();
        let error =
            size(&(fast.to_device(&Device::Cpu)?.to_dtype(DType::F32)? - plain)?)? / size(plain)?;
        ensure!(
            error < self.tolerance,
            "the fast {kernel} kernel is wrong on this machine: error {error:e}"
        );
        Ok(())
    }
}
