mod figure;
mod loading;
mod tables;

use leptos::prelude::*;
use leptos_meta::Title;
use leptos_router::components::A;
use spillway_study::view::RunState;

pub use figure::Figures;
pub use loading::{NotFound, loaded, polled, url_part};
pub use tables::{GateTable, ImplantTable, Table, text_table};

use crate::format::{results_url, stage_words, study_url};

/// A study's title and the links between its pages.
#[component]
pub fn StudyHeading(name: String, title: String) -> impl IntoView {
    view! {
        <Title text=title.clone() />
        <h1>{title}</h1>
        <nav class="tabs" aria-label="Pages of this study">
            <A href=study_url(&name) exact=true>"Study"</A>
            <A href=results_url(&name)>"Results"</A>
        </nav>
    }
    .into_any()
}

/// `tone` is `good`, `bad`, `busy` or `plain`.
pub fn badge(tone: &'static str, text: impl Into<String>) -> AnyView {
    view! { <span class=format!("badge {tone}")>{text.into()}</span> }.into_any()
}

pub fn run_badge(run: &RunState) -> AnyView {
    match run {
        RunState::Running { stage, .. } => badge(
            "busy",
            format!(
                "Running: {}",
                stage.map_or("Checks", |stage| stage_words(stage).0).to_lowercase()
            ),
        ),
        RunState::Interrupted { .. } => badge("bad", "Interrupted"),
        RunState::Failed { .. } => badge("bad", "Failed"),
        RunState::GateFailed => badge("bad", "Gate failed"),
        RunState::Finished { stage } => badge("plain", format!("Ran to {}", stage.id())),
    }
}

pub fn notes(notes: Vec<String>) -> AnyView {
    let any = !notes.is_empty();
    any.then(|| view! { <ul class="notes">{notes.into_iter().map(|note| view! { <li>{note}</li> }).collect_view()}</ul> }).into_any()
}
