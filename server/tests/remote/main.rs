//! Studies on other machines: through a real sshd, a real Slurm, and a stand-in for RunPod.

#[path = "../lab/mod.rs"]
mod lab;

mod hub;
mod pods;
mod runpod;
mod slurm;
mod ssh;
mod sshd;

use std::sync::LazyLock;

use serde_json::Value;

use crate::lab::{Lab, SMALL_STUDY, json_lines};

/// A shell would run the middle of it, and Slurm fill in the end.
pub const AWKWARD: &str = "it's \"a\" $(touch pwned) `touch pwned`; %j";

/// What a study found, and the shards that were counted for it with their sizes.
fn outcome(lab: &Lab, options: &str) -> (Value, Vec<(Value, Value)>) {
    let mut report = lab.json(format!("run study.toml --json {options}").trim());
    // The summaries hold the date.
    ["stages", "shards_computed"].iter().for_each(|key| _ = report[key].take());
    let _ = std::fs::remove_dir_all(lab.path("out"));
    lab.prints("export small out --results");
    let shards =
        json_lines(&std::fs::read_to_string(lab.path("out/results/compute.jsonl")).unwrap());
    let mut shards = Vec::from_iter(shards.into_iter().map(|mut shard| {
        // The rest of a name depends on what was cached when it was made.
        (shard[0].as_str().unwrap().rsplit_once('-').unwrap().0.into(), shard[1].take())
    }));
    shards.sort_by_key(|shard| format!("{shard:?}"));
    (report, shards)
}

/// Finishes the study with these options. On a CPU, not even the rounding differs.
pub fn assert_same_as_local(lab: &Lab, options: &str) {
    static LOCAL: LazyLock<(Value, Vec<(Value, Value)>)> =
        LazyLock::new(|| outcome(&Lab::with_study(SMALL_STUDY), ""));
    let (report, shards) = outcome(lab, options);
    assert_eq!(shards, LOCAL.1, "a shard was lost or counted twice");
    assert!(report == LOCAL.0 && report["frame"].as_array().unwrap().len() == 18);
    assert!(
        walkdir::WalkDir::new(lab.path(""))
            .into_iter()
            .flatten()
            .all(|entry| entry.file_name() != "pwned")
    );
}

/// The logs of all the study's runs.
pub fn logs(lab: &Lab) -> String {
    let _ = std::fs::remove_dir_all(lab.path("logs"));
    lab.prints("export small logs --results");
    std::fs::read_to_string(lab.path("logs/results/runs.jsonl")).unwrap()
}

/// As a TOML string.
pub fn quoted(text: impl AsRef<std::ffi::OsStr>) -> String {
    toml::Value::from(text.as_ref().to_str().unwrap()).to_string()
}

/// A line that spares a test the sending of the worker.
pub fn installed() -> String {
    format!("installed = {}", quoted(env!("CARGO_BIN_EXE_spillway")))
}
