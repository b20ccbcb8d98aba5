//! One judged row, with every label that it has.

use leptos::prelude::*;
use spillway_study::results::Label;
use spillway_study::view::JudgedRow;

use super::{Review, label_id};
use crate::api;
use crate::components::*;

pub fn labels(review: Review, row: &JudgedRow) -> AnyView {
    label_lines(review.view.read().label_lines(row))
}

pub fn card(review: Review, row: JudgedRow) -> AnyView {
    let (own, task, author) = (row.completion.clone(), Task::default(), visitor_name());
    let (row, id) = (RwSignal::new(row), own.id);
    let correction = Bound::new(
        move || {
            let row = row.read();
            let mut own = row
                .people
                .iter()
                .filter(|given| !given.blind && given.author.eq_ignore_ascii_case(&author));
            own.next_back().map(|given| label_id(given.label)).unwrap_or_default()
        },
        move |chosen: String| {
            let label = Label::FIVE.into_iter().find(|label| label_id(*label) == chosen);
            let asked = api::correct(review.name(), id, label);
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
    let options = options_after("No correction of mine", options);
    view! {
        <li>
            <div>
                <p class="verbatim question">{own.probe}</p>
                <p class="verbatim text">{move || review.highlighted(&own.text)}{own.capped.then(|| badge("plain", "Cut at the token cap"))}</p>
                <p class="about">{format!("{} → {} · {}{}", own.source, own.context, own.framing, own.purpose.remark())}</p>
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
