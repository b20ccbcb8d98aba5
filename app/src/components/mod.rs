mod answer;
mod controls;
mod figure;
mod loading;
mod pods;
mod scroll;
mod study_page;
mod tables;
mod upload;
mod visitor;

use leptos::prelude::*;
use spillway_study::view::RunState;
use spillway_study::words::capitalised;
use spillway_study::{Progress, Stage};

pub use answer::{answer, answer_list, label_lines, marked};
pub use controls::*;
pub use figure::Gallery;
pub use loading::*;
pub use pods::billing_pods;
pub use scroll::keep_scroll_positions;
pub use study_page::{Live, standing, study_page};
pub use tables::{ImplantTable, decorated_table, folded, table, text_table, titled_table};
pub use upload::file_picker;
pub use visitor::*;

use crate::format::stage_words;

/// `tone` is `good`, `bad`, `busy` or `plain`.
pub fn badge(tone: &'static str, text: impl Into<String>) -> AnyView {
    view! { <span class=format!("badge {tone}")>{text.into()}</span> }.into_any()
}

pub fn kind_badge(exploratory: bool) -> AnyView {
    if exploratory { badge("bad", "Exploratory") } else { badge("busy", "Registered") }
}

pub fn run_badge(run: &RunState) -> AnyView {
    match run {
        RunState::Queued => badge("busy", "Queued"),
        RunState::Running { stage, .. } => {
            badge("busy", format!("Running: {}", stage.map_or("checks", Stage::id)))
        }
        RunState::Interrupted { .. } => badge("bad", "Interrupted"),
        RunState::Cancelled { .. } => badge("plain", "Cancelled"),
        RunState::Failed { .. } => badge("bad", "Failed"),
        RunState::Finished { stage } => {
            badge("good", format!("Ran to {}", stage_words(*stage).0.to_lowercase()))
        }
    }
}

/// A message as the terminal would print it: with a capital, and its `names` set as code.
pub fn sentence(text: &str) -> AnyView {
    let text = capitalised(text);
    let is_paired = text.matches('`').count().is_multiple_of(2);
    let pieces =
        text.splitn(if is_paired { usize::MAX } else { 1 }, '`').map(str::to_owned).enumerate();
    let piece = |(index, piece): (usize, String)| match index % 2 {
        0 => (!piece.is_empty()).then_some(piece).into_any(),
        _ => view! { <code>{piece}</code> }.into_any(),
    };
    pieces.map(piece).collect_view().into_any()
}

pub fn fault(text: &str) -> AnyView {
    view! { <p class="fault">{sentence(text)}</p> }.into_any()
}

pub fn notes(notes: Vec<String>) -> AnyView {
    let any = !notes.is_empty();
    any.then(|| view! { <ul class="notes">{notes.into_iter().map(|note| view! { <li>{sentence(&note)}</li> }).collect_view()}</ul> }).into_any()
}

pub fn quiet(text: impl Into<String>) -> AnyView {
    view! { <p class="quiet">{text.into()}</p> }.into_any()
}

/// A box that says how things stand, with what can be done about it.
pub fn notice(
    tone: &'static str,
    text: impl Into<String>,
    rest: impl IntoView + 'static,
) -> AnyView {
    boxed(tone, text.into(), rest.into_any())
}

fn boxed(tone: &'static str, text: String, rest: AnyView) -> AnyView {
    view! { <div class=format!("notice {tone}")><p class="verbatim">{sentence(&text)}</p>{rest}</div> }
        .into_any()
}

pub fn section(
    id: &'static str,
    title: &'static str,
    about: &'static str,
    body: AnyView,
) -> AnyView {
    view! { <section id=id><h2>{title}</h2>{(!about.is_empty()).then(|| quiet(about))}{body}</section> }.into_any()
}

/// Values side by side, each under its label.
pub fn facts(facts: impl IntoIterator<Item = (impl Into<String>, String)>) -> AnyView {
    let facts = facts
        .into_iter()
        .map(|(label, value)| view! { <div><dt>{label.into()}</dt><dd>{value}</dd></div> });
    view! { <dl class="facts">{facts.collect_view()}</dl> }.into_any()
}

/// Texts one under another, each beside its heading.
pub fn definitions(terms: impl IntoIterator<Item = (String, String)>) -> AnyView {
    let each =
        terms.into_iter().map(|(term, text)| view! { <div><dt>{term}</dt><dd>{text}</dd></div> });
    view! { <dl class="definitions">{each.collect_view()}</dl> }.into_any()
}

pub fn progress_bar(progress: Memo<Progress>) -> AnyView {
    // Without a value, the bar shows that the amount of work is unknown.
    let share = move || progress.with(|p| (p.total > 0).then(|| p.done as f64 / p.total as f64));
    view! {
        <div class="progress">
            <p>{move || progress.get().activity} <span class="quiet">{move || progress.get().count_in_words()}</span></p>
            <progress value=share aria-label="Progress"></progress>
        </div>
    }
    .into_any()
}
