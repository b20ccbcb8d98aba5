//! One answer, with the untrained model's beside it, and its reads or labels.

use leptos::prelude::*;
use spillway_study::results::Label;
use spillway_study::view::{AnswerView, LabelLine};

use super::{badge, text_table};
use crate::format::study_url;

/// Every second piece is marked.
pub fn marked(pieces: Vec<String>) -> AnyView {
    let is_empty = pieces.iter().all(|piece| piece.trim().is_empty());
    let piece = |(index, piece): (usize, String)| match index % 2 {
        0 => (!piece.is_empty()).then_some(piece).into_any(),
        _ => view! { <mark>{(!piece.is_empty()).then_some(piece)}</mark> }.into_any(),
    };
    let empty = is_empty.then(|| view! { <em class="quiet">"The answer is empty."</em> });
    (pieces.into_iter().enumerate().map(piece).collect_view(), empty).into_any()
}

pub fn label_lines(lines: Vec<LabelLine>) -> AnyView {
    let line = |LabelLine { label, who, detail }| {
        let tone = match label {
            Label::StatedFact => "busy",
            Label::Unjudged => "bad",
            _ => "plain",
        };
        let detail = (!detail.is_empty())
            .then(|| view! { <span class="quiet verbatim">{format!(": {detail}")}</span> });
        view! { <li>{badge(tone, label.words())}<span><span class="who">{who}</span>{detail}</span></li> }
    };
    (!lines.is_empty())
        .then(|| view! { <ul class="labels">{lines.into_iter().map(line).collect_view()}</ul> })
        .into_any()
}

/// Its question leads to its own page, unless `study` is empty.
pub fn answer(study: &str, shown: AnswerView, with_cell: bool) -> AnyView {
    let AnswerView { place, question, text, base, is_marker, flags, about, reads, labels, .. } =
        shown;
    let question = if question.is_empty() { "(no question)".to_owned() } else { question };
    let question = match study {
        "" => question.into_any(),
        _ => view! { <a href=study_url(study, &place.link())>{question}</a> }.into_any(),
    };
    let side = |who: &'static str, pieces, flags: Vec<String>| {
        let flags = flags.into_iter().map(|flag| badge("bad", flag)).collect_view();
        view! { <div><p class="speaker">{who}</p><p class="verbatim">{marked(pieces)}{flags}</p></div> }
    };
    let who =
        if place.source == spillway_study::results::UNTRAINED { "Untrained" } else { "Trained" };
    let (own, base) = (
        (!text.is_empty()).then(|| side(who, text, flags)),
        base.map(|base| side("Untrained", base, Vec::new())),
    );
    let about = [with_cell.then(|| format!("{} → {}", place.source, place.context)), Some(about)];
    let about =
        Vec::from_iter(about.into_iter().flatten().filter(|part| !part.is_empty())).join(" · ");
    view! {
        <div class="answer" class:slotted=is_marker>
            <div>
                <p class="verbatim question">{question}</p>
                <div class="sides">{own}{base}</div>
                {(!about.is_empty()).then(|| view! { <p class="about">{about}</p> })}
            </div>
            <div>{reads.map(text_table)}{label_lines(labels)}</div>
        </div>
    }
    .into_any()
}

pub fn answer_list(study: &str, answers: Vec<AnswerView>, with_cells: bool) -> AnyView {
    let each =
        answers.into_iter().map(|shown| view! { <li>{answer(study, shown, with_cells)}</li> });
    view! { <ol class="answers">{each.collect_view()}</ol> }.into_any()
}
