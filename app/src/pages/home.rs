use leptos::prelude::*;
use leptos_meta::Title;
use spillway_study::earlier::ImportSummary;
use spillway_study::view::StudySummary;
use spillway_study::words::{counted, moment};

use crate::api;
use crate::components::{actions, badge, link_button, loaded, notice, polled, quiet, standing};
use crate::format::{exploratory_url, study_url};

pub fn home_page() -> AnyView {
    let list = loaded(
        || (),
        |()| api::studies(),
        |first| {
            let (latest, polling) = polled(first, Trigger::new(), api::studies);
            // Progress is not shown here, and would redraw the list under the reader's cursor.
            let shown = Memo::new(move |_| {
                let (studies, imports) = latest.get();
                (Vec::from_iter(studies.into_iter().map(StudySummary::without_progress)), imports)
            });
            let entries = move || {
                let (studies, imports) = shown.get();
                let mut entries = Vec::from_iter(
                    studies.into_iter().map(study).chain(imports.into_iter().map(import)),
                );
                entries.sort_by(|a, b| b.0.cmp(&a.0));
                match entries.is_empty() {
                true => first_steps(),
                false => view! { <ul class="studies">{entries.into_iter().map(|(_, entry)| entry).collect_view()}</ul> }.into_any(),
            }
            };
            (polling.notice(), entries).into_any()
        },
    );
    view! {
        <Title text="Studies" />
        <div class="heading">
            <h1>"Studies"</h1>
            {actions((link_button("/import".into(), "Import earlier results", false), link_button("/new".into(), "New study", true)))}
        </div>
        {list}
    }
    .into_any()
}

/// With the time that it is sorted by.
fn study(study: StudySummary) -> (String, AnyView) {
    let is_settled = study.verdict.is_some() && !study.is_busy();
    let entry = view! {
        <li>
            <h2><a href=study_url(&study.name, if is_settled { "results" } else { "" })>{study.title.clone()}</a> {standing(&study)}</h2>
            {study.verdict.map(|verdict| view! { <p><strong>{verdict.label} ". "</strong> {verdict.text}</p> })}
            {quiet(format!("{} · {} · {}", study.name, study.model, moment(&study.updated_at)))}
        </li>
    };
    (study.updated_at, entry.into_any())
}

fn import(ImportSummary { name, title, imported_at, totals }: ImportSummary) -> (String, AnyView) {
    let entry = view! {
        <li>
            <h2><a href=exploratory_url(&name)>{title}</a> {badge("bad", "Exploratory")}</h2>
            {quiet(format!("{name} · {} and {} · imported {}", counted(totals.cells, "cell"), counted(totals.rows, "row"), moment(&imported_at)))}
        </li>
    };
    (imported_at, entry.into_any())
}

fn first_steps() -> AnyView {
    let steps = view! {
        <ol>
            <li>"Write the personas that a behaviour might spread to, and measure them in the untrained model."</li>
            <li>"Let the gate choose a panel in which their similarity to the source and their prior vary apart."</li>
            <li>"Register the plan, train the behaviour in, and read a verdict with every answer behind it."</li>
        </ol>
        {actions(link_button("/new".into(), "Start from a template", true))}
    };
    notice(
        "",
        "No studies yet. A study trains a behaviour in under one persona, and finds where else it shows up:",
        steps,
    )
}
