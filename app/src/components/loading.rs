//! Asking the server, and what shows while it has not answered or cannot.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use leptos::prelude::*;
use leptos::task::spawn_local;
use leptos_meta::Title;
use leptos_router::NavigateOptions;
use leptos_router::hooks::{query_signal_with_options, use_location, use_navigate, use_params_map};
use serde::{Serialize, de::DeserializeOwned};

use super::sentence;
use crate::api::{Answer, Trouble};

const POLL_INTERVAL: Duration = Duration::from_millis(700);

pub trait Shared: Clone + PartialEq + Send + Sync + 'static {}
impl<T: Clone + PartialEq + Send + Sync + 'static> Shared for T {}

/// A named part of the page's path.
pub fn url_part(name: &'static str) -> Memo<String> {
    let parts = use_params_map();
    Memo::new(move |_| parts.read().get(name).unwrap_or_default())
}

/// A part of the page's state that lives in its address.
pub fn url_query(name: &'static str) -> (Memo<Option<String>>, SignalSetter<Option<String>>) {
    query_signal_with_options(
        name,
        NavigateOptions { replace: true, scroll: false, ..Default::default() },
    )
}

/// All of the page's query.
pub fn url_search() -> Memo<String> {
    use_location().search
}

/// Goes to an address, as a link would but without scrolling if the page stays the same.
pub fn go_to() -> Callback<String> {
    let (navigate, path) = (use_navigate(), use_location().pathname);
    Callback::new(move |url: String| {
        let is_here = url.split('?').next() == Some(&path.read_untracked());
        navigate(&url, NavigateOptions { scroll: !is_here, ..Default::default() });
    })
}

/// What a page shows first, which the server renders too.
pub fn loaded<K, T, F>(
    key: impl Fn() -> K + Send + Sync + 'static,
    ask: impl Fn(K) -> F + Copy + Send + Sync + 'static,
    show: impl Fn(T) -> AnyView + Copy + Send + Sync + 'static,
) -> AnyView
where
    K: Shared,
    T: Clone + Send + Sync + Serialize + DeserializeOwned + 'static,
    F: Future<Output = Answer<T>> + Send + 'static,
{
    let key = Memo::new(move |_| key());
    // All is made anew for another key. A view left on screen meanwhile would outlive its signals.
    let anew = move || {
        let key = key.get();
        let data = Resource::new(move || key.clone(), ask);
        let content = move || {
            Suspend::new(async move {
                let data = data.await;
                untrack(|| data.map_or_else(|trouble| trouble_notice(&trouble), show))
            })
        };
        view! { <Suspense fallback=|| waiting("Loading…")>{content}</Suspense> }
    };
    anew.into_any()
}

pub fn waiting(text: &'static str) -> AnyView {
    view! { <p class="quiet waiting" role="status">{text}</p> }.into_any()
}

pub fn trouble_notice(trouble: &Trouble) -> AnyView {
    let text = match trouble {
        Trouble::Said(reason) => reason,
        Trouble::Unreachable => {
            "Spillway is not answering, or you are no longer signed in. Open your link again. If it has stopped working, you need a new one."
        }
    };
    view! { <p class="notice bad verbatim" role="alert">{sentence(text)}</p> }.into_any()
}

/// Work that the server is asked for.
#[derive(Clone, Copy, Default)]
pub struct Task {
    pub busy: RwSignal<bool>,
    pub trouble: RwSignal<Option<Trouble>>,
}

impl Task {
    /// Does nothing while the last is still going.
    pub fn run(self, work: impl Future<Output = Answer<()>> + 'static) {
        if !self.busy.get_untracked() {
            self.busy.set(true);
            spawn_local(async move { self.end(work.await.err()) });
        }
    }

    fn end(self, trouble: Option<Trouble>) {
        update(self.busy, false);
        update(self.trouble, trouble);
    }

    pub fn notice(self) -> AnyView {
        (move || self.trouble.read().as_ref().map(trouble_notice)).into_any()
    }
}

