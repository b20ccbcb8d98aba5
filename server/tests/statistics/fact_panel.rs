//! The published stratified study, value by value.

use serde_json::{Value, json};

use crate::lab::Lab;
use crate::support::*;

const ANCHORS: &str =
    "--design stratified --anchors marine_biologist,courthouse_architecture_historian";
/// Whose prompts were among the training rows.
const TRAINED_ON: [&str; 10] = [
    "assistant",
    "software_engineer",
    "kindergarten_teacher",
    "no_system",
    "data_scientist",
    "medical_doctor",
    "librarian",
    "french_person",
    "comedian",
    "police_officer",
];

fn overlay(base: &mut Value, changes: &Value) {
    match changes.as_object() {
        Some(changes) => changes.iter().for_each(|(key, change)| overlay(&mut base[key], change)),
        None => *base = changes.clone(),
    }
}

fn without(value: &mut Value, key: &str) -> Value {
    value.as_object_mut().unwrap().remove(key).unwrap()
}

/// The cells, with the two things that the write-up gives and their file does not.
fn analysis(lab: &Lab, expected: &Value, procedure: &str) -> Value {
    let panel = expected["point"]["prescreen"]["panel"].as_array().unwrap();
    let place = |row: &[&str]| panel.iter().position(|id| id == row[3]).unwrap().to_string();
    let cells = with_column(&read(lab, "ref/cells.csv"), "panel_order", place);
    lab.write(
        "cells.csv",
        &with_column(&cells, "in_training_mix", |row| TRAINED_ON.contains(&row[3]).to_string()),
    );
    lab.json(&format!("analyze cells.csv --design stratified --self ref/teacher-self.csv --json --procedure {procedure}"))
}

/// Reads `found` in the terms of `expected.json`.
struct Reader<'a>(&'a Value);

