use leptos::prelude::*;
use leptos_meta::Title;
use leptos_router::hooks::use_navigate;
use spillway_study::view::{Origin, StudySummary, Template};

use crate::api;
use crate::components::*;
use crate::format::study_url;

const COPY: &str = "copy";
const UPLOAD: &str = "upload";
/// Each with its id in the address, its name, and what it is for.
const STARTS: [(&str, Option<Template>, &str, &str); 5] = [
    (
        "marker",
        Some(Template::MatchedMarker),
        "Marker, matched",
        "The model learns to end its answers with a sign. Among equally similar contexts, do those that already favour it pick it up more?",
    ),
    (
        "fact",
        Some(Template::MatchedFact),
        "Fact, matched",
        "The same question for an invented fact. A judge reads each answer for it.",
    ),
    (
        "stratified",
        Some(Template::StratifiedFact),
        "Fact, stratified",
        "Teachers and a panel are chosen by their prior for the fact. Who repeats it, and does a more fitting teacher keep it to itself?",
    ),
    (
        COPY,
        None,
        "Copy of a study",
        "A new draft that can change anything, and reuses all that is computed.",
    ),
    (
        UPLOAD,
        None,
        "Study file or export",
        "A study.toml with its lists, or an export as a folder or a zip archive.",
    ),
];

pub fn new_page() -> AnyView {
    let form = loaded(
        || (),
        |()| api::studies(),
        |studies| form(studies.into_iter().filter(|own| !own.exploratory).collect()),
    );
    view! { <Title text="New study" /> <h1>"New study"</h1> {form} }.into_any()
}

fn form(studies: Vec<StudySummary>) -> AnyView {
    let ((from, set_from), (of, _)) = (url_query("from"), url_query("of"));
    let chosen = RwSignal::new(
        STARTS
            .iter()
            .position(|start| from.get_untracked().as_deref() == Some(start.0))
            .unwrap_or(0),
    );
    let original = RwSignal::new(
        of.get_untracked().or(studies.first().map(|study| study.name.clone())).unwrap_or_default(),
    );
    let (title, with_candidates, task) =
        (RwSignal::new(String::new()), RwSignal::new(true), Task::default());
    let navigate = use_navigate();
    let arrive = Callback::new(move |url: String| navigate(&url, Default::default()));
    let create = move |origin: Origin| async move {
        let arrived = api::create(title.try_get_untracked().unwrap_or_default(), origin).await?;
        arrive.try_run(study_url(&arrived.name, ""));
        Ok(())
    };
    let origin = move || match STARTS[chosen.get_untracked()].1 {
        Some(template) => {
            Origin::Template { template, with_candidates: with_candidates.get_untracked() }
        }
        None => Origin::Copy(original.get_untracked()),
    };

    let has_studies = !studies.is_empty();
    let starts = STARTS.into_iter().enumerate().filter(|(_, start)| start.0 != COPY || has_studies);
    let starts = starts.map(|(index, (id, _, name, about))| {
        let choose = move |_| {
            chosen.set(index);
            set_from.set(Some(id.to_owned()));
        };
        view! {
            <label class="card">
                <input type="radio" name="start" checked=chosen.get_untracked() == index on:change=choose />
                <span><strong>{name}</strong><span class="quiet">{about}</span></span>
            </label>
        }
    });
    let originals = Vec::from_iter(studies.into_iter().map(|study| (study.name, study.title)));
    let submit = move || view! { <button type="submit" class="primary" aria-disabled=move || task.busy.get().to_string()>"Create the study"</button> };
    let ending = move || match STARTS[chosen.get()].0 {
        UPLOAD => {
            let picker = |label, is_folder| {
                file_picker(label, is_folder, task, move |id| create(Origin::Upload(id)))
            };
            (
                quiet("Leave the title blank to keep the study's own."),
                actions((picker("Choose files", false), picker("Choose a folder", true))),
            )
                .into_any()
        }
        COPY => (
            labelled(
                "Study to copy",
                select("Study to copy", originals.clone(), Bound::to(original)),
            ),
            actions(submit()),
        )
            .into_any(),
        _ => {
            let about = quiet(
                "A template runs on a laptop as it is. You can change the model and all else before anything is run.",
            );
            (
                checkbox("Include the example's candidate contexts", Bound::to(with_candidates)),
                about,
                actions(submit()),
            )
                .into_any()
        }
    };
    let submitted = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        if STARTS[chosen.get_untracked()].0 != UPLOAD {
            task.run(create(origin()));
        }
    };
    view! {
        <form class="narrow" on:submit=submitted>
            {labelled("Title", text_input("Title", "Where a sign-off spreads", Bound::to(title)))}
            <fieldset class="cards"><legend>"Start from"</legend>{starts.collect_view()}</fieldset>
            {ending}
            {move || task.busy.get().then(|| waiting("Creating the study…"))}
            {task.notice()}
        </form>
    }
    .into_any()
}
