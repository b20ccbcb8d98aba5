use anyhow::Result;
use fancy_regex::Regex;
use serde_json::{Map, Value};
use spillway_study::{input_error, require};

/// Options that make an adapter more than y = base(x) + s·B·A·x.
const UNSUPPORTED_OPTIONS: [&str; 13] = [
    "use_dora",
    "lora_bias",
    "modules_to_save",
    "trainable_token_indices",
    "alora_invocation_tokens",
    "layer_replication",
    "target_parameters",
    "use_qalora",
    "use_bdlora",
    "arrow_config",
    "kasa_config",
    "monteclora_config",
    "ensure_weight_tying",
];
/// Initialisations that leave the base weights as they are.
const PLAIN_INITIALISATIONS: [&str; 5] = ["gaussian", "eva", "orthogonal", "mica", "nora"];

/// A PEFT `adapter_config.json` that describes plain LoRA.
pub struct AdapterConfig {
    json: Value,
    targets: Modules,
    excluded: Modules,
    ranks: Vec<(Regex, f64)>,
    alphas: Vec<(Regex, f64)>,
}

enum Modules {
    All,
    Names(Vec<String>),
    Pattern(Regex),
}

impl Modules {
    fn parse(json: &Value, key: &str) -> Result<Self> {
        Ok(match json[key].as_str() {
            Some("all-linear") => Self::All,
            Some(pattern) => Self::Pattern(regex(key, &format!("^(?:{pattern})$"))?),
            None => Self::Names(
                serde_json::from_value::<Option<_>>(json[key].clone())
                    .map_err(|error| input_error!("{key}: {error}"))?
                    .unwrap_or_default(),
            ),
        })
    }

    fn contain(&self, module: &str) -> bool {
        match self {
            Self::All => true,
            Self::Names(names) => {
                names.iter().any(|name| module == name || module.ends_with(&format!(".{name}")))
            }
            Self::Pattern(pattern) => pattern.is_match(module).unwrap_or(false),
        }
    }
}

impl AdapterConfig {
    pub fn parse(json: Value) -> Result<Self> {
        let kind = json["peft_type"].as_str().unwrap_or_default();
        require!(kind == "LORA", "peft_type is `{kind}`, and only LORA is supported");
        for option in UNSUPPORTED_OPTIONS {
            require!(!is_set(&json[option]), "it sets {option}, and only plain LoRA is supported");
        }
        let bias = json["bias"].as_str().unwrap_or("none");
        require!(bias == "none", "it trains biases (bias is `{bias}`), which is not supported");
        if let Some(initialisation) = json["init_lora_weights"].as_str() {
            require!(
                PLAIN_INITIALISATIONS.contains(&initialisation),
                "init_lora_weights `{initialisation}` alters the base weights; convert it to plain LoRA with PEFT"
            );
        }
        let overrides = |key: &str| {
            (json[key].as_object().unwrap_or(&Map::new()).iter())
                .map(|(pattern, value)| {
                    let value = value
                        .as_f64()
                        .ok_or_else(|| input_error!("{key}: {value} is no number"))?;
                    Ok((regex(key, &format!(r"^(?:.*\.)?(?:{pattern})$"))?, value))
                })
                .collect::<Result<Vec<_>>>()
        };
        Ok(Self {
            targets: Modules::parse(&json, "target_modules")?,
            excluded: Modules::parse(&json, "exclude_modules")?,
            ranks: overrides("rank_pattern")?,
            alphas: overrides("alpha_pattern")?,
            json,
        })
    }

    pub fn base_model(&self) -> Option<&str> {
        self.json["base_model_name_or_path"].as_str()
    }