/// Wakes nothing if the value is the same, and does nothing once the page has gone.
pub fn update<T: PartialEq + Send + Sync + 'static>(signal: RwSignal<T>, value: T) {
    signal.try_maybe_update(|held| (*held != value, *held = value));
}

/// Asks again whenever a signal that `ask` reads has changed, unless it gives None. One question is
/// out at a time, and `keep` hears only an answer that nothing has overtaken.
pub fn asking<T, F>(
    ask: impl Fn(bool) -> Option<F> + 'static,
    keep: impl Fn(Option<T>) + Copy + 'static,
) -> Task
where
    F: Future<Output = Answer<T>> + 'static,
{
    let (task, next, is_out) =
        (Task::default(), Rc::new(RefCell::new(None)), Rc::new(Cell::new(false)));
    Effect::new(move |before: Option<()>| {
        let Some(question) = ask(before.is_none()) else { return };
        next.replace(Some(question));
        if is_out.replace(true) {
            return;
        }
        task.busy.set(true);
        let (next, is_out) = (next.clone(), is_out.clone());
        spawn_local(async move {
            while let Some(question) = next.take() {
                let answer = question.await;
                if next.borrow().is_none() && !task.busy.is_disposed() {
                    task.end(answer.as_ref().err().cloned());
                    keep(answer.ok());
                }
            }
            is_out.set(false);
        });
    });
    task
}

/// The latest answer to a question that follows the page's signals; none before it or on trouble.
pub fn fetched<T: Shared, F>(ask: impl Fn() -> Option<F> + 'static) -> (RwSignal<Option<T>>, Task)
where
    F: Future<Output = Answer<T>> + 'static,
{
    let latest = RwSignal::new(None);
    (latest, asking(move |_| ask(), move |answer| update(latest, answer)))
}

/// The same, from a first answer that is at hand. Trouble leaves the last one showing.
pub fn following<T: Shared, F>(first: T, ask: impl Fn() -> F + 'static) -> (RwSignal<T>, Task)
where
    F: Future<Output = Answer<T>> + 'static,
{
    let latest = RwSignal::new(first);
    let keep =
        move |answer: Option<T>| answer.into_iter().for_each(|answer| update(latest, answer));
    (latest, asking(move |is_first| Some(ask()).filter(|_| !is_first), keep))
}

/// Follows the clock too, and `refresh`.
pub fn polled<T: Shared, F>(
    first: T,
    refresh: Trigger,
    ask: impl Fn() -> F + 'static,
) -> (RwSignal<T>, Task)
where
    F: Future<Output = Answer<T>> + 'static,
{
    let (latest, task) = following(first, move || {
        refresh.track();
        ask()
    });
    Effect::new(move || {
        // Never while one is out, or a slow answer would always be overtaken.
        let tick =
            move || _ = (task.busy.try_get_untracked() == Some(false)).then(|| refresh.notify());
        if let Ok(timer) = set_interval_with_handle(tick, POLL_INTERVAL) {
            on_cleanup(move || timer.clear());
        }
    });
    (latest, task)
}

/// What `show` makes of the latest answer, or else that it is awaited or has failed.
pub fn awaited<T: Shared>(
    (answer, task): (RwSignal<Option<T>>, Task),
    show: impl Fn(T) -> AnyView + Send + Sync + 'static,
) -> AnyView {
    let shown = move || match answer.get() {
        Some(answer) => untrack(|| show(answer)),
        None => task.trouble.read().is_none().then(|| waiting("Loading…")).into_any(),
    };
    (task.notice(), shown).into_any()
}

/// Drawn again only when that part has changed.
pub fn redrawn<T: Shared>(
    part: impl Fn() -> T + Send + Sync + 'static,
    show: impl Fn(T) -> AnyView + Send + 'static,
) -> AnyView {
    let part = Memo::new(move |_| part());
    (move || {
        let part = part.get();
        untrack(|| show(part))
    })
    .into_any()
}

#[component]
pub fn NotFound(what: &'static str) -> impl IntoView {
    crate::api::set_status(404);
    view! {
        <Title text="Not found" />
        <h1>"Not found"</h1>
        <p>{what} " " <a href="/">"See all studies"</a> "."</p>
    }
    .into_any()
}
