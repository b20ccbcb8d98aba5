//! Error rates, power and coverage of the procedures, over simulated studies.
//!
//! `./x bench --package spillway-analysis --bench simulation -- [STUDIES [TABLE…]]`

mod worlds;

use std::collections::BTreeMap;

use rayon::prelude::*;
use spillway_analysis::{matched, stratified};
use spillway_stats::mean;
use spillway_study::plan::{AnalysisPlan, Effect, Procedure, Question, VerdictId};
use spillway_study::results::{Estimate, Outcome, OutcomeStatistics, StratifiedAnalysis, Verdict};
use spillway_study::words::{number, percent};

use self::worlds::{CURVED, FACT, Matched, PERSONAS, PLAIN, Stratified, steep, threshold, valley};

/// As in the `spillway` binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const RESAMPLES: usize = 200;
const LEVEL: f64 = 1.0;

type Decided = (Verdict, BTreeMap<Outcome, OutcomeStatistics>);

fn plan(procedure: Procedure, seed: u64) -> AnalysisPlan {
    AnalysisPlan { procedure, seed, resamples: RESAMPLES, ..Default::default() }
}

fn studies(world: Matched, procedure: Procedure, count: u64) -> Vec<Decided> {
    let study = |seed| matched::decide(&world.frame(seed), &plan(procedure, seed)).unwrap();
    (0..count).into_par_iter().map(study).collect()
}

fn share<T>(all: &[T], holds: impl Fn(&T) -> bool) -> String {
    percent(all.iter().filter(|one| holds(one)).count() as f64 / all.len() as f64, 1)
}

/// The truth is the mean of the estimates, unless it is given. A missing interval does not cover.
fn coverage<T>(all: &[T], truth: Option<f64>, estimate: impl Fn(&T) -> Option<Estimate>) -> String {
    let estimates = Vec::from_iter(all.iter().filter_map(&estimate).map(|found| found.estimate));
    let truth = truth.or(mean(&estimates)).unwrap_or_default();
    share(all, |one| estimate(one).is_some_and(|e| (e.ci95[0]..=e.ci95[1]).contains(&truth)))
}

/// The margin shift's statistics in very large panels, averaged over draws of the sources.
fn in_the_limit(
    world: Matched,
    pick: fn(&OutcomeStatistics) -> Option<Estimate>,
    count: u64,
) -> f64 {
    let plan = AnalysisPlan { resamples: 0, ..Default::default() };
    let one = |seed| {
        let (_, outcomes) =
            matched::decide(&Matched { contexts: 2000, ..world }.frame(seed), &plan).unwrap();
        pick(&outcomes[&Outcome::MarginShift]).unwrap().estimate
    };
    mean(&Vec::from_iter((1_000_000..1_000_000 + count).map(one))).unwrap()
}

/// The same world with both shifts' slopes set to give this partial Spearman.
fn planted(world: Matched, rho: f64) -> Matched {
    let odds = |rho: f64| rho / (1.0 - rho * rho).sqrt();
    let with = |slope: f64| Matched { slopes: [LEVEL, slope, slope], ..world };
    let found = in_the_limit(with(odds(rho)), |found| found.partial_spearman, 10);
    with(odds(rho) * odds(rho) / odds(found))
}

