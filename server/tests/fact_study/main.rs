//! Facts: training them, judging the answers, and auditing the judge.

#[path = "../lab/mod.rs"]
mod lab;

mod anthropic;
mod claude;
mod coverage;
mod example;
mod judge;
mod lints;
mod matched;
mod moves;
mod review;

use serde_json::Value;
use spillway_prompt::{ModelFiles, Prompter, Report};

/// The lines of one table of an export.
fn exported(lab: &lab::Lab, folder: &str, table: &str) -> Vec<Value> {
    lab::json_lines(
        &std::fs::read_to_string(lab.path(&format!("{folder}/results/{table}.jsonl"))).unwrap(),
    )
}

/// For each adapter, its rows as text: the prompt, and what carries cross-entropy.
fn training_rows(lab: &lab::Lab, folder: &str) -> Vec<Vec<[String; 2]>> {
    let quiet: Report = std::sync::Arc::new(drop);
    let model = ModelFiles::open(&spillway_study::Location::new(lab::MODEL), &lab.path(""), &quiet)
        .unwrap();
    let prompter = Prompter::load(&model, None).unwrap();
    let text = |ids: &Value| {
        prompter.decode(&serde_json::from_value::<Vec<u32>>(ids.clone()).unwrap()).unwrap()
    };
    let rows = |task: Value| {
        task[1]["rows"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| [text(&row["prompt"]), text(&row["ending"])])
            .collect()
    };
    exported(lab, folder, "training").into_iter().map(rows).collect()
}
