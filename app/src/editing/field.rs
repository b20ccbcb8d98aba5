//! A text field that saves when it is left, and shows its faults as one types.

use leptos::ev::{Event, KeyboardEvent};
use leptos::prelude::*;

use super::Saver;
use crate::components::fault;

pub struct Field {
    pub label: Signal<String>,
    pub hint: Signal<String>,
    pub is_multiline: bool,
    pub is_locked: Signal<bool>,
    pub value: Signal<String>,
    /// The text that has been typed and not yet saved.
    pub typed: RwSignal<Option<String>>,
    /// The faults with this text, or else with the saved value.
    pub faults: Callback<Option<String>, Vec<String>>,
    /// If it fails, the text stays in the field.
    pub save: Callback<String, Result<(), String>>,
}

/// None if it is blank.
pub fn trimmed(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

/// Those with commas or spaces between them.
pub fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', ' ']).filter(|name| !name.is_empty())
}

impl Field {
    pub fn view(self) -> AnyView {
        let Self { label, hint, is_multiline, is_locked, value, typed, faults, save } = self;
        let (saver, refusal) = (expect_context::<Saver>(), RwSignal::new(None::<String>));
        let is_typing = Memo::new(move |_| typed.read().is_some());
        Effect::new(move || {
            if is_typing.get() {
                *saver.typing.write() += 1;
                let label = label.get_untracked();
                on_cleanup(move || {
                    *saver.typing.write() -= 1;
                    // If there is still text, it is the field that is going.
                    saver
                        .stranded
                        .write()
                        .extend(typed.try_get_untracked().flatten().map(|text| (label, text)));
                });
            }
        });
        let shown = Memo::new(move |_| typed.get().unwrap_or_else(|| value.get()));
        let faults = Memo::new(move |_| match refusal.get().filter(|_| is_typing.get()) {
            Some(refusal) => vec![format!("Not saved: {refusal}. Escape puts back what was here.")],
            None => faults.run(typed.get()),
        });

        let input = move |event: Event| {
            refusal.set(None);
            typed.set(Some(event_target_value(&event)));
        };
        let commit = move || match typed.try_get_untracked().flatten().map(|text| save.run(text)) {
            Some(Ok(())) => typed.set(None),
            Some(Err(reason)) => refusal.set(Some(reason)),
            None => {}
        };
        let key = move |key: KeyboardEvent| match &*key.key() {
            "Escape" => typed.set(None),
            "Enter" if !is_multiline || key.ctrl_key() || key.meta_key() => commit(),
            _ => {}
        };
        // The text stands as the placeholder, so that it shows before the page has come alive.
        let placeholder =
            move || Some(shown.get()).filter(|text| !text.is_empty()).unwrap_or_else(|| hint.get());
        let is_invalid = move || (!faults.read().is_empty()).to_string();
        let control = match is_multiline {
            true => view! { <textarea rows="1" /> }.into_any(),
            false => view! { <input type="text" autocomplete="off" /> }.into_any(),
        };
        let shared = view! {
            <{..} aria-label=label placeholder=placeholder aria-invalid=is_invalid spellcheck="false" readonly=is_locked
                prop:value=shown on:input=input on:blur=move |_| commit() on:keydown=key />
        };
        let listed = move || faults.get().into_iter().map(|text| fault(&text)).collect_view();
        view! { {control.add_any_attr(shared)} <div aria-live="polite">{listed}</div> }.into_any()
    }
}
