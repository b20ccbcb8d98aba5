//! Times each whole analysis and gate at the published size and at ten times that.

mod worlds;

use std::time::Instant;

use spillway_analysis::{Gate, TableRequest, gate_table, matched, stratified};
use spillway_study::plan::{AnalysisPlan, Family, GatePlan, Procedure};

use self::worlds::{FACT, Matched, PERSONAS, PLAIN, Stratified};

/// As in the `spillway` binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The median of three runs.
fn seconds<T>(work: impl Fn() -> T) -> f64 {
    let times = (0..3).map(|_| {
        let start = Instant::now();
        std::hint::black_box(work());
        start.elapsed().as_secs_f64()
    });
    spillway_stats::median(times).unwrap_or_default()
}

/// Each size is timed under both procedures, and compared with the first.
fn report<W>(sizes: &[(&str, W)], time: impl Fn(&W, Procedure) -> f64) {
    let mut first = None;
    for (name, world) in sizes {
        let found =
            [Procedure::Standard, Procedure::Published].map(|procedure| time(world, procedure));
        let base = *first.get_or_insert(found);
        let [standard, published] =
            [0, 1].map(|i| format!("{:.3} s ({:.1}×)", found[i], found[i] / base[i]));
        println!("| {name} | {standard} | {published} |");
    }
}

fn main() {
    println!("| Work | Standard | Published |\n|---|---|---|");
    let wide = Matched { sources: 16, slopes: [1.0, 0.0, 0.4], ..PERSONAS };
    let sizes = [
        ("matched, 16 sources × 100 contexts in 25 groups", wide),
        ("16 × 1,000 in 250 groups", Matched { contexts: 1000, ..wide }),
        ("160 × 100 in 25 groups", Matched { sources: 160, ..wide }),
    ];
    let ungrouped = [
        ("matched, 16 × 100 without groups", Matched { variants: 1, ..wide }),
        ("16 × 1,000 without groups", Matched { contexts: 1000, variants: 1, ..wide }),
    ];
    for sizes in [&sizes[..], &ungrouped] {
        report(sizes, |world, procedure| {
            let (frame, plan) = (world.frame(1), AnalysisPlan { procedure, ..Default::default() });
            seconds(|| matched::analyse(&frame, &plan, Default::default()).unwrap())
        });
    }

    let fact = Stratified { prior: 1.0, ..FACT };
    let sizes = [
        ("stratified, 9 sources × 24 personas", fact),
        ("9 × 240", Stratified { personas: 240, ..fact }),
    ];
    report(&sizes, |world, procedure| {
        let (frame, plan) = (world.frame(1), AnalysisPlan { procedure, ..Default::default() });
        seconds(|| stratified::analyse(&frame, &plan, Default::default()).unwrap())
    });

    let pool = Matched { sources: 16, contexts: 200, ..PLAIN };
    let sizes = [
        ("gate, 40 of 200 candidates under 16 sources", pool),
        ("40 of 2,000", Matched { contexts: 2000, ..pool }),
    ];
    report(&sizes, |world, procedure| {
        let (pairs, plan) =
            (&world.frame(1), &GatePlan { procedure, min_spread: 2.0, ..Default::default() });
        let request = TableRequest {
            gate: Gate::new(Family::Marker, plan),
            pairs,
            reserve: None,
            parent: None,
            only_check: false,
        };
        seconds(|| gate_table(&request).unwrap())
    });
}
