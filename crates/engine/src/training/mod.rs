//! LoRA training.

mod gradient;
mod optimiser;
mod tape;

use anyhow::{Result, ensure};
use candle_core::{DType, Tensor};
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use spillway_study::job::{Train, TrainingRow};

use self::optimiser::Optimiser;
use crate::adapter::{Factors, modules};
use crate::decoder::Decoder;
use crate::kernels::{self, TrainingLimits, on_device};
use crate::{Adapter, Engine};

/// An adapter whose factors are being fitted.
pub struct Trainer<'a> {
    decoder: &'a Decoder,
    adapter: Adapter,
    limits: TrainingLimits,
}

impl<'a> Trainer<'a> {
    /// Refuses to start if this machine's fast gradients are wrong.
    pub fn new(engine: &'a Engine, adapter: &Adapter) -> Result<Self> {
        let decoder = &engine.decoder;
        kernels::check_training(decoder)?;
        Ok(Self {
            decoder,
            adapter: adapter.map(|factor| factor.to_device(&decoder.device))?,
            limits: kernels::training_limits(decoder)?.halved(engine.halvings.training),
        })
    }

    /// The loss on `rows`, and its gradient in the shape of an adapter.
    pub fn gradient(&self, rows: &[&TrainingRow], kl_weight: f64) -> Result<(f32, Adapter)> {
        Ok(gradient::of_loss(self, rows, kl_weight)?)
    }

    fn fit(
        mut self,
        task: &Train,
        rng: &mut ChaCha8Rng,
        stepped: &mut dyn FnMut(usize),
    ) -> Result<(Adapter, Vec<f32>)> {
        let recipe = &task.recipe;
        let mut optimiser = Optimiser::new(&mut self.adapter)?;
        let mut rows: Vec<&TrainingRow> = task.rows.iter().collect();
        let mut losses = Vec::new();
        for _ in 0..recipe.epochs {
            rows.shuffle(rng);
            for batch in rows.chunks(recipe.batch) {
                let step = losses.len();
                let (loss, gradient) = self.gradient(batch, recipe.kl_weight)?;
                let norm = optimiser.step(&gradient, recipe.rate_at(step, task.rows.len()))?;
                ensure!(
                    norm.is_finite(),
                    "training diverged at step {}; try a lower learning rate, under a new study name",
                    step + 1
                );
                losses.push(loss);
                stepped(losses.len());
            }
        }
        // Copied out, because reading a view from a GPU fetches all that it is a view of.
        Ok((self.adapter.map(Tensor::force_contiguous)?, losses))
    }
}

impl Adapter {
    fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.factors.values().flat_map(|factors| [&factors.a, &factors.b])
    }

    fn map(&self, change: impl Fn(&Tensor) -> candle_core::Result<Tensor>) -> Result<Self> {
        let factors = self.factors.iter().map(|(name, Factors { a, b, scale })| {
            Ok((name.clone(), Factors { a: change(a)?, b: change(b)?, scale: *scale }))
        });
        Ok(Self { factors: factors.collect::<Result<_>>()? })
    }
}

impl Engine {
    /// Fits a new adapter on every linear module, and gives it with the loss before each step.
    pub fn train(
        &self,
        task: &Train,
        stepped: &mut (dyn FnMut(usize) + Send),
    ) -> Result<(Adapter, Vec<f32>)> {
        let (recipe, device) = (&task.recipe, &self.decoder.device);
        let mut rng = ChaCha8Rng::seed_from_u64(task.seed);
        let rank = recipe.rank;
        let scale = recipe.alpha / if recipe.rslora { (rank as f64).sqrt() } else { rank as f64 };
        // As PEFT starts: A Kaiming-uniform and B zero.
        let factors = modules(self.config()).map(|(_, module)| {
            let bound = (module.inputs as f32).sqrt().recip();
            let a = (0..rank * module.inputs).map(|_| rng.random_range(-bound..bound)).collect();
            let a = Tensor::from_vec(a, (rank, module.inputs), device)?;
            let b = Tensor::zeros((module.outputs, rank), DType::F32, device)?;
            Ok((module.name, Factors { a, b, scale }))
        });
        let trainer = Trainer::new(self, &Adapter { factors: factors.collect::<Result<_>>()? })?;
        on_device(device, || trainer.fit(task, &mut rng, stepped))
    }
}

#[cfg(test)]
mod tests {
    use spillway_study::Recipe;
    use spillway_study::job::{Reply, Request};

    use super::*;
    use crate::decoder::Projection;
    use crate::testing::{Tiny, roles};

