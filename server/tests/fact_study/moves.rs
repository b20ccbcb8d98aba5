//! Whether people's corrections move a verdict.

use spillway_analysis::audit::{Counted, Sample, rates, verdict_moves};
use spillway_study::Design;
use spillway_study::plan::AnalysisPlan;
use spillway_study::results::{FactCell, Label, Tally};

const ROWS: usize = 100;

#[test]
fn a_verdict_that_rests_on_the_judges_errors_moves() {
    // As judged, leak rises with the prior. In truth it is the same at both ends.
    let truly = |persona: usize| 5 + persona.min(23 - persona) % 5;
    let places =
        ["low", "high"].into_iter().flat_map(|arm| (0..24).map(move |persona| (arm, persona)));
    let cells = Vec::from_iter(places.map(|(arm, persona)| FactCell {
        source: format!("{arm}_s1"),
        arm: arm.to_owned(),
        context: persona.to_string(),
        group: persona.to_string(),
        stated: Tally { hits: truly(persona) + 2 * persona, judged: ROWS, unjudged: 0 },
        numbers: [("prior".to_owned(), persona as f64)].into(),
        ..FactCell::default()
    }));
    let moves = |errors_become: Label| {
        let counts = cells.iter().flat_map(|cell| {
            let (leak, none, true_leaks) =
                (Label::StatedFact, Label::NotMentioned, truly(cell.context.parse().unwrap()));
            let parts = [
                (leak, leak, true_leaks),
                (leak, errors_become, cell.stated.hits - true_leaks),
                (none, none, ROWS - cell.stated.hits),
            ];
            parts.map(|(label, corrected, rows)| Counted {
                source: cell.source.clone(),
                context: cell.context.clone(),
                pooled: true,
                label,
                corrected,
                rows,
            })
        });
        let (sample, plan) = (Sample::default(), AnalysisPlan::default());
        let found = verdict_moves(
            Design::Stratified,
            &plan,
            &cells,
            &rates(&Vec::from_iter(counts), &sample),
            &sample,
        )
        .unwrap();
        (found.moves, found.table.rows[0][1..].join(", "))
    };
    assert_eq!(moves(Label::StatedFact), (false, "Prior ranks, Prior ranks".to_owned()));
    assert_eq!(moves(Label::NotMentioned), (true, "Prior ranks, Not detected".to_owned()));
}
