use leptos::prelude::*;
use leptos_meta::Title;
use spillway_study::view::StudySummary;
use spillway_study::words::moment;

use super::report::report_list;
use crate::api;
use crate::components::*;
use crate::format::study_url;

pub fn home_page() -> AnyView {
    let is_researcher = is_researcher();
    let ask = |with_studies: bool| async move {
        Ok((
            api::reports(None).await?,
            if with_studies { api::studies().await? } else { Vec::new() },
        ))
    };
    let lists = loaded(
        move || is_researcher,
        ask,
        move |first| {
            let (latest, polling) = polled(first, Trigger::new(), move || ask(is_researcher));
            let reports = redrawn(
                move || latest.read().0.clone(),
                |reports| {
                    (!reports.is_empty())
                        .then(|| (view! { <h1>"Reports"</h1> }, report_list(reports)))
                        .into_any()
                },
            );
            // Progress is not shown here, and would redraw the list under the reader's cursor.
            let steady = move || {
                Vec::from_iter(latest.get().1.into_iter().map(StudySummary::without_progress))
            };
            let studies = redrawn(steady, |studies| {
                match studies.is_empty() {
            true => first_steps(),
            false => view! { <ul class="studies">{studies.into_iter().map(study).collect_view()}</ul> }.into_any(),
        }
            });
            let buttons = actions((
                link_button("/import".into(), "Import earlier results", false),
                link_button("/new".into(), "New study", true),
            ));
            let studies = is_researcher.then(|| {
                (view! { <div class="heading"><h1>"Studies"</h1>{buttons}</div> }, studies)
            });
            (polling.notice(), reports, studies).into_any()
        },
    );
    (view! { <Title text="Home" /> }, lists).into_any()
}

fn study(study: StudySummary) -> AnyView {
    let is_settled = study.exploratory || study.verdict.is_some() && !study.is_busy();
    view! {
        <li>
            <h2><a href=study_url(&study.name, if is_settled { "results" } else { "" })>{study.title.clone()}</a> {standing(&study)}</h2>
            {study.verdict.map(|verdict| view! { <p><strong>{verdict.label} ". "</strong> {verdict.text}</p> })}
            {quiet(format!("{} · {} · {}", study.name, study.model, moment(&study.updated_at)))}
        </li>
    }
    .into_any()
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
