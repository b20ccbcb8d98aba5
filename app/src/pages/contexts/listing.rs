//! The table of contexts: its filters, and a page of editable rows.

use std::collections::HashSet;

use leptos::prelude::*;
use spillway_study::Context;
use spillway_study::words::{counted, number};

use super::Readings;
use super::fields::{GROUP, ID, SYSTEM, TAGS, field};
use super::filter::{Filter, Key, Listed, ORDERS, SHOWN, role};
use crate::components::*;
use crate::editing::Draft;

const PAGE: usize = 25;

#[derive(Clone, Copy)]
pub struct Listing {
    pub draft: Draft,
    readings: Readings,
    search: Bound<String>,
    shown: Bound<String>,
    order: Bound<String>,
    page: Bound<String>,
    listed: Memo<Listed>,
    ticked: RwSignal<HashSet<Key>>,
    /// The ids that are ticked and listed, so that a bulk action reaches nothing out of sight.
    pub selected: Memo<HashSet<String>>,
}

/// It changes at once, and the address follows. It follows the address when a link changes that.
fn in_url(name: &'static str) -> Bound<String> {
    let (address, set) = url_query(name);
    let value = RwSignal::new(address.get_untracked().unwrap_or_default());
    Effect::new(move || {
        let is_typed_in = document().active_element().is_some_and(|own| own.tag_name() == "INPUT");
        address
            .with(|text| (!is_typed_in).then(|| update(value, text.clone().unwrap_or_default())));
    });
    Bound::new(
        move || value.get(),
        move |text: String| {
            if value.get_untracked() != text {
                value.set(text.clone());
                set.set(Some(text).filter(|text| !text.is_empty()));
            }
        },
    )
}

impl Listing {
    pub fn new(draft: Draft, readings: Readings) -> Self {
        let [search, shown, order, page] = ["search", "show", "order", "page"].map(in_url);
        let ids = Memo::new(move |_| {
            Vec::from_iter(draft.study.read().contexts.iter().map(|c| c.id.clone()))
        });
        let has_readings = Memo::new(move |had| had == Some(&true) || readings.read().is_some());
        let listed = Memo::new(move |last: Option<&Listed>| {
            let [search, shown, order] = [search, shown, order].map(|bound| bound.0.get());
            let filter = Filter { search, shown, order, has_readings: has_readings.get() };
            last.unwrap_or(&Listed::default()).after(filter, ids.get(), draft, readings)
        });
        let ticked = RwSignal::new(HashSet::new());
        let selected = Memo::new(move |_| listed.read().ids(&ticked.read()));
        Self { draft, readings, search, shown, order, page, listed, ticked, selected }
    }

    pub fn show_first(self) {
        [&self.search, &self.shown, &self.order, &self.page]
            .into_iter()
            .for_each(|bound| bound.1.run(String::new()));
    }

    pub fn filters(self) -> AnyView {
        let from_the_top = |Bound(value, set): Bound<String>| {
            Bound::new(
                move || value.get(),
                move |text| {
                    set.run(text);
                    self.page.1.run(String::new());
                    self.ticked.write().clear();
                },
            )
        };
        let options = |all: &[(&str, &str)]| {
            all.iter().map(|&(value, label)| (value.to_owned(), label.to_owned())).collect()
        };
        view! {
            <div class="filters" role="search">
                {text_input("Search", "Search ids, prompts, groups and tags", from_the_top(self.search))}
                {select("Show", options(&SHOWN), from_the_top(self.shown))}
                {select("Order", options(&ORDERS), from_the_top(self.order))}
            </div>
        }
        .into_any()
    }

