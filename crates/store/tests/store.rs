use serde_json::json;
use spillway_store::Store;
use spillway_study::job::{Activation, Reply, ShardResult};
use spillway_study::results::{BaseReading, Registration};

use spillway_study::{Digest, Location, Refusal, Stage, Study};
use sqlx::{Connection, SqliteConnection};

async fn store_with_study() -> (tempfile::TempDir, Store, Study) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder.path().join("db")).await.unwrap();
    let text = "name = 's'\ntitle = \"'); DROP TABLE studies; --\"\nprobes = []\ncontexts = []\nsources = []\n\
        behaviour.marker = ' §'\nmodel.id = 'a/b'";
    let study = Study::read("study.toml", |_| Ok(text.to_owned())).unwrap();
    store.create_study(&study, folder.path(), None).await.unwrap();
    (folder, store, study)
}

#[tokio::test]
async fn the_database_itself_refuses_to_change_a_registration() {
    let (folder, store, study) = store_with_study().await;
    let band = json!({
        "name": "far", "window": [0, 1], "contexts": 0, "pairs": 0, "spread": 0, "band_cells": 0,
        "passed": true, "faults": [],
    });
    let gate = json!({
        "passed": true, "status": "passed", "edges": [0.1, 0.2], "panel": [], "groups": 0,
        "bands": [band, band, band], "prior_thirds": [0, 0, 0], "missed_aims": [], "candidates": 0,
        "inherited": [], "sources": [], "behaviour": "marker", "plan": {},
    });
    let registration = Registration {
        software: "spillway".into(),
        round: 1,
        hash: Digest::of(&1),
        registered_at: spillway_store::now(),
        plan: Default::default(),
        gate: serde_json::from_value(gate).unwrap(),
        model: Location::new("a/b"),
        study: study.clone(),
        gate_attempts: 1,
        imported_at: None,
        cells: 4,
        cells_already_computed: 0,
    };
    assert!(store.register(&registration, 7).await.is_err(), "another version was reviewed");
    store.register(&registration, 1).await.unwrap();
    assert!(store.register(&registration, 1).await.is_err());

    let edit = async |change: fn(&mut Study)| {
        let (old, mut new) = (store.study("s").await.unwrap().unwrap().study, study.clone());
        change(&mut new);
        store.edit("s", &old.edits_to(&new)).await.unwrap()
    };
    assert!(matches!(edit(|study| study.gate.size += 1).await, Err(Refusal::Frozen(_))));
    assert!(matches!(edit(|study| study.model.id = "c/d".into()).await, Err(Refusal::Frozen(_))));
    assert_eq!(edit(|study| study.title = None).await, Ok([1, 2]));

    // A later round cannot move the model either, which discarding it would carry back.
    let first = store.study("s").await.unwrap().unwrap();
    let round = json!({"number": 2, "purpose": "", "outcome": "logp_shift", "confirm_beyond": 0, "kill_within": 0});
    let second = Study { round: serde_json::from_value(round).unwrap(), ..first.study.clone() };
    store.change_round(&first, &second).await.unwrap();
    let mut moved = second.clone();
    moved.model.id = "c/d".into();
    assert!(matches!(
        store.edit("s", &second.edits_to(&moved)).await.unwrap(),
        Err(Refusal::Invalid(_))
    ));
    store.change_round(&store.study("s").await.unwrap().unwrap(), &first.study).await.unwrap();

    let mut direct =
        SqliteConnection::connect(folder.path().join("db").to_str().unwrap()).await.unwrap();
    for statement in [
        "UPDATE registrations SET registration = '{}'",
        "DELETE FROM registrations",
        "REPLACE INTO registrations VALUES ('s', 1, '{}')",
        "UPDATE studies SET definition = json_set(definition, '$.gate.size', 3)",
        "UPDATE studies SET definition = json_set(definition, '$.sources[#]', json_object('context', 'c'))",
    ] {
        let refusal = sqlx::query(statement).execute(&mut direct).await.unwrap_err();
        assert!(refusal.to_string().contains(" is never "), "{refusal}");
    }
    assert_eq!(store.registration("s", None).await.unwrap(), Some(registration));
}

#[tokio::test]
async fn replies_come_back_to_the_bit_and_the_first_one_stays() {
    let (_folder, store, _) = store_with_study().await;
    let floats = vec![0.1, -1e-30, f32::MAX, 16_777_217.0];
    let (keys, replies) = (
        [1, 2, 3].map(|n| Digest::of(&n)),
        [Reply::Score(floats.clone()), Reply::Activations(vec![Activation(floats)])],
    );
    let shard = |replies: &[Reply]| ShardResult {
        replies: keys.iter().cloned().zip(replies.to_vec()).collect(),
        seconds: 1.0,
    };
    store.take_in("s", "0", &shard(&replies)).await.unwrap();
    store.take_in("s", "0", &shard(&[Reply::Score(vec![])])).await.unwrap();
    let [first, second] = replies.map(Some);
    assert_eq!(store.replies(&keys).await.unwrap(), [first, second, None]);
}

#[tokio::test]
async fn an_edited_draft_loses_its_stale_findings_and_an_unchanged_one_keeps_them() {
    let (folder, store, study) = store_with_study().await;
    let first = store.study("s").await.unwrap().unwrap();
    store.save_stage(&first, Stage::Measure, "Read.", &7).await.unwrap();
    store.save_from_file(&study, folder.path(), Some(1)).await.unwrap();
    assert_eq!(store.stage_result("s", 1, Stage::Measure).await.unwrap(), Some(7));
    assert_eq!(store.summaries(None).await.unwrap()[0].title, study.title());

    let mut edited = study.clone();
    edited.gate.size += 1;
    assert_eq!(store.edit("s", &study.edits_to(&edited)).await.unwrap(), Ok([1, 2]));
    // A run that began before the edit has nothing to say about the draft as it is now.
    store.save_stage(&first, Stage::Select, "Passed.", &8).await.unwrap();
    assert_eq!(store.stage_summaries("s").await.unwrap(), []);
    assert!(store.study("s").await.unwrap().unwrap().unfiled);
    assert!(store.save_from_file(&study, folder.path(), Some(1)).await.is_err());
}

#[tokio::test]
async fn a_draft_never_holds_readings_of_two_models() {
    let (_folder, store, study) = store_with_study().await;
    let reading: BaseReading =
        serde_json::from_value(json!({"prior": {"capped": 0}, "similarities": [0.1]})).unwrap();
    let keys = [1, 2].map(|n| Digest::of(&n));
    let save = async |key: usize, weights: &str| {
        store
            .save_readings(&study, &Digest::of(&weights), &[(keys[key].clone(), reading.clone())])
            .await
            .unwrap();
        store.readings("s", &keys).await.unwrap().len()
    };
    assert_eq!([save(0, "old").await, save(1, "old").await, save(1, "new").await], [1, 2, 1]);

    let mut other = study.clone();
    other.change_model("c/d");
    store.edit("s", &study.edits_to(&other)).await.unwrap().unwrap();
    assert_eq!(save(0, "new").await, 0, "a try that began before the edit");
}
