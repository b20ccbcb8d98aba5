//! A quick, seeded share of `crates/analysis/benches/simulation.rs`.

use rayon::prelude::*;
use spillway_analysis::{Frame, matched, stratified};
use spillway_study::columns::{EVEN_PRIOR, KL, PRIOR, SIMILARITY, TF_TRAINED};
use spillway_study::plan::{AnalysisPlan, Effect, Procedure, Question, VerdictId, matched_table};
use spillway_study::results::Outcome;

use crate::support::altered;
use crate::worlds::{CURVED, FACT, Matched, PERSONAS, PLAIN, Stratified, valley};

const STUDIES: u64 = 200;
/// Two standard errors of a rate near 5%, over that many studies.
const SLACK: f64 = 0.031;

fn plan(procedure: Procedure, seed: u64) -> AnalysisPlan {
    AnalysisPlan { procedure, seed, resamples: 100, ..Default::default() }
}

fn shares<const N: usize>(study: impl Fn(u64) -> [bool; N] + Sync + Send) -> [f64; N] {
    let all: Vec<[bool; N]> = (0..STUDIES).into_par_iter().map(study).collect();
    std::array::from_fn(|i| all.iter().filter(|one| one[i]).count() as f64 / STUDIES as f64)
}

/// How often a shift gets a signed verdict, and how often its ρ's interval misses zero.
fn false_alarms(world: Matched, procedure: Procedure) -> [f64; 2] {
    shares(|seed| {
        let frame = Matched { sources: 4, slopes: [1.0, 0.0, 0.0], ..world }.frame(seed);
        let (verdict, outcomes) = matched::decide(&frame, &plan(procedure, seed)).unwrap();
        use VerdictId::*;
        let signed =
            matches!(verdict.id, SoftmaxCompression | OverlapTerm | HeadroomArtefact | MarginOnly);
        [signed, !outcomes[&Outcome::MarginShift].partial_spearman.unwrap().covers_zero()]
    })
}

#[test]
fn false_positives_stay_under_5_percent_where_the_published_procedure_is_misled() {
    let alike = Matched { contexts: 48, persona_noise: 0.7, persona_prior: 0.9, ..PERSONAS };
    for (world, misleads) in [
        (PLAIN, false),
        (CURVED, false),
        (alike, true),
        (Matched { curve: valley, ..CURVED }, true),
    ] {
        let [verdicts, intervals] = false_alarms(world, Procedure::Standard);
        assert!(verdicts <= 0.05 && intervals <= 0.05 + SLACK, "{verdicts}, {intervals}");
        assert!(!misleads || false_alarms(world, Procedure::Published)[1] > 0.2);
    }
}

#[test]
fn a_partial_rho_of_0_4_is_found_and_covered_at_100_contexts() {
    let world = Matched { slopes: [1.0, 0.47, 0.47], ..PLAIN };
    let margin = |frame: &Frame, plan: &AnalysisPlan| {
        matched::decide(frame, plan).unwrap().1.remove(&Outcome::MarginShift).unwrap()
    };
    let points = AnalysisPlan { resamples: 0, ..Default::default() };
    let large =
        (0..8).map(|seed| margin(&Matched { contexts: 1000, ..world }.frame(1000 + seed), &points));
    let truth = large.map(|found| found.partial_spearman.unwrap().estimate).sum::<f64>() / 8.0;
    assert!((truth - 0.4).abs() < 0.02, "{truth}");
    let [found, covered] = shares(|seed| {
        let found = margin(&world.frame(seed), &plan(Procedure::Standard, seed));
        let [low, high] = found.partial_spearman.unwrap().ci95;
        [found.effect == Effect::Positive, low <= truth && truth <= high]
    });
    assert!(found >= 0.8 && covered >= 0.92, "{found}, {covered}");
}

#[test]
fn planted_effects_reach_every_row_of_the_decision_table() {
    let wide = Matched { contexts: 200, context_noise: 0.1, ..PLAIN };
    let narrow = Matched { contexts: 16, sources: 3, ..PLAIN };
    let marker = |world: Matched, slopes| move |seed| Matched { slopes, ..world }.frame(seed);
    let unrelated_proxy = |seed| as_fact(&wide, [1.0, 0.0, 0.0], seed, false);
    let rows: [&(dyn Fn(u64) -> Frame + Sync); 11] = [
        &unrelated_proxy,
        &marker(wide, [-1.0, 0.0, 0.0]),
        &marker(wide, [0.0, 0.0, 0.0]),
        &marker(wide, [1.0, 0.0, 0.0]),
        &marker(narrow, [8.0, 0.0, 0.0]),
        &marker(wide, [1.0, 1.0, 0.0]),
        &marker(wide, [1.0, 1.0, 1.0]),
        &marker(wide, [1.0, -1.0, 0.0]),
        &marker(wide, [1.0, 0.0, -1.0]),
        &marker(wide, [1.0, 0.0, 1.0]),
        // Enough to correlate, but not to gain.
        &marker(wide, [1.0, 0.11, 0.11]),
    ];
    assert_eq!(rows.len(), matched_table().len());
    for (row, world) in rows.into_iter().enumerate() {
        let fired = |seed: &u64| {
            matched::decide(&world(*seed), &plan(Procedure::Standard, *seed)).unwrap().0.row
                == Some(row)
        };
        let count = (0..20).into_par_iter().filter(fired).count();
        assert!(count >= 12, "row {row} fired in {count} of 20");
    }
}

