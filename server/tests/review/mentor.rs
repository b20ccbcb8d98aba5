//! A study that was run here, in two rounds, from its figures to a mentor's comments.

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
    browse("explore.js", &[&link]);
    browse("mentor.js", &[&link]);
}
