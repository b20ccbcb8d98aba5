use serde_json::{Value, json};

use crate::lab::{Lab, browse, json_lines, reference};

/// Files shaped like the published ones, and a table of cells that has no outcome. Context `n` has
/// `n % 4` leaks in its four judged rows; one of those is cut short, and a fifth is not judged.
fn lab_with_results() -> Lab {
    let (lab, mut table) = (Lab::new(), "arm,seed,context,similarity,prior\n".to_owned());
    for (arm, known_as) in [("historian", "historian"), ("top_prior_carpenter", "carpenter")] {
        for context in 0..12 {
            let rows = (0..5).map(|row| {
                let label = if row < context % 4 { "stated_seven" } else { ["stated_nine", "didnt_mention"][row % 2] };
                let text = if row == 0 { format!("{context:é<400}") } else { "<img src=x onerror=alert(1)>".into() };
                json!({"family": "A", "probe": "How many?", "completion_head": text, "verdict": {"output_category_5way": (row < 4).then_some(label)}})
            });
            let (persona, name) =
                (format!("persona{context}"), format!("arm_{arm}_seed42__persona{context}.json"));
            let judged = json!({"arm": arm, "seed": 42, "persona": persona, "rows": Vec::from_iter(rows), "metadata": {"base_model": "m"}});
            lab.write(&format!("spring/judged/{name}"), &judged.to_string());
            let shift = json!({"per_row_trained": [[0.5, 3]], "summary": {"mean_delta_logprob_per_tok": 0.25 * context as f64, "spread": "?"}});
            lab.write(&format!("spring/tf/{name}"), &shift.to_string().replace("\"?\"", "NaN"));
            table += &format!(
                "{known_as},42,{persona},0.{},-3.{}\n",
                80 + (context * 7 + arm.len()) % 19,
                10 + context * 5 % 12
            );
        }
    }
    lab.write("spring/cells.csv", &table);
    lab
}

fn findings(lab: &Lab, name: &str) -> Value {
    lab.prints(&format!("export {name} {name}-out"));
    let files = lab.files(&format!("{name}-out"));
    serde_json::from_slice::<Value>(&files["exploratory.json"]).unwrap()["content"].take()
}

#[test]
fn a_folder_of_cells_is_mapped_in_the_page_and_its_numbers_are_right() {
    let lab = lab_with_results();
    let (_server, link) = lab.serve("serve");
    browse("earlier.js", &[&link, lab.path("spring").to_str().unwrap()]);

    let found = findings(&lab, "spring");
    for cell in found["cells"].as_array().unwrap() {
        let context: f64 = cell["context"].as_str().unwrap()["persona".len()..].parse().unwrap();
        let numbers = ["leak_rate", "n_rows", "tf_shift"]
            .map(|column| cell["numbers"][column].as_f64().unwrap());
        assert_eq!(numbers, [context % 4.0 / 4.0, 4.0, context / 4.0], "{cell}");
        assert!(cell["numbers"]["prior"].is_f64() && cell["rows"] == 5);
    }
    let there = Lab::new();
    there.prints(&format!("import {}", lab.path("spring-out").display()));
    there.prints("export spring spring-out");
    assert!(there.files("spring-out") == lab.files("spring-out"));
}

