//! What has no published data, against NumPy and SciPy.

use serde_json::json;
use spillway_study::results::Band;

use crate::lab::repository;
use crate::support::*;
use crate::worlds::{Matched, PERSONAS};

#[test]
#[ignore = "needs Python"]
fn the_matched_statistics_and_diagnostics_match_scipy() {
    let world =
        Matched { contexts: 64, sources: 5, slopes: [1.0, 0.6, 0.3], ceiling: 1.0, ..PERSONAS };
    let lab = lab_with(&altered(world.frame(1), |record| {
        record.band = record.get("similarity").map(|similarity| Band::of(similarity, [0.74, 0.84]));
    }));
    for procedure in ["standard", "published"] {
        for control in ["", " --control prompt_length"] {
            let mut found = lab.json(&format!(
                "analyze cells.csv --design matched --json --procedure {procedure}{control}"
            ));
            for outcome in found["outcomes"].as_object_mut().unwrap().values_mut() {
                outcome["diagnostics"] = by_id(&outcome["diagnostics"]);
            }
            found["diagnostics"] = by_id(&found["diagnostics"]);
            let script = repository().join("server/tests/statistics/oracle.py");
            let expected =
                lab.python(&script, &format!("cells.csv {procedure}{control}")).remove(0);
            assert!(assert_within(&found, &expected["exact"], 1e-5) > 60);
            if procedure == "published" {
                assert_within(&found, &expected["resampled"], 0.04);
            } else {
                assert_eq!(expected["resampled"], json!({}));
            }
        }
    }
}