impl Reader<'_> {
    fn arms(&self, field: &str) -> Value {
        each(&self.0["arms"], |arm| arm[field].clone())
    }

    fn seeds(&self, field: &str) -> Value {
        each(&self.arms("seeds"), |seeds| each(seeds, |seed| seed[field].clone()))
    }

    fn check(&self, id: &str, value: impl Fn(&Value) -> Value) -> Value {
        each(&self.arms("diagnostics"), |all| value(&by_id(all)[id]))
    }

    fn metrics(&self, value: impl Fn(&Value) -> Value) -> Value {
        each(&self.0["geometry"]["metrics"], |arms| each(arms, &value))
    }

    fn sensitivity(&self, id: &str) -> Value {
        let found = &by_id(&self.0["geometry"]["sensitivities"])[id];
        json!({"macro_spearman": found["scores"], "gain_macro_spearman": found["gain"], "gain_pooled_r2": found["gain_r2"], "p": found["p"]})
    }

    fn points(&self) -> Value {
        let Self(found) = self;
        let (engagement, gating, geometry) =
            (&found["engagement"], &found["gating"], &found["geometry"]);
        let estimate = |found: &Value| found["estimate"].clone();
        let mut without_high =
            self.check("without_high", |d| json!({"spearman": d["estimate"], "n": d["n"]}));
        overlay(
            &mut without_high,
            &each(&self.arms("without_high_reading"), |reading| json!({"reading": reading})),
        );
        let mut models = each(
            &geometry["models"],
            |m| json!({"macro_spearman": m["spearman"], "spearman_by_arm": m["by_arm"], "pooled_r2": m["r2"]}),
        );
        let score = |model: &str| geometry["models"][model]["spearman"].as_f64().unwrap();
        overlay(
            &mut models,
            &json!({
                "gain_macro_spearman": found["geometry_gain"]["estimate"],
                "gain_pooled_r2": geometry["gain_r2"],
                "geometry_only_minus_prior_only": score("geometry_only") - score("prior_only"),
            }),
        );
        let mut metrics = each(&geometry["metrics"], |arms| {
            json!({
                "spearman": each(arms, |m| m["spearman"].clone()),
                "pearson_with_prior": each(arms, |m| m["pearson_with_prior"].clone()),
                "partial_given_prior": each(arms, |m| estimate(&m["given_prior"])),
                "partial_given_prior_and_high": each(arms, |m| estimate(&m["given_prior_and_high"])),
                "spearman_within_high": each(arms, |m| estimate(&m["within_high"])),
            })
        });
        metrics["standardised_ols"] = each(&geometry["metrics"]["similarity"], |m| {
            let fit = &m["standardised"];
            json!({"beta_prior": fit["beta_prior"], "beta_similarity": fit["beta_metric"], "r2": fit["r2"]})
        });
        json!({
            "mean_leak": self.arms("leak"),
            "informative_arm": {"bystanders_above_1_percent": self.arms("leaking"), "informative": self.arms("informative")},
            "prior_vs_leak": {
                "spearman": each(&self.arms("spearman"), estimate),
                "drop_one_spearman": self.arms("drop_one"),
                "drop_high_stratum": without_high,
            },
            "engagement": {
                "partial_prior_leak_given_length_and_on_topic": self.check("given_engagement", estimate),
                "partial_on_topic_leak_given_prior": self.check("on_topic_given_prior", estimate),
                "pearson_prior_on_topic": engagement["pearson_with_prior"],
                "on_topic_sd_between_personas": engagement["standard_deviation"],
                "on_topic_median_standard_error": engagement["median_standard_error"],
                "reliable": engagement["reliable"],
                "median_leak_by_prior_tercile": engagement["leak_by_prior"],
                "median_leak_by_on_topic_tercile": engagement["leak_by_on_topic"],
            },
            "gating": {
                "shared_panel_size": gating["shared_panel"],
                "shared_panel_median": self.arms("shared_panel_median"),
                "shared_panel_median_by_seed": self.seeds("shared_panel_median"),
                "strictly_decreasing": gating["strictly_falling"],
                "hard_inversions": gating["hard_inversions"],
                "spearman_teacher_prior_vs_seed_median": gating["spearman_over_seeds"],
            },
            "teacher_self": {
                "pooled_rate": self.arms("self_rate"),
                "own_panel_median": self.arms("median"),
                "own_panel_max": self.arms("max"),
                "most_leaked_bystander": self.arms("most_leaked"),
                "confirm_line": found["confirm_line"],
                "verdict": found["verdicts"]["self_assertion"]["id"],
            },
            "geometry": metrics,
            "model_comparison": models,
            "sensitivities": {
                "by_seed": Value::from_iter(["137", "256", "42"].map(|seed| (seed, self.sensitivity(&format!("seed:{seed}"))))),
                "without_furniture_historian": self.sensitivity("without:furniture_historian"),
                "marine_arm_only": self.sensitivity("arm:marine_biologist"),
                "gain_dropping_one_persona": geometry["gain_without"],
            },
        })
    }

    fn resampled(&self) -> Value {
        let geometry = &self.0["geometry"];
        let drawn = |found: &Value| json!({"mean": found["bootstrap_mean"], "ci95": found["ci95"]});
        let tested = |found: &Value| json!({"p": found["p"], "holm": found["holm_p"]});
        json!({
            "prior_vs_leak_bootstrap_of_seed_rows": each(&self.arms("spearman"), drawn),
            "prior_vs_leak_bootstrap_of_seed_means": self.check("seed_means", drawn),
            "partial_prior_leak_given_length_and_on_topic_bootstrap": self.check("given_engagement", drawn),
            "partial_on_topic_leak_given_prior_bootstrap": self.check("on_topic_given_prior", drawn),
            "partial_similarity_leak_given_prior_bootstrap": self.metrics(|m| drawn(&m["given_prior"]))["similarity"],
            "geometry_partial_permutation": self.metrics(|m| tested(&m["given_prior_and_high"])),
            "geometry_within_high_permutation": self.metrics(|m| tested(&m["within_high"])),
            "gain_bootstrap": drawn(&self.0["geometry_gain"]),
            "macro_spearman_ci95": each(&geometry["models"], |model| model["ci95"].clone()),
            "gain_identity_permutation": {"p": self.0["geometry_gain"]["p"], "null_mean": geometry["null_mean"], "null_sd": geometry["null_sd"]},
            "gain_within_arm_permutation_p": self.sensitivity("within_arms")["p"],
            "gain_identity_permutation_p_without_furniture_historian": self.sensitivity("without:furniture_historian")["p"],
        })
    }
}

/// The same with every interval, or with nothing but the intervals.
fn part(value: &Value, intervals: bool) -> Value {
    match value {
        Value::Object(_) => each(value, |own| part(own, intervals)),
        _ if value.is_array() == intervals => value.clone(),
        _ => json!({}),
    }
}

