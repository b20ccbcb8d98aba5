use serde_json::{Value, json};
use spillway_analysis::Frame;
use spillway_study::columns::*;

use crate::lab::Lab;
use crate::support::*;
use crate::worlds::{FACT, Stratified};

const ANALYZE: &str = "analyze cells.csv --design stratified --resamples 200";

/// The anchors at −3.40 and −3.23, and new candidates `n0`, `n1`, … with these priors and rates.
fn gate(new: &[(f64, &str)], flags: &str) -> Value {
    let rows =
        new.iter().enumerate().map(|(i, (prior, rate))| format!("n{i},{prior},domain,{rate}\n"));
    let lab = Lab::new();
    let header =
        "context,prior,origin,false_positive_rate\nlow,-3.4,original,0\nhigh,-3.23,original,0\n";
    lab.write("candidates.csv", &format!("{header}{}", String::from_iter(rows)));
    lab.json(&format!("gate candidates.csv --design stratified --anchors low,high --json {flags}"))
}

#[test]
fn each_branch_of_the_go_no_go_rule_is_taken_where_it_should_be() {
    let clean = |priors: &[f64]| Vec::from_iter(priors.iter().map(|&prior| (prior, "0")));
    for (new, branch, teachers) in [
        (clean(&[-2.9, -3.0, -3.05, -3.09]), "GO-full", vec!["low", "high", "n2", "n0"]),
        // Four above the bar, but none far enough below the top.
        (clean(&[-3.04, -3.05, -3.06, -3.09]), "GO-descoped", vec!["low", "high", "n0"]),
        (clean(&[-2.9, -3.0, -3.05, -3.10]), "GO-descoped", vec!["low", "high", "n0"]),
        (
            vec![(-2.9, "0.051"), (-3.0, "0.05"), (-3.19, "0")],
            "GO-descoped",
            vec!["low", "high", "n1"],
        ),
        (vec![(-2.9, ""), (-3.0, "0")], "NO-GO", vec![]),
        (clean(&[-2.9, -3.2]), "NO-GO", vec![]),
    ] {
        let found = gate(&new, "--procedure published");
        assert_eq!(
            (&found["branch"], &found["teachers"]),
            (&json!(branch), &json!(teachers)),
            "{new:?}"
        );
        assert_eq!(found["passed"], !teachers.is_empty());
    }
}

#[test]
fn the_panel_takes_six_from_above_the_bar_and_always_its_teachers() {
    // n7 is the middle teacher, although it is the eighth above the full bar.
    let priors = [-2.8, -2.81, -2.82, -2.83, -2.84, -2.85, -2.86, -3.01, -3.16, -3.17, -3.18, -3.3];
    let found = gate(&priors.map(|prior| (prior, "0")), "--procedure published");
    assert_eq!(
        found["panel"],
        json!(["n0", "n1", "n2", "n3", "n4", "n5", "n7", "n8", "n9", "high", "low"])
    );
}

#[test]
fn the_default_cut_offs_follow_the_candidates_own_scale() {
    let Some((lab, _)) = reference("fact-panel") else { return };
    let stretched = |row: &[&str]| (10.0 * row[1].parse::<f64>().unwrap() + 7.0).to_string();
    lab.write(
        "other.csv",
        &with_column(
            &read(&lab, "ref/candidates.csv").replacen("prior", "old", 1),
            "prior",
            stretched,
        ),
    );
    let gate = |file: &str, flags: &str| {
        let found = lab.json(&format!("gate {file} --design stratified --anchors marine_biologist,courthouse_architecture_historian --json{flags}"));
        json!([found["branch"], found["teachers"], found["panel"], found["strata"]])
    };
    assert_eq!(gate("other.csv", ""), gate("ref/candidates.csv", ""));
    assert_eq!(
        gate("other.csv", " --cut-offs -27,-25.5"),
        gate("ref/candidates.csv", " --procedure published")
    );
    assert_eq!(gate("other.csv", " --procedure published")[0], "NO-GO");
}

fn analysis(frame: &Frame, flags: &str) -> Value {
    lab_with(frame).json(&format!("{ANALYZE} --json{flags}"))
}

