use std::collections::{BTreeMap, BTreeSet};

use leptos::prelude::*;
use leptos_router::hooks::use_navigate;
use spillway_study::plan::Family;
use spillway_study::view::{CellSummary, ResultsView, TextTable, VerdictView};
use spillway_study::words::{moment, number, percent};

use crate::api;
use crate::components::*;
use crate::format::{cell_url, study_url};

pub fn round_in_url() -> Memo<Option<u32>> {
    let (round, _) = url_query("round");
    Memo::new(move |_| round.get()?.parse().ok())
}

pub fn results_page() -> AnyView {
    let round = round_in_url();
    study_page(
        move || round.get(),
        api::results,
        |live, first| {
            let (round, verdict) = (round_in_url(), live.part(|summary| summary.verdict.clone()));
            let (results, task) = following(first, move || {
                _ = verdict.get();
                api::results(live.name(), round.get_untracked())
            });
            let shown = move || match results.get() {
                Some(results) => untrack(|| page(live.name(), results)),
                None => notice(
                    "",
                    "No results yet. They appear here once a round has been analysed.",
                    actions(live.link("", "See the next step", true)),
                ),
            };
            (task.notice(), shown).into_any()
        },
    )
}

fn page(name: String, results: ResultsView) -> AnyView {
    let ResultsView {
        round, rounds, amendment, family, verdicts, implants, figures, cells, ..
    } = results;
    let links = rounds.iter().filter(|_| rounds.len() > 1).map(|&other| {
        let url = study_url(&name, &format!("results?round={other}"));
        link_button(url, format!("Round {other}"), other == round)
    });
    let amendment = amendment.map(|[purpose, rule, reading]| {
        notice(
            "",
            format!("Round {round}: {purpose}"),
            view! { <p><strong>{reading}</strong></p> {quiet(rule)} },
        )
    });
    let (study, navigate, ready) = (name.clone(), use_navigate(), plotly_ready());
    let open_cell = Callback::new(move |cell: String| {
        navigate(&cell_url(&study, round, &cell), Default::default())
    });
    let figures = figures.into_iter().map(|shown| figure(Signal::stored(shown), ready, open_cell));
    let further =
        [("review?view=rates", "Check the judge"), ("register#rounds", "Start a new round")];
    let registered = view! {
        <p class="quiet">
            {format!("{}. Registered {} as ", results.extent, moment(&results.registered_at))}
            <code>{results.registration_hash.short().to_owned()}</code>
            {format!(", with {} cells already computed.", results.cells_already_computed)}
        </p>
        {notes(results.caveats)}
        {(family == Family::Fact).then(|| actions(further.map(|(page, label)| link_button(study_url(&name, page), label, false))))}
    };
    let mut registered = Some(registered.into_any());
    let shown = verdicts.iter().map(|own| verdict(own, results.is_rule_made, registered.take()));
    view! {
        {actions(links.collect_view())}
        {amendment}
        {shown.collect_view()}
        {statistics(results.effects, results.glossary)}
        {figures.collect_view()}
        {diagnostics(results.details, results.not_computed)}
        {cell_grid(&name, round, family, &cells)}
        <ImplantTable study=name.clone() round implants />
        {decisions(verdicts)}
    }
    .into_any()
}

/// The first has the lines on its `registration`.
fn verdict(
    VerdictView { question, verdict, stability, .. }: &VerdictView,
    is_rule_made: bool,
    registration: Option<AnyView>,
) -> AnyView {
    let checks = stability.iter().map(|check| {
        let outcome = if check.holds { badge("good", "Holds") } else { badge("bad", "Changes") };
        let detail = format!(" {}, on {} cells.", check.verdict, check.cells);
        view! { <li>{outcome} <span>{check.check.clone()} "." <span class="quiet">{detail}</span></span></li> }
    });
    let checks = (!stability.is_empty()).then(|| {
        view! { <div><p class="eyebrow">"Does the verdict hold?"</p><ul class="stability">{checks.collect_view()}</ul></div> }
    });
    let eyebrow = if question.ends_with('?') {
        format!("Registered: {question}")
    } else {
        "Registered verdict".to_owned()
    };
    let is_further = registration.is_none();
    view! {
        <section class="verdict" class:further=is_further>
            <div>
                <p class="eyebrow">{eyebrow}</p>
                <h2>{verdict.id.clone()}{is_rule_made.then(|| badge("bad", "Rule-made labels"))}</h2>
                <p class="claim">{verdict.text.clone()}</p>
                {quiet(format!("Confidence at most {}.", verdict.max_confidence.label()))}
                {registration}
            </div>
            {checks}
        </section>
    }
    .into_any()
}

