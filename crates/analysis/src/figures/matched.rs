//! The figures of the matched design.

use itertools::Itertools;
use spillway_study::columns::PRIOR;
use spillway_study::plan::Family;
use spillway_study::results::{Analysis, Band, Outcome};
use spillway_study::view::Lens;

use super::drawing::{Axis, BLUE, Chart, Drawing, Guide, Mark, Series, Shape};
use super::marks::invitation;
use super::panel;
use crate::Scene;
use crate::frame::{filter, has};
use crate::matched::Test;

pub fn figures(scene: &Scene, found: Option<&Analysis>) -> impl Iterator<Item = Drawing> {
    let present = |outcomes: &[Outcome]| {
        Vec::from_iter(outcomes.iter().copied().filter(|own| has(&scene.cells, own.id())))
    };
    let (levels, shifts) = (
        present(&[Outcome::EmissionRate, Outcome::TrainedLogp]),
        present(&[Outcome::LogpShift, Outcome::MarginShift]),
    );
    let tested = match scene.data.family {
        Family::Marker => shifts.clone(),
        Family::Fact => present(&[Outcome::LeakRate, Outcome::TfShift]),
    };
    let of_statistics = found.map(|found| {
        [
            held_out_gain(scene, found),
            residuals(scene, &tested, found),
            affordance(scene, &tested, found),
        ]
    });
    let of_cells = [level(scene, &levels, found), shift(scene, &shifts, found)];
    let of_panel = [panel::of_cells(scene), panel::widening(scene)];
    of_cells.into_iter().chain(of_statistics.into_iter().flatten()).chain(of_panel).flatten()
}

/// A sentence, or nothing without statistics.
pub fn correlations(outcomes: &[Outcome], found: Option<&Analysis>) -> String {
    let Some(found) = found else { return String::new() };
    let each = outcomes.iter().map(|outcome| {
        let rho = found.outcomes.get(outcome).and_then(|found| found.partial_spearman);
        format!(
            "{} for {}",
            rho.map_or("not estimated".to_owned(), |rho| rho.in_words(2)),
            outcome.name().to_lowercase()
        )
    });
    format!("The prior's partial Spearman is {}.", each.format(" and "))
}

fn level(scene: &Scene, outcomes: &[Outcome], found: Option<&Analysis>) -> Option<Drawing> {
    let charts = outcomes.iter().map(|outcome| scene.scatter(&scene.cells, [PRIOR, outcome.id()]));
    Drawing::new(
        "level",
        "Level: where the marker ends up",
        format!("Each point is a cell. {}", correlations(outcomes, found)),
        charts,
    )
}

fn shift(scene: &Scene, shifts: &[Outcome], found: Option<&Analysis>) -> Option<Drawing> {
    let charts = shifts.iter().cartesian_product(Band::ALL).map(|(shift, band)| {
        let cells = filter(&scene.cells, |cell| cell.band == Some(band));
        scene.scatter(&cells, [PRIOR, shift.id()]).headed(format!("{} band", band.label()))
    });
    let caption = format!(
        "Trained minus base, at the trained answer's slot. {}",
        correlations(shifts, found)
    );
    Drawing::new("shift", "Shift: how far training moved it", caption, charts)
}

fn residuals(scene: &Scene, outcomes: &[Outcome], found: &Analysis) -> Option<Drawing> {
    let charts =
        outcomes.iter().map(|&outcome| scene.residuals(&Test::of_prior(outcome, &found.plan)));
    let caption = format!(
        "Each cell's ranks, less what its source and similarity predict. The statistic is the correlation of these points. {}",
        correlations(outcomes, Some(found))
    );
    Drawing::new("residuals", "What the partial Spearman sees", caption, charts)
}

impl Scene<'_> {
    pub(crate) fn residuals(&self, test: &Test) -> Chart {
        let marks =
            test.residuals(&self.cells).into_iter().map(|(cell, at)| (cell, self.point(cell, at)));
        self.adjusted([test.predictor, test.outcome.id()], self.coloured(marks, &[]))
    }

    /// Of two columns' adjusted ranks.
    pub(crate) fn adjusted(&self, columns: [&str; 2], series: Vec<Series>) -> Chart {
        let [x, y] = columns.map(|column| {
            let title = self.axis(column).title;
            Axis::new(format!("{}, adjusted rank", title.split(',').next().unwrap_or_default()))
        });
        Chart::new(x, y, series).with([Guide::rule(0, 0.0), Guide::rule(1, 0.0)])
    }
}

/// A bar for each name, estimate, interval and link.
fn bars(bars: Vec<(String, f64, [f64; 2], String)>, title: &str) -> Chart {
    let names = Axis::of(bars.iter().map(|(name, ..)| name));
    let marks = bars.into_iter().zip(0..).map(|((name, estimate, interval, link), row)| Mark {
        name,
        at: [estimate, f64::from(row)],
        whisker: Some(interval),
        link,
        ..Mark::default()
    });
    Chart::new(Axis::new(title), names, vec![Series::new("", BLUE, Shape::Bar(0.5), marks)])
        .with([Guide::rule(0, 0.0)])
}

fn affordance(scene: &Scene, outcomes: &[Outcome], found: &Analysis) -> Option<Drawing> {
    let (mut charts, mut signed) = (Vec::new(), Vec::new());
    for outcome in outcomes {
        let classes = found.outcomes.get(outcome)?.diagnostics.iter().filter_map(|own| {
            let class = own.id.strip_prefix("class:")?;
            Some((
                invitation(class),
                own.estimate,
                own.ci95?,
                scene.cells_link(&[("class", class)]),
            ))
        });
        let (classes, name) = (Vec::from_iter(classes), outcome.name().to_lowercase());
        let clear = classes.iter().filter(|(_, _, [low, high], _)| low * high > 0.0);
        signed.extend(clear.map(|(class, ..)| format!("{name} with {class}")));
        charts.extend(
            (!classes.is_empty()).then(|| bars(classes, &format!("Partial Spearman, {name}"))),
        );
    }
    let finding = match signed.is_empty() {
        true => "Every interval covers zero.".to_owned(),
        false => format!("The interval misses zero for: {}.", signed.join("; ")),
    };
    let caption = format!(
        "The prior's effect among contexts that invite the behaviour in the same way, with 95% intervals. Kinds with under 20 cells are left out. {finding}"
    );
    Drawing::new("affordance", "Within each kind of invitation", caption, charts)
}

fn held_out_gain(scene: &Scene, found: &Analysis) -> Option<Drawing> {
    let gains = Vec::from_iter(found.outcomes.iter().filter_map(|(outcome, found)| {
        let (gain, link) = (
            found.delta_cv_r2?,
            Lens { outcome: Some(*outcome), ..scene.lens.clone() }.at("cells"),
        );
        Some((outcome.name().to_owned(), gain.estimate, gain.ci95, link))
    }));
    let above = gains
        .iter()
        .filter(|(_, _, [low, _], _)| *low > 0.0)
        .map(|(name, ..)| name.to_lowercase())
        .join(", ");
    let finding = match above.is_empty() {
        true => "No interval lies wholly above zero.".to_owned(),
        false => format!("The interval lies above zero for: {above}."),
    };
    let caption = format!(
        "What the prior adds to source and similarity when predicting groups left out of the fit, with 95% intervals. {finding}"
    );
    Drawing::new("held-out-gain", "Held-out gain", caption, [bars(gains, "Gain in held-out R²")])
}
