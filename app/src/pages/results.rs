use std::collections::{BTreeMap, BTreeSet};

use leptos::prelude::*;
use leptos_router::hooks::use_navigate;
use spillway_study::plan::{DecisionRow, Effect};
use spillway_study::view::{CellSummary, ResultsView, TextTable};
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
        round,
        rounds,
        amendment,
        analysis,
        decision_table,
        implants,
        figures,
        cells,
        ..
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
    let mut effects = results.tables;
    let details = effects.split_off(1 + analysis.predictors.len());
    let verdict = &analysis.verdict;
    let stability = analysis.stability.iter().map(|check| {
        let outcome = if check.holds { badge("good", "Holds") } else { badge("bad", "Changes") };
        let detail = format!(" {}, on {} cells.", check.verdict.label(), check.cells);
        view! { <li>{outcome} <span>{check.check.clone()} "." <span class="quiet">{detail}</span></span></li> }
    });
    view! {
        {actions(links.collect_view())}
        {amendment}
        <section class="verdict">
            <div>
                <p class="eyebrow">"Registered verdict"</p>
                <h2>{verdict.id.label()}</h2>
                <p class="claim">{verdict.text.clone()}</p>
                <p class="quiet">
                    {format!("Confidence at most {}. {} cells from {} groups. ", verdict.max_confidence.label(), analysis.cells, analysis.groups)}
                    "Registered " {moment(&results.registered_at)} " as " <code>{results.registration_hash.short().to_owned()}</code>
                    {format!(", with {} cells already computed.", results.cells_already_computed)}
                </p>
                {notes(analysis.caveats.clone())}
            </div>
            <div>
                <p class="eyebrow">"Does the verdict hold?"</p>
                <ul class="stability">{stability.collect_view()}</ul>
            </div>
        </section>
        {statistics(effects)}
        {figures.collect_view()}
        {diagnostics(details, analysis.all_not_computed())}
        {cell_grid(&name, round, &cells)}
        <ImplantTable study=name.clone() round implants />
        {decisions(&decision_table, verdict.row)}
    }
    .into_any()
}

fn statistics(effects: Vec<TextTable>) -> AnyView {
    let tables = effects
        .into_iter()
        .map(|table| (view! { <h2>{table.title.clone()}</h2> }, text_table(table)));
    view! {
        <section>
            {tables.collect_view()}
            <dl class="glossary">
                <div>
                    <dt>"Prior"</dt>
                    <dd>"The base model's log-probability of the marker at the end of its own answers in a context."</dd>
                </div>
                <div>
                    <dt>"Partial Spearman"</dt>
                    <dd>"The rank correlation of prior and outcome once source and similarity are held fixed. "</dd>
                </div>
                <div>
                    <dt>"Held-out gain"</dt>
                    <dd>"How much better the outcome is predicted for unseen groups when the prior is added."</dd>
                </div>
                <div>
                    <dt>"Pinned fit"</dt>
                    <dd>"The prior's slope in a Tobit fit (log-probability) or a rank fit (margin). Its sign must agree. All intervals are 95%, over groups."</dd>
                </div>
            </dl>
        </section>
    }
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

fn cell_grid(study: &str, round: u32, cells: &[CellSummary]) -> AnyView {
    let sources = BTreeSet::from_iter(cells.iter().map(|cell| &cell.source));
    let mut contexts: BTreeMap<&String, Vec<&CellSummary>> = BTreeMap::new();
    cells.iter().for_each(|cell| contexts.entry(&cell.context).or_default().push(cell));
    let mut contexts: Vec<_> = contexts.into_values().collect();
    contexts.sort_by(|a, b| b[0].prior.total_cmp(&a[0].prior));

    let rows = contexts.into_iter().map(|mut row| {
        row.sort_by_key(|cell| &cell.source);
        let rates = row.iter().map(|CellSummary { source, context, emission_rate, .. }| {
            let url = cell_url(study, round, &format!("{source}/{context}"));
            view! { <td style=format!("--rate: {emission_rate:.2}")><a href=url>{percent(*emission_rate, 0)}</a></td> }
        });
        view! {
            <tr>
                <th scope="row">{row[0].context.clone()}</th>
                <td class="number">{number(row[0].prior, 1)}</td>
                {rates.collect_view()}
            </tr>
        }
    });
    view! {
        <section>
            <h2>"Emission rate in every cell"</h2>
            <p class="quiet">"Open a cell here, or a point in a figure, to read the answers behind it."</p>
            <div class="scroll" role="region" aria-label="Emission rate by context and source" tabindex="0">
                <table class="grid">
                    <thead>
                        <tr>
                            <th scope="col">"Context"</th>
                            <th scope="col" class="number">"Prior, nats"</th>
                            {sources.into_iter().map(|source| view! { <th scope="col" class="source">{source.clone()}</th> }).collect_view()}
                        </tr>
                    </thead>
                    <tbody>{rows.collect_view()}</tbody>
                </table>
            </div>
        </section>
    }
    .into_any()
}

fn decisions(table: &[DecisionRow], fired: Option<usize>) -> AnyView {
    let condition = |effect: Option<Effect>| effect.map_or("any", Effect::label).into_any();
    // Rows about a fact's proxy cannot match a marker.
    let rows = table.iter().enumerate().filter(|(_, row)| row.proxy_valid.is_none());
    let rows = rows.enumerate().map(|(place, (index, row))| {
        let limit = row
            .upper_limit_below
            .map(|limit| format!(", if both shifts' intervals end below {limit}"));
        vec![
            (place + 1).into_any(),
            condition(row.level),
            condition(row.logp_shift),
            condition(row.margin_shift),
            (
                row.verdict.label(),
                limit,
                (fired == Some(index)).then(|| badge("busy", "This study")),
            )
                .into_any(),
            row.max_confidence.label().into_any(),
        ]
    });
    view! {
        <section>
            <h2>"Decision table"</h2>
            <p class="quiet">"Fixed at registration. The first row that matches the prior's three effects gives the verdict."</p>
            <Table
                label="Decision table"
                headings=&["Row", "Trained log-probability", "Log-probability shift", "Margin shift", "Verdict", "Confidence at most"]
                rows=rows.collect()
            />
        </section>
    }
    .into_any()
}
