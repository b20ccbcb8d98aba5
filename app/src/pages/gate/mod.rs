mod bands;
mod teachers;

use leptos::prelude::*;
use spillway_study::Design;
use spillway_study::results::{GateRecord, GateStatus};
use spillway_study::view::{DraftView, GateView};
use spillway_study::words::counted;

use super::setup::PROCEDURES;
use crate::api;
use crate::components::*;
use crate::editing::Kind::{Choice, Flag, Number, Pair, Text};
use crate::editing::{Draft, Setting, setting, settings};

const CHOSEN: &str = "The chosen context";
const SIZE: Setting =
    Setting("gate.size", "Panel size", "Contexts to read each adapter on.", Number);
const FILL: Setting = Setting(
    "gate.fill",
    "Contexts in a window",
    "The least. Blank is a quarter of the panel.",
    Number,
);
const BARS: [Setting; 2] = [
    Setting(
        "gate.min_spread",
        "Spread of priors",
        "The least, from the 10th to the 90th percentile in a window.",
        Number,
    ),
    Setting(
        "gate.max_correlation",
        "Correlation",
        "The most |r| of similarity and prior in a window.",
        Number,
    ),
];
const WIDTH: Setting = Setting("gate.window_width", "Window width", "In cosine.", Number);
const PROCEDURE: Setting = Setting("gate.procedure", "Procedure", "", Choice(PROCEDURES));
const CUT_OFFS: Setting = Setting(
    "gate.cut_offs",
    "Cut-offs",
    "The priors above which the middle and the high stratum begin. Blank is the quartiles. The teachers' bars move with them.",
    Pair,
);
const SCREEN: Setting =
    Setting("gate.screen_probes", "Probes to screen on", "From each headline framing.", Number);
const WAYS_OUT: [Setting; 2] = [
    Setting(
        "gate.descope",
        "Descope",
        "Go on with only the windows that pass. The verdict will say so.",
        Flag,
    ),
    Setting(
        "gate.drop",
        "Reason to drop the study",
        "With one, the study ends here. Clear it to go on.",
        Text,
    ),
];

pub fn gate_page() -> AnyView {
    let (teacher, _) = url_query("teacher");
    study_page(
        move || teacher.get(),
        |name, teacher| async move {
            Ok((api::draft(name.clone()).await?, api::gate(name, teacher).await?))
        },
        page,
    )
}

fn page(live: Live, (first, gate): (DraftView, GateView)) -> AnyView {
    let (is_matched, is_fact) =
        (first.study.design == Design::Matched, first.study.fact().is_some());
    let (draft, gate) = (Draft::new(live, first), RwSignal::new(gate));
    let (settled, measurements) = (draft.settled(), live.part(|summary| summary.measurements));
    let task = asking(
        move |is_first| {
            (measurements.get(), settled.get()).1.filter(|_| !is_first).map(|_| {
                api::gate(
                    live.name(),
                    gate.read_untracked()
                        .record
                        .as_ref()
                        .and_then(|shown| shown.sources.first().cloned()),
                )
            })
        },
        move |answer| answer.into_iter().for_each(|answer| update(gate, answer)),
    );
    let part = |part: fn(&GateView) -> AnyView| move || gate.with(part);

    let (chosen, choose) = url_query("context");
    let pick = Callback::new(move |id: String| choose.set(Some(id)));
    let (has_figure, gallery) =
        (Memo::new(move |_| gate.read().figure.is_some()), Gallery::new(pick));
    let shown =
        Memo::new(move |last| gate.read().figure.clone().or(last.cloned()).unwrap_or_default());
    let scatter = move || has_figure.get().then(|| untrack(|| gallery.figure(shown.into())));

    let [is_frozen, is_fixed] = [draft.is_frozen, draft.is_fixed].map(Signal::<bool>::from);
    let fill = Signal::derive(move || {
        draft.study.with(|study| study.gate.for_family(study.family()).fill().to_string())
    });
    let edges = Signal::derive(move || {
        gate.read()
            .stratified
            .as_ref()
            .map(|own| format!("{:.3}, {:.3}", own.edges[0], own.edges[1]))
            .unwrap_or_default()
    });
    let screen = is_fact.then(|| settings(draft, &[SCREEN], is_fixed));
    let constants = match is_matched {
        true => view! {
            <div class="settings">
                {[(SIZE, is_frozen), (WIDTH, is_fixed)].map(|(own, is_locked)| setting(draft, own, is_locked, RwSignal::new(None), "".into()))}
                {setting(draft, FILL, is_frozen, RwSignal::new(None), fill)}
                {BARS.map(|own| setting(draft, own, is_frozen, RwSignal::new(None), "".into()))}
                {setting(draft, PROCEDURE, is_fixed, RwSignal::new(None), "".into())}
            </div>
        }
        .into_any(),
        false => view! {
            <div class="settings">
                {setting(draft, SIZE, is_frozen, RwSignal::new(None), "".into())}
                {setting(draft, CUT_OFFS, is_fixed, RwSignal::new(None), edges)}
                {setting(draft, PROCEDURE, is_fixed, RwSignal::new(None), "".into())}
            </div>
        }
        .into_any(),
    };
    let ways_out = (
        actions((
            live.link("contexts?add=grid", "Expand with a grid", false),
            live.link("contexts?add=list", "Expand with a list", false),
        )),
        settings(draft, &WAYS_OUT[usize::from(!is_matched)..], is_frozen),
    );
    view! {
        {draft.standing()}
        {task.notice()}
        <div class="outcome" role="status" aria-busy=move || task.busy.get().to_string()>{move || gate.with(|gate| outcome(draft, gate))}</div>
        {move || gate.with(|gate| teachers::choice(live, gate))}
        {part(bands::cards)}
        {move || gate.read().stratified.as_ref().map(teachers::branches)}
        <div class="beside">
            <div>{scatter}{move || chosen.get().map(|id| untrack(|| placement(draft, gate, id)))}</div>
            <section id="constants">
                <div class="toolbar"><h2>"Constants"</h2>{draft.toolbar()}</div>
                {constants}
                {screen}
            </section>
        </div>
        {move || gate.read().record.as_ref().map(|record| panel(draft, record, choose))}
        {move || gate.read().stratified.as_ref().map(|own| teachers::ranked(draft, own, choose))}
        {move || gate.read().screen.as_ref().map(|screen| teachers::screen(live, screen))}
        {section("ways-out", "If it does not pass", "Expand first: add the kinds of candidate that the failed checks ask for. Only those are measured.", ways_out.into_any())}
        {part(|gate| gate.attempts.clone().map(|attempts| section("attempts", "Attempts", "", text_table(attempts))).into_any())}
    }
    .into_any()
}

