//! The parts of the Gate page that only a fact has.

use leptos::prelude::*;
use spillway_study::results::{Branch, StratifiedGate, UNTRAINED};
use spillway_study::view::{GateView, ScreenView};
use spillway_study::words::{number, percent};
use spillway_study::{Source, Study};

use crate::components::*;
use crate::editing::Draft;
use crate::format::review_url;

/// Beyond these, only the personas with a role are listed.
const MOST_LISTED: usize = 100;

/// Between the teachers, where each has a matched gate of its own.
pub fn choice(live: Live, gate: &GateView) -> AnyView {
    let links = gate.teachers.iter().map(|(teacher, is_open)| {
        let is_shown = gate.record.as_ref().is_some_and(|record| record.sources.contains(teacher));
        let label = format!("{teacher}: {}", if *is_open { "open" } else { "shut" });
        live.link(&format!("gate?teacher={teacher}"), label, is_shown)
    });
    (!gate.teachers.is_empty())
        .then(|| actions((quiet("Each teacher has its own panel."), links.collect_view())))
        .into_any()
}

pub fn branches(gate: &StratifiedGate) -> AnyView {
    let above = |count: usize, bar: f64| format!("{count} above {}", number(bar, 3));
    let cards = [
        (
            Branch::Full,
            "Go, in full",
            format!(
                "Two teachers join the anchors. It needs 4 candidates above the upper bar, two of them {} apart and clear of the high anchor.",
                number(gate.bars.gap, 3)
            ),
            Some(above(gate.above_full_bar, gate.bars.full)),
        ),
        (
            Branch::Descoped,
            "Go, descoped",
            "The highest joins them. It needs 2 above the lower bar.".to_owned(),
            Some(above(gate.above_descoped_bar, gate.bars.descoped)),
        ),
        (
            Branch::NoGo,
            "No go",
            "Nothing is trained. Add personas for whom the fact is more natural.".to_owned(),
            None,
        ),
    ];
    let cards = cards.map(|(branch, name, rule, found)| {
        let tone = if branch == Branch::NoGo { "bad" } else { "good" };
        let is_taken = gate.branch == branch;
        view! {
            <div class=format!("notice {}", if is_taken { tone } else { "plain" })>
                <h2>{name}{is_taken.then(|| badge(tone, "This branch"))}</h2>
                {quiet(rule)}
                <p>{found}</p>
            </div>
        }
    });
    view! { <div class="bands">{cards}</div> {notes(gate.notes.clone())} }.into_any()
}

/// The listed teachers by rising prior, so that the first two are the anchors.
fn listed(study: &Study, gate: &StratifiedGate) -> Vec<String> {
    let mut ids =
        Vec::from_iter(study.source_contexts().into_iter().map(|context| context.id.clone()));
    let prior = |id: &String| gate.priors.get(id).copied().unwrap_or(f64::MAX);
    ids.sort_by(|a, b| prior(a).total_cmp(&prior(b)));
    ids
}

pub fn ranked(
    draft: Draft,
    gate: &StratifiedGate,
    choose: SignalSetter<Option<String>>,
) -> AnyView {
    let listed = listed(&draft.study.read(), gate);
    let mut personas = Vec::from_iter(&gate.priors);
    personas.sort_by(|a, b| b.1.total_cmp(a.1));
    let rows = personas.into_iter().filter_map(|(id, prior)| {
        let role = match listed.iter().position(|own| own == id) {
            Some(place) => ["Low anchor", "High anchor", "Pinned teacher"][place.min(2)],
            None if gate.teachers.contains(id) => "Teacher",
            None if gate.pinned.contains(id) => "Pinned to the panel",
            None if gate.panel.contains(id) => "Panel",
            None if gate.priors.len() > MOST_LISTED => return None,
            None if gate.screened_out.contains(id) => "Screened out",
            None => "",
        };
        let chosen = id.clone();
        Some(vec![
            button(id.clone(), move || choose.set(Some(chosen.clone()))),
            number(*prior, 3).into_any(),
            gate.strata[id].label().into_any(),
            percent(gate.false_positive_rates.get(id).copied(), 0).into_any(),
            role.into_any(),
        ])
    });
    let headings = ["Persona", "#Prior, nats per token", "Stratum", "#States it untrained", "Role"];
    let about = "Choose a persona here, or a point in the figure, to make it an anchor or a teacher, or to pin or exclude it.";
    section("teachers", "Teachers and panel", about, view! { <div class="personas">{table("Personas by prior".into(), &headings, rows.collect())}</div> }.into_any())
}

/// The buttons that make a persona an anchor or a teacher.
pub fn roles(draft: Draft, gate: &StratifiedGate, id: String) -> AnyView {
    let listed = listed(&draft.study.read(), gate);
    let (is_listed, is_known) = (listed.contains(&id), gate.priors.contains_key(&id));
    let role = |label: &str, is_possible: bool, is_added: bool, replaced: Option<&String>| {
        let (added, replaced) = (Vec::from_iter(is_added.then(|| id.clone())), replaced.cloned());
        let change = move |study: &mut Study| {
            study.sources = study.with_teachers(&added).sources;
            study.sources.retain(|Source { context, .. }| Some(context) != replaced.as_ref());
            study
                .contexts
                .iter_mut()
                .filter(|context| added.contains(&context.id))
                .for_each(|context| context.pin = false);
        };
        let is_off = Signal::derive(move || !is_possible || draft.is_frozen.get());
        any_button(label.to_owned(), false, is_off, Callback::new(move |()| draft.change(&change)))
    };
    let is_free = is_known && !is_listed;
    let buttons = (
        role("Make it the low anchor", is_free, true, listed.first()),
        role("Make it the high anchor", is_free, true, listed.get(1)),
        match is_listed {
            true => role("Stop it teaching", listed.len() > 2, false, Some(&id)),
            false => role("Pin as a teacher", is_free, true, None),
        },
    );
    (actions(buttons), quiet("Of the teachers that you name, the two with the lowest priors are the anchors. Any more take the place of the gate's choice.")).into_any()
}

pub fn screen(live: Live, ScreenView { summary, flagged }: &ScreenView) -> AnyView {
    let answers =
        |context: &str| review_url(&live.name(), &[("source", UNTRAINED), ("context", context)]);
    let rows = flagged.iter().map(|(id, stated, passes)| {
        vec![
            view! { <a href=answers(id)>{id.clone()}</a> }.into_any(),
            format!("{} of {}", stated.hits, stated.judged).into_any(),
            stated.unjudged.into_any(),
            if *passes { badge("good", "Passes") } else { badge("bad", "Fails") },
        ]
    });
    let listed = (!flagged.is_empty()).then(|| {
        table(
            "Screen".into(),
            &["Persona", "#States the fact", "#Unjudged", "Result"],
            rows.collect(),
        )
    });
    let all =
        link_button(review_url(&live.name(), &[("source", UNTRAINED)]), "Read the answers", false);
    section(
        "screen",
        "False-positive screen",
        "",
        (view! { <p>{summary.clone()}</p> }, listed, actions(all)).into_any(),
    )
}
