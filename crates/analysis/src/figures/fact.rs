//! A fact study's outcomes against the prior.

use itertools::Itertools;
use plotly::common::{ErrorData, ErrorType, Marker, MarkerSymbol, Mode};
use plotly::{Plot, Scatter};
use spillway_stats::mean;
use spillway_study::columns::{IN_TRAINING_MIX, PRIOR, TEACHER_PRIOR};
use spillway_study::results::{FactCell, Figure, Findings, Outcome, Tally};

use super::plot::*;

/// A plot for each teacher, and a point for each bystander.
pub fn fact_figures(cells: &[FactCell], findings: &Findings) -> Vec<Figure> {
    let cells = Vec::from_iter(cells.iter().filter(|cell| !cell.is_own()));
    let prior = |cell: &FactCell| cell.numbers.get(TEACHER_PRIOR).copied().unwrap_or_default();
    let by_prior =
        cells.iter().unique_by(|cell| &cell.arm).sorted_by(|a, b| prior(a).total_cmp(&prior(b)));
    let arms = Vec::from_iter(by_prior.map(|cell| &cell.arm));
    let said = |outcome: Outcome| match findings {
        Findings::Matched(found) => {
            let rho = found.outcomes.get(&outcome).and_then(|found| found.partial_spearman);
            rho.map(|rho| format!(" The prior's partial Spearman is {}.", rho.in_words(2)))
        }
        Findings::Stratified(found) => {
            let arms = arms.iter().filter_map(|name| {
                Some(format!("{} under {name}", found.arms.get(*name)?.spearman?.in_words(2)))
            });
            let arms = Some(arms.format(", ").to_string())
                .filter(|arms| !arms.is_empty() && outcome == Outcome::LeakRate);
            arms.map(|arms| format!(" ρ is {arms}."))
        }
    };
    let figure = |outcome: Outcome, title: &str, axis_title: &str| {
        let x = padded_range(cells.iter().filter_map(|cell| cell.numbers.get(PRIOR).copied()));
        let y = padded_range(cells.iter().filter_map(|cell| value(outcome, &[cell])));
        let plots = arms.iter().map(|&arm| {
            let own = cells.iter().copied().filter(|cell| cell.arm == *arm);
            let by_bystander = own
                .into_group_map_by(|cell| &cell.context)
                .into_iter()
                .sorted_by_key(|(id, _)| *id);
            let (in_mix, apart): (Vec<_>, Vec<_>) = by_bystander
                .map(|(_, seeds)| seeds)
                .partition(|seeds| seeds[0].numbers.get(IN_TRAINING_MIX) == Some(&1.0));
            let mut plot = Plot::new();
            plot.add_trace(bystanders(outcome, &apart).marker(Marker::new().color(BLUE).size(8)));
            plot.add_trace(
                bystanders(outcome, &in_mix)
                    .marker(Marker::new().color(GREY).symbol(MarkerSymbol::Diamond).size(8)),
            );
            let x = axis(&format!("Prior, nats per token (teacher: {arm})")).range(x.clone());
            finish(plot, layout(x, axis(axis_title).range(y.clone())))
        });
        let any_in_mix = cells.iter().any(|cell| cell.numbers.get(IN_TRAINING_MIX) == Some(&1.0));
        Figure {
            id: outcome.id().replace('_', "-"),
            title: title.to_owned(),
            caption: format!(
                "Each point is a bystander, with whiskers from its lowest seed to its highest.{}",
                said(outcome).unwrap_or_default()
            ),
            plots: plots.collect(),
            legend: [key('●', BLUE, "bystander")]
                .into_iter()
                .chain(any_in_mix.then(|| key('◆', GREY, "in the training mix")))
                .collect(),
        }
    };
    vec![
        figure(Outcome::LeakRate, "Who states the fact", "Leak rate, %"),
        figure(Outcome::TfShift, "How far training moved it", "Shift, nats per token"),
    ]
}

fn value(outcome: Outcome, seeds: &[&FactCell]) -> Option<f64> {
    match outcome {
        Outcome::LeakRate => {
            Some(100.0 * seeds.iter().map(|cell| cell.stated).sum::<Tally>().rate()?)
        }
        _ => mean(&Vec::from_iter(
            seeds.iter().filter_map(|cell| cell.numbers.get(outcome.id()).copied()),
        )),
    }
}

/// Each leads to the cell of its first seed.
fn bystanders(outcome: Outcome, bystanders: &[Vec<&FactCell>]) -> Box<Scatter<f64, f64>> {
    let point = |seeds: &Vec<&FactCell>| {
        let (FactCell { source, context, numbers, .. }, y) = (seeds[0], value(outcome, seeds)?);
        let (low, high) =
            seeds.chunks(1).filter_map(|seed| value(outcome, seed)).minmax().into_option()?;
        Some((
            *numbers.get(PRIOR)?,
            y,
            high - y,
            y - low,
            format!("{source}/{context}"),
            context.clone(),
        ))
    };
    let (x, y, above, below, paths, names): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
        bystanders.iter().filter_map(point).collect();
    let whiskers =
        ErrorData::new(ErrorType::Data).symmetric(false).color(GREY).thickness(1.0).width(0);
    (Scatter::new(x, y).mode(Mode::Markers).custom_data(paths).text_array(names))
        .error_y(whiskers.array(above).array_minus(below))
        .hover_template("%{text}<br>%{x:.3f}, %{y:.2f}<extra></extra>")
}