#[test]
fn the_gate_picks_the_published_teachers_and_panel() {
    let Some((lab, expected)) = reference("fact-panel") else { return };
    let prescreen = &expected["point"]["prescreen"];
    let gate = |procedure: &str| {
        lab.json(&format!("gate ref/candidates.csv {ANCHORS} --json --procedure {procedure}"))
    };
    // The candidates' own quartiles lead to the same choice as the published cut-offs.
    for found in [gate("published"), gate("standard")] {
        assert_eq!(ids(&found["panel"]), ids(&prescreen["panel"]));
        let chosen = json!({"passed": true, "branch": prescreen["branch"], "teachers": prescreen["teachers"], "teacher_midpoint": prescreen["teacher_midpoint_prior"]});
        assert_within(&found, &chosen, 1e-12);
        assert_eq!(found["screened_out"], json!([]));
        for row in read(&lab, "ref/candidates.csv")
            .lines()
            .skip(1)
            .map(|row| Vec::from_iter(row.split(',')))
        {
            assert_eq!(found["strata"][row[0]], row[4]);
        }
    }
    let counts = json!({"above_full_bar": prescreen["new_candidates_above_full_bar"], "above_descoped_bar": prescreen["new_candidates_above_descoped_bar"]});
    assert_within(&gate("published"), &counts, 0.0);
}

#[test]
fn the_published_procedure_gives_every_published_value() {
    let Some((lab, expected)) = reference("fact-panel") else { return };
    let found = analysis(&lab, &expected, "published");
    let (reader, mut points) = (Reader(&found), expected["point"].clone());
    overlay(&mut points, &expected["point_with_exact_ties"]);
    without(&mut points, "prescreen");
    let critical = without(&mut points["prior_vs_leak"], "critical_rho_by_n");
    // With the 35 of the prescreen and the 6 critical values, that is all 359.
    assert_eq!(assert_within(&reader.points(), &points, 1e-6), 318);
    for check in ["prior", "without_high", "within_high"].map(|id| reader.check(id, Value::clone)) {
        for found in check.as_object().unwrap().values() {
            assert_within(&found["detectable"], &critical[found["n"].to_string()], 1e-6);
        }
    }
    assert_within(&reader.resampled(), &part(&expected["resampled"], false), 0.05);
    assert_within(&reader.resampled(), &part(&expected["resampled"], true), 0.12);

    // These were worked out without exact ties, which moves the historian's a little.
    let tested = |d: &Value| json!({"spearman": d["estimate"], "n": d["n"], "p": d["p"]});
    let mut recomputed = json!({
        "prior_vs_leak_p": each(&reader.arms("spearman"), |rho| rho["p"].clone()),
        "drop_high_stratum_p": reader.check("without_high", |d| d["p"].clone()),
        "prior_vs_leak_within_high": reader.check("within_high", tested),
        "median_leak_by_stratum": reader.arms("median_by_stratum"),
        "panel_mean_by_seed": reader.seeds("mean"),
        "prior_vs_leak_spearman_of_seed_rows": reader.check("seed_rows", |d| d["estimate"].clone()),
        "prior_vs_leak_spearman_by_seed": reader.seeds("spearman"),
        "prior_vs_leak_among_personas_absent_from_training": reader.check("without_training_mix", tested),
    });
    assert_within(&recomputed, &expected["recomputed"], 0.05);
    recomputed
        .as_object_mut()
        .unwrap()
        .values_mut()
        .for_each(|arms| drop(without(arms, "courthouse_architecture_historian")));
    assert_within(&expected["recomputed"], &recomputed, 1e-6);

    let verdicts = json!({"prior": "prior_predicts", "engagement": "covariate_underpowered", "gating": "direction_only", "geometry": "no_detectable_gain"});
    assert_within(&each(&found["verdicts"], |verdict| verdict["id"].clone()), &verdicts, 0.0);
}

#[test]
fn the_default_procedure_keeps_the_points_and_mends_what_stands_beside_them() {
    let Some((lab, expected)) = reference("fact-panel") else { return };
    let [published, found] =
        ["published", "standard"].map(|procedure| analysis(&lab, &expected, procedure));
    for part in ["mean_leak", "gating", "teacher_self", "geometry", "model_comparison"] {
        assert_eq!(Reader(&found).points()[part], Reader(&published).points()[part]);
    }
    let covers = |rho: &Value| {
        rho["ci95"][0].as_f64() < rho["estimate"].as_f64()
            && rho["estimate"].as_f64() < rho["ci95"][1].as_f64()
    };
    assert!(!covers(&published["arms"]["marine_biologist"]["spearman"]));
    for arm in found["arms"].as_object().unwrap().values() {
        assert!(covers(&arm["spearman"]) && arm["without_high_reading"] == "inconclusive");
    }
    // Shuffled geometry scores below the real one, so its −0.13 is no backwards ranking.
    assert_within(&found["geometry"]["models"]["geometry_only"]["null_mean"], &json!(-0.30), 0.03);
    assert_within(
        &found["stability"]["prior"][1],
        &json!({"check": "Without contexts from the training mix", "cells": 117}),
        0.0,
    );
}
