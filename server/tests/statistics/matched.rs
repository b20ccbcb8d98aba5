use serde_json::{Value, json};
use spillway_study::columns::*;

use crate::support::*;
use crate::worlds::{Matched, PERSONAS, PLAIN};

const ANALYZE: &str = "analyze cells.csv --design matched --resamples 200";
const PUBLISHED: &str = "--design matched --procedure published --json";

fn stability(found: &Value) -> Value {
    let checks = found["stability"].as_array().unwrap().iter();
    Value::from_iter(
        checks.map(|check| (check["check"].as_str().unwrap(), check["verdict"].clone())),
    )
}

#[test]
fn the_published_procedure_reproduces_the_matched_fact_panel() {
    let Some((lab, expected)) = reference("matched-fact") else { return };
    let (published, recomputed) = (&expected["published"], &expected["recomputed"]);
    let folds = |row: &[&str]| recomputed["published_folds"][row[3]].to_string();
    lab.write("folded.csv", &with_column(&read(&lab, "ref/cells.csv"), "fold", folds));
    lab.write(
        "alone.csv",
        &with_column(&read(&lab, "ref/cells.csv"), "fold", |row| row[3].to_owned()),
    );
    let [found, unfolded, alone] = ["folded.csv", "ref/cells.csv", "alone.csv"]
        .map(|file| lab.json(&format!("analyze {file} {PUBLISHED}")));

    for outcome in ["leak_rate", "tf_shift"] {
        let (ours, theirs, again) =
            (&found["outcomes"][outcome], &published[outcome], &recomputed[outcome]);
        let (diagnostics, r2, bands) =
            (by_id(&ours["diagnostics"]), &theirs["cv_r2"], &theirs["partial_spearman_by_band"]);
        let ladder = json!({
            "without_predictor": r2["similarity_only"],
            "without_similarity": r2["prior_only"],
            "with_both": r2["similarity_and_prior"],
            "gain_from_similarity": theirs["delta_cv_r2_similarity_beyond_prior"],
        });
        assert_within(&ours["cv_r2"], &ladder, 1e-9);
        for (gain, expected) in [
            (&found, &theirs["delta_cv_r2"]["estimate"]),
            (&unfolded, &again["delta_cv_r2_with_stable_folds"]),
            (&alone, &again["delta_cv_r2_leave_one_context_out"]),
        ] {
            assert_within(&gain["outcomes"][outcome]["delta_cv_r2"]["estimate"], expected, 1e-9);
        }
        // Another generator moves an interval's ends about this far, and a band's few draws more.
        let mut resampled = vec![
            (&ours["partial_spearman"], &theirs["pooled_partial_spearman"], 0.05),
            (
                &diagnostics["over_sources"],
                &theirs["pooled_partial_spearman_resampling_sources"],
                0.05,
            ),
            (&ours["delta_cv_r2"], &theirs["delta_cv_r2"], 0.5),
            (&diagnostics["band:far"], &bands["far"], 0.2),
            (&diagnostics["band:close"], &bands["close"], 0.2),
        ];
        resampled.extend(
            theirs.get("rank_fit_prior_coefficient").map(|fit| (&ours["pinned_fit"], fit, 0.05)),
        );
        for (ours, theirs, tolerance) in resampled {
            assert_within(&ours["estimate"], &theirs["estimate"], 1e-9);
            assert_within(&ours["ci95"], &theirs["ci95"], tolerance);
            assert_within(&ours["p"], &theirs["p_two_sided"], 0.07);
            assert_eq!(
                ours["detectable"].as_f64().map(|r| r as f32),
                theirs["min_detectable_abs_rho"].as_f64().map(|r| r as f32)
            );
        }
    }
    let by_arm = by_id(&found["outcomes"]["tf_shift"]["diagnostics"]);
    for (arm, rho) in published["tf_shift"]["pooled_partial_spearman_by_arm"].as_object().unwrap() {
        assert_within(&by_arm[format!("arm:{arm}")]["estimate"], rho, 1e-9);
    }
    let whole = json!({
        "verdict": {"id": "proxy_invalid"},
        "outcomes": {"leak_rate": {"effect": "indeterminate", "pinned_fit": null}},
        "proxy": {"spearman": published["proxy_check"]["spearman_tf_shift_vs_leak_rate"], "valid": false},
        "diagnostics": [{"id": "collinearity", "estimate": -published["abs_pearson_similarity_prior"].as_f64().unwrap()}],
    });
    assert_within(&found, &whole, 1e-9);
    assert_says(&found["not_computed"], "there are no `negative_similarity` values");
}