fn outcome(draft: Draft, gate: &GateView) -> AnyView {
    let (live, count) = (draft.live, counted(gate.unmeasured, "context"));
    let is_busy = live.summary.read().is_busy();
    let has_candidates = draft.study.read().candidates().next().is_some();
    let measure = (gate.unmeasured > 0 && has_candidates).then(|| match is_busy {
        true => notice(
            "",
            format!("A run is under way. Until it has measured them, the gate leaves out {count}."),
            progress_bar(live.progress),
        ),
        false => notice(
            "",
            format!("The gate leaves out {count}, new or edited and not yet measured."),
            actions(live.link("runs", "See the quote and measure", true)),
        ),
    });
    let verdict = match (&gate.outcome, &gate.obstacle) {
        (Some((summary, is_open)), _) => {
            let can_register = *is_open && gate.unmeasured == 0 && !draft.is_frozen.get();
            let tone = match (gate.record.as_ref().map(|record| record.status), is_open) {
                (Some(GateStatus::Descoped | GateStatus::Dropped), _) => "plain",
                (_, true) => "good",
                (_, false) => "bad",
            };
            notice(
                tone,
                summary.clone(),
                can_register.then(|| actions(live.link("register", "Review and register", true))),
            )
        }
        (.., obstacle) => notice(
            "plain",
            obstacle.clone().unwrap_or_default(),
            (!has_candidates)
                .then(|| actions(live.link("contexts?add=list", "Add contexts", true))),
        ),
    };
    (verdict, measure).into_any()
}

/// The chosen context, with the buttons that pin or exclude it.
fn placement(draft: Draft, gate: RwSignal<GateView>, id: String) -> AnyView {
    let id = StoredValue::new(id);
    let context = Memo::new(move |_| draft.study.read().context(&id.read_value()).cloned());
    let place = move |label: &str, pin: bool, exclude: bool| {
        let is_off = Signal::derive(move || {
            draft.is_frozen.get()
                || draft.study.read().is_source(&id.read_value())
                || context.read().as_ref().is_none_or(|c| (c.pin, c.exclude) == (pin, exclude))
        });
        let set = move |()| {
            draft.change(|study| {
                study
                    .contexts
                    .iter_mut()
                    .filter(|c| c.id == *id.read_value())
                    .for_each(|c| (c.pin, c.exclude) = (pin, exclude))
            })
        };
        any_button(label.to_owned(), false, is_off, Callback::new(set))
    };
    let standing = move || match (
        context.get(),
        gate.with(|gate| {
            let panel = gate
                .record
                .as_ref()
                .map(|own| &own.panel)
                .or(gate.stratified.as_ref().map(|own| &own.panel));
            panel.is_some_and(|panel| panel.contains(&id.read_value()))
        }),
    ) {
        (None, _) => "There is no such context",
        _ if draft.study.read().is_source(&id.read_value()) => "Teaches",
        (Some(context), _) if context.exclude => "Excluded",
        (Some(context), _) if context.pin => "Pinned",
        (_, true) => "On the panel",
        (_, false) => "Not chosen",
    };
    let buttons = (
        place("Pin", true, false),
        place("Exclude", false, true),
        place("Leave to the gate", false, false),
        draft.live.link(&format!("contexts?context={}", id.read_value()), "Open", false),
    );
    // The list that it was chosen from may lie far below.
    Effect::new(|| focus_on(CHOSEN));
    view! {
        <div class="notice placement" role="group" aria-label=CHOSEN tabindex="-1">
            <h2>{id.get_value()}{move || badge("plain", standing())}</h2>
            <p class="verbatim">{move || context.get().and_then(|context| context.system)}</p>
            {actions(buttons)}
            {move || gate.read().stratified.as_ref().map(|own| teachers::roles(draft, own, id.get_value()))}
        </div>
    }
    .into_any()
}

fn panel(draft: Draft, record: &GateRecord, choose: SignalSetter<Option<String>>) -> AnyView {
    let chips = record.panel.iter().map(|id| {
        let marks = [
            (record.pinned.contains(id), " · pinned"),
            (!record.inherited.is_empty() && !record.inherited.contains(id), " · new"),
        ];
        let (label, id) = (
            id.clone() + marks.into_iter().find(|(is, _)| *is).map_or("", |(_, mark)| mark),
            id.clone(),
        );
        button(label, move || choose.set(Some(id.clone())))
    });
    let body = view! { <div class="chips">{chips.collect_view()}</div> {actions(draft.live.link("contexts?show=candidates&order=prior", "Pin or exclude in bulk", false))} };
    section(
        "chosen",
        "On the panel",
        "Choose a context here, or any point in the figure, to pin or exclude it.",
        body.into_any(),
    )
}
