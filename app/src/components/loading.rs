//! Getting a page's data, and what shows when there is none.

use std::time::Duration;

use leptos::prelude::*;
use leptos::task::spawn_local;
use leptos_meta::Title;
use leptos_router::hooks::use_params_map;
use serde::{Serialize, de::DeserializeOwned};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// A named part of the page's path.
pub fn url_part(name: &'static str) -> Memo<String> {
    let parts = use_params_map();
    Memo::new(move |_| parts.read().get(name).unwrap_or_default())
}

pub fn loaded<T>(
    data: Resource<Result<T, ServerFnError>>,
    show: impl Fn(T) -> AnyView + Copy + Send + Sync + 'static,
) -> AnyView
where
    T: Clone + Send + Sync + Serialize + DeserializeOwned + 'static,
{
    let content =
        move || Suspend::new(async move { data.await.map_or_else(|_| unreachable_notice(), show) });
    view! { <Suspense fallback=|| view! { <p class="quiet" role="status">"Loading…"</p> }>{content}</Suspense> }.into_any()
}

fn unreachable_notice() -> AnyView {
    view! {
        <p class="notice bad" role="alert">
            "Spillway is not answering. Look at the terminal that it runs in; if it was restarted, open the new link there."
        </p>
    }
    .into_any()
}

/// Keeps `first` up to date while it is on screen. Also gives a notice that shows while it cannot.
pub fn polled<T, F>(first: T, fetch: impl Fn() -> F + Copy + 'static) -> (ReadSignal<T>, AnyView)
where
    T: PartialEq + Send + Sync + 'static,
    F: Future<Output = Result<T, ServerFnError>> + 'static,
{
    let (latest, set_latest) = signal(first);
    let (lost, asking) = (RwSignal::new(false), StoredValue::new(false));
    let poll = move || {
        // One question at a time, so that a slow answer cannot overwrite a newer one.
        if asking.try_update_value(|asking| std::mem::replace(asking, true)) != Some(false) {
            return;
        }
        let answer = fetch();
        spawn_local(async move {
            let answer = answer.await;
            asking.try_set_value(false);
            lost.try_maybe_update(|lost| {
                (std::mem::replace(lost, answer.is_err()) != answer.is_err(), ())
            });
            if let Ok(answer) = answer
                && latest.try_with_untracked(|shown| *shown != answer) == Some(true)
            {
                set_latest.set(answer);
            }
        });
    };
    Effect::new(move || {
        if let Ok(timer) = set_interval_with_handle(poll, POLL_INTERVAL) {
            on_cleanup(move || timer.clear());
        }
    });
    (latest, (move || lost.get().then(unreachable_notice)).into_any())
}

#[component]
pub fn NotFound(what: &'static str) -> impl IntoView {
    #[cfg(feature = "ssr")]
    if let Some(response) = use_context::<leptos_axum::ResponseOptions>() {
        response.set_status(404.try_into().expect("404 is a status code"));
    }
    view! {
        <Title text="Not found" />
        <h1>"Not found"</h1>
        <p>{what} " " <a href="/">"See all studies"</a> "."</p>
    }
    .into_any()
}
