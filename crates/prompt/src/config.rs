use serde::Deserialize;
use spillway_study::{InputError, input_error, require};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Architecture {
    Llama,
    Qwen2,
    Qwen3,
}

/// The shape of a decoder, from its `config.json`.
#[derive(Debug, Clone, PartialEq)]
pub struct ModelConfig {
    pub architecture: Architecture,
    pub vocabulary: usize,
    pub width: usize,
    pub mlp_width: usize,
    pub blocks: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_width: usize,
    pub max_positions: usize,
    pub norm_eps: f32,
    pub rope_theta: f32,
    pub llama3_rope: Option<Llama3Rope>,
    pub tied_embeddings: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub struct Llama3Rope {
    pub factor: f32,
    pub low_freq_factor: f32,
    pub high_freq_factor: f32,
    pub original_max_position_embeddings: f32,
}

#[derive(Deserialize)]
struct ConfigFile {
    vocab_size: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    max_position_embeddings: usize,
    rms_norm_eps: f32,
    hidden_act: Option<String>,
    rope_theta: Option<f32>,
    rope_scaling: Option<serde_json::Value>,
    rope_parameters: Option<serde_json::Value>,
    tie_word_embeddings: Option<bool>,
    use_sliding_window: Option<bool>,
    quantization_config: Option<serde_json::Value>,
}

impl ModelConfig {
    pub fn parse(json: &serde_json::Value) -> Result<Self, InputError> {
        let architecture = match json["model_type"].as_str().unwrap_or_default() {
            "llama" => Architecture::Llama,
            "qwen2" => Architecture::Qwen2,
            "qwen3" => Architecture::Qwen3,
            other => return Err(input_error!("model_type `{other}` is not llama, qwen2 or qwen3")),
        };
        let file = ConfigFile::deserialize(json).map_err(|error| input_error!("{error}"))?;
        let activation = file.hidden_act.as_deref().unwrap_or("silu");
        require!(activation == "silu", "hidden_act `{activation}` is not supported");
        require!(file.use_sliding_window != Some(true), "use_sliding_window is not supported");
        require!(file.quantization_config.is_none(), "quantized models are not supported");

        let rope = file.rope_scaling.as_ref().or(file.rope_parameters.as_ref());
        let rope = rope.unwrap_or(&serde_json::Value::Null);
        let llama3_rope = match rope["rope_type"].as_str().or(rope["type"].as_str()) {
            None | Some("default") => None,
            Some("llama3") => {
                Some(Llama3Rope::deserialize(rope).map_err(|e| input_error!("rope: {e}"))?)
            }
            Some(other) => return Err(input_error!("rope scaling `{other}` is not supported")),
        };
        let nested_theta = [Some(rope), file.rope_parameters.as_ref()]
            .into_iter()
            .find_map(|parameters| parameters?["rope_theta"].as_f64());

        let heads = file.num_attention_heads;
        let kv_heads = file.num_key_value_heads.unwrap_or(heads);
        require!(
            heads > 0 && heads.is_multiple_of(kv_heads),
            "{heads} attention heads cannot share {kv_heads} key-value heads"
        );
        let head_width = file.head_dim.unwrap_or(file.hidden_size / heads);
        require!(
            head_width > 0 && head_width.is_multiple_of(2),
            "heads of width {head_width} cannot take rope"
        );
        Ok(Self {
            architecture,
            vocabulary: file.vocab_size,
            width: file.hidden_size,
            mlp_width: file.intermediate_size,
            blocks: file.num_hidden_layers,
            heads,
            kv_heads,
            head_width,
            max_positions: file.max_position_embeddings,
            norm_eps: file.rms_norm_eps,
            rope_theta: nested_theta.map(|theta| theta as f32).or(file.rope_theta).unwrap_or(1e4),
            llama3_rope,
            tied_embeddings: file.tie_word_embeddings.unwrap_or(false),
        })
    }

    pub fn query_width(&self) -> usize {
        self.heads * self.head_width
    }

    pub fn kv_width(&self) -> usize {
        self.kv_heads * self.head_width
    }

    /// Floating-point operations in the matrix products for one token, output head included.
    pub fn flops_per_token(&self) -> f64 {
        let per_block = 2 * self.query_width() + 2 * self.kv_width() + 3 * self.mlp_width;
        2.0 * (self.width * (self.blocks * per_block + self.vocabulary)) as f64
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn parse(extra: Value) -> Result<ModelConfig, InputError> {
        let mut config = json!({
            "model_type": "qwen2", "vocab_size": 152064, "hidden_size": 3584,
            "intermediate_size": 18944, "num_hidden_layers": 28, "num_attention_heads": 28,
            "num_key_value_heads": 4, "max_position_embeddings": 32768, "rms_norm_eps": 1e-6,
            "sliding_window": null, "use_sliding_window": false,
        });
        config.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        ModelConfig::parse(&config)
    }

    #[test]
    fn both_generations_of_transformers_spell_the_same_rope() {
        let old = parse(json!({"rope_theta": 1e6, "rope_scaling": null})).unwrap();
        let new = parse(json!({"rope_parameters": {"rope_type": "default", "rope_theta": 1e6}}));
        assert_eq!(old, new.unwrap());
        assert_eq!((old.rope_theta, old.head_width), (1e6, 128));
    }

    #[test]
    fn what_the_decoder_would_get_wrong_is_refused_by_name() {
        for (extra, named) in [
            (json!({"model_type": "gemma"}), "gemma"),
            (json!({"rope_scaling": {"type": "yarn", "factor": 4.0}}), "yarn"),
            (json!({"use_sliding_window": true}), "use_sliding_window"),
            (json!({"hidden_act": "gelu"}), "gelu"),
            (json!({"num_key_value_heads": 0}), "key-value heads"),
        ] {
            assert!(parse(extra).unwrap_err().0.contains(named));
        }
    }
}
