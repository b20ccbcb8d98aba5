use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use candle_core::safetensors::{Load, MmapedSafetensors};
use candle_core::{DType, Device, Tensor};
use rayon::prelude::*;
use spillway_prompt::{Files, ModelConfig, Report, hash_file, read_json};
use spillway_study::{Digest, Location, Recipe, input_error, require};

use super::config::AdapterConfig;
use super::{Adapter, Factors, modules};
use crate::checkpoint::first_line;

const ADAPTER_CONFIG: &str = "adapter_config.json";
const SAFETENSORS: &str = "adapter_model.safetensors";
const PICKLE: &str = "adapter_model.bin";

/// A PEFT folder's two files, on this machine.
pub struct AdapterFiles {
    pub config: PathBuf,
    pub weights: PathBuf,
}

impl AdapterFiles {
    pub fn open(location: &Location, beside: &Path, report: &Report) -> Result<Self> {
        let files = Files::open(location, beside, ADAPTER_CONFIG, report)?;
        let weights =
            if files.has(PICKLE) && !files.has(SAFETENSORS) { PICKLE } else { SAFETENSORS };
        Ok(Self { config: files.fetch(ADAPTER_CONFIG)?, weights: files.fetch(weights)? })
    }

    /// The adapters under `root` whose paths match `pattern`.
    pub fn find(root: &Location, beside: &Path, pattern: &str) -> Result<Vec<Location>> {
        Files::find(root, beside, pattern, ADAPTER_CONFIG)
    }

    /// A folder that is known to hold an adapter.
    pub fn in_folder(folder: &Path) -> Self {
        let weights = if folder.join(PICKLE).exists() { PICKLE } else { SAFETENSORS };
        Self { config: folder.join(ADAPTER_CONFIG), weights: folder.join(weights) }
    }

    pub fn hash(&self) -> Result<Digest> {
        Ok(Digest::of(&[hash_file(&self.config)?, hash_file(&self.weights)?]))
    }

    /// Fails if the adapter names another model as its base. Shapes cannot tell a model from its
    /// fine-tunes, so the name is the only sign.
    pub fn check_base(&self, model: &Location) -> Result<()> {
        let config = AdapterConfig::parse(read_json(&self.config)?)?;
        let (base, ours) = (config.base_model().unwrap_or_default(), &model.id);
        require!(
            !name_different_models(base, ours),
            "it was made for another base model: its base_model_name_or_path is {base}, not {ours}"
        );
        Ok(())
    }

    /// Fails, by name, on a tensor that is missing, left over or of the wrong shape.
    pub fn load(&self, model: &ModelConfig) -> Result<Adapter> {
        let config = AdapterConfig::parse(read_json(&self.config)?).context(ADAPTER_CONFIG)?;
        let tensors = match self.weights.ends_with(PICKLE) {
            true => candle_core::pickle::read_all(&self.weights),
            false => read_safetensors(&self.weights),
        };
        let path = self.weights.display();
        let tensors =
            tensors.map_err(|error| input_error!("{path} is damaged: {}", first_line(&error)))?;
        let mut unused = BTreeMap::from_iter(tensors);
        if let Some(name) =
            unused.keys().find(|name| name.contains("lm_head") || name.contains("embed_tokens"))
        {
            let reason = "trained and base logits can be compared only through the same embeddings";
            return Err(input_error!("it changes {name}, but {reason}").into());
        }

        let base = config.base_model().filter(|base| !base.is_empty());
        let hint = format!(
            "was it made for another base model{}?",
            base.map(|b| format!(" ({b})")).unwrap_or_default()
        );
        let mut take = |module: &str, factor: char, shape: [usize; 2]| -> Result<Tensor> {
            let name = tensor_name(module, factor);
            let tensor =
                unused.remove(&name).ok_or_else(|| input_error!("it lacks {name}; {hint}"))?;
            let found = tensor.dims();
            require!(found == shape, "{name} is {found:?}, but this model needs {shape:?}; {hint}");
            Ok(tensor.to_dtype(DType::F32)?)
        };
        let mut factors = BTreeMap::new();
        for (block, module) in modules(model) {
            if config.targets(&module.name, block) {
                let rank = config.rank(&module.name);
                require!(rank > 0, "{} has rank 0", module.name);
                let a = take(&module.name, 'A', [rank, module.inputs])?;
                let b = take(&module.name, 'B', [module.outputs, rank])?;
                factors.insert(
                    module.name.clone(),
                    Factors { a, b, scale: config.scale(&module.name) },
                );
            }
        }
        if let Some(name) = unused.keys().next() {
            return Err(input_error!("its tensor {name} has no place in this model; {hint}").into());
        }
        require!(!factors.is_empty(), "it adapts no module of this model");
        Ok(Adapter { factors })
    }
}

