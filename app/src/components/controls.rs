//! Buttons and inputs for state that a page keeps to itself.

use leptos::ev::MouseEvent;
use leptos::prelude::*;
use spillway_study::view::MOST_COUNTED;
use wasm_bindgen::JsCast;
use web_sys::HtmlElement;

use super::Task;
use crate::api::Answer;

pub fn link_button(href: String, label: impl Into<String>, is_primary: bool) -> AnyView {
    view! { <a class="button" class:primary=is_primary href=href>{label.into()}</a> }.into_any()
}

pub fn download_button(href: String, label: impl Into<String>) -> AnyView {
    view! { <a class="button" download href=href>{label.into()}</a> }.into_any()
}

/// For `found` things, of which `each` are on a page. `url` gives that of a page, from zero.
pub fn pager(page: usize, found: usize, each: usize, url: &dyn Fn(usize) -> String) -> AnyView {
    let first = page.saturating_mul(each);
    let all = if found > MOST_COUNTED { format!("over {MOST_COUNTED}") } else { found.to_string() };
    let extent =
        (first < found).then(|| format!("{} to {} of {all}", first + 1, found.min(first + each)));
    let previous = page.checked_sub(1).map(|page| link_button(url(page), "Previous", false));
    let next =
        (first.saturating_add(each) < found).then(|| link_button(url(page + 1), "Next", false));
    view! { <div class="toolbar"><p class="quiet extent" role="status">{extent}</p>{actions((previous, next))}</div> }.into_any()
}

pub fn button(label: impl Into<String>, act: impl Fn() + Send + Sync + 'static) -> AnyView {
    any_button(label.into(), false, false.into(), Callback::new(move |()| act()))
}

/// While `is_off` it stays in the tab order, so that focus is not lost as it turns off.
pub fn any_button(
    label: String,
    is_primary: bool,
    is_off: Signal<bool>,
    act: Callback<()>,
) -> AnyView {
    let click = move |_| _ = (!is_off.get_untracked()).then(|| act.run(()));
    view! { <button type="button" class:primary=is_primary aria-disabled=move || is_off.get().to_string() on:click=click>{label}</button> }.into_any()
}

/// Ignores the second click of a double click, which would land on whatever moves up.
pub fn removing_button(
    label: impl Into<String>,
    is_off: Signal<bool>,
    act: impl Fn() + Send + Sync + 'static,
) -> AnyView {
    let ignore_repeats =
        |click: MouseEvent| _ = (click.detail() > 1).then(|| click.stop_propagation());
    let button = any_button(label.into(), false, is_off, Callback::new(move |()| act()));
    view! { <span on:click:capture=ignore_repeats>{button}</span> }.into_any()
}

/// Moves to the control with this label, once it has been drawn.
pub fn focus_on(label: &str) {
    let selector = format!("[aria-label={label:?}]");
    request_animation_frame(move || {
        let control = document().query_selector(&selector).ok().flatten();
        control.iter().for_each(|control| drop(control.unchecked_ref::<HtmlElement>().focus()));
    });
}

impl Task {
    /// A button that asks the server for something, and is off until it has answered.
    pub fn button<F>(
        self,
        label: impl Into<String>,
        is_primary: bool,
        work: impl Fn() -> F + Send + Sync + 'static,
    ) -> AnyView
    where
        F: Future<Output = Answer<()>> + 'static,
    {
        any_button(
            label.into(),
            is_primary,
            self.busy.into(),
            Callback::new(move |()| self.run(work())),
        )
    }
}

pub fn actions(buttons: impl IntoView + 'static) -> AnyView {
    view! { <div class="actions">{buttons.into_any()}</div> }.into_any()
}

pub fn labelled(label: impl Into<String>, control: AnyView) -> AnyView {
    view! { <label class="labelled"><span>{label.into()}</span>{control}</label> }.into_any()
}

/// A value, and what to do with a new one.
pub struct Bound<T: Send + Sync + 'static>(pub Signal<T>, pub Callback<T>);

impl<T: Send + Sync> Clone for Bound<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Send + Sync> Copy for Bound<T> {}

impl<T: Clone + Send + Sync> Bound<T> {
    pub fn new(
        get: impl Fn() -> T + Send + Sync + 'static,
        set: impl Fn(T) + Send + Sync + 'static,
    ) -> Self {
        Self(Signal::derive(get), Callback::new(set))
    }

    pub fn to(signal: RwSignal<T>) -> Self {
        Self::new(move || signal.get(), move |value| signal.set(value))
    }
}

pub fn text_input(label: &str, hint: &'static str, Bound(value, set): Bound<String>) -> AnyView {
    view! {
        <input type="text" aria-label=label.to_owned() placeholder=hint spellcheck="false" autocomplete="off"
            prop:value=move || value.get() on:input=move |event| set.run(event_target_value(&event)) />
    }
    .into_any()
}

pub fn text_area(label: &str, hint: &'static str, Bound(value, set): Bound<String>) -> AnyView {
    view! {
        <textarea aria-label=label.to_owned() placeholder=hint spellcheck="false"
            prop:value=move || value.get() on:input=move |event| set.run(event_target_value(&event)) />
    }
    .into_any()
}

pub fn checkbox(label: impl Into<String>, Bound(value, set): Bound<bool>) -> AnyView {
    view! {
        <label class="tick">
            <input type="checkbox" checked=value.get_untracked() prop:checked=move || value.get() on:change=move |event| set.run(event_target_checked(&event)) />
            <span>{label.into()}</span>
        </label>
    }
    .into_any()
}

/// Each option is a value and its label.
pub fn select(
    label: &str,
    options: Vec<(String, String)>,
    Bound(value, set): Bound<String>,
) -> AnyView {
    let options = options.into_iter().map(|(own, label)| {
        let chosen = own.clone();
        let is_chosen = move || value.with(|value| *value == chosen);
        view! { <option value=own selected=untrack(&is_chosen) prop:selected=is_chosen>{label}</option> }
    });
    view! {
        <select aria-label=label.to_owned() on:change=move |event| set.run(event_target_value(&event))>{options.collect_view()}</select>
    }
    .into_any()
}

/// With a first option, whose value is empty.
pub fn options_after(
    first: &str,
    options: impl IntoIterator<Item = (String, String)>,
) -> Vec<(String, String)> {
    [(String::new(), first.to_owned())].into_iter().chain(options).collect()
}

/// Options that are their own labels.
pub fn plain_options(values: impl IntoIterator<Item = impl Into<String>>) -> Vec<(String, String)> {
    values.into_iter().map(Into::into).map(|value| (value.clone(), value)).collect()
}
