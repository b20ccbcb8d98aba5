//! Any outcome against any predictor on any cells, beside what was registered.

use std::time::Duration;

use leptos::prelude::*;
use spillway_study::view::{Choices, TextTable};

use super::filters::Viewer;
use super::gallery;
use crate::api;
use crate::components::*;

/// Server and browser often share their cores, and the plots come first.
const AFTER_THE_PLOTS: Duration = Duration::from_millis(20);

pub fn explore_page() -> AnyView {
    study_page(
        || (),
        |name, ()| api::lens_choices(name, None),
        |live, latest| {
            let Some(latest) = latest else { return live.without_results() };
            let viewer = Viewer::new(live, "explore", latest.round);
            let round = Memo::new(move |_| viewer.lens.read().round);
            let (other, task) = fetched(move || {
                round.get().map(|round| api::lens_choices(live.name(), Some(round)))
            });
            let choices = Memo::new(move |_| other.get().flatten().unwrap_or(latest.clone()));
            (task.notice(), page(live, viewer, choices)).into_any()
        },
    )
}

fn page(live: Live, viewer: Viewer, choices: Memo<Choices>) -> AnyView {
    let query = Memo::new(move |_| viewer.lens.read().at(""));
    let (found, task) = fetched(move || {
        let query = query.get();
        let asked = api::explore(live.name(), query.clone());
        Some(async { Ok((query, asked.await?)) })
    });
    // The intervals are asked for once the figures are there, and shown only for the same view.
    let drawn = Memo::new(move |_| found.read().as_ref().map(|(query, _)| query.clone()));
    let settled = RwSignal::new(None);
    Effect::new(move || {
        let query = drawn.get();
        set_timeout(move || update(settled, query), AFTER_THE_PLOTS);
    });
    let (intervals, waiting_task) = fetched(move || {
        let query = settled.get()?;
        let asked = api::intervals(live.name(), query.clone());
        Some(async { Ok((query, asked.await?)) })
    });
    let statistics =
        move || match intervals.get().filter(|(query, _)| drawn.read().as_ref() == Some(query)) {
            Some((_, table)) => table,
            None => found.read().as_ref()?.1.statistics.clone(),
        };
    let is_busy = move || (task.busy.get() || waiting_task.busy.get()).to_string();
    let statistics = redrawn(statistics, |table: Option<TextTable>| {
        table.map(|table| view! { <h2>{table.title.clone()}{kind_badge(true)}</h2>{text_table(table)} }).into_any()
    });

    let mut gallery = gallery(live, viewer.lens);
    gallery.lasso =
        Some(Callback::new(move |cells: Vec<usize>| viewer.change(|lens| lens.set_lasso(&cells))));
    let figure = move |id: &'static str| {
        let own = Memo::new(move |_| {
            found.read().iter().flat_map(|(_, own)| &own.figures).find(|own| own.id == id).cloned()
        });
        let last = Memo::new(move |last| own.get().or(last.cloned()).unwrap_or_default());
        redrawn(
            move || own.read().is_some(),
            move |is_there| is_there.then(|| gallery.figure(last.into())).into_any(),
        )
    };
    let extent = move || match &*found.read() {
        Some((_, own)) => Some(own.extent.clone()),
        None => task.trouble.read().is_none().then(|| "Loading…".to_owned()),
    };
    let links = move || {
        let lens = viewer.lens.read();
        actions((
            live.link(&lens.at("cells"), "List these cells", false),
            live.link(&lens.at("results"), "Every figure and check on them", false),
        ))
    };
    view! {
        {redrawn(move || choices.get(), move |choices| (viewer.axes(&choices), viewer.filters(&choices)).into_any())}
        {viewer.in_force()}
        {task.notice()}
        <div class="toolbar"><p class="extent" role="status">{extent}</p>{links}</div>
        {figure("view")}
        <section class="statistics exploratory compact" aria-busy=is_busy>{waiting_task.notice()}{statistics}</section>
        {figure("view-heat-map")}
    }
    .into_any()
}
