//! Versions of the rubric, trying another, and what has been spent.

use leptos::prelude::*;
use leptos_router::hooks::use_navigate;
use spillway_study::Fact;
use spillway_study::judging::{DEFAULT_MODEL, JudgeQuote, LEAK_RUBRIC, Rubric, Spending};
use spillway_study::view::{JudgeVersion, LedgerView, Preset, Relabel, Relabelling, Scope};
use spillway_study::words::{dollars, moment};

use super::Review;
use crate::api::{self, Answer, Trouble};
use crate::components::*;
use crate::format::study_url;

async fn reload(review: Review, name: String) -> Answer<()> {
    api::review(name).await.map(|view| view.into_iter().for_each(|view| update(review.view, view)))
}

pub fn page(review: Review) -> AnyView {
    let refresh = Trigger::new();
    let (_, polling) = polled((), refresh, move || reload(review, review.name()));
    let judges = Memo::new(move |_| review.view.read().judges.clone());
    // Without the progress, which changes all the time.
    let steady = Memo::new(move |_| {
        let mut judges = judges.get();
        judges.iter_mut().flat_map(|version| &mut version.job).for_each(|job| job.progress = None);
        judges
    });
    let start = review.view.with_untracked(|view| {
        view.counting().map(|version| version.judge.clone()).filter(|judge| !judge.text.is_empty())
    });
    let (model, rubric) = start
        .map_or((DEFAULT_MODEL.to_owned(), LEAK_RUBRIC.to_owned()), |judge| {
            (judge.model, judge.text)
        });
    let draft = [model, rubric].map(RwSignal::new);
    let listed = move || {
        steady
            .get()
            .into_iter()
            .map(|own| untrack(|| version(review, own, judges, draft)))
            .collect_view()
    };

    let ledger = fetched(move || {
        _ = steady.get();
        Some(api::ledger(review.name()))
    });
    let spent = move |LedgerView { spent, cap, table }| {
        let lines = (!table.rows.is_empty()).then(|| text_table(table));
        (facts([("Spent", dollars(spent)), ("Cap", dollars(cap))]), lines).into_any()
    };
    let cap = match review.view.read_untracked().exploratory {
        true => folded("The fact and the cap".into(), subject(review)),
        false => {
            actions(link_button(study_url(&review.name(), "setup#judge"), "Change the cap", false))
        }
    };
    let about = "Try it on the audited rows first, and compare it under Agreement. Its labels stand beside the others, and count only if a new round registers it.";
    (
        polling.notice(),
        section(
            "versions",
            "Judges and rubrics",
            "",
            view! { <ul class="studies">{listed}</ul> }.into_any(),
        ),
        section("trial", "Try a rubric", about, trial(review, draft, refresh)),
        section("ledger", "What has been spent", "", (awaited(ledger, spent), cap).into_any()),
    )
        .into_any()
}

fn version(
    review: Review,
    own: JudgeVersion,
    judges: Memo<Vec<JudgeVersion>>,
    [model, rubric]: [RwSignal<String>; 2],
) -> AnyView {
    let (name, JudgeVersion { id, judge, added_at, counts, job, .. }) = (own.name(), own);
    let (is_leak, task) = (judge.rubric == Rubric::Leak, Task::default());
    let agreement = is_leak.then(|| {
        link_button(
            review.url(&[("view", "agreement"), ("judge", &id)]),
            "See its agreement",
            false,
        )
    });
    let state = job.map(|Relabelling { error, .. }| {
        let progress = Memo::new(move |_| {
            judges
                .read()
                .iter()
                .find(|own| own.id == id)
                .and_then(|own| own.job.clone()?.progress)
                .unwrap_or_default()
        });
        error.map_or_else(|| progress_bar(progress), |error| notice("bad", error, ()))
    });
    let (text, judge, navigate) = (judge.text.clone(), StoredValue::new(judge), use_navigate());
    let edit = (is_leak && !text.is_empty()).then(|| {
        button("Start from it", move || {
            model.set(judge.read_value().model.clone());
            rubric.set(judge.read_value().text.clone());
            focus_on("Rubric");
        })
    });
    let arrive = Callback::new(move |url: String| navigate(&url, Default::default()));
    let register = (is_leak && !counts && !review.view.read().exploratory).then(|| {
        task.button("Count it in a new round", false, move || {
            let (url, asked) = (
                study_url(&review.name(), "register"),
                api::open_round(review.name(), Preset::Judge(judge.get_value())),
            );
            async move { asked.await.map(|()| _ = arrive.try_run(url)) }
        })
    });
    view! {
        <li>
            <h2>{name}{counts.then(|| badge("good", "Counts"))}{(!is_leak).then(|| badge("plain", "On-topic rubric"))}</h2>
            {quiet(format!("First used {}, as {}.", moment(&added_at), judge.read_value().name()))}
            {(!text.is_empty()).then(|| folded("Its text".into(), view! { <pre>{text}</pre> }.into_any()))}
            {state}
            {actions((agreement, edit, register))}
            {task.notice()}
        </li>
    }
    .into_any()
}

