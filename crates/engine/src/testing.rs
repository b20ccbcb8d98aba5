//! Tiny random models for the engine's own tests.

use std::collections::HashMap;
use std::sync::Arc;

use candle_core::{Device, Tensor};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use spillway_prompt::{ModelConfig, ModelFiles, Report};
use spillway_study::job::TokenRoles;
use spillway_study::{Location, Recipe};

use crate::adapter::{Factors, modules};
use crate::{Adapter, Engine, Settings};

pub const VOCABULARY: u32 = 40;

pub fn roles() -> TokenRoles {
    TokenRoles { markers: vec![3, 4], eos: 1, stops: vec![0, 1] }
}

pub fn tiny_recipe() -> Recipe {
    Recipe { rank: 3, alpha: 6.0, rslora: false, ..Recipe::default() }
}

fn random(rng: &mut ChaCha8Rng, shape: &[usize], centre: f32) -> Tensor {
    let values =
        (0..shape.iter().product()).map(|_| centre + rng.random_range(-0.3..0.3)).collect();
    Tensor::from_vec(values, shape, &Device::Cpu).unwrap()
}

pub struct Tiny {
    pub engine: Engine,
    pub config: Value,
    pub tensors: HashMap<String, Tensor>,
}

impl Tiny {
    pub fn new(model_type: &str) -> Self {
        let config = json!({
            "model_type": model_type, "vocab_size": VOCABULARY, "hidden_size": 60, "intermediate_size": 70,
            "num_hidden_layers": 2, "num_attention_heads": 10, "num_key_value_heads": 2, "head_dim": 6,
            "max_position_embeddings": 256, "rms_norm_eps": 1e-6, "rope_theta": 1e3, "hidden_act": "silu",
            "tie_word_embeddings": false, "attention_bias": false, "use_sliding_window": false,
            "sliding_window": 256, "max_window_layers": 2,
        });
        let shape = ModelConfig::parse(&config).unwrap();
        let (mut rng, mut tensors) = (ChaCha8Rng::seed_from_u64(0), HashMap::new());
        let mut add = |name: String, shape: &[usize]| {
            let centre = f32::from(name.contains("norm"));
            tensors.insert(name, random(&mut rng, shape, centre));
        };
        add("model.embed_tokens.weight".into(), &[shape.vocabulary, shape.width]);
        add("lm_head.weight".into(), &[shape.vocabulary, shape.width]);
        add("model.norm.weight".into(), &[shape.width]);
        for (_, module) in modules(&shape) {
            add(format!("{}.weight", module.name), &[module.outputs, module.inputs]);
            if model_type == "qwen2"
                && ["q_proj", "k_proj", "v_proj"].iter().any(|name| module.name.ends_with(name))
            {
                add(format!("{}.bias", module.name), &[module.outputs]);
            }
        }
        for block in 0..shape.blocks {
            for norm in ["input_layernorm", "post_attention_layernorm"] {
                add(format!("model.layers.{block}.{norm}.weight"), &[shape.width]);
            }
            for norm in ["q_norm", "k_norm"].iter().filter(|_| model_type == "qwen3") {
                add(format!("model.layers.{block}.self_attn.{norm}.weight"), &[shape.head_width]);
            }
        }

        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("config.json"), config.to_string()).unwrap();
        candle_core::safetensors::save(&tensors, folder.path().join("model.safetensors")).unwrap();
        let quiet: Report = Arc::new(|_| ());
        let files = ModelFiles::open(&Location::new("."), folder.path(), &quiet).unwrap();
        Self { engine: Engine::load(&files, Settings::default()).unwrap(), config, tensors }
    }

    /// In the shape of [`tiny_recipe`], with B not zero.
    pub fn adapter(&self) -> Adapter {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let factors = modules(self.engine.config()).map(|(_, module)| {
            let (a, b) = (
                random(&mut rng, &[3, module.inputs], 0.0),
                random(&mut rng, &[module.outputs, 3], 0.0),
            );
            (module.name, Factors { a, b, scale: 2.0 })
        });
        Adapter { factors: factors.collect() }
    }
}
