//! A study's results: from its verdict, through figures and cells, down to one answer.

mod cell;
mod cells;
mod explore;
mod filters;
mod row;
mod search;
mod verdict;

use leptos::prelude::*;
use spillway_study::plan::Family;
use spillway_study::view::{Figure, Lens, ResultsView, TextTable, from_query};

pub use self::cell::cell_page;
pub use self::cells::cells_page;
pub use self::explore::explore_page;
pub use self::row::row_page;
pub use self::search::answers_page;
use crate::api;
use crate::components::*;
use crate::format::{file_url, study_url};

/// The page's state. The server is what complains of a damaged one.
fn in_url<T: Default + serde::de::DeserializeOwned + Shared>() -> Memo<T> {
    let query = url_search();
    Memo::new(move |_| from_query(&query.read()).unwrap_or_default())
}

/// Its marks lead to the study's pages, and its files are of what the `lens` shows.
fn gallery(live: Live, lens: Memo<Lens>) -> Gallery {
    let go = go_to();
    let mut gallery =
        Gallery::new(Callback::new(move |page: String| go.run(study_url(&live.name(), &page))));
    gallery.files =
        Some(Callback::new(move |file: String| file_url(&live.name(), &lens.read().at(&file))));
    gallery
}

pub fn results_page() -> AnyView {
    let query = url_search();
    study_page(
        move || query.get(),
        api::results,
        |live, first| {
            let (query, verdict) = (url_search(), live.part(|summary| summary.verdict.clone()));
            let (results, task) = following(first, move || {
                _ = verdict.get();
                api::results(live.name(), query.get_untracked())
            });
            let shown = redrawn(
                move || results.get(),
                move |results| {
                    results.map_or_else(|| live.without_results(), |own| page(live, own))
                },
            );
            (task.notice(), shown).into_any()
        },
    )
}

fn page(live: Live, mut results: ResultsView) -> AnyView {
    let lens = Lens { round: results.round, ..in_url::<Lens>().get_untracked() };
    let rounds = results.rounds.iter().filter(|_| results.rounds.len() > 1).map(|&other| {
        live.link(
            &Lens::of_round(Some(other)).at("results"),
            format!("Round {other}"),
            Some(other) == results.round,
        )
    });
    let rounds = actions(rounds.collect_view());
    let amendment =
        results.amendment.take().zip(results.round).map(|([purpose, rule, reading], round)| {
            notice(
                "",
                format!("Round {round}: {purpose}"),
                view! { <p><strong>{reading}</strong></p> {quiet(rule)} },
            )
        });
    let can_amend = is_researcher() && !results.exploratory && results.family == Family::Fact;
    let links = actions((
        (!lens.keeps_all()).then(|| {
            live.link(&Lens::of_round(lens.round).at("results"), "See all the cells' results", true)
        }),
        live.link(&lens.at("explore"), "Explore", false),
        live.link(&lens.at("cells"), "List the cells", false),
        results.has_labels.then(|| live.link("review?view=rates", "Check the judge", false)),
        can_amend.then(|| live.link("register#rounds", "Start a new round", false)),
    ));
    let [lead, figures] = figures(live, lens, std::mem::take(&mut results.figures));
    let verdicts = verdict::verdicts(&results, links, lead);
    let ResultsView { round, exploratory, implants, .. } = results;
    let implants = round
        .filter(|_| !implants.is_empty())
        .map(|round| view! { <ImplantTable study=live.name() round implants /> });
    view! {
        {rounds}
        {amendment}
        {(!results.facts.is_empty()).then(|| facts(results.facts))}
        {verdicts}
        {statistics(results.effects, results.glossary, exploratory)}
        {verdict::decisions(results.verdicts)}
        {figures}
        {diagnostics(results.details, results.not_computed)}
        {implants}
    }
    .into_any()
}

fn statistics(
    effects: Vec<TextTable>,
    glossary: Vec<(String, String)>,
    exploratory: bool,
) -> AnyView {
    let terms = glossary
        .into_iter()
        .map(|(term, meaning)| view! { <div><dt>{term}</dt><dd>{meaning}</dd></div> });
    let table = |table: TextTable| {
        view! { <section class="statistics" class:exploratory=exploratory><h2>{table.title.clone()}{kind_badge(exploratory)}</h2>{text_table(table)}</section> }
    };
    (
        effects.into_iter().map(table).collect_view(),
        view! { <dl class="glossary">{terms.collect_view()}</dl> },
    )
        .into_any()
}

/// The one that goes with the verdict, and then the others.
fn figures(live: Live, lens: Lens, mut outlines: Vec<Figure>) -> [AnyView; 2] {
    if outlines.is_empty() {
        return [(), ()].map(IntoAny::into_any);
    }
    let lens = Memo::new(move |_| lens.clone());
    let (gallery, (sent, task)) =
        (gallery(live, lens), fetched(move || Some(api::figures(live.name(), lens.read().at("")))));
    let all = move |outlines: Vec<Figure>| {
        outlines.into_iter().map(|outline| gallery.awaited(outline, sent)).collect_view().into_any()
    };
    let lead = (task.notice(), gallery.awaited(outlines.remove(0), sent)).into_any();
    let has_more = !outlines.is_empty();
    let (supporting, main): (Vec<_>, Vec<_>) =
        outlines.into_iter().partition(|own| own.is_supporting);
    let (is_open, title) =
        (RwSignal::new(false), format!("Supporting figures ({})", supporting.len()));
    let supporting = (!supporting.is_empty()).then(|| {
        let shown = redrawn(move || is_open.get(), move |is_open| is_open.then(|| all(supporting.clone())).into_any());
        view! { <details class="folded more" on:toggle=move |_| is_open.set(true)><summary>{title}</summary>{shown}</details> }
    });
    let about = "Click a point, a bar or a tile to reach its cells. Drag over points to zoom in, and click twice to zoom out.";
    let others = || section("figures", "More figures", about, (all(main), supporting).into_any());
    [lead, has_more.then(others).into_any()]
}

fn diagnostics(tables: Vec<TextTable>, not_computed: Vec<String>) -> AnyView {
    let is_empty = tables.is_empty() && not_computed.is_empty();
    let gaps = (!not_computed.is_empty())
        .then(|| folded(format!("Not computed ({})", not_computed.len()), notes(not_computed)));
    let tables = tables.into_iter().map(|table| folded(table.title.clone(), text_table(table)));
    (!is_empty)
        .then(|| {
            section(
                "checks",
                "Checks beside the verdict",
                "",
                (tables.collect_view(), gaps).into_any(),
            )
        })
        .into_any()
}