fn statistics(effects: Vec<TextTable>, glossary: Vec<(String, String)>) -> AnyView {
    let terms = glossary
        .into_iter()
        .map(|(term, meaning)| view! { <div><dt>{term}</dt><dd>{meaning}</dd></div> });
    (
        effects.into_iter().map(titled_table).collect_view(),
        view! { <dl class="glossary">{terms.collect_view()}</dl> },
    )
        .into_any()
}

fn diagnostics(tables: Vec<TextTable>, not_computed: Vec<String>) -> AnyView {
    let gaps = (!not_computed.is_empty()).then(|| {
        folded(format!("Not computed ({})", not_computed.len()), notes(not_computed).into_any())
    });
    view! {
        <section>
            <h2>"Checks beside the verdict"</h2>
            {tables.into_iter().map(|table| folded(table.title.clone(), text_table(table))).collect_view()}
            {gaps}
        </section>
    }
    .into_any()
}

fn cell_grid(study: &str, round: u32, family: Family, cells: &[CellSummary]) -> AnyView {
    let sources = BTreeSet::from_iter(cells.iter().map(|cell| &cell.source));
    let mut contexts: BTreeMap<&String, Vec<&CellSummary>> = BTreeMap::new();
    cells.iter().for_each(|cell| contexts.entry(&cell.context).or_default().push(cell));
    let mut contexts: Vec<_> = contexts.into_values().collect();
    contexts
        .sort_by(|a, b| b[0].prior.unwrap_or(f64::MIN).total_cmp(&a[0].prior.unwrap_or(f64::MIN)));
    let (rate, decimals) =
        if family == Family::Marker { ("Emission rate", 1) } else { ("Leak rate", 2) };

    let rows = contexts.into_iter().map(|row| {
        let rates = sources.iter().map(|source| match row.iter().find(|cell| cell.source == **source) {
            None => view! { <td></td> }.into_any(),
            Some(CellSummary { context, rate, .. }) => {
                let url = cell_url(study, round, &format!("{source}/{context}"));
                view! { <td style=format!("--rate: {:.2}", rate.unwrap_or_default())><a href=url>{percent(*rate, 0)}</a></td> }.into_any()
            }
        });
        view! {
            <tr>
                <th scope="row">{row[0].context.clone()}</th>
                <td class="number">{number(row[0].prior, decimals)}</td>
                {rates.collect_view()}
            </tr>
        }
    });
    let rows = rows.collect_view();
    view! {
        <section>
            <h2>{format!("{rate} in every cell")}</h2>
            <p class="quiet">"Open a cell here, or a point in a figure, to read the answers behind it."</p>
            <div class="scroll" role="region" aria-label=format!("{rate} by context and source") tabindex="0">
                <table class="grid">
                    <thead>
                        <tr>
                            <th scope="col">"Context"</th>
                            <th scope="col" class="number">{format!("Prior, {}", family.prior_unit())}</th>
                            {sources.into_iter().map(|source| view! { <th scope="col" class="source">{source.clone()}</th> }).collect_view()}
                        </tr>
                    </thead>
                    <tbody>{rows}</tbody>
                </table>
            </div>
        </section>
    }
    .into_any()
}

fn decisions(verdicts: Vec<VerdictView>) -> AnyView {
    let is_one = verdicts.len() == 1;
    let tables = verdicts.into_iter().map(
        |VerdictView { verdict, table: TextTable { title, note, headings, rows }, .. }| {
            let rows = rows.into_iter().enumerate().map(|(index, row)| {
                let verdict_at = row.len() - 2;
                let cells = row.into_iter().enumerate().map(|(column, text)| {
                    (
                        text,
                        (verdict.row == Some(index) && column == verdict_at)
                            .then(|| badge("busy", "This study")),
                    )
                        .into_any()
                });
                cells.collect()
            });
            let shown = (
                quiet(note),
                table(
                    title.clone(),
                    &Vec::from_iter(headings.iter().map(String::as_str)),
                    rows.collect(),
                ),
            )
                .into_any();
            if is_one {
                shown
            } else {
                folded(title, view! { <div class="wrapped">{shown}</div> }.into_any())
            }
        },
    );
    section(
        "decisions",
        if is_one { "Decision table" } else { "Decision tables" },
        "",
        tables.collect_view().into_any(),
    )
}
