use serde_json::json;
use spillway_store::Store;
use spillway_study::job::{Activation, Reply, ShardResult};
use spillway_study::results::Registration;
use spillway_study::view::RunState;
use spillway_study::{Digest, Location, Stage, Study};
use sqlx::{Connection, SqliteConnection};

async fn store_with_study() -> (tempfile::TempDir, Store, Study) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder.path().join("db")).await.unwrap();
    let text = "name = 's'\ntitle = \"'); DROP TABLE studies; --\"\nprobes = []\ncontexts = []\nsources = []\n\
        behaviour.marker = ' §'\nmodel.id = 'a/b'";
    let study = Study::read("study.toml", |_| Ok(text.to_owned())).unwrap();
    store.save_study(&study, "file", &RunState::GateFailed).await.unwrap();
    (folder, store, study)
}

#[tokio::test]
async fn the_database_itself_refuses_to_change_a_registration() {
    let (folder, store, _) = store_with_study().await;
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
        round: 1,
        hash: Digest::of(&1),
        registered_at: spillway_store::now(),
        plan: Default::default(),
        gate: serde_json::from_value(gate).unwrap(),
        model: Location::new("a/b"),
        cells: 4,
        cells_already_computed: 0,
    };
    store.register("s", &registration).await.unwrap();
    assert!(store.register("s", &registration).await.is_err());

    let mut direct =
        SqliteConnection::connect(folder.path().join("db").to_str().unwrap()).await.unwrap();
    for statement in [
        "UPDATE registrations SET registration = '{}'",
        "DELETE FROM registrations",
        "REPLACE INTO registrations VALUES ('s', 1, '{}')",
    ] {
        let refusal = sqlx::query(statement).execute(&mut direct).await.unwrap_err();
        assert!(refusal.to_string().contains("a registration is never"), "{refusal}");
    }
    assert_eq!(store.registration("s").await.unwrap(), Some(registration));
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
    let (_folder, store, mut study) = store_with_study().await;
    store.save_stage("s", Stage::Measure, "Read.", &7).await.unwrap();
    store.save_study(&study, "moved", &RunState::GateFailed).await.unwrap();
    assert_eq!(store.stage_result("s", Stage::Measure).await.unwrap(), Some(7));
    assert_eq!(store.definition("s").await.unwrap().as_ref(), Some(&study));
    assert_eq!(store.studies(None).await.unwrap()[0].title, study.title());

    study.gate.size += 1;
    store.save_study(&study, "moved", &RunState::GateFailed).await.unwrap();
    assert_eq!(store.stage_summaries("s").await.unwrap(), []);
}