fn worlds() -> [(&'static str, Matched); 9] {
    let curved =
        |world: Matched, curve| Matched { curve, entanglement: CURVED.entanglement, ..world };
    [
        ("100 contexts", PLAIN),
        ("50 personas × 2 variants", Matched { variants: 2, ..PERSONAS }),
        ("25 personas × 4 variants", PERSONAS),
        ("10 personas × 4 variants", Matched { contexts: 40, ..PERSONAS }),
        (
            "10 personas × 4, strongly alike",
            Matched { contexts: 40, persona_noise: 0.7, persona_prior: 0.9, ..PERSONAS },
        ),
        ("100 contexts, convex similarity", CURVED),
        ("100 contexts, five times as convex", Matched { ceiling: 20.0, ..curved(PLAIN, steep) }),
        ("100 contexts, U-shaped similarity", curved(PLAIN, valley)),
        ("25 personas × 4, threshold in similarity", curved(PERSONAS, threshold)),
    ]
}

fn false_positives(count: u64) {
    use VerdictId::*;
    println!("| World | Level | Shift | ρ alone | Published: shift | Published: ρ alone |");
    for (name, world) in worlds() {
        let nothing = studies(world, Procedure::Standard, count);
        let level = share(&nothing, |(verdict, _)| {
            !matches!(verdict.id, Indeterminate | PriorNotReproduced)
        });
        let shifts = [Procedure::Standard, Procedure::Published].map(|procedure| {
            let found = studies(Matched { slopes: [LEVEL, 0.0, 0.0], ..world }, procedure, count);
            let signed = |(verdict, _): &Decided| {
                matches!(
                    verdict.id,
                    SoftmaxCompression | OverlapTerm | HeadroomArtefact | MarginOnly
                )
            };
            let rho_alone = |study: &Decided| {
                margin(study).partial_spearman.is_some_and(|rho| !rho.covers_zero())
            };
            format!("{} | {}", share(&found, signed), share(&found, rho_alone))
        });
        println!("| {name} | {level} | {} |", shifts.join(" | "));
    }
}

fn margin((_, outcomes): &Decided) -> &OutcomeStatistics {
    &outcomes[&Outcome::MarginShift]
}

fn power_and_coverage(count: u64) {
    println!(
        "| World | True ρ | ρ significant | Found | Both shifts | ρ | Held-out gain | Tobit | Rank fit |"
    );
    let all_in_context = (
        "100 contexts, all noise shared by a context's cells",
        Matched { context_noise: 1.0, ..PLAIN },
    );
    for (name, world) in worlds().into_iter().chain([all_in_context]) {
        let world = planted(world, 0.4);
        let (rho, found) = (
            in_the_limit(world, |s| s.partial_spearman, 20),
            studies(world, Procedure::Standard, count),
        );
        let columns = [
            number(rho, 2),
            share(&found, |study| margin(study).holm_p.is_some_and(|p| p < 0.05)),
            share(&found, |study| margin(study).effect == Effect::Positive),
            share(&found, |(verdict, _)| verdict.id == VerdictId::OverlapTerm),
            coverage(&found, Some(rho), |study| margin(study).partial_spearman),
            coverage(&found, None, |study| margin(study).delta_cv_r2),
            coverage(&found, Some(world.slopes[1]), |(_, outcomes)| {
                outcomes[&Outcome::LogpShift].pinned_fit
            }),
            coverage(&found, Some(in_the_limit(world, |s| s.pinned_fit, 20)), |study| {
                margin(study).pinned_fit
            }),
        ];
        println!("| {name} | {} |", columns.join(" | "));
    }
}

fn stratified_studies(
    world: Stratified,
    verdicts_only: bool,
    count: u64,
) -> Vec<StratifiedAnalysis> {
    let extras = stratified::Extras { verdicts_only, ..Default::default() };
    let study = |seed| {
        stratified::analyse(&world.frame(seed), &plan(Procedure::Standard, seed), extras).unwrap()
    };
    (0..count).into_par_iter().map(study).collect()
}

fn stratified(count: u64) {
    println!(
        "| World | False: prior | engagement | gating | geometry | True ρ | Found | ρ | Its bootstrap | Gain |"
    );
    let worlds = [
        ("24 personas, 3 teachers", FACT),
        ("24 personas, 4 teachers", Stratified { arms: 4, ..FACT }),
        ("12 personas × 3 variants", Stratified { personas: 36, variants: &[3], ..FACT }),
        (
            "12 personas with 1 to 6 variants",
            Stratified { personas: 42, variants: &[1, 2, 3, 4, 5, 6], ..FACT },
        ),
    ];
    for (name, world) in worlds {
        let with_prior = Stratified { prior: 1.0, ..world };
        let (nothing, found) =
            (stratified_studies(world, true, count), stratified_studies(with_prior, false, count));
        let says = |all: &[StratifiedAnalysis], question, ids: &[&str]| {
            share(all, |study| ids.contains(&study.verdicts[&question].id.as_str()))
        };
        let rho = |study: &StratifiedAnalysis| study.arms["p0000"].spearman;
        let large = stratified_studies(Stratified { personas: 600, ..with_prior }, true, 20);
        let truth = mean(&Vec::from_iter(large.iter().filter_map(rho).map(|rho| rho.estimate)));
        let bootstrapped = |study: &StratifiedAnalysis| {
            let found =
                study.arms["p0000"].diagnostics.iter().find(|found| found.id == "seed_means")?;
            Some(Estimate { ci95: found.ci95?, ..rho(study)? })
        };
        let columns = [
            says(
                &nothing,
                Question::Prior,
                &["prior_ranks", "prior_predicts", "mixed", "reversed"],
            ),
            says(&nothing, Question::Engagement, &["prior_survives", "engagement_explains"]),
            says(&nothing, Question::Gating, &["narrows"]),
            says(&found, Question::Geometry, &["geometry_adds"]),
            number(truth, 2),
            says(&found, Question::Prior, &["prior_ranks", "prior_predicts"]),
            coverage(&found, truth, rho),
            coverage(&found, truth, bootstrapped),
            coverage(&found, None, |study| study.geometry_gain),
        ];
        println!("| {name} | {} |", columns.join(" | "));
    }
}

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|word| !word.starts_with("--")));
    let count = arguments.first().map_or(1000, |count| count.parse().expect("a number of studies"));
    let tables = [
        ("false-positives", false_positives as fn(u64)),
        ("power", power_and_coverage),
        ("stratified", stratified),
    ];
    for (name, table) in tables {
        if arguments.len() < 2 || arguments.iter().any(|wanted| wanted == name) {
            println!("\n{name}, over {count} studies each");
            table(count);
        }
    }
}
