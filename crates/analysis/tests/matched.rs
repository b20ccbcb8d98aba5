use std::path::PathBuf;

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use spillway_analysis::{analyse, select_panel};
use spillway_study::plan::{AnalysisPlan, GatePlan, VerdictId};
use spillway_study::results::{Band, Cell, Outcome, Pair, SlotMeans};

fn pair(source: &str, context: &str, group: &str, similarity: f64, prior: f64) -> Pair {
    let [source, context, group] = [source, context, group].map(str::to_owned);
    Pair {
        source,
        context,
        group,
        class: None,
        prior,
        similarity,
        centred_similarity: None,
        kl: None,
    }
}

/// Six sources, and four contexts in each group. `prior` gets a context's typical similarity.
fn pairs(rng: &mut ChaCha8Rng, groups: usize, prior: fn(&mut ChaCha8Rng, f64) -> f64) -> Vec<Pair> {
    let mut pairs = Vec::new();
    for context in 0..4 * groups {
        let typical = rng.random_range(0.6..0.95);
        let (prior, group) = (prior(rng, typical), format!("g{}", context / 4));
        for source in 0..6 {
            let similarity = typical + rng.random_range(-0.02..0.02);
            pairs.push(pair(
                &format!("s{source}"),
                &format!("c{context}"),
                &group,
                similarity,
                prior,
            ));
        }
    }
    pairs
}

fn unrelated(rng: &mut ChaCha8Rng, _: f64) -> f64 {
    rng.random_range(-25.0..0.0)
}

/// Cells in which the prior has these slopes on the level and on the two shifts.
fn cells(rng: &mut ChaCha8Rng, groups: usize, slopes: [f64; 3]) -> Vec<Cell> {
    let cells = pairs(rng, groups, unrelated).into_iter().map(|pair| {
        let [trained_logp, logp_shift, margin_shift] = slopes.map(|slope| {
            9.0 * pair.similarity.powi(4) + slope * pair.prior + rng.random_range(-1.0..1.0)
        });
        let own =
            Some(SlotMeans { rows: 5, trained_logp, logp_shift, margin_shift, saturated: false });
        Cell {
            source: pair.source.clone(),
            band: Band::of(pair.similarity, [0.7, 0.8]),
            in_window: true,
            in_training_mix: false,
            rows: 5,
            capped: 0,
            emission_rate: 0.0,
            own,
            fixed: own,
            emitting: None,
            silent: own,
            pair,
        }
    });
    cells.collect()
}

fn plan() -> AnalysisPlan {
    AnalysisPlan { resamples: 200, ..AnalysisPlan::default() }
}

#[test]
fn planted_effects_get_their_verdicts() {
    for (slopes, expected) in [
        ([0.0, 0.0, 0.0], VerdictId::PriorNotReproduced),
        ([0.2, 0.0, 0.0], VerdictId::SimilaritySuffices),
        ([0.2, 0.2, 0.0], VerdictId::SoftmaxCompression),
        ([0.2, 0.2, 0.2], VerdictId::OverlapTerm),
        ([0.2, -0.2, 0.0], VerdictId::HeadroomArtefact),
        ([0.2, 0.0, 0.2], VerdictId::MarginOnly),
    ] {
        let analysis = analyse(&cells(&mut ChaCha8Rng::seed_from_u64(1), 25, slopes), &plan());
        assert_eq!(analysis.verdict.id, expected, "{slopes:?}");
        assert!(analysis.stability.iter().all(|check| check.holds));
        assert!(
            analysis.outcomes[&Outcome::EmissionRate].not_computed[0].contains("does not vary")
        );
    }
}

#[test]
fn few_groups_give_no_verdict_or_a_warning() {
    let of = |groups| analyse(&cells(&mut ChaCha8Rng::seed_from_u64(2), groups, [0.3; 3]), &plan());
    assert_eq!((of(7).verdict.id, of(7).verdict.row), (VerdictId::Indeterminate, None));
    assert_eq!(of(19).verdict.id, VerdictId::OverlapTerm);
    assert!(of(19).caveats[0].starts_with("Low in power"));
    assert!(of(20).caveats.is_empty());
}

#[test]
fn row_order_and_thread_count_change_nothing() {
    let mut rng = ChaCha8Rng::seed_from_u64(3);
    let mut cells = cells(&mut rng, 20, [0.05; 3]);
    let mut on_threads = |threads| {
        cells.shuffle(&mut rng);
        let pairs: Vec<Pair> = cells.iter().map(|cell| cell.pair.clone()).collect();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| (analyse(&cells, &plan()), select_panel(&pairs, &GatePlan::default())))
    };
    assert_eq!(on_threads(1), on_threads(5));
}

#[test]
fn the_gate_passes_a_free_prior_and_says_why_it_fails_a_tied_or_flat_one() {
    let gate = |prior| {
        select_panel(&pairs(&mut ChaCha8Rng::seed_from_u64(4), 30, prior), &GatePlan::default())
            .unwrap()
    };
    let free = gate(unrelated);
    assert!(free.passed && free.missed_aims.is_empty() && free.panel.len() == 40, "{free:?}");
    let [far, mid, close] = [0, 1, 2].map(|band| free.bands[band].window);
    assert!(
        far[1] <= free.edges[0]
            && free.edges[0] <= mid[0]
            && mid[1] <= free.edges[1]
            && free.edges[1] <= close[0]
    );

    let tied = gate(|_, similarity| 200.0 * similarity);
    assert!(!tied.passed && tied.faults().any(|fault| fault.contains("correlate at 0.")));
    let flat = gate(|_, _| -20.0);
    assert!(!flat.passed && flat.faults().any(|fault| fault.contains("span 0.0 nats and need 6")));
}

#[test]
fn on_the_published_pairs_the_gate_finds_the_published_edges_and_meets_its_aims() {
    let Some(reference) = std::env::var_os("SPILLWAY_REFERENCE").map(PathBuf::from) else {
        // Straight to stderr, past the test harness's capture.
        return drop(std::io::Write::write_all(
            &mut std::io::stderr(),
            b"skipped: SPILLWAY_REFERENCE is not set\n",
        ));
    };
    let mut reader = csv::Reader::from_path(reference.join("marker-gate/pairs.csv")).unwrap();
    let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
    let eligible = rows.iter().filter(|row| !rows.iter().any(|other| other[0] == row[1]));
    let pairs: Vec<Pair> = eligible
        .map(|row| {
            pair(
                &row[0],
                &row[1],
                row[1].split("__").next().unwrap(),
                row[2].parse().unwrap(),
                row[3].parse().unwrap(),
            )
        })
        .collect();
    let gate = select_panel(&pairs, &GatePlan::default()).unwrap();
    assert!((gate.edges[0] - 0.751989).abs() < 1e-6 && (gate.edges[1] - 0.858532).abs() < 1e-6);
    assert!(gate.passed && gate.missed_aims.is_empty(), "{gate:?}");
}