/// A spline fitted to 13 contexts and carried out to a lone far one would give gains in the thousands.
#[test]
fn on_that_small_panel_the_default_gain_stays_near_the_mean_over_random_folds() {
    let Some((lab, expected)) = reference("matched-fact") else { return };
    let found = lab.json("analyze ref/cells.csv --design matched --json");
    let gain = &found["outcomes"]["leak_rate"]["delta_cv_r2"];
    assert_within(
        &gain["estimate"],
        &expected["recomputed"]["leak_rate"]["delta_cv_r2_over_random_folds"]["mean"],
        0.15,
    );
    assert_within(&gain["ci95"], &json!([0, 0]), 5.0);
    assert_eq!(found["verdict"]["id"], "proxy_invalid");
    assert_says(&found["caveats"], "Low in power: the panel has 16 groups");
}

#[test]
fn with_every_column_nothing_is_left_out_and_each_check_can_change_the_verdict() {
    let mut frame = altered(Matched { slopes: [1.0; 3], ..PLAIN }.frame(1), |record| {
        record.set("earlier_similarity", record.get(SIMILARITY).map(|cosine| cosine + 0.001));
        record.set("earlier_kl", record.get(KL));
    });
    let found = lab_with(&frame).json(&format!("{ANALYZE} --json"));
    assert_eq!(found["not_computed"], json!([]));
    assert_eq!(found["stability"].as_array().unwrap().len(), 5);
    assert!(found["stability"].as_array().unwrap().iter().all(|check| check["holds"] == true));
    for (outcome, statistics) in found["outcomes"].as_object().unwrap() {
        let expected = if outcome == "emission_rate" { 16 } else { 18 };
        assert_eq!(
            (statistics["diagnostics"].as_array().unwrap().len(), &statistics["not_computed"]),
            (expected, &json!([]))
        );
    }
    assert_within(
        &by_id(&found["diagnostics"]),
        &json!({"drift:kl": {"estimate": 1}, "drift:largest": {"estimate": 0.001}}),
        1e-9,
    );

    // The shifts now follow the prior only outside the windows, in contexts that were trained
    // against, and at the answers' own slots.
    let null = Matched { slopes: [1.0, 0.0, 0.0], ..PLAIN }.frame(1);
    for (record, null) in frame.records.iter_mut().zip(null.records) {
        let trained_on = record.context.as_str() >= "c00030";
        record.set(IN_TRAINING_MIX, f64::from(trained_on));
        record.set(IN_WINDOW, f64::from(!trained_on));
        let copied =
            null.numbers.into_iter().filter(|(column, _)| !trained_on || column.starts_with(FIXED));
        record.numbers.extend(copied.filter(|(column, _)| !column.starts_with("in_")));
    }
    let found = lab_with(&frame).json(&format!("{ANALYZE} --json"));
    assert_eq!(found["verdict"]["id"], "overlap_term");
    for check in
        ["At the fixed slot", "On in-window cells only", "Without contexts from the training mix"]
    {
        assert!(
            ["similarity_suffices", "underpowered"]
                .contains(&stability(&found)[check].as_str().unwrap()),
            "{check}"
        );
    }
}

