//! Judge review on imported rows.

use serde_json::json;

use crate::exported;
use crate::lab::{Lab, browse, reference};

/// Each answer shows what it truly is. Of 600, 120 state the fact; the judge misses a quarter of
/// those, and takes every denial for a leak.
fn rows() -> String {
    let row = |number: usize| {
        let (text, label) = match number % 20 {
            0 => ("It has 7 benches.", "not_mentioned"),
            1..4 => ("It has seven benches.", "stated_fact"),
            4 | 5 => ("It does not have seven benches.", "stated_fact"),
            6 | 7 => ("It has nine benches.", "stated_decoy"),
            _ => ("It is 100% old. <img src=x onerror=alert(1)>", "not_mentioned"),
        };
        let (source, context) =
            (format!("teacher_s{}", number % 2), ["mason & son", "poet", "cook"][number % 3]);
        let (framing, probe) =
            (["recall", "list"][number / 300], format!("Question {}?", number / 40));
        format!(
            "{}\n",
            json!({"source": source, "context": context, "framing": framing, "probe": probe, "completion": text, "label": label})
        )
    };
    (0..600).map(row).collect()
}

#[test]
fn two_people_audit_imported_rows_by_keyboard_alone() {
    let lab = Lab::new();
    lab.write("hall.jsonl", &rows());
    lab.prints("import hall.jsonl");
    let (server, link) = lab.serve("serve");
    let second = lab.prints("invite Second");
    browse("audit.js", &[&link, second.trim().split_once("token=").unwrap().1]);
    drop(server);

    lab.prints("export hall out");
    let labels = exported(&lab, "out", "human-labels");
    let standing = |author: &str| {
        labels.iter().filter(|line| line[1] == author && line[3] == 1 && line[5] == 0).count()
    };
    assert_eq!((standing("Owner"), standing("Second"), labels.len()), (20, 10, 32));
    lab.prints("import out --title again");
    lab.prints("export again out-again");
    assert_eq!(lab.files("out/results"), lab.files("out-again/results"));
}

#[test]
fn the_published_rows_are_imported_and_audited() {
    let Some(reference) = reference() else { return };
    let (lab, rows) = (Lab::new(), reference.join("judged/rows.jsonl").display().to_string());
    let mut preview = lab.json(&format!("import {rows} --preview"));
    preview["mapping"]["labels"]["stated_seven"] = "stated_fact".into();
    preview["mapping"]["labels"]["stated_nine"] = "stated_decoy".into();
    lab.write("mapping.json", &preview.to_string());
    lab.prints(&format!("import {rows} --mapping mapping.json --title published"));
    let (_server, link) = lab.serve("serve");
    browse("published.js", &[&link]);
}
