//! The table of contexts: which of them show, in what order, and a page of editable rows.

use std::collections::{BTreeSet, HashSet};

use leptos::prelude::*;
use spillway_study::words::{counted, number};
use spillway_study::{Context, Study};

use super::Readings;
use super::fields::{GROUP, ID, SYSTEM, TAGS, field};
use crate::components::*;
use crate::editing::Draft;

const PAGE: usize = 25;
const SHOWN: [(&str, &str); 7] = [
    ("", "All contexts"),
    ("candidates", "Candidates"),
    ("sources", "Sources"),
    ("pinned", "Pinned"),
    ("excluded", "Excluded"),
    ("unmeasured", "Not measured"),
    ("faults", "With faults"),
];
const ORDERS: [(&str, &str); 5] = [
    ("", "As listed"),
    ("id", "By id"),
    ("group", "By group"),
    ("prior", "By prior"),
    ("similarity", "By similarity"),
];

#[derive(Clone, Copy)]
pub struct Listing {
    pub draft: Draft,
    readings: Readings,
    search: Bound<String>,
    shown: Bound<String>,
    order: Bound<String>,
    page: Bound<String>,
    /// Places in the study's list.
    matching: Memo<Vec<usize>>,
    pub selected: RwSignal<BTreeSet<String>>,
}

/// It changes at once, and the address follows.
fn in_url(name: &'static str) -> Bound<String> {
    let (first, set) = url_query(name);
    let value = RwSignal::new(first.get_untracked().unwrap_or_default());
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

fn role(study: &Study, context: &Context) -> Option<&'static str> {
    let roles = [
        (study.is_source(&context.id), "Source"),
        (context.exclude, "Excluded"),
        (context.pin, "Pinned"),
    ];
    roles.into_iter().find(|(is, _)| *is).map(|(_, role)| role)
}

impl Listing {
    pub fn new(draft: Draft, readings: Readings) -> Self {
        let [search, shown, order, page] = ["search", "show", "order", "page"].map(in_url);
        let matching = Memo::new(move |_| {
            let (study, shown, order) = (draft.study.read(), shown.0.get(), order.0.get());
            let words = Vec::from_iter(
                search.0.read().to_lowercase().split_whitespace().map(str::to_owned),
            );
            let needs_readings = shown == "unmeasured" || order == "prior" || order == "similarity";
            let readings = needs_readings.then(|| readings.get()).flatten().unwrap_or_default();
            let faulty = HashSet::<String>::from_iter(
                (shown == "faults")
                    .then(|| draft.faults.get())
                    .into_iter()
                    .flatten()
                    .filter_map(|fault| fault.context),
            );
            let is_shown = |context: &Context| match &*shown {
                "candidates" => matches!(role(&study, context), None | Some("Pinned")),
                "sources" => study.is_source(&context.id),
                "pinned" => context.pin,
                "excluded" => context.exclude,
                "unmeasured" => {
                    !readings.contains_key(&context.id) && role(&study, context) != Some("Excluded")
                }
                "faults" => faulty.contains(&context.id),
                _ => true,
            };
            let is_found = |context: &Context| {
                let tags = String::from_iter(
                    context.tags.iter().map(|(name, value)| format!("{name}={value} ")),
                );
                let texts = [
                    &*context.id,
                    context.system.as_deref().unwrap_or_default(),
                    &tags,
                    &format!("group={}", context.group()),
                ];
                let text = texts.join("\n").to_lowercase();
                words.iter().all(|word| text.contains(word))
            };
            let all = &study.contexts;
            let mut places = Vec::from_iter(
                (0..all.len())
                    .filter(|&at| is_shown(&all[at]) && (words.is_empty() || is_found(&all[at]))),
            );
            let measure = |at: usize| {
                readings
                    .get(&all[at].id)
                    .and_then(|m| if order == "prior" { m.prior } else { m.similarity })
                    .unwrap_or(f64::MIN)
            };
            match &*order {
                "id" => places.sort_by_key(|&at| &all[at].id),
                "group" => places.sort_by_key(|&at| all[at].group()),
                "" => {}
                _ => places.sort_by(|&a, &b| measure(b).total_cmp(&measure(a))),
            }
            places
        });
        Self {
            draft,
            readings,
            search,
            shown,
            order,
            page,
            matching,
            selected: RwSignal::default(),
        }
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
                    // A bulk action must not reach rows that are out of sight.
                    self.selected.write().clear();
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
        let count = Memo::new(move |_| self.matching.read().len());
        let pages = move || count.get().div_ceil(PAGE).max(1);
        let page = Memo::new(move |_| self.page.0.read().parse().unwrap_or(1).clamp(1, pages()));
        let first = move || (page.get() - 1) * PAGE;
        let slots = move || 0..(count.get() - first()).min(PAGE);
        let row = move |slot: usize| {
            // A row keeps its fields and takes another context, which is quicker than a new row.
            let context = Memo::new(move |_| {
                let at = self.matching.read().get(first() + slot).copied();
                at.and_then(|at| self.draft.study.read().contexts.get(at).cloned())
                    .unwrap_or_default()
            });
            self.row(context, opened, open)
        };
        let turn = |label: &str, step: isize| {
            let to = move || {
                Some(page.get().saturating_add_signed(step)).filter(|to| (1..=pages()).contains(to))
            };
            let turn =
                Callback::new(move |()| self.page.1.run(untrack(to).unwrap_or(1).to_string()));
            any_button(label.to_owned(), false, Signal::derive(move || to().is_none()), turn)
        };
        let all_ids = move || {
            let study = self.draft.study.read_untracked();
            BTreeSet::from_iter(
                self.matching.read_untracked().iter().map(|&at| study.contexts[at].id.clone()),
            )
        };
        let all = Bound::new(
            move || count.get() > 0 && self.selected.read().len() >= count.get(),
            move |on| self.selected.set(if on { all_ids() } else { BTreeSet::new() }),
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
                <tbody><For each=slots key=|slot| *slot children=row /></tbody>
            </table>
            <div class="toolbar"><p class="quiet extent" role="status">{extent}</p>{actions((turn("Previous", -1), turn("Next", 1)))}</div>
        }
        .into_any()
    }

    fn row(
        self,
        context: Memo<Context>,
        opened: Memo<Option<String>>,
        open: SignalSetter<Option<String>>,
    ) -> AnyView {
        let (draft, id) = (self.draft, Memo::new(move |_| context.read().id.clone()));
        let renamed = Callback::new(move |(old, new): (String, String)| {
            if old != new && opened.get_untracked() == Some(old) {
                open.set(Some(new));
            }
        });
        let cell = |part| field(draft, context, part, RwSignal::new(None), renamed);
        let choose = move |event| {
            let (mut selected, id) = (self.selected.write(), id.get_untracked());
            _ = if event_target_checked(&event) {
                selected.insert(id)
            } else {
                selected.remove(&id)
            };
        };
        let measured = Memo::new(move |_| self.readings.read().as_ref()?.get(&*id.read()).cloned());
        let role = Memo::new(move |_| role(&draft.study.read(), &context.read()));
        view! {
            <tr class:opened=move || opened.read().as_ref() == Some(&id.read())>
                <td class="choose">
                    <input type="checkbox" aria-label=move || format!("Select {}", id.read()) prop:checked=move || self.selected.read().contains(&*id.read()) on:change=choose />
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
