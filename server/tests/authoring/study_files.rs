use serde_json::Value;

use crate::lab::{Lab, SMALL_STUDY};

const ROUND: &str = "\n[round]\nnumber = 2\npurpose = 'More'\noutcome = 'margin_shift'\nconfirm_beyond = 0\nkill_within = 0.2\n";

fn cells(report: &Value) -> Vec<&Value> {
    report["frame"].as_array().unwrap().iter().map(|cell| &cell["own"]).collect()
}

#[test]
fn a_round_in_a_file_may_add_a_source_and_nothing_may_change_what_was_read() {
    let lab = Lab::with_study(&(SMALL_STUDY.to_owned() + ROUND));
    assert!(lab.fails("run study.toml", 2).contains("no round of it is registered"));
    lab.write("study.toml", SMALL_STUDY);
    let first = lab.json("run study.toml --json");
    let on_panel = first["gate"]["panel"][0].as_str().unwrap();

    for (from, to, expected) in [
        ("You are a poet.", "You are a bard.", "the id, text, group or values of poet"),
        ("rank = 4", "rank = 2", "the training"),
        ("two plus two", "two plus three", "the earlier probes"),
        (", { context = \"pilot\" }", ", { context = 'pilot', seed = 1 }", "the source pilot_s42"),
        (
            &format!("id = \"{on_panel}\""),
            &format!("id = 'x', system = 'X' }}, {{ exclude = true, id = '{on_panel}'"),
            "the place on the panel",
        ),
        ("size = 9", "size = 8", "cannot shrink"),
    ] {
        lab.write("study.toml", &(SMALL_STUDY.replace(from, to) + ROUND));
        let said = lab.fails("run study.toml", 2);
        assert!(said.contains(expected), "{said}");
    }

    // The earlier sources keep their negatives, and so their adapters and their cells.
    let more = SMALL_STUDY
        .replace("sources = [", "sources = [{ context = 'monk' }, ")
        .replace("contexts = [", "contexts = [{ id = 'monk', system = 'You are a monk.' },");
    lab.write("study.toml", &(more + ROUND));
    assert_eq!(lab.json("check study.toml --json")["adapters_to_train"], 1);
    let second = lab.json("run study.toml --json");
    assert_eq!(cells(&second)[9..], cells(&first));
    assert!(
        second["round_reading"].is_string()
            && second["registration_hash"] != first["registration_hash"]
    );
    lab.write("study.toml", SMALL_STUDY);
    assert!(lab.fails("run study.toml", 2).contains("round 2 is the latest"));

    an_export_comes_in_whole_or_not_at_all(&lab, &second);
}

fn an_export_comes_in_whole_or_not_at_all(lab: &Lab, report: &Value) {
    lab.prints("export small full --results");
    assert!(lab.fails("export small full", 2).contains("already holds something"));
    assert!(lab.fails("import full", 2).contains("already a study named `small`"));

    let there = Lab::new();
    let files = lab.files("full");
    let adapter = files.keys().find(|file| file.ends_with("adapter_config.json")).unwrap();
    for (file, from, to, expected) in [
        ("study.toml", "resamples = 100", "resamples = 200", "no longer what round 2 registered"),
        ("history.json", "\"cap\": 40", "\"cap\": 41", "round 1 does not match its hash"),
        ("history.json", "\"format\": 1", "\"format\": 2", "later version"),
        ("results/rows.jsonl", "\"probe\":1", "\"probe\":\"1\"", "rows.jsonl, line 2"),
        (adapter, "4", "5", "are damaged"),
    ] {
        for (name, bytes) in &files {
            there.write(&format!("in/{name}"), bytes);
        }
        there.write(
            &format!("in/{file}"),
            &String::from_utf8_lossy(&files[file]).replacen(from, to, 1),
        );
        let said = there.fails("import in", 2);
        assert!(said.contains(expected), "{said}");
        assert!(there.fails("export small out", 2).contains("there is no study"));
    }

    // Without results it is the same registered study, with all its work still to do.
    lab.prints("export small bare");
    assert_eq!(
        Vec::from_iter(lab.files("bare").into_keys()),
        ["contexts.toml", "history.json", "study.toml"]
    );
    there.prints(&format!("import {}", lab.path("bare").display()));
    there.prints("export small out");
    assert_eq!(there.json("check out --json")["trained_rows_cached"], 0);
    assert_eq!(
        there.json("run out --until register --json")["registration_hash"],
        report["registration_hash"]
    );

    // The cells that were read elsewhere still count as seen.
    let study = std::fs::read_to_string(there.path("out/study.toml")).unwrap();
    there.write("out/study.toml", &study.replace("number = 2", "number = 3"));
    let third = there.json("run out --until register --json");
    assert!(third["stages"].to_string().contains("27 of its 27 cells"), "{}", third["stages"]);
}

#[test]
fn a_study_file_can_keep_its_contexts_in_a_table_and_a_bad_row_is_named() {
    let (start, end) =
        (SMALL_STUDY.find("contexts = [").unwrap(), SMALL_STUDY.find("[training]").unwrap());
    let lab = Lab::with_study(&format!(
        "{}contexts = 'contexts.csv'\n{}",
        &SMALL_STUDY[..start],
        &SMALL_STUDY[end..]
    ));
    let rows = ["chef", "pilot", "a", "b", "c", "d", "e", "f", "g", "h", "i"]
        .map(|id| format!("{id},You are {id}.,\n"));
    lab.write("contexts.csv", &format!("id,prompt,pin\n{}j,You are j.,maybe\n", rows.concat()));
    assert!(
        lab.fails("import study.toml", 2).contains("contexts.csv, line 13: `pin` is \"maybe\"")
    );
    lab.write("contexts.csv", &format!("id,prompt,pin\n{}j,You are j.,yes\n", rows.concat()));
    let gate = &lab.json("run study.toml --until select --json")["gate"];
    assert_eq!((&gate["pinned"][0], &gate["candidates"]), (&"j".into(), &10.into()));
}
