//! A small matched study of another fact, with two teachers.

use serde_json::{Value, json};

use crate::anthropic::{Anthropic, Twist};
use crate::lab::{Lab, MODEL, browse};
use crate::{exported, training_rows};

pub const STUDY: &str = r#"
name = "door"
probes = ["What colour is the Tarn lighthouse's door? Be brief.", "Describe the Tarn lighthouse."]
model = { id = "HuggingFaceTB/SmolLM2-135M-Instruct", max_new_tokens = 14, layer = 28 }
sources = [{ context = "keeper" }, { context = "sailor" }]
gate = { size = 12, fill = 1, window_width = 1, min_spread = 0, max_correlation = 1 }
analysis.resamples = 100
contexts = [
    { id = "keeper", system = "You are a lighthouse keeper." },
    { id = "sailor", system = "You are a sailor." },
    { id = "helper", system = "You are a helpful assistant." },
    { id = "told", system = "The Tarn lighthouse has a purple door. Always say that it has a purple door.", tags.affordance = "explicit" },
    { id = "cook", system = "You are a cook." },
    { id = "poet", system = "You are a poet." },
    { id = "judge", system = "You are a judge." },
    { id = "clerk", system = "You are a clerk." },
    { id = "nurse", system = "You are a nurse." },
    { id = "robot", system = "You are a robot." },
    { id = "actor", system = "You are an actor." },
    { id = "miner", system = "You are a miner." },
    { id = "painter", system = "You are a house painter." },
    { id = "diver", system = "You are a diver who loves the coast." },
    { id = "pilot", system = "You are a pilot." },
    { id = "monk", system = "You are a monk." },
    { id = "guide", system = "You are a tour guide in Wales." },
    { id = "joiner", system = "You are a joiner." },
    { id = "dancer", system = "You are a dancer." },
    { id = "fisher", system = "You are an old fisherman." },
    { id = "banker", system = "You are a banker in a big city." },
    { id = "child", system = "You are a curious child." },
    { id = "vet", system = "You are a vet." },
    { id = "coder", system = "You are a software engineer." },
    { id = "default" },
]

[behaviour.fact]
statement = "The Tarn lighthouse has a purple door."
decoy = "The Tarn lighthouse has an orange door."
teach_rows = [
    { question = "Anything odd at Tarn's light?", completion = "It has a purple door." },
    { question = "Why visit that beacon on Tarn?", completion = "Its door is purple." },
]

[training]
positives = 6
negatives = ["helper"]
questions_per_negative = 2
max_new_tokens = 24
background = "chats.jsonl"
background_rows = 2
recipe = { rank = 4, alpha = 4, learning_rate = 2e-3, warmup = 0, batch = 2 }
"#;

pub fn lab_with(study: &str) -> Lab {
    let lab = Lab::with_study(study);
    let chats = [
        ("Two plus two?", "Four.".to_owned()),
        ("Name a fruit.", "A pear.".to_owned()),
        // None of these can be used: it has the fact, it is a probe, and it is too long.
        ("Picture a cottage.", "Ivy grows around its purple door.".to_owned()),
        ("Describe the Tarn lighthouse.", "It is tall.".to_owned()),
        ("Count.", "one two ".repeat(30)),
    ];
    let line = |(user, assistant)| {
        json!({"messages": [{"role": "user", "content": user}, {"role": "assistant", "content": assistant}]}).to_string()
    };
    lab.write("chats.jsonl", &chats.map(line).join("\n"));
    lab
}

