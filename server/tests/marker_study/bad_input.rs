use serde_json::json;

use crate::lab::{Lab, MODEL, SMALL_STUDY};

fn lab_with_adapters() -> Lab {
    let lab = Lab::new();
    lab.write_adapter("sound", MODEL, 576, 2);
    lab.write_adapter("wide", "Qwen/Qwen2.5-7B-Instruct", 3584, 2);
    lab.write_adapter("sibling", "HuggingFaceTB/SmolLM2-135M", 576, 2);
    lab
}

#[test]
fn a_faulty_study_is_refused_before_any_worker_starts() {
    let lab = lab_with_adapters();
    let adapter = |folder: &str| format!("{{ context = \"chef\", adapter = \"{folder}\" }}");
    let (chef, default) = (
        "{ context = \"chef\" }",
        "You are a helpful AI assistant named SmolLM, trained by Hugging Face",
    );
    for (from, to, expected) in [
        ("marker = \" §\"", "marker = \" ※\"", "the marker \" ※\" must be one token"),
        (chef, &adapter("wide"), "another base model (Qwen/Qwen2.5-7B-Instruct)"),
        (chef, &adapter("sibling"), "is HuggingFaceTB/SmolLM2-135M, not"),
        (
            r#"chef" }, { context = "pilot""#,
            "chef\", adapter = 'sound' }, { context = 'pilot', adapter = 'sound'",
            "have the same adapter",
        ),
        (chef, &adapter("./gone"), "there is no folder"),
        ("questions = [", "questions = \"gone.txt\" # [", "gone.txt: No such file"),
        ("layer = 28", "layr = 28", "unknown field `layr`"),
        ("layer = 28", "layer = 30", "the model has 30 blocks"),
        ("You are a poet.", &"Rhyme. ".repeat(5000), "the prompt for context `poet`"),
        (
            "You are a chef.",
            default,
            "context `default` renders to the same prompt as the source `chef`",
        ),
    ] {
        lab.write("study.toml", &SMALL_STUDY.replace(from, to));
        for command in ["check study.toml", "run study.toml"] {
            let said = lab.fails(command, 2);
            assert!(said.contains(expected), "{command}: {said}");
        }
        assert!(lab.folders("jobs").is_empty());
    }
    assert!(lab.fails("run nowhere.toml", 2).contains("nowhere.toml"));
}

#[test]
fn a_faulty_job_is_refused_by_name() {
    let lab = lab_with_adapters();
    let job = json!({"model": MODEL, "marker": " §", "max_new_tokens": 2, "adapters": {"a": "sound"}, "contexts": {"c": null}, "probes": ["Hi"]});
    lab.write("job.json", &format!("\u{feff}{job}"));
    assert_eq!(lab.rows("sweep job.json").len(), 1);
    for (from, to, expected) in [
        (" §", " ¶", "must be one token"),
        (
            "sound",
            "wide",
            "adapter `a`: base_model.model.model.layers.0.self_attn.q_proj.lora_A.weight is [2, 3584]",
        ),
        ("sound", "gone", "there is no folder gone"),
        ("probes", "probs", "unknown field `probs`"),
        ("\"c\":null", "\"c\":null,\"c\":\"x\"", "`c` is given twice"),
        (":2,", ":9000,", "plus 9000 for the answer, and the model takes 8192"),
    ] {
        lab.write("job.json", &job.to_string().replace(from, to));
        let said = lab.fails("sweep job.json", 2);
        assert!(said.contains(expected), "{said}");
    }
}
