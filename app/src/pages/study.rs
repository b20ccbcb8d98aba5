use leptos::prelude::*;
use spillway_study::view::{RunState, StudySummary, StudyView};
use spillway_study::{Progress, Stage};

use crate::api;
use crate::components::{
    GateTable, ImplantTable, NotFound, StudyHeading, loaded, notes, polled, url_part,
};
use crate::format::{results_url, stage_words};

#[component]
pub fn StudyPage() -> impl IntoView {
    let name = url_part("name");
    loaded(Resource::new(move || name.get(), api::study), move |first| {
        let (study, connection) = polled(first, move || api::study(name.get_untracked()));
        // Only the progress bar is redrawn every second.
        let steady = Memo::new(move |_| {
            study
                .get()
                .map(|study| StudyView { summary: study.summary.without_progress(), ..study })
        });
        let progress =
            Memo::new(move |_| match study.read().as_ref().map(|study| &study.summary.run) {
                Some(RunState::Running { progress, .. }) => progress.clone(),
                _ => Progress::default(),
            });
        let page = move || match steady.get() {
            Some(study) => page(study, progress),
            None => view! { <NotFound what="No study has this name." /> }.into_any(),
        };
        (connection, page).into_any()
    })
}

fn page(study: StudyView, progress: Memo<Progress>) -> AnyView {
    let StudyView {
        summary,
        marker,
        sources,
        candidates,
        probes,
        stages,
        warnings,
        gate,
        implants,
    } = study;
    let steps = Stage::ALL.map(|stage| {
        let found = stages.iter().find(|(done, _)| *done == stage).map(|(_, found)| found.clone());
        step(stage, found, &summary.run, progress)
    });
    view! {
        <StudyHeading name=summary.name.clone() title=summary.title.clone() />
        <dl class="facts">
            <div><dt>"Model"</dt><dd>{summary.model.clone()}</dd></div>
            <div><dt>"Marker"</dt><dd><code>{format!("“{marker}”")}</code></dd></div>
            <div><dt>"Sources"</dt><dd>{sources}</dd></div>
            <div><dt>"Candidates"</dt><dd>{candidates}</dd></div>
            <div><dt>"Probes"</dt><dd>{probes}</dd></div>
        </dl>
        {next_step(&summary, progress)}
        <ol class="stages">{steps}</ol>
        {notes(warnings)}
        {gate.map(|gate| view! { <GateTable gate /> })}
        {(!implants.is_empty()).then(|| view! { <ImplantTable study=summary.name.clone() implants /> })}
    }
    .into_any()
}

fn step(stage: Stage, found: Option<String>, run: &RunState, progress: Memo<Progress>) -> AnyView {
    let (name, purpose) = stage_words(stage);
    let state = match run {
        RunState::Running { stage: at, .. } if *at == Some(stage) => "running",
        RunState::Failed { stage: at, .. } | RunState::Interrupted { stage: at }
            if *at == Some(stage) =>
        {
            "stopped"
        }
        RunState::GateFailed if stage == Stage::Select => "stopped",
        _ if found.is_some() => "done",
        _ => "waiting",
    };
    let detail = match state {
        "running" => progress_bar(progress),
        _ => view! { <p class:quiet=found.is_none()>{found.clone().unwrap_or(purpose.to_owned())}</p> }.into_any(),
    };
    view! {
        <li class=state>
            <strong>{name} <span class="unseen">{format!(", {state}")}</span></strong>
            {detail}
        </li>
    }
    .into_any()
}

fn progress_bar(progress: Memo<Progress>) -> AnyView {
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

fn next_step(study: &StudySummary, progress: Memo<Progress>) -> AnyView {
    let again =
        |tone: &str, heading: &'static str, detail: Option<String>, advice: &'static str| {
            let command = format!("spillway run '{}'", study.file.replace('\'', r"'\''"));
            view! {
                <div class=format!("notice {tone}")>
                    <p><strong>{heading}</strong></p>
                    {detail.map(|detail| view! { <p class="verbatim">{detail}</p> })}
                    <p>{advice}</p>
                    <pre>{command}</pre>
                </div>
            }
            .into_any()
        };
    match (&study.run, &study.verdict) {
        (RunState::Running { stage: None, .. }, _) => view! { <div class="notice">{progress_bar(progress)}</div> }.into_any(),
        (RunState::Running { .. }, _) => {
            view! { <p class="notice">"The study is running. This page follows it, and closing the page changes nothing."</p> }.into_any()
        }
        (RunState::Interrupted { .. }, _) => again("bad", "The run was interrupted.", None, "Finished work is kept. Carry on with:"),
        (RunState::Failed { error, .. }, _) => again("bad", "The run stopped.", Some(error.clone()), "Finished work is kept. Mend the cause, then:"),
        (RunState::GateFailed, _) => {
            again("bad", "The gate failed, so nothing was trained.", None, "Add the candidates that it asks for below. Only those will be measured:")
        }
        (RunState::Finished { .. }, None) => again("", "The run stopped where it was asked to.", None, "Carry on with:"),
        (RunState::Finished { .. }, Some(verdict)) => view! {
            <p class="notice good">
                <strong>"Verdict: " {verdict.id.label()} ". "</strong>
                <a href=results_url(&study.name)>"See the results"</a>
            </p>
        }
        .into_any(),
    }
}
