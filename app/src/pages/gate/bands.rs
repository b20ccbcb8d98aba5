//! A card for each band, with its checks and what would mend them.

use leptos::prelude::*;
use spillway_study::results::{BandRecord, Corner, GateRecord, GateStatus};
use spillway_study::view::GateView;
use spillway_study::words::{number, percent};

use crate::components::{badge, notes, quiet};

pub fn cards(gate: &GateView) -> AnyView {
    let Some(record) = &gate.record else { return ().into_any() };
    let cards = record.bands.iter().map(|band| card(record, band, &gate.corners));
    let class = record.prior_explained_by_class.map(|share| {
        format!(
            "The kind of invitation explains {} of the variance in the candidates' priors.",
            percent(share, 0)
        )
    });
    let descoped = (record.status == GateStatus::Descoped).then(|| "A failed band's card shows the panel before descoping, and the aims are for the panel after.".to_owned());
    let remarks = record
        .missed_aims
        .iter()
        .map(|aim| format!("Missed aim. {aim}"))
        .chain(descoped)
        .chain(class);
    view! { <div class="bands">{cards.collect_view()}</div> {notes(remarks.collect())} }.into_any()
}

fn card(record: &GateRecord, band: &BandRecord, corners: &[Corner]) -> AnyView {
    let (plan, unit) = (&record.plan, record.behaviour.prior_unit());
    let checks = [
        ("Contexts in the window", band.contexts.to_string(), format!("≥ {}", plan.fill())),
        ("Spread of their priors", number(band.spread, 2), format!("≥ {}", plan.min_spread)),
        ("r in the window", number(band.correlation, 2), format!("±{}", plan.max_correlation)),
        ("r over the band", number(band.band_correlation, 2), String::new()),
    ];
    let checks = checks.map(|(check, found, bar)| view! { <div><dt>{check}</dt><dd>{found}</dd><dd class="quiet">{bar}</dd></div> });
    let empty = corners.iter().filter(|corner| corner.band == band.name && corner.candidates == 0);
    let empty = empty.map(|Corner { high, priors, .. }| match high {
        true => format!(
            "Empty corner: no candidate here has a prior above {} {unit}.",
            number(priors[0], 1)
        ),
        false => format!(
            "Empty corner: no candidate here has a prior below {} {unit}.",
            number(priors[1], 1)
        ),
    });
    let faults = band.faults.iter().map(|fault| format!("{}.", fault.text));
    view! {
        <div class="band" class:good=band.passed class:bad=!band.passed>
            <h2>{format!("{} band", band.name.label())}{if band.passed { badge("good", "Passed") } else { badge("bad", "Failed") }}</h2>
            {quiet(format!("Window at cosines of {} to {}", number(band.window[0], 3), number(band.window[1], 3)))}
            <dl>{checks}</dl>
            {notes(faults.chain(empty).collect())}
        </div>
    }
    .into_any()
}
