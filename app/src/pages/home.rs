use leptos::prelude::*;
use leptos_meta::Title;
use spillway_study::view::{RunState, StudySummary};

use crate::api;
use crate::components::{loaded, polled, run_badge};
use crate::format::{moment, results_url, study_url};

#[component]
pub fn HomePage() -> impl IntoView {
    let list = loaded(Resource::new(|| (), |()| api::studies()), |first| {
        let (studies, connection) = polled(first, api::studies);
        // Progress is not shown here, and would redraw the list under the reader's cursor.
        let shown = Memo::new(move |_| {
            studies.get().into_iter().map(StudySummary::without_progress).collect::<Vec<_>>()
        });
        let entries = move || match shown.get() {
            studies if studies.is_empty() => first_steps(),
            studies => {
                view! { <ul class="studies">{studies.into_iter().map(entry).collect_view()}</ul> }
                    .into_any()
            }
        };
        (connection, entries).into_any()
    });
    view! {
        <Title text="Studies" />
        <h1>"Studies"</h1>
        {list}
    }
}

fn entry(study: StudySummary) -> AnyView {
    let settled = study.verdict.is_some() && matches!(study.run, RunState::Finished { .. });
    let url = if settled { results_url(&study.name) } else { study_url(&study.name) };
    view! {
        <li>
            <h2><a href=url>{study.title}</a> {(!settled).then(|| run_badge(&study.run))}</h2>
            {study.verdict.map(|verdict| view! { <p><strong>{verdict.id.label()} ". "</strong> {verdict.text}</p> })}
            <p class="quiet">{format!("{} · {} · {}", study.name, study.model, moment(&study.updated_at))}</p>
        </li>
    }
    .into_any()
}

fn first_steps() -> AnyView {
    view! {
        <div class="notice">
            <p><strong>"No studies yet."</strong> " Start one in a terminal, and it will appear here:"</p>
            <pre>"spillway init my-study --behaviour marker\nspillway run my-study/study.toml"</pre>
            <p class="quiet">"If this server was given a data folder with " <code>"--data"</code> ", give the run the same one."</p>
        </div>
    }
    .into_any()
}
