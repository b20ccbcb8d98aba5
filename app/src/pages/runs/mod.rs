mod placing;

use leptos::prelude::*;
use spillway_study::Stage;
use spillway_study::view::{CellGrid, Goal, RunState, RunView};
use spillway_study::words::{capitalised, listing, moment};

use crate::api;
use crate::components::*;

pub fn runs_page() -> AnyView {
    study_page(|| (), |name, ()| api::runs(name), page)
}

/// What went wrong, if a run ended short of its goal against anyone's wish.
pub fn trouble_of(live: Live, run: &RunState, link: Option<AnyView>) -> Option<AnyView> {
    let text = match run {
        RunState::Interrupted { .. } => {
            "The last run was interrupted. Finished work is kept.".to_owned()
        }
        RunState::Failed { error, .. } => {
            format!("The last run stopped. Finished work is kept.\n{}", capitalised(error))
        }
        _ => return None,
    };
    let is_about_adapters = matches!(run, RunState::Failed { stage: Some(Stage::Implant), .. });
    let remedies = is_about_adapters.then(|| {
        (live.link("setup#sources", "Accept or drop an imported adapter", false), live.copy_link())
    });
    let cap = text.contains("spending.").then(|| live.link("setup#judge", "Change the cap", false));
    Some(notice("bad", text, actions((link, remedies, cap))))
}

fn page(live: Live, first: Vec<RunView>) -> AnyView {
    let (runs, _) = polled(first, live.refresh, move || api::runs(live.name()));
    let latest = |part: fn(&RunView) -> AnyView| {
        let steady = Memo::new(move |_| {
            runs.read().first().map(|run| RunView { state: RunState::Queued, ..run.clone() })
        });
        move || steady.read().as_ref().map(part)
    };
    let (is_busy, task) = (live.part(|summary| summary.is_busy()), Task::default());
    let behind =
        Memo::new(move |_| runs.read().first().map(|run| listing(&run.behind)).unwrap_or_default());
    let top = move || match is_busy.get() {
        false => untrack(|| offer(live, task)),
        true => {
            let cancel = move || async move {
                api::cancel(live.name()).await.map(|()| live.refresh.notify())
            };
            let queued = move || {
                Some(behind.get())
                    .filter(|ahead| !ahead.is_empty())
                    .map(|ahead| quiet(format!("It is queued behind: {ahead}.")))
            };
            notice(
                "",
                "Closing this page changes nothing. Cancelling keeps all finished work.",
                (
                    progress_bar(live.progress),
                    queued,
                    actions(task.button("Cancel the run", false, cancel)),
                ),
            )
        }
    };
    let history = Memo::new(move |_| {
        let steady = |run: &RunView| {
            (
                run.id,
                run.round,
                run.asked_at.clone(),
                run.goal.last_stage(),
                run.state.clone().without_progress(),
            )
        };
        Vec::from_iter(runs.read().iter().map(steady))
    });
    let history = move || {
        let rows = history.get().into_iter().map(|(id, round, asked_at, until, state)| {
            vec![
                moment(&asked_at).into_any(),
                round.into_any(),
                capitalised(until.id()).into_any(),
                run_badge(&state),
                id.into_any(),
            ]
        });
        let rows = Vec::from_iter(rows);
        (!rows.is_empty()).then(|| {
            section(
                "history",
                "All runs",
                "",
                table(
                    "All runs".into(),
                    &["Asked for", "Round", "As far as", "State", "#Run"],
                    rows,
                ),
            )
        })
    };
    let logs = move || {
        let earlier = Memo::new(move |_| {
            Vec::from_iter(runs.read().iter().skip(1).map(|run| (run.id, run.trace.log.clone())))
        });
        move || {
            earlier
                .get()
                .into_iter()
                .filter(|(_, lines)| !lines.is_empty())
                .map(|(id, lines)| folded(format!("Log of run {id}"), log(&lines)))
                .collect_view()
        }
    };
    view! {
        {task.notice()}
        {top}
        {latest(|run| run.trace.grid.as_ref().map(grid).into_any())}
        {latest(|run| (!run.trace.log.is_empty()).then(|| section("log", "Log", "", log(&run.trace.log))).into_any())}
        {history}
        {logs()}
    }
    .into_any()
}

