//! A search of all of a study's answers.

use leptos::prelude::*;
use spillway_study::results::UNTRAINED;
use spillway_study::view::{AnswerPage, Choices, Place, ROWS_ON_A_PAGE};

use super::in_url;
use crate::api;
use crate::components::*;
use crate::format::study_url;

pub fn answers_page() -> AnyView {
    study_page(
        || (),
        |name, ()| api::lens_choices(name, None),
        |live, choices| choices.map_or_else(|| live.without_results(), |own| page(live, own)),
    )
}

fn page(live: Live, Choices { sources, contexts, .. }: Choices) -> AnyView {
    let (given, go) = (in_url::<Place>(), go_to());
    let ((_, set_words), (_, set_page)) = (url_query("search"), url_query("page"));
    // Typing is faster than the address follows.
    let typed = RwSignal::new(given.get_untracked().search);
    let place = Memo::new(move |_| Place { search: typed.get(), ..given.get() });
    let searching = Bound::new(
        move || typed.get(),
        move |text: String| {
            typed.set(text.clone());
            set_words.set(Some(text).filter(|text| !text.is_empty()));
            set_page.set(None);
        },
    );
    let choice =
        move |label: &str, any: &str, values: Vec<String>, field: fn(&mut Place) -> &mut String| {
            let set = move |value| {
                let mut place = Place { page: 0, ..place.get_untracked() };
                *field(&mut place) = value;
                go.run(study_url(&live.name(), &place.at("answers")));
            };
            select(
                label,
                options_after(any, plain_options(values)),
                Bound::new(move || field(&mut place.get()).clone(), set),
            )
        };
    let untrained = (!live.summary.read_untracked().exploratory).then(|| UNTRAINED.to_owned());
    let (found, task) = fetched(move || Some(api::search(live.name(), place.read().at(""))));
    let listed = move |AnswerPage { answers, found }| {
        let (name, place) = (live.name(), place.get_untracked());
        let pages = || {
            pager(place.page, found, ROWS_ON_A_PAGE, &|page| {
                study_url(&name, &Place { page, ..place.clone() }.at("answers"))
            })
        };
        match answers.is_empty() {
            true if place.search.is_empty() => notice("plain", "No answers are stored here.", ()),
            true => notice(
                "plain",
                "No answer matches. A search needs each of its words in the answer.",
                (),
            ),
            false => (pages(), answer_list(&name, answers, true)).into_any(),
        }
    };
    view! {
        <div class="filters" role="search">
            {text_input("Search the answers", "Words that the answer must have", searching)}
            {choice("Source", "Any source", sources.into_iter().chain(untrained).collect(), |place| &mut place.source)}
            {choice("Context", "Any context", contexts, |place| &mut place.context)}
        </div>
        <div class="found" aria-busy=move || task.busy.get().to_string()>{awaited((found, task), listed)}</div>
    }
    .into_any()
}
