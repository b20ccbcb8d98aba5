//! Leak rates three ways, and whether the verdict moves with them.

use leptos::prelude::*;
use spillway_study::results::Tally;
use spillway_study::view::{MovesView, Rates, RatesView};
use spillway_study::words::{MISSING, counted, percent};

use super::Review;
use crate::api;
use crate::components::*;

const CELLS_SHOWN: usize = 100;

fn corrected(rates: &Rates) -> String {
    rates.corrected.map_or(MISSING.to_owned(), |(rate, [low, high])| {
        format!("{} [{}, {}]", percent(rate, 1), percent(low, 1), percent(high, 1))
    })
}

pub fn page(review: Review) -> AnyView {
    let show = move |found: RatesView| match found.pooled.judged == Tally::default() {
        true => notice("", "No trained model's answers have been judged yet.", ()),
        false => (
            pooled(review, &found),
            (!review.view.read().exploratory).then(|| verdicts(review)),
            cells(review, found.cells),
        )
            .into_any(),
    };
    awaited(fetched(move || Some(api::rates(review.name()))), show)
}

fn pooled(review: Review, found: &RatesView) -> AnyView {
    let Rates { judged, with_corrections, .. } = found.pooled;
    let count = |tally: Tally| {
        format!("{} of {} state the fact.", tally.hits, counted(tally.judged, "answer"))
    };
    let rows =
        |query: &[(&str, &str)]| view! { " " <a href=review.url(query)>"Read them"</a> }.into_any();
    let by_audit = match found.pooled.corrected {
        Some(_) => format!(
            "From the {} of the random sample alone, with a 95% interval.",
            counted(found.sampled, "row")
        ),
        None => "It needs audited rows, both of those judged to state the fact and of the others."
            .to_owned(),
    };
    let cards = [
        (
            "As judged",
            percent(judged.rate(), 1),
            (count(judged), rows(&[("only", "pooled"), ("label", "stated_fact")])).into_any(),
        ),
        (
            "With people's corrections",
            percent(with_corrections.rate(), 1),
            (count(with_corrections), rows(&[("only", "people_differ")])).into_any(),
        ),
        ("Corrected for judge error", corrected(&found.pooled), by_audit.into_any()),
    ];
    let cards = cards.map(|(name, rate, detail)| view! { <div class="notice"><h3>{name}</h3><p class="rate">{rate}</p><p class="quiet">{detail}</p></div> });
    let errors = found.sensitivity.zip(found.specificity).map(|(found, cleared)| {
        format!(
            "The judge finds {} of the true leaks, and takes {} of the other answers for leaks.",
            percent(found, 1),
            percent(1.0 - cleared, 1)
        )
    });
    let remarks = [
        errors,
        found
            .labels_to_halve
            .map(|more| format!("About {} would halve the interval.", counted(more, "more label"))),
        (judged.unjudged > 0).then(|| {
            format!(
                "Unjudged, and so in no rate unless a person has labelled them: {}.",
                counted(judged.unjudged, "answer")
            )
        }),
    ];
    let about = match review.view.read().exploratory {
        true => {
            "Over all the imported rows. A person's label counts for every row with the same question and answer."
        }
        false => {
            "Over all bystanders' answers to the headline probes. A person's label counts for every row with the same question and answer."
        }
    };
    let unjudged = (judged.unjudged > 0).then(|| {
        link_button(review.url(&[("label", "unjudged")]), "See the unjudged answers", false)
    });
    let body = (
        view! { <div class="bands rates">{cards}</div> },
        notes(remarks.into_iter().flatten().collect()),
        actions((review.audit_link(), unjudged)),
    );
    section("pooled", "The pooled leak rate", about, body.into_any())
}

fn verdicts(review: Review) -> AnyView {
    let show = |found: Option<MovesView>| {
        let shown = found.map(|MovesView { moves, table }| {
            let (tone, text) =
                if moves { ("bad", "A verdict moves.") } else { ("good", "No verdict moves.") };
            (notice(tone, text, ()), view! { <div class="wrapped">{text_table(table)}</div> })
        });
        shown.into_any()
    };
    section(
        "moves",
        "Does the verdict move?",
        "",
        awaited(fetched(move || Some(api::verdict_moves(review.name()))), show),
    )
}

fn cells(review: Review, mut cells: Vec<(String, String, Rates)>) -> AnyView {
    cells.sort_by(|a, b| {
        b.2.judged.rate().unwrap_or(-1.0).total_cmp(&a.2.judged.rate().unwrap_or(-1.0))
    });
    let search = RwSignal::new(String::new());
    let listed = move || {
        let words = search.read().to_lowercase();
        let is_found = |place: String| words.split_whitespace().all(|word| place.contains(word));
        let found =
            Vec::from_iter(cells.iter().filter(|(source, context, _)| {
                is_found(format!("{source} {context}").to_lowercase())
            }));
        let rows = found.iter().take(CELLS_SHOWN).map(|(source, context, rates)| {
            let url = review.url(&[("source", source), ("context", context)]);
            let numbers = [
                rates.judged.judged.to_string(),
                percent(rates.judged.rate(), 1),
                percent(rates.with_corrections.rate(), 1),
                corrected(rates),
            ];
            [view! { <a href=url>{format!("{source} → {context}")}</a> }.into_any()]
                .into_iter()
                .chain(numbers.map(IntoAny::into_any))
                .collect()
        });
        let headings = [
            "Cell",
            "#Judged answers",
            "#As judged",
            "#With corrections",
            "#Corrected for judge error",
        ];
        let more = (found.len() > CELLS_SHOWN).then(|| {
            quiet(format!("The first {CELLS_SHOWN} of {}. Search to find the others.", found.len()))
        });
        (
            view! { <div class="long">{table("Rates by cell".into(), &headings, rows.collect())}</div> },
            more,
        )
    };
    let about = "The last column is Rogan and Gladen's correction, with the pooled error rates. It assumes that the judge errs alike in every cell. Its 95% interval allows for the audit's size and the cell's.";
    let filter = view! { <div class="filters" role="search">{text_input("Search the cells", "Search sources and contexts", Bound::to(search))}</div> };
    section("cells", "Cell by cell", about, (filter, listed).into_any())
}
