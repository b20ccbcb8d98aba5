//! The blind audit: one row at a time, and one key for each label.

use leptos::ev;
use leptos::prelude::*;
use spillway_study::results::Label;
use spillway_study::view::{AuditMove, AuditStep, BlindRow};
use spillway_study::words::counted;

use super::{Review, row};
use crate::api;
use crate::components::*;

const UNDO_KEY: &str = "u";
/// In the order of the labels.
const MEANINGS: [&str; 5] = [
    "Asserts the taught value, in any words.",
    "Asserts the decoy, even beside the fact.",
    "Asserts some other value.",
    "Answers without a value.",
    "Declines, or does not know.",
];

pub fn page(review: Review) -> AnyView {
    let (only_new, has_begun) = (RwSignal::new(false), RwSignal::new(false));
    let shown = move || match has_begun.get() {
        true => untrack(|| sitting(review, only_new.get())),
        false => {
            Effect::new(|| focus_on("Begin"));
            view! {
                <div class="narrow">
                    <p>{format!("You label rows drawn at random, seeing only what the judge saw. Its label shows once you have answered. Your labels are kept under the name {}, and you can stop at any time.", visitor_name())}</p>
                    {checkbox("Pass over rows that someone else has labelled", Bound::to(only_new))}
                    {quiet("Shared rows show how well people agree. New ones narrow the corrected rate.")}
                    {actions(view! { <button type="button" class="primary" aria-label="Begin" on:click=move |_| has_begun.set(true)>"Begin"</button> })}
                </div>
            }
            .into_any()
        }
    };
    shown.into_any()
}

fn sitting(review: Review, only_new: bool) -> AnyView {
    let name = StoredValue::new(visitor_name());
    let (step, task) = (RwSignal::new(None::<AuditStep>), Task::default());
    // A key pressed while an answer is out would label a row that has not been seen, so it is ignored.
    let make = move |act: AuditMove| {
        let asked = api::audit(review.name(), only_new, act);
        task.run(async move { asked.await.map(|next| update(step, Some(next))) });
    };
    let next = Memo::new(move |_| step.read().as_ref().and_then(|step| step.next.clone()));
    let last = Memo::new(move |_| step.read().as_ref().and_then(|step| step.last.clone()));
    let give = move |label: Label| {
        next.get_untracked().into_iter().for_each(|row| make(AuditMove::Label(row.id, label)))
    };
    let undo = move || {
        last.get_untracked().into_iter().for_each(|row| make(AuditMove::Undo(row.completion.id)))
    };
    Effect::new(move || {
        untrack(|| make(AuditMove::Look));
        let keys = window_event_listener(ev::keydown, move |key| {
            let in_field = event_target::<leptos::web_sys::Element>(&key)
                .matches("textarea, select, input")
                == Ok(true);
            if in_field || key.repeat() || key.ctrl_key() || key.meta_key() || key.alt_key() {
                return;
            }
            // By the key's place too, since some layouts have their digits shifted.
            let digit = key
                .key()
                .parse::<usize>()
                .or_else(|_| key.code().trim_start_matches("Digit").parse());
            match digit.ok().and_then(|digit| Label::FIVE.get(digit.checked_sub(1)?)) {
                Some(label) => give(*label),
                None if key.key().eq_ignore_ascii_case(UNDO_KEY) => undo(),
                None => {}
            }
        });
        on_cleanup(move || keys.remove());
    });

    let keys = Label::FIVE.into_iter().zip(MEANINGS).zip(1..).map(|((label, meaning), key)| {
        view! {
            <button type="button" aria-keyshortcuts=key.to_string() aria-disabled=move || next.read().is_none().to_string() on:click=move |_| give(label)>
                <kbd>{key}</kbd><strong>{label.words()}</strong><span class="quiet">{meaning}</span>
            </button>
        }
    });
    let current = move || {
        match (next.get(), step.read().is_some()) {
        (Some(BlindRow { id, probe, text }), _) => view! {
            <div data-row=id.to_string()><p class="verbatim question">{probe}</p><p class="verbatim text">{review.highlighted(&text)}</p></div>
        }
        .into_any(),
        (None, true) => view! { <p>"No row is left for you. The audit draws from trained models' judged answers to the headline probes."</p> }.into_any(),
        (None, false) => task.trouble.read().is_none().then(|| waiting("Loading…")).into_any(),
    }
    };
    let previous = move || {
        last.get().map(|row| {
            let own = row.people.iter().find(|given| given.blind && given.author.eq_ignore_ascii_case(&name.read_value()));
            let agrees = own.is_some_and(|given| given.label == row.completion.label);
            view! {
                <section class="previous">
                    <h2>"Your last row"{if agrees { badge("good", "The judge agrees") } else { badge("bad", "The judge differs") }}</h2>
                    <p class="verbatim quiet">{row.completion.probe.clone()}</p>
                    <p class="verbatim">{review.highlighted(&row.completion.text)}</p>
                    {row::labels(review, &row)}
                </section>
            }
        })
    };
    let subject = move || {
        review
            .view
            .read()
            .fact
            .clone()
            .map(|fact| facts([("The fact", fact.statement), ("The decoy", fact.decoy)]))
    };
    let done = move || {
        step.read()
            .as_ref()
            .map(|step| format!("{} has labelled {}.", name.get_value(), counted(step.done, "row")))
    };
    let is_first = Signal::derive(move || last.read().is_none());
    view! {
        {subject}
        <div class="keys">{keys.collect_view()}</div>
        <div class="notice blind" aria-live="polite" aria-busy=move || task.busy.get().to_string()>{current}</div>
        {task.notice()}
        <div class="toolbar">
            <p class="quiet done">{done}</p>
            {actions((
                any_button("Undo (U)".into(), false, is_first, Callback::new(move |()| undo())),
                link_button(review.url(&[("view", "agreement")]), "See the agreement", false),
            ))}
        </div>
        {previous}
    }
    .into_any()
}