    /// Whether PEFT would adapt this linear module of this block.
    pub fn targets(&self, module: &str, block: usize) -> bool {
        let layers = &self.json["layers_to_transform"];
        let in_layers = match layers.as_array() {
            Some(layers) => layers.is_empty() || layers.iter().any(|layer| layer == block),
            None => layers.is_null() || layers == block,
        };
        // `layers_to_transform` narrows only matches by suffix.
        let exempt = match &self.targets {
            Modules::All => false,
            Modules::Names(names) => names.iter().any(|name| name == module),
            Modules::Pattern(_) => true,
        };
        self.targets.contain(module) && (in_layers || exempt) && !self.excluded.contain(module)
    }

    pub fn rank(&self, module: &str) -> usize {
        self.setting("r", &self.ranks, module) as usize
    }

    pub fn scale(&self, module: &str) -> f64 {
        let rank = self.rank(module) as f64;
        let divisor = if is_set(&self.json["use_rslora"]) { rank.sqrt() } else { rank };
        self.setting("lora_alpha", &self.alphas, module) / divisor
    }

    /// The first override in file order wins.
    fn setting(&self, key: &str, overrides: &[(Regex, f64)], module: &str) -> f64 {
        let matched =
            overrides.iter().find(|(pattern, _)| pattern.is_match(module).unwrap_or(false));
        matched.map(|(_, value)| *value).or(self.json[key].as_f64()).unwrap_or(8.0)
    }
}

fn regex(key: &str, pattern: &str) -> Result<Regex> {
    Ok(Regex::new(pattern).map_err(|error| input_error!("{key} has a bad pattern: {error}"))?)
}

fn is_set(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::Array(items) => !items.is_empty(),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(mut json: Value) -> Result<AdapterConfig> {
        json.as_object_mut().unwrap().entry("peft_type").or_insert("LORA".into());
        AdapterConfig::parse(json)
    }

    const Q1: &str = "model.layers.1.self_attn.q_proj";
    const UP2: &str = "model.layers.2.mlp.up_proj";

    #[test]
    fn the_first_pattern_in_file_order_sets_rank_and_scale() {
        let config = parse(json!({
            "r": 4, "lora_alpha": 6.0, "use_rslora": true,
            "rank_pattern": {"q_proj": 16, "layers.1.self_attn.q_proj": 2, "p_proj": 1},
            "alpha_pattern": {r"layers\.[02]\.mlp\.up_proj": 10},
        }))
        .unwrap();
        assert_eq!((config.rank(Q1), config.scale(Q1)), (16, 1.5));
        assert_eq!((config.rank(UP2), config.scale(UP2)), (4, 5.0));
    }

    #[test]
    fn targets_follow_peft() {
        for (json, expected) in [
            (
                json!({"target_modules": "all-linear", "exclude_modules": ["up_proj"]}),
                [true, false],
            ),
            (json!({"target_modules": r".*\.mlp\..*"}), [false, true]),
            (json!({"target_modules": "q_proj"}), [false, false]),
            (
                json!({"target_modules": ["q_proj", "up_proj"], "layers_to_transform": 2}),
                [false, true],
            ),
            (json!({"target_modules": [Q1, "up_proj"], "layers_to_transform": [0]}), [true, false]),
        ] {
            let config = parse(json).unwrap();
            assert_eq!([config.targets(Q1, 1), config.targets(UP2, 2)], expected);
        }
    }

    #[test]
    fn other_kinds_are_refused_by_name() {
        for (json, named) in [
            (json!({"peft_type": "IA3"}), "IA3"),
            (json!({"use_dora": true}), "use_dora"),
            (json!({"modules_to_save": ["lm_head"]}), "modules_to_save"),
            (json!({"bias": "all"}), "biases"),
            (json!({"init_lora_weights": "pissa_niter_4"}), "pissa_niter_4"),
            (json!({"arrow_config": {}}), "arrow_config"),
        ] {
            assert!(parse(json).err().unwrap().to_string().contains(named));
        }
        assert!(parse(json!({"modules_to_save": [], "init_lora_weights": "nora"})).is_ok());
    }
}