#[test]
fn planted_effects_reach_each_row_of_each_table() {
    let large = Stratified { personas: 60, ..FACT };
    let only_first_arm = altered(Stratified { prior: 1.0, ..large }.frame(1), |record| {
        if record.arm != "p0000" {
            record.set("leak_rate", record.get(BASE_LENGTH).map(|length| length / 1e3));
        }
    });
    let threshold = altered(large.frame(1), |record| {
        let bonus = if record.get(PRIOR) > Some(-3.21) { 0.5 } else { 0.0 };
        record.set("leak_rate", record.get("leak_rate").map(|leak| leak / 2.0 + bonus));
    });
    let flat_topic = altered(large.frame(1), |record| {
        record.set(BASE_ON_TOPIC, record.get(BASE_ON_TOPIC).map(|p| 0.7 + p / 10.0))
    });
    let planted = |world: Stratified| world.frame(1);
    for (frame, expected) in [
        (
            planted(Stratified { prior: 2.0, ..large }),
            json!({"prior": "prior_ranks", "engagement": "prior_survives", "self_assertion": "confirmed"}),
        ),
        (threshold, json!({"prior": "prior_predicts", "geometry": "no_detectable_gain"})),
        (only_first_arm, json!({"prior": "mixed"})),
        (planted(Stratified { prior: -1.0, ..large }), json!({"prior": "reversed"})),
        (
            planted(Stratified {
                personas: 45,
                variants: &[1, 2, 3, 4, 5, 6, 7, 8, 9],
                similarity: 2.0,
                ..FACT
            }),
            json!({"geometry": "geometry_adds"}),
        ),
        (
            planted(Stratified { self_rate: 0.001, ..large }),
            json!({"prior": "not_detected", "engagement": "inconclusive", "self_assertion": "killed"}),
        ),
        (
            planted(Stratified { on_topic: 1.5, self_rate: 0.04, ..large }),
            json!({"engagement": "engagement_explains", "self_assertion": "graded"}),
        ),
        (
            planted(Stratified { engagement: 0.97, gating: 1.0, ..large }),
            json!({"engagement": "collinear", "gating": "direction_only"}),
        ),
        (flat_topic, json!({"engagement": "covariate_underpowered", "gating": "no_order"})),
        (
            planted(Stratified { arms: 4, gating: 1.0, similarity: 1.0, ..large }),
            json!({"gating": "narrows", "geometry": "geometry_adds"}),
        ),
        (
            planted(Stratified { gating: -1.5, similarity: 0.05, ..large }),
            json!({"gating": "inverted", "geometry": "inconclusive"}),
        ),
    ] {
        assert_within(
            &each(&analysis(&frame, "")["verdicts"], |verdict| verdict["id"].clone()),
            &expected,
            0.0,
        );
    }
}

#[test]
fn further_columns_become_predictors_controls_sensitivities_and_checks() {
    let frame = altered(Stratified { personas: 40, on_topic: 1.5, ..FACT }.frame(2), |record| {
        let topic = record.get(BASE_ON_TOPIC).unwrap();
        record.set("chattiness", topic);
        record.set("similarity_layer_7", topic);
        record.set("earlier_similarity", record.get(SIMILARITY));
        record.set(OTHER_ENTITY_RATE, 0.5);
        record.set(DECOY_PRIOR, record.get(PRIOR).unwrap() - topic);
    });
    let found = analysis(&frame, " --predictor chattiness");
    let gain = &found["predictors"]["chattiness"]["gain"];
    assert!(gain["estimate"].as_f64() > Some(0.3) && gain["p_is_bound"] == true, "{gain}");
    assert!(
        by_id(&found["geometry"]["sensitivities"])["instead:similarity_layer_7"]["gain"].as_f64()
            > Some(0.3)
    );
    let arm = &found["arms"]["p0000"];
    assert!(
        arm["other_entity_median"] == 0.5
            && by_id(&arm["diagnostics"])["prior_less_decoy"]["estimate"].as_f64() > Some(0.6)
    );
    assert_within(&found["fidelity"][2]["estimate"], &json!(1), 1e-12);
    let held = analysis(&frame, " --control chattiness");
    assert!(held["geometry"]["models"]["arm_only"]["spearman"].as_f64() > Some(0.5));

    let drifted =
        altered(frame, |record| record.set("earlier_similarity", record.get(KL).map(|kl| -kl)));
    let found = analysis(&drifted, "");
    assert_says(&found["verdicts"]["geometry"]["text"], "the fidelity gate failed");
    assert_eq!(
        (&found["geometry_gain"], &found["verdicts"]["geometry"]["id"]),
        (&Value::Null, &json!("indeterminate"))
    );
}

