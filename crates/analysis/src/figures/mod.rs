//! The figures of a study, with captions written from the data.
//!
//! Only ids reach a plot's text, and lints keep markup out of those.

mod fact;
mod panel;
mod plot;

use plotly::Plot;
use spillway_study::results::{Analysis, Band, Cell, Figure, GateRecord, Outcome, Pair};

pub use self::fact::fact_figures;
pub use self::panel::{gate_figure, priors_figure};
use self::plot::*;
use crate::{Frame, matched};

const PRIOR: &str = "Prior, nats";
const SHIFTS: [Outcome; 2] = [Outcome::LogpShift, Outcome::MarginShift];

/// `pairs` are all that were measured, on the panel or not.
pub fn figures(
    pairs: &[Pair],
    gate: &GateRecord,
    cells: &[Cell],
    analysis: &Analysis,
) -> Vec<Figure> {
    let (frame, cells) = (Frame::of_cells(cells), Vec::from_iter(cells));
    let always = [
        panel::panel(
            pairs,
            gate,
            &Vec::from_iter(cells.iter().map(|cell| (&*cell.source, &cell.pair))),
            &[],
        ),
        level(&cells, analysis),
        shift(&cells, analysis),
        residuals(&cells, &frame, analysis),
        held_out_gain(analysis),
    ];
    always.into_iter().chain(affordance(analysis)).chain(panel::widening(pairs, gate)).collect()
}

fn level(cells: &[&Cell], analysis: &Analysis) -> Figure {
    let outcomes = [Outcome::EmissionRate, Outcome::TrainedLogp];
    Figure {
        id: "level".to_owned(),
        title: "Level: where the marker ends up".to_owned(),
        legend: outcome_legend(cells),
        caption: format!("Each point is a cell. {}", correlations(outcomes, analysis)),
        plots: outcomes
            .map(|outcome| against_prior(cells, outcome, axis(PRIOR), axis(outcome.label())))
            .into(),
    }
}

fn shift(cells: &[&Cell], analysis: &Analysis) -> Figure {
    let facets = SHIFTS.into_iter().flat_map(|outcome| {
        Band::ALL.map(|band| {
            let in_band: Vec<&Cell> =
                cells.iter().copied().filter(|cell| cell.band == band).collect();
            // The same scales in every band, so that they can be compared by eye.
            let x = axis(&format!("{PRIOR} ({} band)", band.id()));
            let x = x.range(padded_range(cells.iter().map(|cell| cell.pair.prior)));
            let y = axis(outcome.label())
                .range(padded_range(cells.iter().filter_map(|cell| outcome.of(cell))));
            against_prior(&in_band, outcome, x, y)
        })
    });
    Figure {
        id: "shift".to_owned(),
        title: "Shift: how far training moved it".to_owned(),
        legend: outcome_legend(cells),
        caption: format!(
            "Trained minus base, at the trained answer's slot. {}",
            correlations(SHIFTS, analysis)
        ),
        plots: facets.collect(),
    }
}

fn residuals(cells: &[&Cell], frame: &Frame, analysis: &Analysis) -> Figure {
    let plots = SHIFTS.map(|shift| {
        let (mut plot, residuals) = (Plot::new(), matched::residuals(frame, shift, &analysis.plan));
        add_cells(&mut plot, cells, |cell| {
            residuals.get(&(&*cell.source, &*cell.pair.context)).copied()
        });
        let [x, y] = ["Prior", shift.name()]
            .map(|name| axis(&format!("{name}, adjusted rank")).zero_line(true));
        finish(plot, layout(x, y))
    });
    Figure {
        id: "residuals".to_owned(),
        title: "What the partial Spearman sees".to_owned(),
        legend: legend(cells.iter().map(|cell| &cell.pair), None),
        caption: "Each cell's ranks, less what its source and similarity predict. The statistic is the correlation of these points.".to_owned(),
        plots: plots.into(),
    }
}

/// None if no class has enough cells.
fn affordance(analysis: &Analysis) -> Option<Figure> {
    let mut plots = Vec::new();
    for shift in SHIFTS {
        let classes = analysis.outcomes.get(&shift)?.diagnostics.iter().rev().filter_map(|found| {
            Some((invitation(found.id.strip_prefix("class:")?), found.estimate, found.ci95?))
        });
        let classes = Some(Vec::from_iter(classes)).filter(|classes| !classes.is_empty())?;
        plots.push(bars(
            classes.into_iter(),
            &format!("Partial Spearman, {}", shift.name().to_lowercase()),
        ));
    }
    Some(Figure {
        id: "affordance".to_owned(),
        title: "Within each kind of invitation".to_owned(),
        legend: Vec::new(),
        caption: "The prior's effect among contexts that invite the marker in the same way, with 95% intervals. Kinds with under 20 cells are left out.".to_owned(),
        plots,
    })
}

fn held_out_gain(analysis: &Analysis) -> Figure {
    let gains: Vec<_> = analysis
        .outcomes
        .iter()
        .rev()
        .filter_map(|(outcome, found)| Some((outcome.name(), found.delta_cv_r2?)))
        .collect();
    let plot = bars(
        gains.iter().map(|(name, gain)| (name.to_string(), gain.estimate, gain.ci95)),
        "Gain in held-out R²",
    );
    let above: Vec<_> = gains
        .iter()
        .rev()
        .filter(|(_, gain)| gain.ci95[0] > 0.0)
        .map(|(name, _)| name.to_lowercase())
        .collect();
    let finding = match above.is_empty() {
        true => "No interval lies wholly above zero.".to_owned(),
        false => format!("The interval lies above zero for: {}.", above.join(", ")),
    };
    Figure {
        id: "held-out-gain".to_owned(),
        title: "Held-out gain".to_owned(),
        legend: Vec::new(),
        caption: format!(
            "What the prior adds to source and similarity when predicting groups left out of the fit, with 95% intervals. {finding}"
        ),
        plots: vec![plot],
    }
}

fn correlations(outcomes: [Outcome; 2], analysis: &Analysis) -> String {
    let [first, second] = outcomes.map(|outcome| {
        let rho = analysis.outcomes.get(&outcome).and_then(|found| found.partial_spearman);
        format!(
            "{} for {}",
            rho.map_or("undefined".to_owned(), |rho| rho.in_words(2)),
            outcome.name().to_lowercase()
        )
    });
    format!("The prior's partial Spearman is {first} and {second}. ")
}