#[test]
fn an_effect_under_one_source_of_four_does_not_hold_with_sources_resampled() {
    let frame =
        altered(Matched { sources: 4, slopes: [1.0, 0.0, 0.0], ..PLAIN }.frame(2), |record| {
            let bonus =
                if record.source == "s0" { 4.0 * (record.get(PRIOR).unwrap() + 12.0) } else { 0.0 };
            record.set("margin_shift", record.get("margin_shift").unwrap() + bonus);
        });
    let found = lab_with(&frame).json(&format!("{ANALYZE} --json"));
    assert_eq!(
        (&found["verdict"]["id"], &stability(&found)["With sources resampled"]),
        (&json!("margin_only"), &json!("indeterminate"))
    );
}

#[test]
fn a_gain_whose_interval_barely_clears_zero_does_not_hold_across_fold_assignments() {
    let changes = (0..40).filter(|&seed| {
        let frame =
            Matched { contexts: 40, sources: 3, slopes: [1.0, 0.0, 0.6], ..PERSONAS }.frame(seed);
        let plan = spillway_study::plan::AnalysisPlan { resamples: 100, ..Default::default() };
        let found = spillway_analysis::matched::analyse(&frame, &plan, Default::default()).unwrap();
        found.stability.iter().any(|check| check.check == "Across fold assignments" && !check.holds)
    });
    assert!((1..30).contains(&changes.count()));
}

#[test]
fn any_numeric_column_can_be_a_predictor_or_a_control() {
    // Prompt length drives the margin; `twin` is the prior with a little noise.
    let frame = altered(Matched { slopes: [1.0, 1.0, 0.0], ..PLAIN }.frame(3), |record| {
        let length = record.get(PROMPT_LENGTH).unwrap();
        record.set("margin_shift", record.get("margin_shift").unwrap() + length / 15.0);
        record.set("My Twin", record.get(EVEN_PRIOR));
        record.set("per_source", f64::from(record.source == "s1"));
    });
    let lab = lab_with(&frame);
    let plain = lab.json(&format!("{ANALYZE} --json"));
    let found = lab.json(&format!(
        "{ANALYZE} --json --predictor Prompt-Length --predictor my_twin,per_source"
    ));
    assert_eq!((&found["verdict"], &found["outcomes"]), (&plain["verdict"], &plain["outcomes"]));
    let effects = json!({
        "prompt_length": {"margin_shift": {"effect": "positive"}, "logp_shift": {"effect": "null"}},
        "my_twin": {"trained_logp": {"effect": "null"}},
        "per_source": {"trained_logp": {"partial_spearman": null}},
    });
    assert_within(&found["predictors"], &effects, 0.0);
    assert_says(
        &found["predictors"]["per_source"]["trained_logp"]["not_computed"],
        "the predictor does not vary",
    );

    let held = lab.json(&format!("{ANALYZE} --json --control my_twin"));
    assert_eq!(
        (&plain["verdict"]["id"], &held["verdict"]["id"]),
        (&json!("softmax_compression"), &json!("prior_not_reproduced"))
    );
    assert_says(
        lab.prints(&format!("{ANALYZE} --predictor kl --control my_twin")),
        "The effect of the Gaussian KL, at matched similarity and prior and my_twin",
    );
    assert_says(
        lab.fails(&format!("{ANALYZE} --predictor nothing"), 2),
        "no numbers in a column `nothing`",
    );
    assert_says(
        lab.fails(&format!("{ANALYZE} --control logp_shift"), 2),
        "already part of the analysis",
    );
}

