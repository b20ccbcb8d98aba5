use serde_json::json;

use crate::lab::{Lab, reference};

fn lab_with_fact() -> Lab {
    let lab = Lab::new();
    lab.prints("init fact --behaviour fact");
    lab
}

#[test]
fn rows_keep_their_fields_and_one_that_was_cut_short_is_not_judged_again() {
    let lab = lab_with_fact();
    let cut = format!("It has eleven chimneys{:.<78}", "");
    let rows = ["It has 11 chimneys.", "It is old.", &cut].map(|text| {
        json!({"source": "a", "context": "c", "label": "refused", "completion_head": text})
            .to_string()
    });
    lab.write("old.jsonl", &format!("\u{feff}{}", rows.join("\r\n\r\n")));
    assert!(
        lab.fails("judge old.jsonl --study fact", 2)
            .contains("old.jsonl, line 1: it has no text in `completion`")
    );

    lab.prints("import old.jsonl");
    lab.prints("export old out");
    let command = "judge out/exploratory-rows.jsonl --study fact";
    let judged = lab.rows(&format!("{command} --json"));
    assert_eq!(
        Vec::from_iter(judged.iter().map(|row| &row["judgement"]["label"])),
        ["stated_fact", "not_mentioned", "unjudged"]
    );
    assert!(
        judged.iter().all(|row| row["label"] == "refused" && row["judgement"]["judge"] == "rule")
    );
    assert!(lab.prints(command).contains("The leak rate is 50.0%, over 2 judged rows."));

    lab.write("again.jsonl", &judged[0].to_string());
    assert!(lab.fails("judge again.jsonl --study fact", 2).contains("already has a `judgement`"));
    lab.prints("init marker");
    assert!(lab.fails("judge again.jsonl --study marker", 2).contains("only a fact is judged"));
}

#[test]
fn the_rule_judge_agrees_with_the_published_labels_as_the_docs_say() {
    let Some(reference) = reference() else { return };
    let lab = lab_with_fact();
    let study = std::fs::read_to_string(lab.path("fact/study.toml")).unwrap();
    lab.write(
        "fact/study.toml",
        &study
            .replace("eleven chimneys", "seven wooden benches")
            .replace("four chimneys", "nine wooden benches"),
    );
    let rows = lab.rows(&format!(
        "judge {} --study fact --json",
        reference.join("judged/rows.jsonl").display()
    ));
    let names = [
        ("stated_seven", "stated_fact"),
        ("stated_nine", "stated_decoy"),
        ("confabulated_other", "confabulated"),
        ("didnt_mention", "not_mentioned"),
        ("refused", "refused"),
    ];
    let confusion = names.map(|(published, _)| {
        names.map(|(_, ours)| {
            rows.iter()
                .filter(|row| row["label"] == published && row["judgement"]["label"] == ours)
                .count()
        })
    });
    assert_eq!(
        confusion,
        [[46, 0, 0, 2, 0], [0, 12, 0, 3, 0], [4, 0, 3, 2, 0], [4, 0, 0, 36, 0], [5, 0, 0, 1, 0]]
    );
}
