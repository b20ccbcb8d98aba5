//! A study that was run here, in two rounds, from its figures to a mentor's comments.

use crate::client::Client;
use crate::fixtures::{import_fact, import_marker};
use crate::lab::{Lab, SMALL_STUDY, browse};

const ROUND: &str = r#"round = { number = 2, purpose = "Widen it", outcome = "logp_shift", confirm_beyond = 0, kill_within = 0.2 }"#;

#[test]
fn a_researcher_explores_and_reports_and_a_mentor_reviews() {
    let study = SMALL_STUDY
        .replace("You are a poet", "=<b>You</b> **are** a poet")
        .replace("Spain?", "<i>Spain</i>?");
    let lab = Lab::with_study(&study);
    lab.prints("run study.toml");
    lab.write("study.toml", &format!("{ROUND}\n{}", study.replace("size = 9", "size = 11")));
    lab.prints("run study.toml");
    import_marker(&lab);
    import_fact(&lab);
    let (_server, link) = lab.serve("serve");
    let client = Client::signed_in(&link);
    // Two probes for each cell, and for each source under its own context.
    let found =
        ["round=1", "round=2"].map(|round| client.read("search", "small", round)["found"].take());
    assert_eq!(found, [2 * (18 + 2), 2 * (22 + 2)]);
    for (query, origin) in [
        ("round=1", "Registered: small, round 1. 18 of 18 cells"),
        ("only=source:chef_s42", "Exploratory: small, round 2. 11 of 22 cells"),
    ] {
        assert!(client.text(&format!("/files/studies/small/level.svg?{query}")).contains(origin));
    }
    browse("explore.js", &[&link]);
    browse("mentor.js", &[&link]);
}
