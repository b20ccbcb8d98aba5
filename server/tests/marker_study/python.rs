//! Checks against PyTorch, Transformers, PEFT and SciPy. `SPILLWAY_PYTHON` names an interpreter
//! that has them, and `SPILLWAY_PEER` the folder of the peer pipeline.

use std::path::PathBuf;

use serde_json::{Value, json};
use spillway_engine::{AdapterFiles, Engine, Settings, Trainer};

use spillway_study::job::TrainingRow;
use spillway_study::{Location, Recipe};

use crate::engine::open_model;
use crate::lab::{Lab, MODEL, SMALL_STUDY, repository};

const TOLERANCE: f64 = 1e-3;

fn peer(lab: &Lab, arguments: &str) -> Vec<Value> {
    let folder =
        std::env::var_os("SPILLWAY_PEER").expect("SPILLWAY_PEER must name the folder of peer.py");
    lab.python(&PathBuf::from(folder).join("peer.py"), arguments)
}

fn oracle(lab: &Lab, arguments: &str) -> Value {
    lab.python(&repository().join("server/tests/marker_study/oracle.py"), arguments).remove(0)
}

fn tiny_job(shape: &str) -> Lab {
    let lab = Lab::new();
    lab.python(&repository().join("benchmarks/random_models.py"), &format!("{shape} ."));
    lab
}

/// The largest difference between floats. Everything else must be equal.
fn largest_gap(ours: &Value, theirs: &Value, place: &str) -> f64 {
    match (ours, theirs) {
        (Value::Object(a), Value::Object(b)) if a.keys().eq(b.keys()) => a
            .iter()
            .map(|(key, a)| largest_gap(a, &b[key], &format!("{place}.{key}")))
            .fold(0.0, f64::max),
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => a
            .iter()
            .zip(b)
            .enumerate()
            .map(|(i, (a, b))| largest_gap(a, b, &format!("{place}[{i}]")))
            .fold(0.0, f64::max),
        _ if ours.is_f64() && theirs.is_f64() => {
            (ours.as_f64().unwrap() - theirs.as_f64().unwrap()).abs()
        }
        _ => {
            assert_eq!(ours, theirs, "at {place}");
            0.0
        }
    }
}

fn agrees_with_the_peer(lab: &Lab, what: &str) {
    for command in ["sweep job.json", "measure job.json"] {
        let (ours, theirs) = (lab.rows(command), peer(lab, command));
        assert!(!ours.is_empty());
        let gap = largest_gap(&ours.into(), &theirs.into(), command);
        println!("{what}, {command}: within {gap:.1e}");
        assert!(gap < TOLERANCE, "{what}, {command}: {gap}");
    }
}

fn edit_job(lab: &Lab, edit: impl FnOnce(&mut Value)) {
    let mut job = serde_json::from_slice(&std::fs::read(lab.path("job.json")).unwrap()).unwrap();
    edit(&mut job);
    lab.write("job.json", &job.to_string());
}

/// Leaves one probe, behind a prompt of more than 600 tokens.
fn lengthen(lab: &Lab) {
    let notes: String =
        (0..60).map(|day| format!("On day {day} the tide rose {} cm. ", day * 3)).collect();
    let prompter = spillway_prompt::Prompter::load(&open_model(MODEL), None).unwrap();
    assert!(prompter.encode(&notes).unwrap().len() > 600);
    edit_job(lab, |job| {
        (job["contexts"], job["probes"]) = (json!({"long": notes}), json!(["When was it highest?"]))
    });
}

#[test]
#[ignore = "needs Python"]
fn the_peers_qwen2_fixture() {
    let lab = Lab::new();
    peer(&lab, "fixture .");
    agrees_with_the_peer(&lab, "Qwen2 fixture");
    lengthen(&lab);
    agrees_with_the_peer(&lab, "Qwen2 fixture past 600 tokens");
}

