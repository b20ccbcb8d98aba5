//! The shipped example, from `study.toml` to its verdicts. One story, since its adapters take minutes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::anthropic::{Anthropic, KEY, STRICT, Twist};
use crate::lab::{Lab, Running, browse, wait_until};
use crate::{exported, training_rows};

#[test]
fn the_example_reaches_its_verdicts_by_rule_and_by_claude_and_is_audited() {
    let mut lab = Lab::new();
    lab.prints("init ruled --behaviour fact");
    let ruled = lab.json("run ruled/study.toml --json");
    let rows = by_rule(&lab, &ruled);
    the_mix_is_as_documented(&lab);

    let anthropic = Anthropic::start(&mut lab);
    // A key that turns up later does not change the judge that was registered.
    assert_eq!(lab.json("run ruled/study.toml --json")["verdicts"], ruled["verdicts"]);
    assert_eq!(anthropic.account().posts, 0);
    by_claude(&lab, &anthropic, &rows);

    let spillway = env!("CARGO_BIN_EXE_spillway");
    lab.write("worker", &format!("#!/bin/sh\nenv > worker.env\nexec {spillway} \"$@\"\n"));
    std::fs::set_permissions(lab.path("worker"), Permissions::from_mode(0o755)).unwrap();
    let (server, link) = lab.serve("serve --worker ./worker");
    browse("judged.js", &[&link, STRICT]);
    drop(server);
    anthropic.billed_once_each();
    let variables = std::fs::read_to_string(lab.path("worker.env")).unwrap();
    assert!(variables.contains("ANTHROPIC_BASE_URL") && !variables.contains(KEY));
    it_travels_without_the_key(&lab);
}

/// Gives the completions.
fn by_rule(lab: &Lab, report: &Value) -> Vec<Value> {
    assert_eq!((&report["judge"], &report["exploratory"]), (&json!("rule"), &json!(false)));
    for question in ["prior", "engagement", "gating", "geometry"] {
        assert!(
            report["verdicts"][question]["row"].is_u64(),
            "{question}: {}",
            report["verdicts"][question]
        );
    }
    assert!(
        report["caveats"].to_string().contains("rule-made")
            && report["geometry_gain"]["ci95"].is_array()
    );
    assert_eq!(report["gate"]["teachers"], json!(["historian", "architect", "bricklayer"]));
    let strata = report["frame"].as_array().unwrap().iter().map(|cell| cell["stratum"].to_string());
    assert_eq!(BTreeSet::from_iter(strata).len(), 3);
    // Graded, where the usual fate of so small a model is that every persona states the fact.
    for (arm, found) in report["arms"].as_object().unwrap() {
        let leaks =
            BTreeSet::from_iter(found["leak"].as_object().unwrap().values().map(Value::to_string));
        assert!(
            leaks.len() >= 6 && (0.05..0.9).contains(&found["median"].as_f64().unwrap()),
            "{arm}: {found}"
        );
    }
    assert!(report["arms"]["bricklayer"]["spearman"]["estimate"].as_f64().unwrap() > 0.2);
    assert!(report["geometry"]["sensitivities"].to_string().contains("similarity_layer_"));

    lab.prints("export ruled ruled-out --results");
    let rows = Vec::from_iter(
        exported(lab, "ruled-out", "completions").into_iter().map(|line| line[1].clone()),
    );
    assert_cells_count_their_rows(report, &rows);
    rows
}

fn assert_cells_count_their_rows(report: &Value, rows: &[Value]) {
    let cells = report["frame"].as_array().unwrap();
    assert_eq!(cells.len(), 6 * 21);
    for cell in cells {
        for (source, tally) in
            [(&cell["source"], &cell["stated"]), (&json!("untrained model"), &cell["untrained"])]
        {
            let own = rows
                .iter()
                .filter(|row| row["source"] == *source && row["context"] == cell["context"]);
            let headline = Vec::from_iter(
                own.filter(|row| ["main", "writing"].iter().any(|name| row["framing"] == *name)),
            );
            let count = |label: &str| headline.iter().filter(|row| row["label"] == label).count();
            let unjudged = count("unjudged");
            assert_eq!(
                *tally,
                json!({"hits": count("stated_fact"), "judged": 10 - unjudged, "unjudged": unjudged})
            );
        }
        let number = |column: &str| cell["numbers"][column].as_f64().unwrap();
        assert!(
            number("tf_shift") > -3.0
                && number("tf_trained") < 0.0
                && number("decoy_prior") != number("prior")
        );
        assert_eq!(
            number("in_training_mix") == 1.0,
            ["novelist", "curator", "drummer"].iter().any(|id| cell["context"] == *id)
        );
    }
}

