//! The figures of a study, with captions written from the data.

mod bystanders;
mod drawing;
mod geometry;
mod heat_map;
mod marks;
mod matched;
mod panel;
mod teachers;

use spillway_study::Design;
use spillway_study::plan::Family;
use spillway_study::results::{Findings, Outcome};

pub(crate) use self::bystanders::by_teacher;
pub use self::drawing::Drawing;
pub(crate) use self::heat_map::heat_map;
pub use self::panel::{gate_figure, priors_figure};
use crate::Scene;
use crate::frame::has;

/// All that the cells and their findings allow. Those that support the others come last.
pub fn figures(scene: &Scene, findings: Option<&Findings>) -> Vec<Drawing> {
    let mut drawings = match scene.data.family {
        Family::Marker => Vec::new(),
        Family::Fact => bystanders::against_prior(scene, findings),
    };
    match findings {
        Some(Findings::Stratified(found)) => {
            drawings.extend(teachers::figures(scene, found));
            drawings.extend(geometry::figures(scene, found));
        }
        Some(Findings::Matched(found)) => drawings.extend(matched::figures(scene, Some(found))),
        None if scene.data.design == Design::Matched => {
            drawings.extend(matched::figures(scene, None))
        }
        None => {}
    }
    let rates_first = [Outcome::EmissionRate, Outcome::LeakRate].into_iter().chain(Outcome::ALL);
    let column = rates_first.map(Outcome::id).find(|column| has(&scene.cells, column));
    drawings.extend(column.and_then(|column| heat_map("heat-map", scene, column)));
    drawings.extend(teachers::label_shares(scene).map(Drawing::supporting));
    let gate = scene.data.gate.as_ref().and_then(|gate| gate.stratified());
    drawings.extend(
        gate.and_then(|gate| panel::priors(gate, |id| scene.cells_link(&[("context", id)]), false))
            .map(Drawing::supporting),
    );
    drawings.sort_by_key(|drawing| drawing.is_supporting);
    drawings
}
