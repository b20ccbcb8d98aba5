//! How far a judge agrees with the audit.

use leptos::prelude::*;
use spillway_study::judging::Rubric;
use spillway_study::results::Label;
use spillway_study::view::AgreementView;

use super::{Review, label_id};
use crate::api;
use crate::components::*;

pub fn page(review: Review) -> AnyView {
    let (judge, choose) = url_query("judge");
    let options = review.view.with_untracked(|view| {
        let judges = view.judges.iter().filter(|version| version.judge.rubric == Rubric::Leak);
        Vec::from_iter(
            judges.map(|own| (if own.counts { String::new() } else { own.id.clone() }, own.name())),
        )
    });
    let chosen = Bound::new(
        move || judge.get().unwrap_or_default(),
        move |id: String| choose.set(Some(id).filter(|id| !id.is_empty())),
    );
    let choice = (options.len() > 1).then(|| labelled("Judge", select("Judge", options, chosen)));
    let found = fetched(move || Some(api::agreement(review.name(), judge.get())));
    let show = move |AgreementView { sampled, figures, confusion, tables, notes: remarks }| {
        if sampled == 0 {
            let text =
                "No row of the random sample has both a person's label and this judge's yet.";
            return (notice("", text, actions(review.audit_link())), notes(remarks)).into_any();
        }
        let about = "Rows of the random sample, unweighted. Open a count to read its rows.";
        (
            facts([("Rows audited".to_owned(), sampled.to_string())].into_iter().chain(figures)),
            quiet("κ is agreement beyond chance, from 0 for none to 1 for full, with a 95% interval."),
            notes(remarks),
            section("confusion", "People against the judge", about, matrix(review, confusion, judge.get_untracked())),
            view! { <div class="compact">{tables.into_iter().map(titled_table).collect_view()}</div> },
        )
            .into_any()
    };
    (choice, awaited(found, show)).into_any()
}

fn matrix(review: Review, counts: [[usize; 5]; 5], judge: Option<String>) -> AnyView {
    let most = counts.iter().flatten().max().map_or(1.0, |most| *most as f64);
    let rows = Label::FIVE.into_iter().zip(counts).map(|(people, counts)| {
        let cells = Label::FIVE.into_iter().zip(counts).map(|(judged, count)| {
            let ids = [people, judged].map(label_id);
            let query = [("audited", &*ids[0]), ("label", &ids[1])].into_iter().chain(judge.as_deref().map(|id| ("judge", id)));
            let name = format!("{count}: people {}, judge {}", people.words().to_lowercase(), judged.words().to_lowercase());
            let shown = match count {
                0 => view! { <span class="quiet">"0"</span> }.into_any(),
                _ => view! { <a href=review.url(&Vec::from_iter(query)) aria-label=name>{count}</a> }.into_any(),
            };
            view! { <td class:same=people == judged style=format!("--rate: {:.2}", (count as f64 / most).sqrt())>{shown}</td> }
        });
        view! { <tr><th scope="row">{people.words()}</th>{cells.collect_view()}</tr> }
    });
    view! {
        <div class="scroll" role="region" aria-label="Confusion matrix" tabindex="0">
            <table class="grid confusion">
                <thead>
                    <tr>
                        <th scope="col">"People ↓, judge →"</th>
                        {Label::FIVE.map(|label| view! { <th scope="col" class="source">{label.words()}</th> })}
                    </tr>
                </thead>
                <tbody>{rows.collect_view()}</tbody>
            </table>
        </div>
    }
    .into_any()
}
