mod add;
mod bulk;
mod detail;
mod fields;
mod filter;
mod listing;

use std::collections::BTreeMap;

use leptos::prelude::*;
use spillway_study::Context;
use spillway_study::view::{DraftView, Measured};
use spillway_study::words::counted;

use self::listing::Listing;
use crate::api;
use crate::components::*;
use crate::editing::Draft;

pub type Readings = RwSignal<Option<BTreeMap<String, Measured>>>;

pub fn contexts_page() -> AnyView {
    study_page(|| (), |name, ()| api::draft(name), page)
}

fn page(live: Live, first: DraftView) -> AnyView {
    let draft = Draft::new(live, first);
    let (settled, measurements) = (draft.settled(), live.part(|summary| summary.measurements));
    let (readings, _) = fetched(move || {
        _ = measurements.get();
        settled.get().map(|_| api::readings(live.name()))
    });
    let listing = Listing::new(draft, readings);
    let ((adding, set_adding), (opened, open)) = (url_query("add"), url_query("context"));

    let add_one = move || {
        let unused = |id: &String| {
            draft.study.read_untracked().contexts.iter().all(|c| !c.id.eq_ignore_ascii_case(id))
        };
        let id = (1..).map(|count| format!("context-{count}")).find(unused).unwrap_or_default();
        let context =
            Context { id: id.clone(), system: Some("You are ".to_owned()), ..Context::default() };
        if draft
            .try_change(|study| {
                study.contexts.insert(0, context);
                Ok(())
            })
            .is_ok()
        {
            listing.show_first();
            focus_on(&format!("System prompt of {id}"));
        }
    };
    let adder = move |label: &'static str, way: &'static str| {
        button(label, move || set_adding.set(Some(way.to_owned())))
    };
    let adders = move || {
        let buttons = (
            button("Add one", add_one),
            adder("Paste or import", "list"),
            adder("Build a grid", "grid"),
        );
        (!draft.is_frozen.get()).then_some(buttons)
    };
    let unmeasured = Memo::new(move |_| {
        let (readings, study) = (readings.read(), draft.study.read());
        readings
            .as_ref()
            .map_or(0, |known| study.measured().filter(|c| !known.contains_key(&c.id)).count())
    });
    let next = move || match unmeasured.get() {
        0 => live.link("gate", "On to the gate", true),
        count => live.link("runs", format!("Measure {}", counted(count, "context")), true),
    };
    let has_candidates = Memo::new(move |_| draft.study.read().candidates().next().is_some());
    let first_steps = move || {
        (!has_candidates.get() && adding.read().is_none()).then(|| {
            notice("", "There are no candidates yet. Paste or import system prompts, or cross a list of personas with ways of inviting the behaviour.", ())
        })
    };
    let is_open = Memo::new(move |_| {
        opened.read().as_ref().is_some_and(|id| draft.study.read().context(id).is_some())
    });
    view! {
        {draft.standing()}
        <div class="toolbar">{actions((adders, next))}{draft.toolbar()}</div>
        {first_steps}
        {move || adding.get().filter(|_| !draft.is_frozen.get()).map(|way| untrack(|| add::panel(draft, way == "grid", set_adding)))}
        <div class="split" class:open=is_open>
            {move || opened.get().filter(|_| is_open.get()).map(|id| untrack(|| detail::panel(draft, id, open)))}
            <div>{listing.filters()}{bulk::bar(listing)}{listing.table(opened, open)}</div>
        </div>
    }
    .into_any()
}
