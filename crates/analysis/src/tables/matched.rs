use std::collections::BTreeMap;

use spillway_study::columns::label;
use spillway_study::plan::Family;
use spillway_study::results::{Analysis, Outcome, OutcomeStatistics};
use spillway_study::view::TextTable;
use spillway_study::words::{MISSING, interval, number, p_value, percent};

use super::{estimate, side_by_side, table};

type Outcomes = BTreeMap<Outcome, OutcomeStatistics>;

/// The prior's effects come first.
pub fn of_matched(analysis: &Analysis) -> Vec<TextTable> {
    let held = analysis.plan.controls.iter().map(|control| format!(" and {}", label(control)));
    let held = String::from_iter(held);
    let note = match analysis.behaviour {
        Family::Marker => "Intervals are 95%. The two shifts' p-values are Holm-corrected.",
        Family::Fact => "Intervals are 95%.",
    };
    let title = format!("The prior's effect, at matched similarity{held}");
    let further = analysis.predictors.iter().map(|(name, outcomes)| {
        let note =
            "Its p is Holm-corrected over the further predictors. It does not touch the verdict.";
        effects(
            &format!("The effect of {}, at matched similarity and prior{held}", label(name)),
            note,
            outcomes,
        )
    });
    let subjects =
        analysis.outcomes.iter().map(|(outcome, found)| (outcome.name(), &found.diagnostics[..]));
    let variations = side_by_side(
        "Diagnostics",
        "The prior's partial Spearman on part of the cells, or with something changed. None touches the verdict.",
        &Vec::from_iter(subjects),
    );
    let rest = [ladder(&analysis.outcomes), variations, overview(analysis), terciles(analysis)];
    let tables = [effects(&title, note, &analysis.outcomes)].into_iter().chain(further).chain(rest);
    tables.filter(|table| !table.rows.is_empty()).collect()
}

fn effects(title: &str, note: &str, outcomes: &Outcomes) -> TextTable {
    let rows = outcomes.iter().map(|(outcome, found)| {
        let rho = found.partial_spearman;
        vec![
            outcome.label().to_owned(),
            found.cells.to_string(),
            found.groups.to_string(),
            estimate(rho, 2),
            p_value(found.holm_p.or(rho.map(|rho| rho.p)), rho.is_some_and(|rho| rho.p_is_bound)),
            estimate(found.delta_cv_r2, 3),
            estimate(found.pinned_fit, 2),
            found.effect.label().to_owned(),
        ]
    });
    let headings = [
        "Outcome",
        "#Cells",
        "#Groups",
        "#Partial Spearman",
        "#p",
        "#Held-out gain in R²",
        "#Pinned fit",
        "Effect",
    ];
    table(title, note, headings, rows)
}

fn ladder(outcomes: &Outcomes) -> TextTable {
    let rows = outcomes.iter().filter_map(|(outcome, found)| {
        let r2 = found.cv_r2?;
        let scores =
            [r2.without_predictor, r2.without_similarity, r2.with_both, r2.gain_from_similarity];
        let range = found.delta_cv_r2_range.map_or(MISSING.to_owned(), |range| interval(range, 3));
        let cells = [outcome.name().to_owned()].into_iter().chain(scores.map(|r2| number(r2, 3)));
        Some(cells.chain([range]).collect())
    });
    let note =
        "On groups left out of the fit. The last column is the range over 20 fold assignments.";
    let headings =
        ["Outcome", "#Similarity", "#Prior", "#Both", "#Similarity's gain", "#The prior's gain"];
    table("Held-out R²", note, headings, rows)
}

fn overview(analysis: &Analysis) -> TextTable {
    let proxy = analysis.proxy.iter().map(|proxy| {
        let score =
            if proxy.column == Outcome::TfShift.id() { "the shift" } else { label(&proxy.column) };
        let label =
            format!("ρ of {score} and the leak rate, which must exceed {}", proxy.threshold);
        vec![label, number(proxy.spearman, 2)]
    });
    let checks =
        analysis.diagnostics.iter().map(|check| vec![check.label.clone(), check.in_words()]);
    table(
        "The cells as a whole",
        "r is Pearson's and ρ is Spearman's.",
        ["Check", "#Value"],
        proxy.chain(checks),
    )
}

fn terciles(analysis: &Analysis) -> TextTable {
    let thirds = &analysis.prior_terciles;
    let row = |name: String, value: &dyn Fn(usize) -> String| {
        Vec::from_iter([name].into_iter().chain((0..thirds.len()).map(value)))
    };
    let counts = [
        row("Cells".to_owned(), &|third| thirds[third].cells.to_string()),
        row("Saturated".to_owned(), &|third| percent(thirds[third].saturated_share, 0)),
        row("With any marker".to_owned(), &|third| percent(thirds[third].emitting_share, 0)),
    ];
    let medians = analysis.outcomes.keys().map(|outcome| {
        let name = format!("Median {}", outcome.label().to_lowercase());
        row(name, &|third| number(thirds[third].medians.get(outcome).copied(), 2))
    });
    let rows =
        counts.into_iter().chain(medians).filter(|row| row[1..].iter().any(|cell| cell != MISSING));
    table(
        "By prior tercile",
        "Thirds of the cells, by their prior.",
        ["Measure", "#Low", "#Middle", "#High"],
        rows,
    )
}
