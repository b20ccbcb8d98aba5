use leptos::prelude::*;
use leptos_router::NavigateOptions;
use leptos_router::components::Redirect;
use spillway_study::Stage;
use spillway_study::plan::Family;
use spillway_study::view::{NextStep, RunState, StudyView};
use spillway_study::words::counted;

use super::runs::trouble_of;
use crate::api;
use crate::components::*;
use crate::format::{page_of, stage_words, study_url};

const MOST_FAULTS_SHOWN: usize = 8;

/// Imported results have no stages, and mentors no use for them, so both are led on to the results.
pub fn overview_page() -> AnyView {
    study_page(
        is_researcher,
        |name, is_researcher| async move {
            let has_stages = is_researcher
                && api::summary(name.clone()).await?.is_some_and(|own| !own.exploratory);
            if has_stages { api::study(name).await.map(Some) } else { Ok(None) }
        },
        |live, first| {
            let Some(first) = first else {
                let (path, options) = (
                    study_url(&live.name(), "results"),
                    NavigateOptions { replace: true, ..Default::default() },
                );
                return view! { <Redirect path options /> }.into_any();
            };
            let (study, task) = following(first, move || {
                _ = live.summary.get();
                api::study(live.name())
            });
            (task.notice(), move || page(live, study.get())).into_any()
        },
    )
}

fn page(
    live: Live,
    StudyView { facts: own, stages, next, warnings, implants }: StudyView,
) -> AnyView {
    let summary = live.summary.get();
    let steps = Stage::ALL.into_iter().filter(|stage| *stage != Stage::Judge || summary.family == Family::Fact).map(|stage| {
        let found = stages.iter().find(|(done, _)| *done == stage).map(|(_, found)| found.clone());
        let state = match &summary.run {
            Some(RunState::Running { stage: at, .. }) if *at == Some(stage) => "running",
            Some(RunState::Failed { stage: at, .. } | RunState::Interrupted { stage: at }) if *at == Some(stage) => "stopped",
            _ if stage == Stage::Select && matches!(next, NextStep::Gate(_)) => "stopped",
            _ if found.is_some() => "done",
            _ => "waiting",
        };
        let (name, purpose) = stage_words(stage);
        let detail = match state {
            "running" => progress_bar(live.progress),
            _ => view! { <p class:quiet=found.is_none()>{found.clone().unwrap_or(purpose.to_owned())}</p> }.into_any(),
        };
        view! { <li class=state><strong>{name} <span class="unseen">{format!(", {state}")}</span></strong>{detail}</li> }
    });
    let steps = steps.collect_view();
    let advice = match summary.is_busy() {
        true => notice(
            "",
            "The study has a run. This page follows it, and closing the page changes nothing.",
            actions(live.link("runs", "Watch the run", false)),
        ),
        false => {
            let link = || Some(live.link("runs", "Go to the run", true));
            let trouble = summary.run.as_ref().and_then(|run| trouble_of(live, run, link()));
            // A registered study's only next step is the run that has just gone wrong.
            let next = (trouble.is_none() || next != NextStep::Run).then(|| next_step(live, next));
            (trouble, next).into_any()
        }
    };
    view! {
        {facts(own)}
        {advice}
        <ol class="stages">{steps}</ol>
        {notes(warnings)}
        {(!implants.is_empty()).then(|| view! { <ImplantTable study=live.name() round=summary.round implants /> })}
    }
    .into_any()
}

fn next_step(live: Live, next: NextStep) -> AnyView {
    let go = |page: &str, label: &str| live.link(page, label, true);
    let beside = |page: &str, label: &str| live.link(page, label, false);
    match next {
        NextStep::Mend(faults) => {
            let listed = faults.iter().take(MOST_FAULTS_SHOWN).map(|fault| {
                view! { <li><a href=study_url(&live.name(), &page_of(fault))>{sentence(&fault.text)}</a></li> }
            });
            let more = actions((
                go("contexts?add=list", "Add contexts"),
                beside("setup", "Go to the setup"),
            ));
            notice(
                "",
                format!("Next, mend {}:", counted(faults.len(), "fault")),
                view! { <ul class="notes">{listed.collect_view()}</ul> {more} },
            )
        }
        NextStep::Measure(count) => notice(
            "",
            format!(
                "Next, measure {} in the untrained model. Look over the setup and the contexts first, if you like: nothing is frozen yet.",
                counted(count, "context")
            ),
            actions((
                go("runs", "See the quote and measure"),
                beside("setup", "Edit the setup"),
                beside("contexts", "Edit the contexts"),
            )),
        ),
        NextStep::Gate(reason) => {
            notice("bad", reason, actions(go("gate", "See what would mend it")))
        }
        NextStep::End(reason) => notice("plain", reason, actions(beside("gate", "See the gate"))),
        NextStep::Register => notice(
            "",
            "The gate is open. Next, freeze the plan.",
            actions((go("register", "Review and register"), beside("gate", "See the gate"))),
        ),
        NextStep::Run => notice(
            "",
            "The study is registered. Next, train its adapters and read them on the panel.",
            actions(go("runs", "See the quote and run")),
        ),
        NextStep::Results => {
            let verdict = live.summary.read().verdict.as_ref().map(|verdict| verdict.label.clone());
            notice(
                "good",
                format!("Verdict: {}.", verdict.unwrap_or_default()),
                actions((
                    go("results", "See the results"),
                    (live.summary.read().family == Family::Fact)
                        .then(|| beside("review?view=audit", "Audit the judge")),
                    beside("register#rounds", "Start a new round"),
                )),
            )
        }
    }
}
