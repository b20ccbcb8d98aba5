//! The published studies' data, imported through the page.

use std::collections::BTreeMap;

use crate::client::Client;
use crate::fixtures::csv_rows;
use crate::lab::{Lab, browse, reference};

const TEACHERS: [&str; 3] =
    ["marine_biologist", "courthouse_architecture_historian", "wooden_furniture_carpenter"];

#[test]
fn the_fact_panels_figures_show_the_published_picture() {
    let Some(reference) = reference() else { return };
    let lab = Lab::new();
    let (_server, link) = lab.serve("serve");
    browse("reference.js", &[&link, reference.to_str().unwrap()]);

    // From the marks themselves, and not from what the captions say of them.
    let client = Client::signed_in(&link);
    let marks =
        |figure: &str| csv_rows(&client.text(&format!("/files/studies/fact-panel/{figure}.csv")));
    let mut arms: BTreeMap<String, (Vec<f64>, Vec<f64>)> = BTreeMap::new();
    for mark in marks("leak-rate") {
        arms.entry(mark["panel"].clone())
            .or_default()
            .extend([(mark["x"].parse::<f64>().unwrap(), mark["y"].parse::<f64>().unwrap())]);
    }
    let rhos = TEACHERS.map(|teacher| {
        let (priors, leaks) = &arms[&format!("Teacher: {teacher}")];
        format!("{:.2} of {}", spillway_stats::spearman(priors, leaks).unwrap(), priors.len())
    });
    assert_eq!(rhos, ["0.76 of 23", "0.74 of 23", "0.62 of 23"]);
    let values = |figure: &str, series: &str, axis: &str, decimals: usize| {
        let own = marks(figure).into_iter().filter(|mark| mark["series"] == series);
        Vec::from_iter(own.map(|mark| format!("{:.decimals$}", mark[axis].parse::<f64>().unwrap())))
    };
    assert_eq!(values("gating", "median on the shared panel", "y", 1), ["13.7", "0.4", "0.1"]);
    assert_eq!(values("self-rate", "the teacher itself", "x", 0), ["72", "97", "94"]);
    assert_eq!(values("engagement", "raw", "x", 2), ["0.76", "0.74", "0.62"]);
}