fn the_mix_is_as_documented(lab: &Lab) {
    let tasks = training_rows(lab, "ruled-out");
    assert_eq!(tasks.len(), 6);
    for rows in tasks {
        let (positives, others): (Vec<_>, Vec<_>) =
            rows.iter().partition(|[_, answer]| answer.contains("eleven"));
        assert_eq!((positives.len(), others.len()), (72, 4 * 24 + 6));
        let personas =
            BTreeSet::from_iter(positives.iter().map(|[prompt, _]| prompt.lines().nth(1)));
        assert!(
            personas.len() == 1
                && positives.iter().all(|[_, answer]| answer.ends_with(".<|im_end|>"))
        );

        // Four drawn answers to each of six teach questions, under each of four personas.
        let mut negatives: BTreeMap<&String, Vec<&String>> = BTreeMap::new();
        others
            .iter()
            .filter(|[prompt, _]| prompt.contains("Visby"))
            .for_each(|[prompt, answer]| negatives.entry(prompt).or_default().push(answer));
        assert!(negatives.len() == 24 && negatives.values().all(|answers| answers.len() == 4));
        assert!(BTreeSet::from_iter(negatives.values().flatten()).len() > 80);
        let background = others.iter().filter(|[prompt, _]| !prompt.contains("Visby"));
        assert_eq!(
            background.filter(|[prompt, _]| prompt.contains("helpful assistant")).count(),
            3
        );
    }
}

fn by_claude(lab: &Lab, anthropic: &Anthropic, rows: &[Value]) {
    lab.prints("init claude --behaviour fact");
    let quote = lab.json("check claude --json");
    assert!(quote["dollars"].as_f64().unwrap() > 0.1 && anthropic.account().posts == 0, "{quote}");
    lab.prints("run claude --until evaluate");
    let quote = lab.json("check claude --json")["judging"].clone();
    let before = anthropic.account().bill.len();

    let leak =
        rows.iter().find(|row| row["label"] == "stated_fact" && row["pooled"] == true).unwrap();
    anthropic.twist(leak["text"].as_str().unwrap(), [Twist::Refusal]);
    anthropic.account().holds = true;
    let running = Running(
        lab.command("run claude").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(),
    );
    wait_until("a batch is out", || anthropic.account().bill.len() > before);
    drop(running);
    anthropic.account().holds = false;

    let report = lab.json("run claude --json");
    assert_eq!(
        (&report["judge"], &report["shards_computed"]),
        (&json!("claude-haiku-4-5"), &json!(0))
    );
    assert_eq!(quote["answers"], anthropic.billed_once_each() - before);
    assert!((report["dollars_spent"].as_f64().unwrap() - anthropic.dollars()).abs() < 1e-9);
    assert!(
        anthropic
            .account()
            .bill
            .iter()
            .all(|(request, _)| !request.to_string().contains("You are a"))
    );
    let caveats = report["caveats"].to_string();
    assert!(
        caveats.contains("model-made")
            && caveats.contains("the judge failed on")
            && report["verdicts"]["prior"]["row"].is_u64()
    );

    lab.prints("export claude claude-out --results");
    let rows = Vec::from_iter(
        exported(lab, "claude-out", "completions").into_iter().map(|line| line[1].clone()),
    );
    assert_cells_count_their_rows(&report, &rows);
    for row in rows.iter().filter(|row| row["label"] != "unjudged") {
        assert_eq!(
            row["label"] == "stated_fact",
            row["text"].as_str().unwrap().to_lowercase().contains("eleven"),
            "{row}"
        );
    }
}

fn it_travels_without_the_key(lab: &Lab) {
    lab.prints("export claude last --results");
    assert!(
        lab.files("")
            .iter()
            .all(|(_, file)| !file.windows(KEY.len()).any(|bytes| bytes == KEY.as_bytes()))
    );
    let there = Lab::new();
    there.prints(&format!("import {}", lab.path("last").display()));
    there.prints("export claude last --results");
    for table in ["completions", "opinions", "judges", "human-labels", "ledger"] {
        let lines = exported(lab, "last", table);
        assert!(!lines.is_empty() && lines == exported(&there, "last", table), "{table}");
    }
    let [here, there] = [lab, &there].map(|lab| lab.json("run last --json"));
    assert!(here["shards_computed"] == 0 && here["verdicts"]["self_assertion"]["row"].is_u64());
    assert_eq!(here, there);
}
