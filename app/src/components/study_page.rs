//! The frame that all of a study's pages share.

use leptos::prelude::*;
use leptos_meta::Title;
use leptos_router::components::A;
use serde::{Serialize, de::DeserializeOwned};
use spillway_study::Progress;
use spillway_study::plan::Family;
use spillway_study::view::{Lens, RunState, StudySummary};

use super::{
    NotFound, Shared, badge, is_researcher, link_button, loaded, polled, run_badge, url_part,
    url_query,
};
use crate::api::{self, Answer};
use crate::format::study_url;

/// Each with whether it only reads results, so that mentors and imported results have it too.
const TABS: [(&str, &str, bool); 12] = [
    ("", "Study", false),
    ("setup", "Setup", false),
    ("contexts", "Contexts", false),
    ("gate", "Gate", false),
    ("register", "Register", false),
    ("runs", "Runs", false),
    ("review", "Judge review", true),
    ("results", "Results", true),
    ("explore", "Explore", true),
    ("answers", "Answers", true),
    ("reports", "Reports", true),
    ("files", "Files", false),
];

const BY_ROUND: [&str; 3] = ["results", "explore", "answers"];

/// How the study stands, kept up to date while its page is open.
#[derive(Clone, Copy)]
pub struct Live {
    name: StoredValue<String>,
    /// Without the progress, which changes all the time.
    pub summary: Memo<StudySummary>,
    pub progress: Memo<Progress>,
    pub refresh: Trigger,
}

impl Live {
    pub fn name(self) -> String {
        self.name.get_value()
    }

    /// A part of the summary, which wakes its readers only when that part changes.
    pub fn part<T: Shared>(self, part: fn(&StudySummary) -> T) -> Memo<T> {
        Memo::new(move |_| self.summary.with(part))
    }

    /// What to do while there are no results.
    pub fn without_results(self) -> AnyView {
        let next = is_researcher().then(|| self.link("", "See the next step", true));
        super::notice(
            "",
            "No results yet. They appear here once a round has been analysed.",
            super::actions(next),
        )
    }

    pub fn copy_link(self) -> AnyView {
        link_button(format!("/new?from=copy&of={}", self.name()), "Copy the study", false)
    }

    pub fn link(self, page: &str, label: impl Into<String>, is_primary: bool) -> AnyView {
        link_button(study_url(&self.name(), page), label, is_primary)
    }
}

/// `ask` is given the study's name, and may read the page's address.
pub fn study_page<T, K, F>(
    key: impl Fn() -> K + Send + Sync + 'static,
    ask: fn(String, K) -> F,
    show: fn(Live, T) -> AnyView,
) -> AnyView
where
    T: Shared + Serialize + DeserializeOwned,
    K: Shared,
    F: Future<Output = Answer<T>> + Send + 'static,
{
    let name = url_part("name");
    let both = move |(name, key): (String, K)| async move {
        let Some(summary) = api::summary(name.clone()).await? else { return Ok(None) };
        Ok(Some((summary, ask(name, key).await)))
    };
    loaded(
        move || (name.get(), key()),
        both,
        move |data| match data {
            None => view! { <NotFound what="No study has this name." /> }.into_any(),
            Some((summary, own)) => {
                let (live, heading) = frame(summary);
                (
                    heading,
                    own.map_or_else(
                        |trouble| super::trouble_notice(&trouble),
                        |own| show(live, own),
                    ),
                )
                    .into_any()
            }
        },
    )
}

fn frame(first: StudySummary) -> (Live, AnyView) {
    let (name, refresh) = (StoredValue::new(first.name.clone()), Trigger::new());
    let (latest, polling) = polled(first, refresh, move || {
        let asked = api::summary(name.get_value());
        async { asked.await?.ok_or(api::Trouble::Unreachable) }
    });
    let summary = Memo::new(move |_| latest.get().without_progress());
    let progress = Memo::new(move |_| match &latest.read().run {
        Some(RunState::Running { progress, .. }) => progress.clone(),
        _ => Progress::busy("Waiting for its turn"),
    });
    let live = Live { name, summary, progress, refresh };
    let title = live.part(|summary| summary.title.clone());
    let StudySummary { family, exploratory, .. } = summary.get_untracked();
    let has_tab = |&(page, _, only_reads): &(&str, &str, bool)| match page {
        "review" => family == Family::Fact,
        "files" => is_researcher(),
        _ => only_reads || is_researcher() && !exploratory,
    };
    // An earlier round stays in view from tab to tab.
    let (asked, _) = url_query("round");
    let earlier = move || asked.get()?.parse().ok().filter(|own| *own < summary.read().round);
    let tabs = TABS.into_iter().filter(has_tab).map(|(page, label, _)| {
        let round = move || earlier().filter(|_| BY_ROUND.contains(&page));
        let url = move || study_url(&name.get_value(), &Lens::of_round(round()).at(page));
        view! { <A href=url exact=page.is_empty()>{label}</A> }
    });
    let badges = move || match earlier() {
        Some(round) => badge("bad", format!("Round {round} of {}", summary.read().round)),
        None => summary.with(standing),
    };
    let heading = view! {
        <Title text=move || title.get() />
        <div class="heading">
            <h1>{move || title.get()}</h1>
            <p>{badges}</p>
        </div>
        <nav class="tabs" aria-label="Pages of this study">{tabs.collect_view()}</nav>
        {polling.notice()}
    };
    (live, heading.into_any())
}

/// Badges for the round, and for a run that is not simply over.
pub fn standing(summary: &StudySummary) -> AnyView {
    if summary.exploratory {
        return badge("bad", "Exploratory");
    }
    let state = match (summary.dropped, summary.registered) {
        (true, _) => "Dropped",
        (_, true) => "Registered",
        _ => "Draft",
    };
    let round = if summary.round > 1 {
        format!("Round {}: {}", summary.round, state.to_lowercase())
    } else {
        state.to_owned()
    };
    let run = summary.run.as_ref().filter(|run| !matches!(run, RunState::Finished { .. }));
    (badge("plain", round), run.map(run_badge)).into_any()
}