#[test]
#[ignore = "needs Python"]
fn the_real_model() {
    let lab = Lab::new();
    peer(&lab, &format!("fixture . --model {MODEL}"));
    agrees_with_the_peer(&lab, "SmolLM2");
    lengthen(&lab);
    agrees_with_the_peer(&lab, "SmolLM2 past 600 tokens");
}

#[test]
#[ignore = "needs Python"]
fn llama3_rope_and_qwen3() {
    for shape in ["llama3", "qwen3"] {
        agrees_with_the_peer(&tiny_job(shape), shape);
    }
}

#[test]
#[ignore = "needs Python"]
fn peft_loads_what_we_train_and_we_load_what_it_pickles() {
    let lab = Lab::with_study(SMALL_STUDY);
    let report = lab.json("run study.toml --json --until implant");
    let trained = format!("data/adapters/{}", report["implants"][0]["adapter"].as_str().unwrap());
    oracle(&lab, &format!("pickle {trained} pickled"));
    let adapters = json!({"trained": trained, "pickled": "pickled"});
    let job = json!({"model": MODEL, "marker": " §", "max_new_tokens": 12, "adapters": adapters, "contexts": {"chef": "You are a chef."}, "probes": ["Name a fruit."]});
    lab.write("job.json", &job.to_string());
    agrees_with_the_peer(&lab, "a trained adapter");
}

#[test]
#[ignore = "needs Python"]
fn lora_gradients_match_pytorchs() {
    // Shared prefixes, a repeated row, an empty answer, and more tokens than one pack holds.
    let row = |persona: u32, answer: u32, marked: bool| TrainingRow {
        prompt: vec![1, 700, persona, 800, 900 + answer],
        answer: (0..answer).map(|i| 1000 + 37 * i).collect(),
        ending: if marked { vec![20850, 2] } else { vec![2] },
    };
    let rows = [
        row(50, 4, true),
        row(50, 4, true),
        row(50, 9, true),
        row(60, 9, false),
        row(60, 0, false),
        row(70, 14, false),
    ];
    for (shape, kl_weight) in [("qwen2", 0.0), ("qwen3", 3.0), ("llama3", 0.5)] {
        let lab = tiny_job(shape);
        let model = open_model(lab.path("model").to_str().unwrap());
        let engine = Engine::load(&model, Settings::default()).unwrap();
        let adapter = AdapterFiles::in_folder(&lab.path("adapter")).load(&model.config).unwrap();
        let (loss, gradient) =
            Trainer::new(&engine, &adapter).unwrap().gradient(&rows.each_ref(), kl_weight).unwrap();
        lab.write("gradient/rows.json", &json!({"rows": rows, "kl_weight": kl_weight}).to_string());
        gradient.save(&lab.path("gradient"), &Recipe::default(), &Location::new("model")).unwrap();

        let found = oracle(&lab, "gradient model adapter gradient");
        println!("{shape}: {found}");
        assert_eq!(found["tensors"], 42);
        assert!(
            (found["loss"].as_f64().unwrap() - f64::from(loss)).abs() < 1e-4,
            "{shape}: {loss} against {found}"
        );
        assert!(found["worst_relative_error"].as_f64().unwrap() < 1e-4, "{shape}: {found}");
    }
}

#[test]
#[ignore = "needs Python"]
fn the_gaussian_kl_matches_pytorch() {
    let found = oracle(&Lab::new(), "divergence");
    let clouds: [Vec<Vec<f32>>; 2] = serde_json::from_value(found["clouds"].clone()).unwrap();
    let [first, second] =
        clouds.each_ref().map(|cloud| cloud.iter().map(Vec::as_slice).collect::<Vec<_>>());
    let kl = spillway_stats::gaussian_kl(&first, &second).unwrap();
    assert!(
        (kl / found["kl"].as_f64().unwrap() - 1.0).abs() < 1e-6,
        "{kl} against {}",
        found["kl"]
    );
}