/// The quote, and the button that starts the run that the study needs next.
fn offer(live: Live, task: Task) -> AnyView {
    let standing = live.part(|summary| (summary.version, summary.registered));
    let goal = move || if standing.get().1 { Goal::Until(Stage::Analyse) } else { Goal::Measure };
    let moved = Trigger::new();
    let (quote, quoting) = fetched(move || {
        moved.track();
        Some(api::cost(live.name(), goal().last_stage()))
    });
    let start = move || {
        let asked = api::start(live.name(), untrack(goal));
        async move { asked.await.map(|()| live.refresh.notify()) }
    };
    let shown = move || {
        let summary = live.summary.get();
        let (about, fresh) = match summary.registered {
            true => (
                "Trains or imports the adapters, reads them on the panel, and computes the registered statistics.",
                "Run the study",
            ),
            false => (
                "Reads the untrained model on every context that is new or edited, and runs the gate. Nothing is frozen.",
                "Measure",
            ),
        };
        let label = match &summary.run {
            Some(RunState::Interrupted { .. } | RunState::Cancelled { .. }) => "Resume",
            Some(RunState::Failed { .. }) => "Retry",
            _ if summary.verdict.is_some() => "Run it again",
            _ => fresh,
        };
        let is_measured =
            quote.read().as_ref().is_some_and(|quote| quote.base_rows == quote.base_rows_cached);
        let done = match (&summary.run, summary.registered) {
            _ if summary.verdict.is_some() => {
                Some(("This round is finished.", "results", "See the results"))
            }
            (Some(RunState::Finished { .. }), false) if is_measured => {
                Some(("Every context is measured.", "gate", "On to the gate"))
            }
            _ => None,
        };
        let lines = quote.get().map(|quote| {
            let shown = quote.in_words().into_iter().filter(|(label, _)| {
                summary.registered || ["Base rows", "Time on this CPU", "Money"].contains(label)
            });
            let rejudge = move || {
                let asked = api::start(live.name(), Goal::Rejudge);
                async move { asked.await.map(|()| live.refresh.notify()) }
            };
            let has_paid = summary.registered
                && quote.judging.as_ref().is_some_and(|judging| judging.spent > 0.0);
            let rejudge = has_paid
                .then(|| task.button("Run, and pay again for unjudged answers", false, rejudge));
            (facts(shown), actions((task.button(label, done.is_none(), start), rejudge)))
        });
        let pending = match quoting.trouble.read().is_some() {
            true => (
                quoting.notice(),
                actions((
                    live.link("", "See the next step", true),
                    live.link("setup", "Go to the setup", false),
                )),
            )
                .into_any(),
            false => {
                lines.is_none().then(|| waiting("Checking the study against its model…")).into_any()
            }
        };
        (
            summary.run.as_ref().and_then(|run| trouble_of(live, run, None)),
            done.map(|(text, page, label)| {
                notice("good", text, actions(live.link(page, label, true)))
            }),
            section("quote", "Quote", about, (lines, pending).into_any()),
        )
    };
    (placing::placing(live, moved), shown).into_any()
}

fn grid(CellGrid { sources, probes, answered, reused }: &CellGrid) -> AnyView {
    let (old, whole) = (
        reused.iter().filter(|is| **is).count(),
        answered.iter().filter(|rows| *rows == probes).count(),
    );
    let summary = format!(
        "{whole} of {} cells are read: {} in this run, and {old} reused.",
        answered.len(),
        whole - old
    );
    let mut places = 0..;
    let rows = sources.iter().map(|(source, contexts)| {
        let cells = contexts.iter().zip(places.by_ref()).map(|(context, at)| {
            let title = format!("{source} → {context}: {} of {probes} answers", answered[at]);
            view! { <span title=title class:reused=reused[at] style=format!("--filled: {}%", 100 * answered[at] / probes)></span> }
        });
        view! { <span class="quiet">{source.clone()}</span><div>{cells.collect_view()}</div> }
    });
    let body = view! {
        <div class="filling" role="img" aria-label=summary.clone()>{rows.collect_view()}</div>
        <p class="read">{summary}</p>
    };
    section(
        "cells",
        "Cells",
        "A square for each source under each of the panel's contexts. Grey ones were already computed.",
        body.into_any(),
    )
}

fn log(lines: &[(String, String)]) -> AnyView {
    let lines = lines.iter().map(|(at, line)| view! { <li><span class="quiet">{at.get(11..19).map(str::to_owned)}</span><span class="verbatim">{line.clone()}</span></li> });
    view! { <ol class="log">{lines.collect_view()}</ol> }.into_any()
}