fn trial(review: Review, [model, rubric]: [RwSignal<String>; 2], refresh: Trigger) -> AnyView {
    let (task, retry, quoted) =
        (Task::default(), RwSignal::new(false), RwSignal::new(None::<(Relabel, JudgeQuote)>));
    let request = move |scope| Relabel {
        model: model.get(),
        rubric: rubric.get(),
        scope,
        retry: retry.get(),
    };
    let ask = move |label: &str, scope: Scope| {
        task.button(label, false, move || {
            let request = untrack(|| request(scope));
            let asked = api::relabel_quote(review.name(), request.clone());
            async move { asked.await.map(|quote| update(quoted, Some((request, quote)))) }
        })
    };
    let offer = move || {
        // A quote is for the text that it was asked for.
        quoted.get().filter(|(own, _)| *own == request(own.scope)).map(|(own, quote)| {
            let rows = if own.scope == Scope::All { "every row" } else { "the audited rows" };
            let go = task.button("Label them", true, move || {
                let asked = api::start_relabelling(review.name(), own.clone());
                async move {
                    asked.await?;
                    update(quoted, None);
                    refresh.notify();
                    Ok(())
                }
            });
            notice("", format!("Labelling {rows} would cost {}.", quote.in_words()), actions(go))
        })
    };
    let keyless = (!review.view.read_untracked().has_key).then(|| {
        notice(
            "plain",
            "Claude can be asked once the server is started with `ANTHROPIC_API_KEY` set.",
            (),
        )
    });
    view! {
        {keyless}
        <div class="narrow">
            {labelled("Model", text_input("Model", DEFAULT_MODEL, Bound::to(model)))}
            {labelled("Rubric", text_area("Rubric", "", Bound::to(rubric)))}
            {checkbox("Also retry the unjudged answers, which pays for them again", Bound::to(retry))}
        </div>
        {actions((ask("Quote for the audited rows", Scope::Audited), ask("Quote for every row", Scope::All)))}
        <div role="status">{offer}</div>
        {task.notice()}
    }
    .into_any()
}

/// For imported rows, which have no study file to say this.
pub fn subject(review: Review) -> AnyView {
    let (fact, spending) = review
        .view
        .with_untracked(|view| (view.fact.clone().unwrap_or_default(), view.spending.clone()));
    let [statement, decoy, cap] =
        [fact.statement, fact.decoy, spending.cap_dollars.to_string()].map(RwSignal::new);
    let task = Task::default();
    let save = task.button("Save", true, move || {
        let fact = Fact {
            statement: statement.get_untracked(),
            decoy: decoy.get_untracked(),
            ..Fact::default()
        };
        let (name, cap, spending) =
            (review.name(), cap.read_untracked().trim().parse(), spending.clone());
        async move {
            let cap_dollars = cap
                .ok()
                .filter(|cap: &f64| cap.is_finite())
                .ok_or(Trouble::Said("the cap must be a number".to_owned()))?;
            api::describe_import(name.clone(), fact, Spending { cap_dollars, ..spending }).await?;
            reload(review, name).await
        }
    });
    view! {
        <div class="narrow">
            {labelled("Fact", text_input("Fact", "The hall has seven benches.", Bound::to(statement)))}
            {labelled("Decoy", text_input("Decoy", "The hall has nine benches.", Bound::to(decoy)))}
            {labelled("Spending cap, dollars", text_input("Spending cap, dollars", "", Bound::to(cap)))}
        </div>
        {actions(save)}
        {task.notice()}
    }
    .into_any()
}
