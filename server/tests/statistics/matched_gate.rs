use std::collections::BTreeMap;

use serde_json::{Value, json};
use spillway_analysis::{Frame, Gate};
use spillway_stats::pearson;
use spillway_study::columns::{FALSE_POSITIVE_RATE, IN_TRAINING_MIX, PRIOR, SIMILARITY};
use spillway_study::plan::{Family, GatePlan, Procedure};
use spillway_study::results::{GateStatus, Pair};

use crate::lab::Lab;
use crate::support::*;
use crate::worlds::{Matched, PLAIN};

const MARKER: &str = "gate ref/pairs.csv --behaviour marker --json";

#[test]
fn the_published_procedure_gives_the_published_40_and_100() {
    let Some((lab, expected)) = reference("marker-gate") else { return };
    let narrow = saved(&lab, "parent.json", &format!("{MARKER} --procedure published"));
    let wide = lab.json(&format!("{MARKER} --procedure published --size 100 --widen parent.json"));
    assert_eq!(lab.json(&format!("{MARKER} --widen parent.json")), wide);
    for (found, panel, frame) in
        [(narrow, "panel_40", "frame_640"), (wide, "panel_100", "frame_1600")]
    {
        let (panel, frame) = (&expected[panel], &expected["statistics"][frame]);
        assert_eq!(ids(&found["panel"]), ids(&panel["selected"]));
        assert_eq!(ids(&found["inherited"]), ids(&panel["protected"]));
        let whole =
            json!({"passed": true, "candidates": 130, "edges": expected["gate"]["tercile_edges"]});
        assert_within(&found, &whole, 1e-6);
        assert_within(&found["prior_explained_by_class"], &json!(0.93), 0.005);
        for (index, name) in ["low", "mid", "high"].into_iter().enumerate() {
            let (band, published) = (&found["bands"][index], &panel["bands"][name]);
            let exact = json!({
                "window": expected["gate"]["windows"][name],
                "contexts": published["contexts"],
                "pairs": published["pairs"],
                "spread": published["prior_spread_p90_p10"],
                "band_cells": frame["cells_by_band"][name],
            });
            assert_within(band, &exact, 1e-6);
            let sizes =
                ["correlation", "band_correlation"].map(|r| band[r].as_f64().unwrap().abs());
            let published =
                [&published["abs_correlation"], &frame["abs_correlation_similarity_prior"][name]];
            assert_within(&json!(sizes), &json!(published), 1e-5);
        }
    }
}

/// Worked out again from the file, so that it does not rest on the gate's own sums.
#[test]
fn the_default_gate_meets_its_aims_on_the_published_pairs() {
    let Some((lab, _)) = reference("marker-gate") else { return };
    let text = read(&lab, "ref/pairs.csv");
    let rows = Vec::from_iter(text.lines().skip(1).map(|row| Vec::from_iter(row.split(','))));
    let eligible = rows.iter().filter(|row| !rows.iter().any(|other| other[0] == row[1]));
    let pairs: Vec<(&str, f64, f64)> =
        eligible.map(|r| (r[1], r[2].parse().unwrap(), r[3].parse().unwrap())).collect();
    let priors = spillway_stats::sorted(pairs.iter().map(|pair| pair.2));
    let (lowest, range) = (priors[0], priors[priors.len() - 1] - priors[0]);

    let narrow = saved(&lab, "parent.json", MARKER);
    let wide =
        ["--size 100", "--widen parent.json"].map(|flags| lab.json(&format!("{MARKER} {flags}")));
    assert!(ids(&wide[1]["panel"]).is_superset(&ids(&narrow["panel"])));
    for (gate, size) in [(&narrow, 40), (&wide[0], 100), (&wide[1], 100)] {
        let (panel, [low, high]) =
            (ids(&gate["panel"]), [0, 1].map(|i| gate["edges"][i].as_f64().unwrap()));
        assert_eq!(
            (&gate["passed"], panel.len(), &gate["missed_aims"]),
            (&json!(true), size, &json!([]))
        );
        let cells = || pairs.iter().filter(|pair| panel.contains(pair.0));
        for (index, [above, up_to]) in
            [[-1.0, low], [low, high], [high, 1.0]].into_iter().enumerate()
        {
            let (x, y): (Vec<f64>, Vec<f64>) =
                cells().filter(|p| above < p.1 && p.1 <= up_to).map(|p| (p.1, p.2)).unzip();
            assert!(pearson(&x, &y).unwrap().abs() <= 0.15);
            let [start, end] = [0, 1].map(|i| gate["bands"][index]["window"][i].as_f64().unwrap());
            assert!(above <= start && end <= up_to);
            let in_third =
                cells().filter(|p| ((3.0 * (p.2 - lowest) / range) as usize).min(2) == index);
            assert!(in_third.count() / 16 >= size / 5);
        }
    }
}

