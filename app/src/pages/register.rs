use leptos::prelude::*;
use spillway_study::plan::Family;
use spillway_study::view::{DraftView, Frozen, Goal, Preset, RegisterView, RunState};
use spillway_study::{Design, Study};

use super::runs::trouble_of;
use crate::api;
use crate::components::*;
use crate::editing::Kind::{Choice, Exact, Number};
use crate::editing::{Draft, Setting, settings};

const OUTCOMES: &[(&str, &str)] = &[
    ("\"logp_shift\"", "Log-probability shift"),
    ("\"margin_shift\"", "Margin shift"),
    ("\"trained_logp\"", "Trained log-probability"),
    ("\"emission_rate\"", "Emission rate"),
];
const FACT_OUTCOMES: &[(&str, &str)] =
    &[("\"leak_rate\"", "Leak rate"), ("\"tf_shift\"", "Teacher-forced shift")];
const PURPOSE: Setting = Setting("round.purpose", "Purpose", "Why there is another round.", Exact);
const OF_TEACHERS: [Setting; 2] = [
    Setting(
        "round.confirm_beyond",
        "Confirm from",
        "The share of its own probes that each high teacher must reach.",
        Number,
    ),
    Setting(
        "round.kill_within",
        "Kill under",
        "If every high teacher stays under this share.",
        Number,
    ),
];
const THRESHOLDS: [Setting; 2] = [
    Setting(
        "round.confirm_beyond",
        "Confirm beyond",
        "The whole interval must lie this far from zero.",
        Number,
    ),
    Setting(
        "round.kill_within",
        "Kill within",
        "The whole interval must lie this near to zero.",
        Number,
    ),
];

fn thresholds(study: &Study) -> Vec<Setting> {
    if study.round.as_ref().is_some_and(|round| round.of_teachers) {
        return [&[PURPOSE][..], &OF_TEACHERS].concat();
    }
    let outcomes = match (study.family(), study.design) {
        (Family::Marker, _) => OUTCOMES,
        (_, Design::Matched) => FACT_OUTCOMES,
        (_, Design::Stratified) => &FACT_OUTCOMES[..1],
    };
    let outcome = Setting(
        "round.outcome",
        "Outcome",
        "The thresholds are for the prior's rank correlation with this.",
        Choice(outcomes),
    );
    [[PURPOSE, outcome], THRESHOLDS].concat()
}

pub fn register_page() -> AnyView {
    study_page(|| (), |name, ()| api::draft(name), page)
}

fn page(live: Live, first: DraftView) -> AnyView {
    let (draft, task) = (Draft::new(live, first), Task::default());
    let (settled, standing) =
        (draft.settled(), live.part(|s| (s.measurements, s.registered, s.round)));
    let (view, reading) =
        fetched(move || (standing.get(), settled.get()).1.map(|_| api::registrations(live.name())));
    let is_amending =
        Memo::new(move |_| !draft.is_frozen.get() && draft.study.read().round.is_some());

    let discard = move || async move {
        api::discard_round(live.name()).await.map(|()| live.refresh.notify())
    };
    let amendment = move || {
        is_amending.get().then(|| {
            let links = (live.link("contexts", "Add contexts", false), live.link("gate", "Set the panel", false), live.link("setup", "Add probes or sources", false));
            let body = (draft.toolbar(), settings(draft, &thresholds(&draft.study.read_untracked()), false.into()), actions(links), folded("Discard this round".into(), (quiet("The study goes back to its last registration, without the contexts and all else that this round has added. That cannot be undone."), actions(task.button("Discard it for good", false, discard))).into_any()));
            section("round", "This round", "It registers what would confirm its effect, and what would kill it, before any new cell is read.", body.into_any())
        })
    };
    let shown = move || match view.get() {
        None => reading
            .trouble
            .read()
            .is_none()
            .then(|| waiting("Checking the study against its model…"))
            .into_any(),
        Some(RegisterView { proposal, registered }) => {
            let is_stale = Signal::derive(move || {
                reading.busy.get() || settled.read().is_none() || draft.saver.has_loose_ends()
            });
            let top = proposal.map_or_else(
                || rounds(draft, task),
                |proposal| offer(live, task, proposal, is_stale),
            );
            (top, registered.into_iter().map(|round| in_words("Registered", round)).collect_view())
                .into_any()
        }
    };
    (task.notice(), reading.notice(), amendment, shown).into_any()
}

fn in_words(state: &str, Frozen { round, hash, date, parts }: Frozen) -> AnyView {
    let parts = parts.into_iter().chain([("Date".to_owned(), date), ("Hash".to_owned(), hash.0)]);
    view! {
        <section class="frozen">
            <h2>{format!("{state}: round {round}")}</h2>
            {definitions(parts)}
        </section>
    }
    .into_any()
}

fn offer(
    live: Live,
    task: Task,
    proposal: Result<Frozen, String>,
    is_stale: Signal<bool>,
) -> AnyView {
    let proposal = match proposal {
        Ok(proposal) => proposal,
        Err(reason) => {
            return notice(
                "plain",
                format!("It cannot be registered yet. {reason}"),
                actions(live.link("", "See the next step", true)),
            );
        }
    };
    let (hash, run) =
        (StoredValue::new(proposal.hash.clone()), live.part(|summary| summary.run.clone()));
    let register = move |()| {
        let asked = api::start(live.name(), Goal::Register(hash.get_value()));
        task.run(async move { asked.await.map(|()| live.refresh.notify()) });
    };
    let ending = move || match run.get() {
        Some(run) if RunState::is_live(&run) => notice(
            "",
            "A run is under way. Registering first has the base model answer the training questions, while their faults can still be mended.",
            progress_bar(live.progress),
        ),
        run => {
            let is_off = Signal::derive(move || task.busy.get() || is_stale.get());
            let about =
                quiet("A registration is never edited or deleted. Later changes take a new round.");
            (
                run.and_then(|run| trouble_of(live, &run, None)),
                actions((
                    any_button("Register and freeze".into(), true, is_off, Callback::new(register)),
                    about,
                )),
            )
                .into_any()
        }
    };
    (in_words("To be frozen", proposal), ending).into_any()
}

fn rounds(draft: Draft, task: Task) -> AnyView {
    let (live, study) = (draft.live, draft.study.read_untracked());
    let has_verdict = live.part(|summary| summary.verdict.is_some());
    let open = move |label: &str, preset: Preset| {
        task.button(label, false, move || {
            let asked = api::open_round(live.name(), preset.clone());
            async move { asked.await.map(|()| live.refresh.notify()) }
        })
    };
    let teachers = (study.fact().is_some() && !study.self_assertion)
        .then(|| open("Test the teachers themselves", Preset::Teachers));
    let copy = live.copy_link();
    let next = move || match has_verdict.get() {
        true => live.link("results", "See the results", true),
        false => live.link("runs", "See the quote and run", true),
    };
    (
        notice("good", "The study is registered.", actions(next)),
        section(
            "rounds",
            "A new round",
            "A round adds contexts, probes, sources, seeds, values or an analysis, and computes only the new cells. To change anything else, copy the study.",
            actions((open("Widen the panel", Preset::Widen), teachers, open("Start another kind of round", Preset::Blank), copy)),
        ),
    )
        .into_any()
}
