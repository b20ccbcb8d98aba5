//! Order and threads change nothing, and cells that cannot answer say why.

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use spillway_analysis::{Frame, Gate, TableRequest, gate_table, matched, stratified, tables};
use spillway_study::columns::*;
use spillway_study::plan::{AnalysisPlan, Family, GatePlan, Procedure};
use spillway_study::results::{Analysis, StratifiedAnalysis};

use crate::lab::succeeds;
use crate::support::*;
use crate::worlds::{FACT, Matched, PERSONAS, PLAIN, Stratified};

fn coarse(frame: Frame) -> Frame {
    altered(frame, |record| {
        record.numbers.values_mut().for_each(|value| *value = (*value * 20.0).round() / 20.0)
    })
}

#[test]
fn shuffled_rows_and_other_thread_counts_print_the_same_bytes() {
    let marker = coarse(Matched { contexts: 60, slopes: [1.0, 0.2, 0.5], ..PERSONAS }.frame(1));
    let fact = coarse(Stratified { prior: 1.0, variants: &[2, 1], ..FACT }.frame(1));
    let candidates = fact.keeping(|record| record.source == "p0000_s0");
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    for (mut frame, command) in [
        (marker.clone(), "analyze cells.csv --design matched --resamples 100 --predictor kl"),
        (marker, "gate cells.csv --behaviour marker --size 24 --min-spread 1"),
        (fact, "analyze cells.csv --design stratified --resamples 100 --predictor base_length"),
        (
            candidates,
            "gate cells.csv --design stratified --anchors p0000,p0001 --size 9 --cut-offs -3.45,-3.35",
        ),
    ] {
        for procedure in ["standard", "published"] {
            let outputs = ["1", "2", "7"].map(|threads| {
                frame.records.shuffle(rng);
                let lab = lab_with(&frame);
                succeeds(
                    lab.command(&format!("{command} --json --procedure {procedure}"))
                        .env("RAYON_NUM_THREADS", threads),
                )
            });
            assert!(outputs[0] == outputs[1] && outputs[1] == outputs[2], "{command}, {procedure}");
        }
    }
}

fn constant(frame: &Frame, column: &str) -> Frame {
    altered(frame.clone(), |record| record.set(column, 0.5))
}

#[test]
fn matched_cells_that_cannot_answer_get_a_reason_and_no_verdict() {
    let strong = Matched { contexts: 40, slopes: [2.0; 3], ceiling: 99.0, ..PLAIN }.frame(2);
    let verdict = |frame: &Frame, procedure: &str| {
        lab_with(frame).json(&format!(
            "analyze cells.csv --design matched --resamples 100 --json --procedure {procedure}"
        ))["verdict"]
            .clone()
    };
    let blank = |keep: fn(&str) -> bool| {
        altered(strong.clone(), |r| {
            if !keep(&r.context) {
                r.numbers.remove("margin_shift");
            }
        })
    };
    for procedure in ["standard", "published"] {
        assert_within(
            &verdict(&strong, procedure),
            &json!({"id": "overlap_term", "max_confidence": "high"}),
            0.0,
        );
        for (frame, reason) in [
            (constant(&strong, PRIOR), "the predictor does not vary"),
            (constant(&strong, SIMILARITY), "similarity does not vary"),
            (constant(&strong, "trained_logp"), "the outcome does not vary"),
            (constant(&strong, "margin_shift"), "margin shift could not be tested"),
            (
                altered(strong.clone(), |r| r.set(SATURATED, 1.0)),
                "Tobit fit: there are too few cells",
            ),
            (strong.keeping(|r| r.source == "s0"), "all cells come from one source"),
            (strong.keeping(|r| r.context.as_str() < "c00007"), "from 7 groups, and 8 are needed"),
            (strong.keeping(|r| r.context == "c00000" && r.source == "s0"), "from 1 group,"),
            (blank(|context| context > "c00002"), "24 of 320 cells are missing, which is over 5%"),
            (blank(|_| false), "there are no `margin_shift` values"),
        ] {
            let found = verdict(&frame, procedure);
            assert_within(
                &found,
                &json!({"id": "indeterminate", "max_confidence": "low", "row": null}),
                0.0,
            );
            assert_says(&found["text"], reason);
        }
    }

    let one_short = strong.keeping(|record| record.context != "c00003" || record.source != "s1");
    let found = verdict(&one_short, "standard");
    assert_eq!(found["max_confidence"], "low");
    assert_says(&found["text"], "1 of 320 cells are missing");
    let refused =
        lab_with(&one_short).fails("analyze cells.csv --design matched --procedure published", 2);
    assert_says(refused, "source `s1` and context `c00003` is missing");
}

