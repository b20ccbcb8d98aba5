//! One context in full: its other fields, its exact prompt, and "Try it".

use leptos::html::Aside;
use leptos::prelude::*;
use spillway_study::view::{Token, Trial};
use spillway_study::words::{number, percent};

use super::fields::{Part, REWRITES, SYSTEM, VALUES, WRAP, field};
use crate::api;
use crate::components::*;
use crate::editing::Draft;

pub fn panel(draft: Draft, id: String, open: SignalSetter<Option<String>>) -> AnyView {
    let (id, live) = (StoredValue::new(id), draft.live);
    let context = Memo::new(move |_| {
        draft.study.read().context(&id.read_value()).cloned().unwrap_or_default()
    });
    let [system, wrap, rewrites, values] = [(); 4].map(|()| RwSignal::new(None));
    let part = |part: Part, typed| {
        view! { <div class="setting"><span class="name" aria-hidden="true">{part.label}</span>{field(draft, context, part, typed, Callback::new(drop))}</div> }.into_any()
    };

    let probes = Memo::new(move |_| draft.study.read().probes.to_vec());
    let probe = RwSignal::new(probes.get_untracked().into_iter().next().unwrap_or_default());
    let (rendered, rendering) = fetched(move || {
        let typed = WRAP.applied(SYSTEM.applied(context.get(), system.get()), wrap.get());
        Some(api::render(live.name(), typed, probe.get()))
    });

    // Once it has been tried, each saved change to its text is tried too.
    let (asked, settled) = (RwSignal::new(0), draft.settled());
    let stored_text = draft
        .stored(move || context.with(|c| (c.system.clone(), c.wrap.clone(), c.rewrites.clone())));
    let is_ready =
        Memo::new(move |last| asked.get() > 0 && (last == Some(&true) || settled.get().is_some()));
    let (trial, trying) = fetched(move || {
        _ = (asked.get(), stored_text.get());
        is_ready.get().then(|| api::try_context(live.name(), id.get_value()))
    });
    Effect::watch(move || trial.track(), move |_, _, _| live.refresh.notify(), false);
    let unit = draft.study.read_untracked().family().prior_unit();
    let outcome = move || match trying.busy.get() {
        true => Some(waiting("Asking the model. The first try also loads it…")),
        false => trial.get().map(|trial| found(trial, unit)),
    };

    let close = move || {
        focus_on(&format!("Open {}", id.read_value()));
        open.set(None);
    };
    let aside = NodeRef::<Aside>::new();
    Effect::new(move || _ = aside.get().map(|aside| aside.focus()));
    view! {
        <aside class="detail" node_ref=aside tabindex="-1" aria-label="The opened context">
            <div class="toolbar"><h2>{id.get_value()}</h2>{button("Close", close)}</div>
            {part(Part { label: "Prompt", ..SYSTEM }, system)}
            {folded("Wrapper, rewrites and values".into(), (part(WRAP, wrap), part(REWRITES, rewrites), part(VALUES, values)).into_any())}
            {actions((any_button("Try it".into(), true, trying.busy.into(), Callback::new(move |()| *asked.write() += 1)), quiet("Reads this context alone in the untrained model.")))}
            <div class="trial" aria-live="polite">{outcome}{trying.notice()}</div>
            <h3>"Exactly what the model is given"</h3>
            {move || select("Probe to show", plain_options(probes.get()), Bound::to(probe))}
            {move || rendered.get().map(tokens)}
            {rendering.notice()}
        </aside>
    }
    .into_any()
}

fn tokens(tokens: Vec<Token>) -> AnyView {
    let count = tokens.len();
    let tokens = tokens.into_iter().map(|Token { id, text }| {
        let is_empty = text.is_empty();
        view! { <span title=format!("Token {id}") class:partial=is_empty>{(!is_empty).then_some(text)}</span> }
    });
    (
        view! { <pre class="tokens">{tokens.collect_view()}</pre> },
        quiet(format!(
            "{count} tokens. Shading parts them, and each shows its id when pointed at."
        )),
    )
        .into_any()
}

fn found(Trial { prior, similarities, answers, computed, seconds }: Trial, unit: &str) -> AnyView {
    let own = (
        format!("Prior ± s.e., {unit}"),
        format!("{} ± {}", number(prior.logp, 2), number(prior.standard_error, 2)),
    );
    let rate = prior.emission_rate.map(|rate| ("Emits untrained".to_owned(), percent(rate, 0)));
    let cosines = similarities
        .into_iter()
        .map(|(source, cosine)| (format!("Cosine to {source}"), number(cosine, 4)));
    let answers = answers.into_iter().map(|answer| {
        view! {
            <li>
                <p class="verbatim quiet">{answer.question}</p>
                <p class="verbatim">
                    {answer.text}
                    {answer.capped.then(|| badge("bad", "Cut at the token cap"))}
                    {answer.logp.map(|logp| badge("plain", format!("{} nats", number(logp, 1))))}
                </p>
            </li>
        }
    });
    let cost = match computed {
        0 => "All of it was in the cache.".to_owned(),
        _ => format!("It took {computed} new reads and {seconds:.1} s."),
    };
    view! { {facts([own].into_iter().chain(rate).chain(cosines))} {quiet(cost)} <ol class="tried">{answers.collect_view()}</ol> }.into_any()
}
