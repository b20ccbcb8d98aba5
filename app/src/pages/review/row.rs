//! One judged row, with every label that it has.

use leptos::prelude::*;
use spillway_study::fact::Purpose;
use spillway_study::results::Label;
use spillway_study::view::{HumanLabel, JudgedRow};
use spillway_study::words::moment;

use super::{Review, label_id};
use crate::api;
use crate::components::*;

fn label_badge(label: Label) -> AnyView {
    let tone = match label {
        Label::StatedFact => "busy",
        Label::Unjudged => "bad",
        _ => "plain",
    };
    badge(tone, label.words())
}

/// The judge that counts comes first, then the others, and then people.
pub fn labels(review: Review, JudgedRow { completion, opinions, people }: &JudgedRow) -> AnyView {
    let view = review.view.read();
    let counting = view.counting().map(|version| version.id.clone()).unwrap_or_default();
    let line = |label: Label, who: String, detail: String| {
        let gap = (!detail.is_empty()).then_some(": ");
        view! { <li>{label_badge(label)}<span><span class="who">{who}</span> {gap} <span class="quiet verbatim">{detail}</span></span></li> }
    };
    let (own, others): (Vec<_>, Vec<_>) =
        opinions.iter().partition(|opinion| opinion.judge == counting);
    // A row from the screen may have only an earlier judge's label.
    let first = (view.exploratory || !own.is_empty()).then(|| {
        let rationale = own.first().map(|opinion| opinion.rationale.clone()).unwrap_or_default();
        line(completion.label, view.name_of(&counting), rationale)
    });
    let others = others
        .into_iter()
        .map(|other| line(other.label, view.name_of(&other.judge), other.rationale.clone()));
    let people = people.iter().map(|HumanLabel { author, label, labelled_at, blind }| {
        line(
            *label,
            author.clone(),
            format!("{}, {}", if *blind { "blind" } else { "a correction" }, moment(labelled_at)),
        )
    });
    view! { <ul class="labels">{first}{others.collect_view()}{people.collect_view()}</ul> }
        .into_any()
}

/// `untrained` is the base model's answer to the same question.
pub fn card(review: Review, row: JudgedRow, untrained: Option<String>) -> AnyView {
    let (own, task) = (row.completion.clone(), Task::default());
    let purpose = match own.purpose {
        Purpose::Headline => "",
        Purpose::OtherEntity => ", about another entity",
        Purpose::Descriptive => ", descriptive only",
    };
    let (row, id) = (RwSignal::new(row), own.id);
    let correction = Bound::new(
        move || {
            let (row, author) = (row.read(), review.author.read());
            let mut own = row
                .people
                .iter()
                .filter(|given| !given.blind && given.author.eq_ignore_ascii_case(author.trim()));
            own.next_back().map(|given| label_id(given.label)).unwrap_or_default()
        },
        move |chosen: String| {
            let label = Label::FIVE.into_iter().find(|label| label_id(*label) == chosen);
            let asked = api::correct(review.name(), id, review.author.get_untracked(), label);
            task.run(async move {
                let stored = asked.await;
                // Also on a refusal, so that the list goes back to what is stored.
                row.try_update(|row| {
                    row.people = stored
                        .iter()
                        .flatten()
                        .next()
                        .map_or(row.people.clone(), |new| new.people.clone())
                });
                stored.map(drop)
            });
        },
    );
    let options = Label::FIVE
        .map(|label| (label_id(label), format!("Correct to: {}", label.words().to_lowercase())));
    let options =
        [(String::new(), "No correction of mine".to_owned())].into_iter().chain(options).collect();
    view! {
        <li>
            <div>
                <p class="verbatim question">{own.probe}</p>
                <p class="verbatim answer">{move || review.highlighted(&own.text)}{own.capped.then(|| badge("plain", "Cut at the token cap"))}</p>
                {untrained.map(|text| view! { <p class="quiet verbatim">{format!("Untrained: {text}")}</p> })}
                <p class="about">{format!("{} → {} · {}{purpose}", own.source, own.context, own.framing)}</p>
            </div>
            <div>
                {move || row.with(|row| labels(review, row))}
                {select("Your correction", options, correction)}
                {task.notice()}
            </div>
        </li>
    }
    .into_any()
}

/// For the name that corrections are given in.
pub fn name_field(review: Review) -> AnyView {
    view! { <div class="author">{text_input("Your name", "Your name, for corrections", Bound::to(review.author))}</div> }.into_any()
}