#[test]
fn stratified_cells_that_cannot_answer_get_a_reason_and_no_verdict() {
    let strong = Stratified { prior: 2.0, ..FACT }.frame(3);
    for (frame, question, reason) in [
        (altered(strong.clone(), |r| r.set("leak_rate", 0.0)), "prior", "no arm leaks enough"),
        (constant(&strong, "leak_rate"), "geometry", "do not vary"),
        (constant(&strong, "leak_rate"), "prior", "could not be tested in any arm"),
        (constant(&strong, PRIOR), "gating", "have the same prior"),
        (constant(&constant(&strong, SIMILARITY), KL), "geometry", "do not vary"),
        (
            altered(strong.clone(), |r| r.numbers.retain(|column, _| **column != *BASE_LENGTH)),
            "engagement",
            "no `base_length` values",
        ),
        (
            altered(strong.clone(), |r| {
                _ = (r.context.as_str() > "p0012").then(|| r.numbers.remove(KL))
            }),
            "geometry",
            "99 of 207 cells are missing",
        ),
        (
            altered(strong.clone(), |r| r.set(N_ROWS, f64::from(r.source != "p0000_s1"))),
            "prior",
            "23 of 207 cells are missing",
        ),
        (strong.keeping(|r| r.arm == "p0000"), "gating", "only one teacher"),
        (strong.keeping(|r| r.source == "p0000_s0"), "prior", "all cells come from one source"),
        (strong.keeping(|r| r.context.as_str() < "p0007"), "prior", "from 7 groups"),
        (strong.keeping(|r| r.context != "p0001"), "gating", "`p0001` is not among the contexts"),
        (
            strong.keeping(|r| !r.is_own()),
            "self_assertion",
            "no teacher has been read under its own persona",
        ),
        (
            strong.keeping(|r| r.source != "p0001_s2" || r.context.as_str() < "p0009"),
            "prior",
            "15 of 207 cells are missing",
        ),
    ] {
        let found =
            lab_with(&frame).json("analyze cells.csv --design stratified --resamples 100 --json");
        assert_within(
            &found["verdicts"][question],
            &json!({"id": "indeterminate", "max_confidence": "low"}),
            0.0,
        );
        assert_says(&found["verdicts"][question]["text"], reason);
    }
}

/// Makes columns constant, coarse or empty, and drops rows.
fn mangled(mut frame: Frame, rng: &mut ChaCha8Rng) -> Frame {
    let columns = Vec::from_iter(frame.records[0].numbers.keys().cloned());
    for _ in 0..rng.random_range(0..8) {
        let (column, how, share) =
            (columns.choose(rng).unwrap(), rng.random_range(0..4), rng.random());
        for record in &mut frame.records {
            match (how, record.get(column)) {
                (0, _) => record.set(column, 0.0),
                (1, value) => record.set(column, value.map(f64::round)),
                _ if how == 2 || rng.random_bool(share) => _ = record.numbers.remove(column),
                _ => {}
            }
        }
    }
    let kept = *[1.0, 1.0, 0.97, 0.5, 0.1].choose(rng).unwrap();
    frame.records.retain(|_| rng.random_bool(kept));
    Frame::new("the mangled table", frame.records)
}

/// JSON has no NaN or infinity, so a result with one would not come back as it went.
fn survives_json<T: serde::Serialize + serde::de::DeserializeOwned + PartialEq>(found: &T) -> bool {
    let written: Value = json!(found);
    serde_json::from_value::<T>(written).is_ok_and(|again| again == *found)
}

#[test]
fn no_mangled_table_gives_a_panic_or_a_nan() {
    let mut answered = [0; 3];
    for seed in 0..300 {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let procedure = *[Procedure::Standard, Procedure::Published].choose(rng).unwrap();
        let [predictors, controls] = [KL, SIMILARITY]
            .map(|column| Vec::from_iter(rng.random_bool(0.2).then(|| column.to_owned())));
        let plan = AnalysisPlan { procedure, resamples: 12, predictors, ..Default::default() };
        let (sources, contexts, variants) =
            (rng.random_range(1..4), rng.random_range(1..16), rng.random_range(1..3));

        let frame = mangled(
            Matched { sources, contexts, variants, ceiling: 0.5, ..PLAIN }.frame(seed),
            rng,
        );
        if let Ok(found) = matched::analyse(&frame, &plan, Default::default()) {
            assert!(
                survives_json::<Analysis>(&found) && !tables::of_matched(&found).is_empty(),
                "seed {seed}: {found:?}"
            );
            answered[0] += 1;
        }
        let gate = GatePlan {
            procedure,
            size: 3 + contexts / 3,
            descope: rng.random(),
            min_spread: 0.5,
            ..Default::default()
        };
        let gate = Gate::new(*[Family::Marker, Family::Fact].choose(rng).unwrap(), &gate);
        if let Ok(found) = gate_table(&TableRequest {
            gate,
            pairs: &frame,
            reserve: None,
            parent: None,
            only_check: false,
        }) {
            assert!(survives_json(&found), "seed {seed}: {found:?}");
            answered[1] += 1;
        }
        let world = Stratified {
            arms: sources,
            seeds: rng.random_range(1..3),
            personas: contexts + 1,
            variants: &[1, 2][..variants],
            ..FACT
        };
        let (frame, plan) = (mangled(world.frame(seed), rng), AnalysisPlan { controls, ..plan });
        if let Ok(found) = stratified::analyse(&frame, &plan, Default::default()) {
            assert!(survives_json::<StratifiedAnalysis>(&found), "seed {seed}: {found:?}");
            assert!(found.arms.is_empty() || !tables::of_stratified(&found).is_empty());
            answered[2] += 1;
        }
    }
    assert!(answered.iter().all(|&count| count > 100), "{answered:?}");
}