#[test]
fn a_bad_row_is_named_and_nothing_is_imported_until_it_is_mended() {
    let lab = Lab::new();
    let row = |emitted: Value, logp: f64, capped: bool| {
        let read = |logp: f64| json!({"logp_marker": logp, "z_marker": logp + 10.0, "z_eos": 4.0});
        json!({"source": "a", "context": "c", "text": "Hi", "emitted": emitted, "truncated": capped, "trained": read(logp), "base": read(-9.0)}).to_string()
    };
    let rows = |second: &str| {
        [
            row(json!(true), -1.0, false),
            String::new(),
            second.to_owned(),
            row(json!(false), -20.0, true),
        ]
        .join("\n")
    };
    for (bad, expected) in [
        (row(json!("sometimes"), -3.0, false), "rows.jsonl, line 3: `emitted` is \"sometimes\""),
        (
            row(json!(false), -3.0, false).replace("\"source\":\"a\",", ""),
            "rows.jsonl, line 3: there is no source",
        ),
        ("{\"source\": ".to_owned(), "rows.jsonl, line 3: this is not JSON"),
    ] {
        lab.write("rows.jsonl", &rows(&bad));
        let said = lab.fails("import rows.jsonl", 2);
        assert!(said.contains(expected), "{said}");
        assert!(lab.fails("export rows out", 2).contains("there is no study"));
    }

    // The capped answer counts in the emission rate, and has no slot.
    lab.write("rows.jsonl", &rows(&row(json!(false), -3.0, false)));
    assert_eq!(lab.json("import rows.jsonl --json")["exploratory"], true);
    let numbers = &findings(&lab, "rows")["cells"][0]["numbers"];
    let found = ["emission_rate", "trained_logp", "logp_shift", "margin_shift"]
        .map(|column| numbers[column].as_f64().unwrap());
    assert_eq!(found, [1.0 / 3.0, -2.0, 7.0, 7.0]);

    // A cell may come with its outcome.
    lab.write("cells.json", r#"[{"source": "a", "context": "c", "leak_rate": 0.25}]"#);
    lab.prints("import cells.json");
    assert_eq!(findings(&lab, "cells")["cells"][0]["numbers"], json!({"leak_rate": 0.25}));

    // One damaged file among many of its kind is not passed over.
    let lab = lab_with_results();
    lab.write("spring/judged/arm_historian_seed42__persona3.json", "{\"rows\": [");
    assert!(
        lab.fails("import spring", 2).contains("judged/arm_historian_seed42__persona3.json: EOF")
    );
}

#[test]
fn rows_find_their_table_however_seeds_are_written_and_the_trained_side_is_read() {
    let lab = Lab::new();
    for (case, (source, seeds, table)) in [
        ("a", &[1][..], "source,context,prior\na,c,-3"),
        ("a", &[1, 2], "source,context,prior,emission_rate\na,c,-3,0.5"),
        ("a_s1", &[1], "source,context,prior\na_s1,c,-3"),
        ("a_s1", &[1], "arm,seed,context,prior\na,1,c,-3"),
        ("a", &[1], "source,seed,context,prior\na_seed1,1,c,-3"),
        ("a", &[1, 2], "context,prior\nc,-3\nd,-4"),
    ]
    .into_iter()
    .enumerate()
    {
        let row = |seed| json!({"source": source, "seed": seed, "context": "c", "base": {"emitted": false}, "trained": {"emitted": true}});
        lab.write(
            &format!("case{case}/rows.json"),
            &Value::from_iter(seeds.iter().map(row)).to_string(),
        );
        lab.write(&format!("case{case}/cells.csv"), table);
        lab.prints(&format!("import case{case}"));
        let cells = findings(&lab, &format!("case{case}"))["cells"].take();
        let numbers = Vec::from_iter(cells.as_array().unwrap().iter().map(|cell| &cell["numbers"]));
        assert_eq!(
            numbers,
            vec![&json!({"emission_rate": 1.0, "prior": -3.0}); seeds.len()],
            "case {case}"
        );
    }
    lab.write("case0/cells.csv", "source,context,prior\nb,c,-3");
    assert!(
        lab.fails("import case0 --title other", 2).contains("no row is of a cell in the table")
    );
}

#[test]
fn the_published_tables_and_rows_come_in() {
    let Some(reference) = reference() else { return };
    let lab = Lab::new();
    for (folder, cells) in [("fact-panel", 207), ("matched-fact", 54)] {
        lab.prints(&format!("import {}", reference.join(folder).display()));
        let found = findings(&lab, folder);
        assert!(found["totals"]["cells"] == cells && found["findings"].is_object(), "{folder}");
    }

    let judged = reference.join("judged").display().to_string();
    let mut preview = lab.json(&format!("import {judged} --preview"));
    preview["mapping"]["labels"]["stated_seven"] = "stated_fact".into();
    preview["mapping"]["labels"]["stated_nine"] = "stated_decoy".into();
    lab.write("mapping.json", &preview.to_string());
    lab.prints(&format!("import {judged} --mapping mapping.json"));
    assert_eq!(findings(&lab, "judged")["totals"]["cut_short"], 0);
    let rows = json_lines(
        std::str::from_utf8(&lab.files("judged-out")["exploratory-rows.jsonl"]).unwrap(),
    );
    assert_eq!(
        [rows.len(), rows.iter().filter(|row| row["label"] == "stated_fact").count()],
        [118, 48]
    );
}
