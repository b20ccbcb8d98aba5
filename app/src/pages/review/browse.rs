//! Searching and filtering the judged rows. The filter lives in the address.

use leptos::prelude::*;
use serde::de::DeserializeOwned;
use spillway_study::results::Label;
use spillway_study::view::{FacetsView, MOST_COUNTED, ROWS_ON_A_PAGE, RowFilter, RowPage};

use super::{Review, label_id, row};
use crate::api;
use crate::components::*;

const ONLY: [(&str, &str); 4] = [
    ("judges_differ", "Judges disagree"),
    ("people_differ", "A person disagrees"),
    ("labelled", "Labelled by a person"),
    ("pooled", "In the pooled rate"),
];

fn named<T: DeserializeOwned>(id: Option<String>) -> Option<T> {
    serde_json::from_str(&format!("{:?}", id?)).ok()
}

pub fn page(review: Review) -> AnyView {
    let keys =
        ["search", "label", "source", "context", "framing", "only", "judge", "audited", "page"];
    let [search, label, source, context, framing, only, judge, audited, page] = keys.map(url_query);
    // Typing is faster than the address follows.
    let typed = RwSignal::new(search.0.get_untracked().unwrap_or_default());
    let filter = Memo::new(move |_| RowFilter {
        search: typed.get(),
        source: source.0.get(),
        context: context.0.get(),
        framing: framing.0.get(),
        label: named(label.0.get()),
        judge: judge.0.get(),
        audited_as: named(audited.0.get()),
        only: named(only.0.get()),
        page: page
            .0
            .get()
            .and_then(|page| page.parse::<usize>().ok())
            .unwrap_or(1)
            .saturating_sub(1),
    });
    let bound = move |(value, set): (Memo<Option<String>>, SignalSetter<Option<String>>)| {
        Bound::new(
            move || value.get().unwrap_or_default(),
            move |text: String| {
                set.set(Some(text).filter(|text| !text.is_empty()));
                page.1.set(None);
            },
        )
    };
    let choice = move |name: &str, any: &str, options: Vec<(String, String)>, query| {
        select(name, options_after(any, options), bound(query))
    };
    let labels = || Label::ALL.map(|label| (label_id(label), label.words().to_owned())).into();
    let (facets, _) = fetched(move || Some(api::facets(review.name())));
    let places = move || {
        let FacetsView { sources, contexts, framings } = facets.get().unwrap_or_default();
        untrack(|| {
            (
                choice("Source", "Any source", plain_options(sources), source),
                choice("Context", "Any context", plain_options(contexts), context),
                choice("Framing", "Any framing", plain_options(framings), framing),
            )
        })
    };
    let searching = Bound::new(
        move || typed.get(),
        move |text: String| {
            typed.set(text.clone());
            bound(search).1.run(text);
        },
    );
    let from_matrix = move || {
        filter.with(|filter| {
            let by = filter
                .judge
                .as_ref()
                .map(|id| format!(" Judge: {}.", review.view.read().name_of(id)));
            let text = format!(
                "Rows of the random sample that people labelled “{}”.{}",
                filter.audited_as?.words(),
                by.unwrap_or_default()
            );
            Some(notice("", text, actions(link_button(review.url(&[]), "Show all rows", false))))
        })
    };

    let (found, task) = fetched(move || Some(api::judged_rows(review.name(), filter.get())));
    let count = Memo::new(move |_| found.read().as_ref().map(|found| found.found));
    let turn = move |label: &str, step: isize| {
        let target =
            move || {
                filter.read().page.checked_add_signed(step).filter(|page| {
                    step < 0 || page * ROWS_ON_A_PAGE < count.get().unwrap_or_default()
                })
            };
        let go = Callback::new(move |()| {
            page.1.set(untrack(target).filter(|page| *page > 0).map(|page| (page + 1).to_string()))
        });
        any_button(label.to_owned(), false, Signal::derive(move || target().is_none()), go)
    };
    let extent = move || {
        let (count, first) = (count.get()?, filter.read().page.saturating_mul(ROWS_ON_A_PAGE));
        let all =
            if count > MOST_COUNTED { format!("over {}", count - 1) } else { count.to_string() };
        (first < count).then(|| {
            format!("Rows {} to {} of {all}", first + 1, count.min(first + ROWS_ON_A_PAGE))
        })
    };
    let listed = move |RowPage { rows, .. }| {
        match rows.is_empty() {
        true => notice("plain", "No row matches.", actions(button("Clear the filters", move || {
            typed.set(String::new());
            [search, label, source, context, framing, only, judge, audited, page].iter().for_each(|(_, set)| set.set(None));
        }))),
        false => view! { <ol class="judged">{rows.into_iter().map(|own| row::card(review, own)).collect_view()}</ol> }.into_any(),
    }
    };
    view! {
        <div class="filters" role="search">
            {text_input("Search the rows", "Search questions and answers", searching)}
            {choice("Label", "Any label", labels(), label)}
            {places}
            {choice("Agreement", "All rows", ONLY.map(|(id, words)| (id.to_owned(), words.to_owned())).into(), only)}
        </div>
        {from_matrix}
        <div class="toolbar">
            <p class="quiet extent" role="status" aria-busy=move || task.busy.get().to_string()>{extent}</p>
            {actions((turn("Previous", -1), turn("Next", 1)))}
        </div>
        {awaited((found, task), listed)}
    }
    .into_any()
}