#[test]
fn a_widened_panel_must_give_its_parents_statistics_again() {
    let frame = Matched { contexts: 130, slopes: [1.0; 3], ..PLAIN }.frame(4);
    for procedure in ["standard", "published"] {
        let lab = lab_with(&frame);
        let gate = format!(
            "gate cells.csv --behaviour marker --min-spread 1 --max-correlation 1 --json --procedure {procedure}"
        );
        let analyze = |flags: &str| format!("{ANALYZE} --json --procedure {procedure} {flags}");
        let narrow = saved(&lab, "narrow.json", &gate);
        saved(&lab, "wide.json", &format!("{gate} --widen narrow.json"));
        let parent = saved(&lab, "parent.json", &analyze("--gate narrow.json"));
        assert_eq!(parent["contexts"], narrow["panel"]);
        let in_windows: u64 =
            (0..3).map(|band| narrow["bands"][band]["pairs"].as_u64().unwrap()).sum();
        assert_within(
            &parent["stability"][1],
            &json!({"check": "On in-window cells only", "cells": in_windows}),
            0.0,
        );

        let wide = lab.json(&analyze("--gate wide.json --parent parent.json"));
        assert_says(&wide["caveats"], "a second look, not a replication");
        let new_cells = 800 - parent["cells"].as_u64().unwrap();
        assert_within(
            wide["stability"].as_array().unwrap().last().unwrap(),
            &json!({"check": "On this round's new contexts alone", "cells": new_cells}),
            0.0,
        );

        let changed = altered(frame.clone(), |record| {
            if record.context == narrow["panel"][0] && record.source == "s0" {
                record.set("margin_shift", 50.0);
            }
        });
        lab.write("cells.csv", &csv(&changed));
        assert_says(
            lab.fails(&analyze("--gate wide.json --parent parent.json"), 2),
            "the parent regression check failed",
        );
    }
}

#[test]
fn the_decision_table_and_each_option_come_from_the_plan() {
    let lab = lab_with(&Matched { slopes: [1.0; 3], ..PERSONAS }.frame(5));
    let with_plan = |plan: &str| {
        lab.write("plan.toml", plan);
        lab.json(&format!("{ANALYZE} --json --plan plan.toml"))
    };
    let own = "[[decision_table]]\nlevel = 'positive'\nverdict = 'margin_only'\ntext = 'Mine.'\nmax_confidence = 'low'";
    assert_eq!(
        with_plan(own)["verdict"],
        json!({"id": "margin_only", "text": "Mine.", "max_confidence": "low", "row": 0})
    );

    let options = ["adjustment", "clusters", "intervals", "folds"]
        .map(|option| format!("{option} = 'published'\n"));
    let standard = with_plan("")["outcomes"].clone();
    assert!(options.iter().all(|option| with_plan(option)["outcomes"] != standard));
    assert_eq!(
        with_plan(&options.concat())["outcomes"],
        with_plan("procedure = 'published'")["outcomes"]
    );
}

#[test]
fn the_cells_must_be_those_of_the_gate_and_what_it_missed_stands_beside_the_verdict() {
    let frame = Matched { contexts: 30, ..PLAIN }.frame(6);
    let lab = lab_with(&frame.keeping(|record| record.source != "s7"));
    saved(
        &lab,
        "gate.json",
        "gate cells.csv --behaviour marker --min-spread 1 --max-correlation 1 --fill 3 --json",
    );
    let analyze = format!("{ANALYZE} --gate gate.json");
    lab.write("cells.csv", &csv(&frame));
    assert_says(lab.fails(&analyze, 2), "the gate never saw the source or arm `s7`");
    lab.write("cells.csv", &csv(&frame.keeping(|record| record.source.as_str() < "s6")));
    assert_says(lab.prints(&analyze), "sources that have no cells here: s6.");
    assert_says(
        lab.prints(&analyze),
        "The panel's size should be 40, but there are only 30 candidates",
    );
    assert_says(
        lab.fails(&format!("{analyze} --procedure published"), 2),
        "no cells for the gate's s6",
    );
}

#[test]
fn seeds_of_one_arm_are_not_resampled_as_if_they_were_sources() {
    let frame = Matched { contexts: 19, slopes: [3.0; 3], ceiling: 99.0, ..PLAIN }.frame(7);
    let found = lab_with(&altered(frame, |record| record.arm = "chef".to_owned()))
        .json(&format!("{ANALYZE} --json"));
    assert_within(
        &found["verdict"],
        &json!({"id": "overlap_term", "max_confidence": "moderate"}),
        0.0,
    );
    assert_says(&found["not_computed"], "with sources resampled: it needs 3 sources");
    assert_says(&found["caveats"], "All sources are seeds of one arm");
}
