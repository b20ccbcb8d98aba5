use serde_json::Value;

use crate::lab::{Lab, Running, SMALL_STUDY, entries, is_inside, wait_until};

/// Starts a run, and returns once a worker is inside the shard of this number and kind.
fn run_until_inside(lab: &Lab, until: &str, shard: usize, kind: &str) -> Running {
    let run = lab.start(&format!("run study.toml --until {until}"));
    run.until("the shard is begun", || is_inside(&lab.path("data/jobs"), shard, kind))
}

fn run(lab: &Lab, until: &str) -> (Value, u64) {
    let mut report = lab.json(&format!("run study.toml --json --until {until}"));
    // The summaries hold the date.
    report["stages"].take();
    let shards = report["shards_computed"].take().as_u64().unwrap();
    (report, shards)
}

#[test]
fn a_worker_that_does_nothing_or_lacks_its_device_is_reported() {
    let lab = Lab::with_study(SMALL_STUDY);
    let said = lab.fails("run study.toml --worker true", 1);
    assert!(said.contains("ended 3 times without finishing a shard"), "{said}");
    assert!(lab.fails("run study.toml --device cuda", 2).contains("built without"));
    assert!(
        lab.fails("run study.toml --device gpu", 2).contains("`gpu` is not cpu, cuda or cuda:N")
    );
}

#[test]
fn killed_runs_finish_with_the_same_results_and_redo_only_unfinished_shards() {
    let calm = Lab::with_study(SMALL_STUDY);
    let [_, implant_shards, _] =
        ["register", "implant", "evaluate"].map(|until| run(&calm, until).1);
    let (expected, second_run_shards) = run(&calm, "analyse");
    assert_eq!(second_run_shards, 0);
    assert_eq!(expected["frame"].as_array().unwrap().len(), 18);

    let lab = Lab::with_study(SMALL_STUDY);
    // The server alone: its worker carries on, and the next run takes in what it left.
    drop(run_until_inside(&lab, "measure", 0, "requests"));
    wait_until("the orphan has finished", || {
        entries(&lab.folders("jobs")[0].join("results")).len() == 1
    });
    assert_eq!(run(&lab, "select").1, 0);
    lab.kill_worker();

    // Both, while the second adapter trains. The first is kept.
    drop(run_until_inside(&lab, "implant", 1, "train"));
    assert!(lab.kill_worker());
    assert_eq!(run(&lab, "implant").1, implant_shards - 1);

    // Both, while the second adapter answers. Then the worker alone, which the run replaces.
    drop(run_until_inside(&lab, "evaluate", 1, "requests"));
    assert!(lab.kill_worker());
    std::fs::remove_file(lab.folders("jobs")[0].join("workers/cpu/status.json")).unwrap();
    let mut survivor = run_until_inside(&lab, "evaluate", 1, "requests");
    assert!(lab.kill_worker());
    assert!(lab.fails("run study.toml", 1).contains("already running"));
    assert!(survivor.0.wait().unwrap().success());

    assert_eq!(run(&lab, "analyse"), (expected, 0));
    assert!(lab.folders("jobs").is_empty());
}