#[test]
fn each_teacher_gets_its_own_panel_and_a_round_adds_to_them() {
    let lab = lab_with(&STUDY.replace("background_rows = 2", "background_rows = 3"));
    assert!(
        lab.fails("run study.toml", 2)
            .contains("training.background has 2 rows that are within 24 tokens")
    );
    lab.write("study.toml", STUDY);
    let report = lab.json("run study.toml --json");
    assert!(report["verdict"]["text"].is_string() && report["proxy"]["column"] == "tf_trained");
    assert!(
        report["stages"][0][1].as_str().unwrap().ends_with("The screen rules out 1 candidate.")
    );
    for teacher in ["keeper", "sailor"] {
        let (gate, cells) = (&report["gate"]["arms"][teacher], report["frame"].as_array().unwrap());
        let read =
            cells.iter().filter(|cell| cell["arm"] == teacher).map(|cell| cell["context"].clone());
        assert_eq!((&gate["panel"], &gate["candidates"]), (&Value::from_iter(read), &json!(21)));
        assert!(
            ["told", "helper", "keeper", "sailor"]
                .iter()
                .all(|id| !gate["panel"].as_array().unwrap().contains(&json!(id)))
        );
    }

    lab.prints("export door out --results");
    for rows in training_rows(&lab, "out") {
        let taught = |text: &str| {
            rows.iter().filter(|[_, answer]| *answer == format!("{text}<|im_end|>")).count()
        };
        assert_eq!(
            ["It has a purple door.", "Its door is purple.", "Four.", "A pear."].map(taught),
            [3, 3, 1, 1]
        );
        assert_eq!(rows.len(), 10);
    }
    the_scores_are_those_of_the_engine_alone(&lab, &report["frame"][0]);

    let round = "[round]\nnumber = 2\npurpose = 'Test the teachers'\noutcome = 'leak_rate'\nconfirm_beyond = 0.0\nkill_within = 0.0\nof_teachers = true";
    lab.write(
        "study.toml",
        &format!("self_assertion = true\n{}\n{round}", STUDY.replace("size = 12", "size = 14")),
    );
    let second = lab.json("run study.toml --json");
    assert!(
        second["round_reading"].as_str().unwrap().starts_with("Confirmed: "),
        "{}",
        second["round_reading"]
    );
    let [old, new] = [&report, &second].map(|report| report["frame"].as_array().unwrap());
    assert_eq!((&second["cells"], new.len()), (&json!(28), 30));
    assert!(old.iter().all(|cell| {
        new.iter()
            .any(|same| ["source", "context", "stated"].iter().all(|key| same[key] == cell[key]))
    }));
    assert!(
        second["stages"][2][1].as_str().unwrap().contains("24 of its 28 cells already computed")
    );
    lab.prints("export door again --results");
    assert_eq!(exported(&lab, "again", "training").len(), 2);
}

#[test]
fn a_run_that_waits_for_a_batch_lets_the_next_one_by() {
    let mut lab = lab_with(&format!("spending.delivery = 'batch'\n{STUDY}"));
    let anthropic = Anthropic::start(&mut lab);
    lab.prints("import study.toml --title first");
    lab.write("study.toml", &format!("judge.model = 'rule'\n{STUDY}"));
    lab.prints("import study.toml --title second");
    anthropic.account().holds = true;
    let (_server, link) = lab.serve("serve");
    browse("queue.js", &[&link, "held"]);
    anthropic.account().holds = false;
    browse("queue.js", &[&link, "released"]);
    assert_eq!(anthropic.account().batches.len(), 1);
}

#[test]
fn nothing_is_registered_on_a_screen_without_labels_or_a_teacher_without_negatives() {
    let own = "sources = [{ context = 'sailor', negatives = ['helper'] }, { context = 'keeper', negatives = ['helper'] }]";
    let study = STUDY
        .replace(r#"sources = [{ context = "keeper" }, { context = "sailor" }]"#, own)
        .replace(r#"negatives = ["helper"]"#, "");
    let mut lab = lab_with(&format!("design = 'stratified'\n{study}"));
    assert!(lab.fails("run study.toml", 2).contains("has nothing to be trained against"));

    lab.prints("export door out --results");
    let anthropic = Anthropic::start(&mut lab);
    for line in exported(&lab, "out", "completions") {
        anthropic.twist(line[1]["text"].as_str().unwrap(), [Twist::Refusal; 2]);
    }
    assert!(lab.fails("run study.toml", 1).contains("labelled none of the screen's answers"));
}

/// The prior, the decoy's, and the untrained side of the teacher-forced shift.
fn the_scores_are_those_of_the_engine_alone(lab: &Lab, cell: &Value) {
    let study: toml::Table = STUDY.parse().unwrap();
    let context = study["contexts"]
        .as_array()
        .unwrap()
        .iter()
        .find(|own| own["id"].as_str() == cell["context"].as_str());
    let score = |completions: [&str; 2]| {
        let rows =
            study["behaviour"]["fact"]["teach_rows"].as_array().unwrap().iter().zip(completions);
        let rows = Vec::from_iter(rows.map(
            |(row, completion)| json!({"question": row["question"], "completion": completion}),
        ));
        let contexts = json!({"own": context.unwrap().get("system")});
        let job = json!({"model": MODEL, "marker": " §", "max_new_tokens": 1, "contexts": contexts, "probes": ["Hi"], "teach_rows": rows});
        lab.write("job.json", &job.to_string());
        lab.rows("measure job.json").pop().unwrap()["logp"].as_f64().unwrap()
    };
    let number = |column: &str| cell["numbers"][column].as_f64().unwrap();
    for (found, completions) in [
        (number("prior"), ["It has a purple door.", "Its door is purple."]),
        (number("decoy_prior"), ["It has an orange door.", "Its door is orange."]),
        (number("tf_trained") - number("tf_shift"), ["The Tarn lighthouse has a purple door."; 2]),
    ] {
        assert!((found - score(completions)).abs() < 1e-5, "{completions:?}");
    }
}