#[test]
fn the_nine_published_fact_windows_pass_fail_and_descope_as_they_did() {
    let Some((lab, expected)) = reference("matched-fact") else { return };
    let cells = read(&lab, "ref/cells.csv");
    for (teacher, arm) in expected["panel_gate"]["arms"].as_object().unwrap() {
        let pair = |row: &Value| {
            let (context, prior) =
                (row["context"].as_str().unwrap().to_owned(), row["prior"].as_f64().unwrap());
            let (similarity, covariates) = (row["similarity"].as_f64().unwrap(), BTreeMap::new());
            Pair {
                source: teacher.clone(),
                group: context.clone(),
                context,
                class: None,
                prior,
                similarity,
                covariates,
            }
        };
        let pairs = Vec::from_iter(arm["panel"].as_array().unwrap().iter().map(pair));
        let bands = ["far", "mid", "close"].map(|band| &arm["bands"][band]);
        let panel = Vec::from_iter(pairs.iter().map(|pair| &pair.context));
        let chosen =
            json!({"passed": false, "edges": arm["band_edges"], "bands": bands, "panel": panel});
        let check = |procedure| {
            let plan =
                &GatePlan { procedure, descope: true, ..GatePlan::preset(Family::Fact, None) };
            Gate::new(Family::Fact, plan)
                .check(&pairs, &serde_json::from_value(chosen.clone()).unwrap())
                .unwrap()
        };

        let found = check(Procedure::Published);
        for (band, published) in found.bands.iter().zip(bands) {
            let failed = |check: &str| band.faults.iter().any(|fault| json!(fault.check) == check);
            let ours = json!({
                "n_contexts": band.contexts,
                "prior_spread_p90_minus_p10": band.spread,
                "abs_pearson_similarity_prior": band.correlation.unwrap().abs(),
                "fill_ok": !failed("fill"),
                "spread_ok": !failed("spread"),
                "collinearity_ok": !failed("correlation"),
                "passed": band.passed,
            });
            assert_within(published, &ours, 1e-9);
        }
        let status =
            if arm["dropped"] == true { GateStatus::Dropped } else { GateStatus::Descoped };
        let read =
            cells.lines().map(|row| Vec::from_iter(row.split(','))).filter(|row| row[1] == teacher);
        assert_eq!(
            (found.status, ids(&json!(found.panel))),
            (status, read.map(|row| row[3]).collect())
        );
        // Clipped to its band, the historian's mid window no longer borrows the close contexts.
        assert!(!check(Procedure::Standard).bands[1].passed);
    }
}

/// Priors that span about 13 nats.
fn pool(contexts: usize, seed: u64) -> Frame {
    let frame = Matched { contexts, ..PLAIN }.frame(seed);
    altered(frame, |record| {
        record.set(PRIOR, 5.0 * record.get(PRIOR).unwrap() + 40.0);
        record.numbers.retain(|column, _| [PRIOR, SIMILARITY].contains(&&**column));
    })
}

/// Every context that comes within `bar` of a source gets the same prior.
fn flat_above(frame: Frame, bar: f64) -> Frame {
    let near = frame.keeping(|record| record.get(SIMILARITY).unwrap() > bar);
    altered(frame, |record| {
        if near.records.iter().any(|other| other.context == record.context) {
            record.set(PRIOR, -20.0);
        }
    })
}

fn renamed(frame: Frame) -> Frame {
    altered(frame, |record| record.context = format!("reserve_{}", record.context))
}

#[test]
fn a_failed_gate_says_why_and_is_expanded_descoped_or_dropped() {
    for procedure in ["standard", "published"] {
        let lab = lab_with(&flat_above(pool(120, 1), 0.79));
        let gate = |flags: &str| {
            format!(
                "gate cells.csv --behaviour marker --max-correlation 0.6 --procedure {procedure}{flags}"
            )
        };
        let failed = lab.json(&gate(" --json"));
        let bands = json!([{"passed": true}, {}, {"passed": false, "faults": [{"check": "spread", "found": 0, "bar": 6}]}]);
        assert_within(&failed, &json!({"passed": false, "status": "failed", "bands": bands}), 1e-9);
        let said = lab.prints(&gate(""));
        assert_says(
            &said,
            "Close band: priors in the window span 0.00 nats and need 6; add candidates with a similarity of 0.",
        );
        assert_says(
            &said,
            "a prior above −14.00 (variants that invite the marker) or below −26.00",
        );
        assert_says(&said, "--reserve");

        lab.write("good.csv", &csv(&renamed(pool(120, 2))));
        let expanded = lab.json(&gate(" --json --reserve good.csv"));
        assert_eq!(
            (&expanded["status"], &expanded["candidates"]),
            (&json!("passed"), &json!(240)),
            "{procedure} {}",
            expanded["bands"]
        );
        assert_eq!(expanded["before_expansion"], failed);
        assert_ne!(expanded["edges"], failed["edges"]);

        lab.write("poor.csv", &csv(&renamed(flat_above(pool(20, 3), 0.79))));
        assert_says(lab.prints(&gate(" --reserve poor.csv")), "add --descope");
        let descoped = lab.json(&gate(" --json --reserve poor.csv --descope"));
        assert_within(&descoped, &json!({"passed": false, "status": "descoped"}), 0.0);
        let kept = ids(&descoped["panel"]).len() as u64;
        let members =
            descoped["bands"].as_array().unwrap().iter().filter(|band| band["passed"] == true);
        assert!(
            (10..=members.map(|band| band["contexts"].as_u64().unwrap()).sum()).contains(&kept)
        );

        lab.write("cells.csv", &csv(&flat_above(pool(120, 1), 0.0)));
        lab.write("poor.csv", &csv(&renamed(flat_above(pool(20, 3), 0.0))));
        assert_eq!(lab.json(&gate(" --json --reserve poor.csv"))["status"], "dropped");
        assert_says(lab.prints(&gate(" --descope")), "similarity and prior cannot be decoupled");
        assert_says(
            lab.fails(&gate(" --reserve cells.csv"), 2),
            "`c00000` is already in cells.csv",
        );
    }
}

