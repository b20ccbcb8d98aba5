use leptos::prelude::*;
use leptos_meta::Title;
use spillway_study::columns::{PRIOR, SIMILARITY};
use spillway_study::earlier::{Cell, Import};
use spillway_study::results::Outcome;
use spillway_study::words::{counted, moment, number};

use crate::api;
use crate::components::*;
use crate::format::review_url;
use crate::pages::files::download;

const CELLS_SHOWN: usize = 100;

pub fn exploratory_page() -> AnyView {
    let name = url_part("name");
    loaded(
        move || name.get(),
        api::exploratory,
        |import| {
            import.map_or_else(
                || view! { <NotFound what="No imported study has this name." /> }.into_any(),
                page,
            )
        },
    )
}

fn page(
    Import { name, title, imported_at, totals, cells, verdicts, tables, notes: remarks, .. }: Import,
) -> AnyView {
    let verdicts = verdicts
        .into_iter()
        .map(|(question, answer)| view! { <li><strong>{question}</strong><p>{answer}</p></li> });
    let is_judged =
        cells.iter().any(|cell| cell.rows > 0 && cell.numbers.contains_key(Outcome::LeakRate.id()));
    let mut tables = tables.into_iter();
    let first =
        tables.next().map(|table| (view! { <h3>{table.title.clone()}</h3> }, text_table(table)));
    let statistics = first.map(|first| {
        let rest = tables.map(|table| folded(table.title.clone(), text_table(table)));
        section(
            "statistics",
            "Exploratory statistics",
            "",
            (
                view! { <ul class="tried">{verdicts.collect_view()}</ul> },
                first,
                rest.collect_view(),
            )
                .into_any(),
        )
    });
    view! {
        <Title text=title.clone() />
        <div class="heading"><h1>{title}</h1><p>{badge("bad", "Exploratory")}</p></div>
        {notice("bad", format!("Imported {}. These results were made by other tools and were not registered, so they suggest and do not confirm.", moment(&imported_at)), ())}
        {super::totals(totals)}
        {is_judged.then(|| actions(link_button(review_url(&name, true, &[]), "Review and audit the labels", true)))}
        {notes(remarks)}
        {statistics}
        {cell_table(name.clone(), cells)}
        {actions(download(&name, "Export", true))}
    }
    .into_any()
}

fn cell_table(name: String, cells: Vec<Cell>) -> AnyView {
    let known = [(PRIOR, "Prior"), (SIMILARITY, "Similarity")]
        .into_iter()
        .chain(Outcome::ALL.map(|outcome| (outcome.id(), outcome.label())));
    let columns = Vec::from_iter(
        known.filter(|(column, _)| cells.iter().any(|cell| cell.numbers.contains_key(*column))),
    );
    let (cells, search, (opened, open)) =
        (StoredValue::new(cells), RwSignal::new(String::new()), url_query("cell"));
    let cell = move || cells.read_value().get(opened.get()?.parse::<usize>().ok()?).cloned();
    let (rows, task) = fetched(move || {
        cell().map(|cell| api::exploratory_rows(name.clone(), cell.source, cell.context))
    });

    let listed = move || {
        let (cells, words) = (cells.read_value(), search.read().to_lowercase());
        let is_found = |cell: &Cell| {
            words.split_whitespace().all(|word| {
                format!("{} {}", cell.source, cell.context).to_lowercase().contains(word)
            })
        };
        let found = Vec::from_iter(cells.iter().enumerate().filter(|(_, cell)| is_found(cell)));
        let shown = found.iter().take(CELLS_SHOWN).map(|&(index, cell)| {
            let rows = (cell.rows > 0).then(|| {
                button(counted(cell.rows, "row"), move || open.set(Some(index.to_string())))
            });
            let numbers = columns
                .iter()
                .map(|(column, _)| number(cell.numbers.get(*column).copied(), 3).into_any());
            [cell.source.clone().into_any(), cell.context.clone().into_any(), rows.into_any()]
                .into_iter()
                .chain(numbers)
                .collect()
        });
        let headings = Vec::from_iter(columns.iter().map(|(_, label)| format!("#{label}")));
        let headings = Vec::from_iter(
            ["Source", "Context", "Rows"].into_iter().chain(headings.iter().map(String::as_str)),
        );
        let more = (found.len() > CELLS_SHOWN).then(|| {
            quiet(format!("The first {CELLS_SHOWN} of {}. Search to find the others.", found.len()))
        });
        (
            view! { <div class="long">{table("Cells".into(), &headings, shown.collect())}</div> },
            more,
        )
    };
    let chosen = move || {
        rows.get().map(|rows| section("rows", "Rows of the chosen cell", "", super::rows(rows)))
    };
    let filter = view! { <div class="filters" role="search">{text_input("Search the cells", "Search sources and contexts", Bound::to(search))}</div> };
    (section("cells", "Cells", "", (filter, listed).into_any()), task.notice(), chosen).into_any()
}