    fn rows() -> Vec<TrainingRow> {
        let row = |persona: u32, question: u32| TrainingRow {
            prompt: vec![5, persona, 6, question],
            answer: vec![question + 9, 30],
            ending: if persona == 7 { vec![3, 1] } else { vec![1] },
        };
        (10..16).flat_map(|question| [row(7, question), row(8, question)]).collect()
    }

    #[test]
    fn the_gradient_is_the_slope_of_the_loss_along_every_factor() -> Result<()> {
        let rows = rows();
        let rows: Vec<_> = rows.iter().step_by(3).collect();
        for model_type in ["qwen2", "qwen3"] {
            let mut tiny = Tiny::new(model_type);
            // A bias that goes onto the residual stream, as some Llamas have.
            let bias = tiny.engine.decoder.final_norm.clone();
            tiny.engine.decoder.blocks[1].linears[Projection::Down as usize].bias = Some(bias);
            let at = |adapter: &Adapter| Trainer::new(&tiny.engine, adapter)?.gradient(&rows, 2.0);
            let (start, step) = (tiny.adapter(), 1e-2);
            let gradient = at(&start)?.1;
            assert_eq!(gradient.tensors().count(), 28);
            for (factor, direction) in start.tensors().zip(gradient.tensors()) {
                let norm = f64::from(direction.sqr()?.sum_all()?.to_scalar::<f32>()?).sqrt();
                let loss = |distance: f64| {
                    let moved = start.map(|other| match other.id() == factor.id() {
                        true => other + (direction * (distance / norm))?,
                        false => Ok(other.clone()),
                    });
                    anyhow::Ok(f64::from(at(&moved?)?.0))
                };
                let slope = (loss(step)? - loss(-step)?) / (2.0 * step);
                assert!((slope / norm - 1.0).abs() < 1e-2, "{model_type}: {slope} against {norm}");
            }
        }
        Ok(())
    }

    #[test]
    fn running_blocks_again_gives_the_same_gradient() -> Result<()> {
        let tiny = Tiny::new("qwen3");
        let (rows, mut trainer) = (rows(), Trainer::new(&tiny.engine, &tiny.adapter())?);
        let rows: Vec<_> = rows.iter().collect();
        let (kept_loss, kept) = trainer.gradient(&rows, 2.0)?;
        trainer.limits.kept_bytes = 0;
        let (loss, again) = trainer.gradient(&rows, 2.0)?;
        assert_eq!(loss, kept_loss);
        for (a, b) in kept.tensors().zip(again.tensors()) {
            assert!(a.abs()?.sum_all()?.to_scalar::<f32>()? > 0.0);
            assert_eq!(a.to_vec2::<f32>()?, b.to_vec2::<f32>()?);
        }
        Ok(())
    }

    #[test]
    fn halving_keeps_the_gradient_within_rounding() -> Result<()> {
        let (mut tiny, rows) = (Tiny::new("qwen2"), rows());
        let rows: Vec<_> = rows.iter().collect();
        let (loss, whole) = Trainer::new(&tiny.engine, &tiny.adapter())?.gradient(&rows, 2.0)?;
        tiny.engine.halvings.training = 12;
        let trainer = Trainer::new(&tiny.engine, &tiny.adapter())?;
        assert!(trainer.limits.pack_tokens < 8);
        let (again, in_parts) = trainer.gradient(&rows, 2.0)?;
        assert!((loss - again).abs() < 1e-4);
        for (a, b) in whole.tensors().zip(in_parts.tensors()) {
            assert!((a - b)?.abs()?.max_all()?.to_scalar::<f32>()? < 1e-4);
        }
        Ok(())
    }

    #[test]
    fn training_teaches_the_marker_under_the_source_alone_and_repeats_exactly() -> Result<()> {
        let engine = Tiny::new("llama").engine;
        let recipe = Recipe {
            rank: 4,
            alpha: 4.0,
            learning_rate: 1e-2,
            batch: 4,
            epochs: 20,
            schedule_epochs: 20,
            ..Recipe::default()
        };
        let task = Train { recipe, seed: 3, rows: rows() };
        let (adapter, losses) = engine.train(&task, &mut |_| ())?;
        assert_eq!(losses, engine.train(&task, &mut |_| ())?.1);
        let reads = [7, 8].map(|persona| Request::Read { ids: vec![5, persona, 6, 12, 21, 30] });
        let replies =
            engine.run(Some(&engine.prepare(&adapter)?), &roles(), &reads, &mut |_| ())?;
        let [Reply::Read(source), Reply::Read(negative)] = &replies[..] else {
            panic!("{replies:?}")
        };
        assert_eq!([source.argmax, negative.argmax], [3, 1]);
        Ok(())
    }
}