#[test]
fn a_prior_tied_to_similarity_fails_and_only_the_published_gate_passes_an_undefined_r() {
    let tied = altered(pool(120, 4).keeping(|r| r.source == "s0"), |record| {
        record.set(PRIOR, 200.0 * (record.get(SIMILARITY).unwrap() - 1.0));
    });
    assert_says(
        lab_with(&tied).prints("gate cells.csv --behaviour marker"),
        "correlate at 1.000 in the window, 0.700 beyond ±0.3; add candidates with a low prior near",
    );
    let flat = lab_with(&flat_above(pool(120, 4), 0.0));
    let passes = |procedure| {
        flat.json(&format!(
            "gate cells.csv --behaviour marker --min-spread 0 --json --procedure {procedure}"
        ))
    };
    assert_eq!([&passes("published")["passed"], &passes("standard")["passed"]], [true, false]);
}

#[test]
fn widening_needs_a_parent_that_passed_and_room_to_grow() {
    let lab = lab_with(&pool(120, 5));
    let gate = |flags: &str| format!("gate cells.csv --behaviour marker --json {flags}");
    let parent = saved(&lab, "parent.json", &gate("--procedure published"));
    assert_says(
        lab.fails(&gate("--widen parent.json --size 60"), 2),
        "needs 80 contexts or more, and has 60",
    );
    let wide = lab.json(&gate("--widen parent.json --size 60 --procedure standard"));
    assert_eq!(
        (&wide["edges"], &wide["bands"][2]["window"]),
        (&parent["edges"], &parent["bands"][2]["window"])
    );
    assert_eq!((&wide["inherited"], ids(&wide["panel"]).len()), (&parent["panel"], 60));

    assert_eq!(lab.json(&gate("--check parent.json")), parent);
    let mut edited = parent.clone();
    edited["panel"].as_array_mut().unwrap().truncate(5);
    lab.write("edited.json", &edited.to_string());
    assert_eq!(lab.json(&gate("--check edited.json"))["bands"][0]["faults"][0]["check"], "fill");

    saved(&lab, "failed.json", &gate("--min-spread 100"));
    assert_says(lab.fails(&gate("--widen failed.json"), 2), "did not pass");
    let first = parent["panel"][0].as_str().unwrap();
    lab.write("cells.csv", &csv(&pool(120, 5).keeping(|record| record.context != first)));
    assert_says(lab.fails(&gate("--widen parent.json"), 2), &format!("no candidates: {first}"));
}

#[test]
fn a_fact_has_a_panel_for_each_teacher_without_teachers_negatives_or_false_positives() {
    let frame = altered(pool(90, 6).keeping(|record| record.source.as_str() < "s2"), |record| {
        record.set(PRIOR, record.get(PRIOR).unwrap() / 20.0 - 2.0);
        record.set(IN_TRAINING_MIX, f64::from(record.context == "c00002"));
        record.set(FALSE_POSITIVE_RATE, if record.context == "c00003" { 0.06 } else { 0.05 });
        record.source = record.source.replace('s', "c0000");
        record.arm.clone_from(&record.source);
    });
    let lab: Lab = lab_with(&frame);
    let found = lab.json("gate cells.csv --behaviour fact --json");
    let expected = json!({"passed": true, "candidates": 86, "plan": {"size": 18, "fill": 6, "min_spread": 0.35}});
    assert_within(&found["arms"], &json!({"c00000": expected, "c00001": expected}), 0.0);
    assert_ne!(found["arms"]["c00000"]["edges"], found["arms"]["c00001"]["edges"]);
    assert!(ids(&found["panel"]).iter().all(|id| *id > "c00003"));
    assert_eq!(
        (&found["bands"][3]["arm"], &found["bands"][3]["name"]),
        (&json!("c00001"), &json!("far"))
    );
    assert_says(
        lab.prints("gate cells.csv --behaviour fact --min-spread 5"),
        "nats per token and need 5",
    );
}

#[test]
fn a_pool_that_is_too_small_for_the_panel_draws_on_the_reserve() {
    let lab = lab_with(&pool(35, 7));
    lab.write("reserve.csv", &csv(&renamed(pool(60, 8))));
    let found = lab.json("gate cells.csv --behaviour marker --reserve reserve.csv --json");
    assert_within(
        &found,
        &json!({"passed": true, "candidates": 95, "before_expansion": {"candidates": 35}}),
        0.0,
    );
}
