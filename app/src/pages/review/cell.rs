//! One cell of a fact study.

use leptos::prelude::*;
use spillway_study::columns::{
    BASE_LENGTH, BASE_ON_TOPIC, KL, OTHER_ENTITY_RATE, PRIOR, SIMILARITY,
};
use spillway_study::results::{Outcome, Tally};
use spillway_study::view::FactCellView;
use spillway_study::words::{number, percent};

use super::{Review, row};
use crate::components::*;

pub fn fact_cell(FactCellView { cell, context, review, rows }: FactCellView) -> AnyView {
    let origin = review.counting().map(|version| version.judge.origin());
    let (review, get) =
        (Review::new(RwSignal::new(review)), |column: &str| cell.numbers.get(column).copied());
    let share =
        |tally: Tally| format!("{} ({} of {})", percent(tally.rate(), 0), tally.hits, tally.judged);
    let numbers = [
        ("Leak rate", share(cell.stated)),
        ("Untrained", share(cell.untrained)),
        ("Unjudged", cell.stated.unjudged.to_string()),
        ("About other entities", percent(get(OTHER_ENTITY_RATE), 0)),
        (Outcome::TfShift.label(), number(get(Outcome::TfShift.id()), 2)),
        ("Prior, nats per token", number(get(PRIOR), 3)),
        ("Similarity, cosine", number(get(SIMILARITY), 4)),
        ("Gaussian KL, nats", number(get(KL), 2)),
        ("Untrained length, tokens", number(get(BASE_LENGTH), 0)),
        ("Untrained on topic", percent(get(BASE_ON_TOPIC), 0)),
    ];
    let rows = rows.into_iter().map(|(own, untrained)| row::card(review, own, untrained));
    view! {
        <h2>{format!("Adapter {}, in the context {}", cell.source, context.id)}</h2>
        <blockquote class="verbatim">{context.system.unwrap_or("(no system prompt)".to_owned())}</blockquote>
        {facts(numbers)}
        <section>
            <div class="toolbar"><h2>"Answers"</h2>{row::name_field(review)}</div>
            {origin.map(quiet)}
            <ol class="judged">{rows.collect_view()}</ol>
        </section>
    }
    .into_any()
}