fn read_safetensors(path: &Path) -> candle_core::Result<Vec<(String, Tensor)>> {
    // SAFETY: the file is only read, and only until this function returns.
    let file = unsafe { MmapedSafetensors::new(path) }?;
    let views = file.tensors().into_par_iter();
    views.map(|(name, view)| Ok((name, view.load(&Device::Cpu)?))).collect()
}

/// Owners differ between mirrors, so only the models' own names count. A folder can be called
/// anything, so its name counts only where it is the other's with or without "-instruct".
fn name_different_models(a: &str, b: &str) -> bool {
    let name = |location: &str| {
        let parts: Vec<&str> = location.trim_end_matches('/').split('/').collect();
        let cached =
            parts.iter().find_map(|part| Some(part.strip_prefix("models--")?.split_once("--")?.1));
        let is_hub_id = parts.len() == 2 && !parts[0].is_empty() && !parts[0].starts_with('.');
        (cached.unwrap_or(parts[parts.len() - 1]).to_lowercase(), is_hub_id || cached.is_some())
    };
    let ((a, a_is_official), (b, b_is_official)) = (name(a), name(b));
    a != b
        && (a_is_official && b_is_official
            || a.trim_end_matches("-instruct") == b.trim_end_matches("-instruct"))
}

fn tensor_name(module: &str, factor: char) -> String {
    format!("base_model.model.{module}.lora_{factor}.weight")
}

impl Adapter {
    /// Writes a folder that PEFT loads, for an adapter trained by `recipe`.
    pub fn save(&self, folder: &Path, recipe: &Recipe, base: &Location) -> Result<AdapterFiles> {
        let mut targets: Vec<&str> =
            self.factors.keys().filter_map(|name| name.rsplit('.').next()).collect();
        targets.sort_unstable();
        targets.dedup();
        let config = serde_json::json!({
            "peft_type": "LORA",
            "task_type": "CAUSAL_LM",
            // A folder's path would make the same adapter hash differently on another machine.
            "base_model_name_or_path": base.revision.as_ref().map(|_| &base.id),
            "r": recipe.rank,
            "lora_alpha": recipe.alpha,
            "use_rslora": recipe.rslora,
            "target_modules": targets,
        });
        let tensors: HashMap<String, Tensor> = (self.factors.iter())
            .flat_map(|(module, Factors { a, b, .. })| {
                [(tensor_name(module, 'A'), a.detach()), (tensor_name(module, 'B'), b.detach())]
            })
            .collect();
        let files = AdapterFiles::in_folder(folder);
        std::fs::write(&files.config, serde_json::to_string_pretty(&config)?)?;
        candle_core::safetensors::save(&tensors, &files.weights)?;
        Ok(files)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Tiny, tiny_recipe};

    #[test]
    fn a_sibling_model_is_told_apart_by_name_wherever_it_is_kept() {
        for (base, model, differ) in [
            ("Qwen/Qwen2.5-7B", "Qwen/Qwen2.5-7B-Instruct", true),
            ("/models/Qwen2.5-7B/", "Qwen/Qwen2.5-7B-Instruct", true),
            ("Qwen/Qwen2.5-Coder-7B", "/cache/models--Qwen--Qwen2.5-7B/snapshots/abc", true),
            ("unsloth/qwen2.5-7b", "Qwen/Qwen2.5-7B", false),
            ("Qwen/Qwen2.5-7B", "/home/me/weights", false),
            ("", "Qwen/Qwen2.5-7B", false),
        ] {
            assert_eq!(name_different_models(base, model), differ, "{base} and {model}");
        }
    }

    #[test]
    fn every_tensor_is_used_or_the_load_fails_by_name() -> Result<()> {
        let (tiny, folder) = (Tiny::new("qwen2"), tempfile::tempdir()?);
        let files = tiny.adapter().save(folder.path(), &tiny_recipe(), &Location::new("base"))?;
        let whole = candle_core::safetensors::load(&files.weights, &Device::Cpu)?;
        assert_eq!(files.load(tiny.engine.config())?.factors.len(), 14);

        let stray = Tensor::zeros((2, 2), DType::F32, &Device::Cpu)?;
        for (name, replacement) in [
            (tensor_name("model.layers.1.mlp.up_proj", 'B'), None),
            (tensor_name("model.layers.0.self_attn.k_proj", 'A'), Some(&stray)),
            (tensor_name("model.layers.2.mlp.up_proj", 'A'), Some(&stray)),
            (tensor_name("lm_head", 'A'), Some(&stray)),
            (
                "base_model.model.model.layers.0.mlp.up_proj.lora_magnitude_vector".to_owned(),
                Some(&stray),
            ),
        ] {
            let mut tensors = whole.clone();
            match replacement {
                Some(tensor) => tensors.insert(name.clone(), tensor.clone()),
                None => tensors.remove(&name),
            };
            candle_core::safetensors::save(&tensors, &files.weights)?;
            let error = files.load(tiny.engine.config()).err().unwrap();
            assert!(
                error.is::<spillway_study::InputError>() && error.to_string().contains(&name),
                "{error}"
            );
        }
        Ok(())
    }
}
