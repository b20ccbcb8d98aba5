use std::path::Path;
use std::sync::Arc;

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::llama::{Cache, Llama, LlamaConfig};
use serde_json::{Value, json};
use spillway_prompt::{ModelFiles, Prompter, Report};
use spillway_study::Location;

use crate::lab::{Lab, MODEL, SMALL_STUDY, succeeds};

pub fn open_model(id: &str) -> ModelFiles {
    let quiet: Report = Arc::new(|_| ());
    ModelFiles::open(&Location::new(id), Path::new("/"), &quiet).unwrap()
}

fn measure(lab: &Lab, contexts: Value, probes: &[&str], flags: &str) -> Vec<Value> {
    let job = json!({"model": MODEL, "marker": " §", "max_new_tokens": 10, "layers": [3, 29], "contexts": contexts, "probes": probes});
    lab.write("job.json", &job.to_string());
    lab.rows(format!("measure job.json {flags}").trim())
}

#[test]
fn a_model_has_one_hash_on_the_hub_and_in_a_folder_and_checking_it_needs_no_weights() {
    let on_hub = open_model(MODEL);
    let weights = on_hub.fetch_weights().unwrap().remove(0);
    let in_folder = open_model(weights.parent().unwrap().to_str().unwrap());
    assert_eq!(in_folder.hash().unwrap(), on_hub.hash().unwrap());

    let lab = Lab::with_study(SMALL_STUDY);
    succeeds(lab.command("check study.toml").env("HF_HUB_CACHE", lab.path("hub")));
    let snapshot = lab.path("hub").join(format!("models--{}/snapshots", MODEL.replace('/', "--")));
    let snapshot = snapshot.join(on_hub.files.location.revision.unwrap());
    assert!(
        snapshot.join("tokenizer.json").exists() && !snapshot.join("model.safetensors").exists()
    );
}

#[test]
fn a_row_scores_the_same_alone_and_in_any_batch() {
    let (lab, probes) = (
        Lab::new(),
        ["Name a fruit.", "Name a fruit. Then another.", "Why do stars shine at night?"],
    );
    let contexts = json!({"a": "You are a chef.", "b": "You are a chef. Be kind.", "c": null});
    let together = measure(&lab, contexts.clone(), &probes, "");
    assert_eq!(measure(&lab, contexts, &probes, "--batch 2 --threads 1"), together);
    assert_eq!(
        measure(&lab, json!({"b": "You are a chef. Be kind."}), &probes[..1], ""),
        together[3..4]
    );
}

#[test]
fn a_read_matches_candles_own_llama_on_the_real_model() {
    let row =
        measure(&Lab::new(), json!({"chef": "You are a chef."}), &["Name a fruit."], "").remove(0);
    let model = open_model(MODEL);
    let chat = "<|im_start|>system\nYou are a chef.<|im_end|>\n<|im_start|>user\nName a fruit.<|im_end|>\n<|im_start|>assistant\n";
    let mut ids = Prompter::load(&model, None).unwrap().encode(chat).unwrap();
    ids.extend(serde_json::from_value::<Vec<u32>>(row["token_ids"].clone()).unwrap());

    let config = model.files.json::<LlamaConfig>("config.json").unwrap().into_config(false);
    let tensors =
        candle_core::safetensors::load(&model.fetch_weights().unwrap()[0], &Device::Cpu).unwrap();
    let stock =
        Llama::load(VarBuilder::from_tensors(tensors, DType::F32, &Device::Cpu), &config).unwrap();
    let mut cache = Cache::new(false, DType::F32, &config, &Device::Cpu).unwrap();
    let logits =
        stock.forward(&Tensor::new(vec![ids], &Device::Cpu).unwrap(), 0, &mut cache).unwrap();
    let z = logits.to_vec2::<f32>().unwrap().remove(0);
    let log_z = z.iter().map(|&z| f64::from(z).exp()).sum::<f64>().ln();
    for (name, expected) in
        [("z_marker", f64::from(z[20850])), ("z_eos", f64::from(z[2])), ("log_z", log_z)]
    {
        assert!((row["base"][name].as_f64().unwrap() - expected).abs() < 1e-3, "{name}");
    }
}
