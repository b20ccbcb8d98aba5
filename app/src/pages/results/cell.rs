//! One source under one context, with its answers.

use leptos::prelude::*;
use spillway_study::view::{CellView, LISTED_ON_A_PAGE, Place};

use crate::api;
use crate::components::*;
use crate::format::{file_url, study_url};

pub fn cell_page() -> AnyView {
    let query = url_search();
    study_page(
        move || query.get(),
        api::cell,
        |live, cell| match cell {
            Some(cell) => page(live, cell),
            None => view! { <NotFound what="This study has no such cell." /> }.into_any(),
        },
    )
}

pub fn prompt(text: Option<String>) -> AnyView {
    text.map(|text| view! { <blockquote class="verbatim">{text}</blockquote> }).into_any()
}

fn page(
    live: Live,
    CellView { place, prompt: text, facts: numbers, means, note, counts: [all, showing], answers }: CellView,
) -> AnyView {
    let name = live.name();
    let part = |showing: bool, label: String| {
        live.link(
            &Place { showing, page: 0, ..place.clone() }.link(),
            label,
            showing == place.showing,
        )
    };
    let buttons = actions((
        part(false, format!("All {all}")),
        part(true, format!("The {showing} with the behaviour")),
        download_button(file_url(&name, &place.at("answers.csv")), "CSV"),
    ));
    let listed = match all {
        0 => notice("plain", "Only this cell's numbers are here, and none of its rows.", ()),
        _ => view! {
            <section id="rows">
                <div class="toolbar"><h2>"Answers"</h2>{buttons}</div>
                {quiet(format!("{note} Open a question to compare it between contexts, or to comment."))}
                {answer_list(&name, answers.answers, false)}
                {pager(place.page, answers.found, LISTED_ON_A_PAGE, &|page| study_url(&name, &Place { page, ..place.clone() }.link()))}
            </section>
        }
        .into_any(),
    };
    view! {
        <h2>{format!("{}, in the context {}", place.source, place.context)}</h2>
        {prompt(text)}
        {facts(numbers)}
        {means.map(text_table)}
        {listed}
    }
    .into_any()
}
