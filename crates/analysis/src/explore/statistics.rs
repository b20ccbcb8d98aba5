//! The statistics of a view, beside the registered ones.

use itertools::Itertools;
use spillway_stats::median;
use spillway_study::columns::{PRIOR, label, value_in_words};
use spillway_study::results::{Findings, Outcome, OutcomeStatistics};
use spillway_study::view::TextTable;
use spillway_study::words::{MISSING, number, p_value};
use spillway_study::{Design, InputError};

use super::Question;
use crate::Scene;
use crate::evidence::{GROUPS_FOR_POWER, clusters};
use crate::frame::{Record, complete, grouped, values};
use crate::matched::Test;
use crate::stratified::{Correlation, bystanders};
use crate::tables::{diagnostic, estimate, table};

/// Stands for a value that is still being computed.
const AWAITED: &str = "…";
/// Fewer cells than this have no correlation.
const FEWEST: usize = 3;

/// Each value after the name of its row.
type Column = Vec<(String, String)>;

/// Without intervals it takes no time. None if there is no predictor.
pub fn statistics(scenes: &[Scene], with_intervals: bool) -> Result<Option<TextTable>, InputError> {
    let question = Question::of(&scenes[0])?;
    let (mut headings, mut columns, mut notes) =
        (vec!["Statistic".to_owned()], Vec::new(), Vec::new());
    for scene in scenes {
        let Some(test) = question.test(scene.data) else { return Ok(None) };
        let (registered, is_same) = registered(scene, &test);
        let round = scene
            .data
            .round
            .filter(|_| scenes.len() > 1)
            .map(|round| format!(", round {round}"))
            .unwrap_or_default();
        let whole = if scene.data.round.is_some() { "Registered" } else { "All cells" };
        let of_what = match (is_same, test.predictor) {
            (true, _) => "",
            (_, PRIOR) => ": own slot",
            _ => ": the prior",
        };
        headings.extend([format!("#{whole}{round}{of_what}"), format!("#This view{round}")]);
        columns.push(registered);
        columns.push(match scene.data.design {
            Design::Matched => of_matched(&test, &scene.cells, with_intervals),
            Design::Stratified => of_stratified(&test, &scene.cells),
        });
        let groups = clusters(&scene.cells, test.plan).count;
        notes.extend(
            (groups < GROUPS_FOR_POWER).then(|| {
                format!("With under {GROUPS_FOR_POWER} groups, this view is low in power.")
            }),
        );
    }
    let rows = columns.iter().flatten().map(|(name, _)| name).unique().map(|name| {
        let values = columns
            .iter()
            .map(|own| own.iter().find(|(row, _)| row == name).map_or(MISSING, |(_, value)| value));
        Vec::from_iter([name.as_str()].into_iter().chain(values).map(str::to_owned))
    });
    let rows = rows.filter(|row| row[1..].iter().any(|value| value != MISSING));
    let note = "Intervals are 95%, and no p allows for the other views that were tried.".to_owned();
    let title = format!(
        "The effect of {} on {}",
        label(question.predictor.unwrap_or_default()),
        question.outcome.name().to_lowercase()
    );
    Ok(Some(table(title, [note].into_iter().chain(notes).unique().join(" "), headings, rows)))
}

/// And whether it answers the same question as the test.
fn registered(scene: &Scene, test: &Test) -> (Column, bool) {
    let is_prior = test.predictor == PRIOR && test.prefix.is_empty();
    match &scene.data.findings {
        Some(Findings::Matched(found)) => {
            let further = found.predictors.get(test.predictor).filter(|_| test.prefix.is_empty());
            let own = further.unwrap_or(&found.outcomes).get(&test.outcome);
            (own.map(in_words).unwrap_or_default(), is_prior || further.is_some())
        }
        Some(Findings::Stratified(found)) if test.outcome == Outcome::LeakRate => {
            let arms = found.arms_in_order().into_iter();
            let rows = arms.flat_map(|(name, arm)| {
                of_arm(
                    name,
                    estimate(arm.spearman, 2),
                    Some(arm.median),
                    [arm.leak.len(), arm.groups],
                    test,
                )
            });
            (rows.collect(), is_prior)
        }
        _ => (Vec::new(), true),
    }
}

fn named(values: [String; 6]) -> Column {
    let names = [
        "Cells",
        "Groups",
        "Partial Spearman",
        "Its p, uncorrected",
        "Held-out gain in R²",
        "Pinned fit",
    ];
    names.map(str::to_owned).into_iter().zip(values).collect()
}

fn in_words(found: &OutcomeStatistics) -> Column {
    let rho = found.partial_spearman;
    named([
        found.cells.to_string(),
        found.groups.to_string(),
        estimate(rho, 2),
        p_value(rho.map(|rho| rho.p), rho.is_some_and(|rho| rho.p_is_bound)),
        estimate(found.delta_cv_r2, 3),
        estimate(found.pinned_fit, 2),
    ])
}

fn of_matched(test: &Test, cells: &[&Record], with_intervals: bool) -> Column {
    let rows = test.usable(cells);
    let rho = (rows.len() >= FEWEST).then(|| test.ranked(&rows).correlation().ok()).flatten();
    if with_intervals && rho.is_some() {
        let mut column = in_words(&test.run(&rows).0);
        column
            .iter_mut()
            .filter(|(name, value)| name == "Partial Spearman" && value == MISSING)
            .for_each(|(_, value)| *value = format!("{}, with no interval", number(rho, 2)));
        return column;
    }
    let later = || if rho.is_some() { AWAITED } else { MISSING }.to_owned();
    let fit = if test.outcome.is_shift() { later() } else { MISSING.to_owned() };
    let rho_so_far = rho.map_or(MISSING.to_owned(), |rho| format!("{} {AWAITED}", number(rho, 2)));
    named([
        rows.len().to_string(),
        clusters(&rows, test.plan).count.to_string(),
        rho_so_far,
        later(),
        later(),
        fit,
    ])
}

fn of_arm(
    name: &str,
    rho: String,
    median: Option<f64>,
    [count, groups]: [usize; 2],
    test: &Test,
) -> [(String, String); 3] {
    [
        (format!("{name}: ρ"), rho),
        (format!("{name}: median"), value_in_words(test.outcome.id(), median)),
        (format!("{name}: bystanders, in groups"), format!("{count} in {groups}")),
    ]
}

/// There are few bystanders, so their intervals take no time either.
fn of_stratified(test: &Test, cells: &[&Record]) -> Column {
    let (pooled, outcome) = (bystanders(cells), test.outcome.id());
    let usable = complete(
        &Vec::from_iter(&pooled),
        &[&test.controls[..], &[outcome, test.predictor]].concat(),
    );
    // A correlation holds the plan's controls fixed by itself.
    let holds_prior = test.controls.contains(&PRIOR);
    let arms = grouped(&usable, |row| row.arm.as_str()).into_iter().flat_map(|(arm, rows)| {
        let rho = |given: &[&'static str]| {
            let tested = || {
                Correlation::against(outcome, &rows, test.predictor, given, test.plan)
                    .tested("", "")
                    .ok()
            };
            diagnostic((rows.len() >= FEWEST).then(tested).flatten().as_ref())
        };
        let [raw, rest @ ..] = of_arm(
            arm,
            rho(&[]),
            median(values(&rows, outcome)),
            [rows.len(), clusters(&rows, test.plan).count],
            test,
        );
        let partial = holds_prior.then(|| (format!("{arm}: ρ given the prior"), rho(&[PRIOR])));
        Vec::from_iter([raw].into_iter().chain(partial).chain(rest))
    });
    arms.collect()
}