    pub fn table(
        self,
        opened: Memo<Option<String>>,
        open: SignalSetter<Option<String>>,
    ) -> AnyView {
        let count = Memo::new(move |_| self.listed.read().matching.len());
        let pages = move || count.get().div_ceil(PAGE).max(1);
        let page = Memo::new(move |_| self.page.0.read().parse().unwrap_or(1).clamp(1, pages()));
        let first = move || (page.get() - 1) * PAGE;
        let on_page = move || {
            Vec::from_iter(self.listed.read().matching.iter().copied().skip(first()).take(PAGE))
        };
        let row = move |key: Key| self.row(key, opened, open);
        let turn = |label: &str, step: isize| {
            let to = move || {
                Some(page.get().saturating_add_signed(step)).filter(|to| (1..=pages()).contains(to))
            };
            let turn =
                Callback::new(move |()| self.page.1.run(untrack(to).unwrap_or(1).to_string()));
            any_button(label.to_owned(), false, Signal::derive(move || to().is_none()), turn)
        };
        let all_keys =
            move || HashSet::from_iter(self.listed.read_untracked().matching.iter().copied());
        let all = Bound::new(
            move || count.get() > 0 && self.selected.read().len() >= count.get(),
            move |on| self.ticked.set(if on { all_keys() } else { HashSet::new() }),
        );
        let extent = move || match count.get() {
            0 => "No context matches. Clear the search, or show all contexts.".to_owned(),
            count => format!(
                "{} to {} of {}",
                first() + 1,
                (first() + PAGE).min(count),
                counted(count, "context")
            ),
        };
        let unit = self.draft.study.read_untracked().family().prior_unit();
        view! {
            <table class="contexts editable">
                <thead>
                    <tr>
                        <th scope="col" class="choose">{checkbox("Select all that match", all)}</th>
                        <th scope="col" class="id">"Id"</th>
                        <th scope="col">"System prompt"</th>
                        <th scope="col" class="group">"Group"</th>
                        <th scope="col" class="tags">"Tags"</th>
                        <th scope="col" class="number">{format!("Prior, {unit}")}</th>
                        <th scope="col" class="number">"Nearest source"</th>
                        <th scope="col" class="more"><span class="unseen">"Details"</span></th>
                    </tr>
                </thead>
                <tbody><For each=on_page key=|key| *key children=row /></tbody>
            </table>
            <div class="toolbar"><p class="quiet extent" role="status">{extent}</p>{actions((turn("Previous", -1), turn("Next", 1)))}</div>
        }
        .into_any()
    }

    fn row(
        self,
        key: Key,
        opened: Memo<Option<String>>,
        open: SignalSetter<Option<String>>,
    ) -> AnyView {
        // On its way out, a row keeps the context that it had.
        let context: Memo<Context> = Memo::new(move |last| {
            let at = self.listed.read().place(key);
            let now = at.and_then(|at| self.draft.study.read().contexts.get(at).cloned());
            now.or_else(|| last.cloned()).unwrap_or_default()
        });
        let (draft, id) = (self.draft, Memo::new(move |_| context.read().id.clone()));
        let renamed = Callback::new(move |(old, new): (String, String)| {
            if old != new && opened.get_untracked() == Some(old) {
                open.set(Some(new));
            }
        });
        let cell = |part| field(draft, context, part, RwSignal::new(None), renamed);
        let choose = move |event| {
            let mut ticked = self.ticked.write();
            _ = if event_target_checked(&event) { ticked.insert(key) } else { ticked.remove(&key) };
        };
        let measured = Memo::new(move |_| self.readings.read().as_ref()?.get(&*id.read()).cloned());
        let role = Memo::new(move |_| role(&draft.study.read(), &context.read()));
        view! {
            <tr class:opened=move || opened.read().as_ref() == Some(&id.read())>
                <td class="choose">
                    <input type="checkbox" aria-label=move || format!("Select {}", id.read()) prop:checked=move || self.ticked.read().contains(&key) on:change=choose />
                </td>
                <td class="id">{cell(ID)}{move || role.get().map(|role| badge(if role == "Excluded" { "plain" } else { "busy" }, role))}</td>
                <td class="system">{cell(SYSTEM)}</td>
                <td class="group">{cell(GROUP)}</td>
                <td class="tags">{cell(TAGS)}</td>
                <td class="number prior">{move || number(measured.get().and_then(|found| found.prior), 2)}</td>
                <td class="number similarity">{move || number(measured.get().and_then(|found| found.similarity), 3)}</td>
                <td class="more"><button type="button" aria-label=move || format!("Open {}", id.read()) on:click=move |_| open.set(Some(id.get_untracked()))>"Open"</button></td>
            </tr>
        }
        .into_any()
    }
}