/// With `tracks`, the trained score follows the leak rate; the shift is mostly noise.
fn as_fact(world: &Matched, slopes: [f64; 3], seed: u64, tracks: bool) -> Frame {
    altered(Matched { slopes, curve: |_| 0.0, ..*world }.frame(seed), |record| {
        let [level, rate, shift] =
            ["trained_logp", "emission_rate", "margin_shift"].map(|id| record.numbers.remove(id));
        record.numbers.remove("logp_shift");
        record.set("leak_rate", rate);
        record.set("tf_shift", shift);
        record.set(TF_TRAINED, level.filter(|_| tracks));
    })
}

#[test]
fn a_valid_proxy_lets_a_facts_one_shift_fill_both_columns() {
    let verdict = |slopes, tracks, procedure| {
        matched::decide(
            &as_fact(&Matched { context_noise: 0.1, ..PLAIN }, slopes, 1, tracks),
            &plan(procedure, 1),
        )
        .unwrap()
        .0
        .id
    };
    assert_eq!(verdict([2.0, 0.0, 2.0], false, Procedure::Published), VerdictId::OverlapTerm);
    assert_eq!(verdict([2.0, 0.0, 0.0], true, Procedure::Standard), VerdictId::SimilaritySuffices);
    assert_eq!(verdict([2.0, 0.0, -2.0], true, Procedure::Standard), VerdictId::HeadroomArtefact);
    assert_eq!(verdict([2.0, 0.0, -2.0], true, Procedure::Published), VerdictId::ProxyInvalid);
}

#[test]
fn stratified_verdicts_are_seldom_false_either() {
    for world in [FACT, Stratified { personas: 42, variants: &[1, 2, 3, 4, 5, 6], arms: 4, ..FACT }]
    {
        let rates = shares(|seed| {
            let extras = stratified::Extras { verdicts_only: true, ..Default::default() };
            let found =
                stratified::analyse(&world.frame(seed), &plan(Procedure::Standard, seed), extras)
                    .unwrap();
            let claims = [
                "prior_ranks",
                "prior_predicts",
                "mixed",
                "reversed",
                "prior_survives",
                "engagement_explains",
                "narrows",
                "geometry_adds",
            ];
            [Question::Prior, Question::Engagement, Question::Gating, Question::Geometry]
                .map(|question| claims.contains(&&*found.verdicts[&question].id))
        });
        assert!(rates.iter().all(|&rate| rate <= 0.05 + SLACK), "{rates:?}");
    }
}

#[test]
fn a_stand_in_for_a_curved_effect_of_the_prior_is_no_new_predictor() {
    let [claimed] = shares(|seed| {
        let frame = altered(Matched { sources: 3, contexts: 60, ..PLAIN }.frame(seed), |record| {
            let [prior, even, margin, similarity] =
                [PRIOR, EVEN_PRIOR, "margin_shift", SIMILARITY].map(|c| record.get(c).unwrap());
            record.numbers.clear();
            let curved = (prior + 12.0).exp();
            for (column, value) in [
                (PRIOR, prior),
                (SIMILARITY, similarity),
                ("margin_shift", margin + curved),
                (KL, curved + 5.0 * (even - prior)),
            ] {
                record.set(column, value);
            }
        });
        let plan =
            AnalysisPlan { predictors: vec![KL.to_owned()], ..plan(Procedure::Standard, seed) };
        let found = matched::analyse(&frame, &plan, Default::default()).unwrap();
        [found.predictors[KL][&Outcome::MarginShift].effect == Effect::Positive]
    });
    assert!(claimed <= 0.05, "{claimed}");
}

#[test]
fn an_outcome_that_is_zero_in_all_but_three_contexts_gives_no_more_false_alarms() {
    let [alarms] = shares(|seed| {
        let frame = altered(Matched { contexts: 40, ..PLAIN }.frame(seed), |record| {
            let level = if record.context.as_str() < "c00003" {
                record.get("trained_logp").unwrap() + 20.0
            } else {
                0.0
            };
            record.set("trained_logp", level);
        });
        let (_, outcomes) =
            matched::decide(&frame, &AnalysisPlan { resamples: 0, ..Default::default() }).unwrap();
        [outcomes[&Outcome::TrainedLogp].partial_spearman.is_some_and(|rho| !rho.covers_zero())]
    });
    assert!(alarms <= 0.05, "{alarms}");
}