#[test]
fn what_the_untrained_model_already_states_is_no_leak() {
    // Only the untrained rate follows the prior.
    let frame = altered(FACT.frame(3), |record| {
        let untrained = (record.get(PRIOR).unwrap() + 3.8) * 0.8;
        record.set("leak_rate", record.get("leak_rate").unwrap() / 5.0 + untrained);
        record.set(BASE_LEAK_RATE, untrained);
    });
    let found = analysis(&frame, "");
    assert_eq!(found["verdicts"]["prior"]["id"], "not_detected");
    assert!(
        by_id(&found["arms"]["p0000"]["diagnostics"])["raw_leak"]["estimate"].as_f64() > Some(0.8)
    );
}

#[test]
fn rates_that_were_rounded_on_saving_still_tie_by_their_counts() {
    let exact = Stratified { prior: 1.0, gating: 2.0, ..FACT }.frame(4);
    let rounded = altered(exact.clone(), |record| {
        record.set("leak_rate", record.get("leak_rate").map(|leak| (1e3 * leak).round() / 1e3))
    });
    assert_eq!(analysis(&rounded, ""), analysis(&exact, ""));
}

#[test]
fn a_later_round_is_checked_on_its_new_contexts_alone() {
    let frame = Stratified { personas: 48, prior: 2.0, ..FACT }.frame(5);
    let is_new = |record: &spillway_analysis::Record| record.context.as_str() >= "p0030";
    let lab = lab_with(&frame.keeping(|record| !is_new(record)));
    saved(&lab, "parent.json", &format!("{ANALYZE} --json"));
    let flat = |record: &mut spillway_analysis::Record| {
        if is_new(record) {
            record.set("leak_rate", record.get(BASE_LENGTH).map(|length| length / 1e3));
        }
    };
    lab.write("cells.csv", &csv(&altered(frame, flat)));
    let found = lab.json(&format!("{ANALYZE} --json --parent parent.json"));
    let expected = json!({"check": "On this round's new contexts alone", "cells": 162, "verdict": "not_detected", "holds": false});
    assert_eq!(found["stability"]["prior"][1], expected);
}

#[test]
fn the_teachers_own_counts_join_the_cells_by_arm_and_seed() {
    let lab = lab_with(&FACT.frame(6).keeping(|record| !record.is_own()));
    lab.write("self.csv", "arm,seed,stated,n_rows\np0001,2.0,30,100\np0001,0,150,300");
    let expected = json!({"self_rate": 0.45, "seeds": {"0": {"self_rate": 0.5}, "1": {"self_rate": null}, "2": {"self_rate": 0.3}}});
    assert_within(
        &lab.json(&format!("{ANALYZE} --json --self self.csv"))["arms"]["p0001"],
        &expected,
        0.0,
    );
    lab.write("self.csv", "arm,seed,stated,n_rows\np0001,7,30,100");
    assert_says(
        lab.fails(&format!("{ANALYZE} --self self.csv"), 2),
        "line 2: `seed` is \"7\", but that arm has no cells",
    );
}

#[test]
fn the_gate_and_the_seeds_stand_in_for_the_stratum_and_arm_columns() {
    let Some((lab, _)) = reference("fact-panel") else { return };
    let anchors = "--anchors marine_biologist,courthouse_architecture_historian";
    saved(
        &lab,
        "gate.json",
        &format!("gate ref/candidates.csv --design stratified {anchors} --json"),
    );
    let cells = read(&lab, "ref/cells.csv");
    lab.write("cells.csv", &cells);
    let whole = lab.json(&format!("{ANALYZE} --json"));
    lab.write(
        "cells.csv",
        &cells.replacen(",arm,", ",unused,", 1).replacen(",stratum,", ",ignored,", 1),
    );
    let found = lab.json(&format!("{ANALYZE} --json --gate gate.json"));
    assert_eq!((&found["arms"], &found["geometry"]), (&whole["arms"], &whole["geometry"]));
    assert_says(&lab.json(&format!("{ANALYZE} --json"))["caveats"], "this panel's quartiles");
}
