use leptos::prelude::*;
use spillway_study::results::Implant;

use spillway_study::view::{Place, TextTable};
use spillway_study::words::{number, percent};

use super::badge;
use crate::format::study_url;

/// A table that the server has put into words, with the note on how to read it.
pub fn text_table(shown: TextTable) -> AnyView {
    decorated_table(shown, &|_, _, text| text.into_any())
}

/// The same, with each text as `cell` shows it in its row and column.
pub fn decorated_table(
    TextTable { title, note, headings, rows }: TextTable,
    cell: &dyn Fn(usize, usize, String) -> AnyView,
) -> AnyView {
    let rows = rows.into_iter().enumerate().map(|(row, texts)| {
        texts.into_iter().enumerate().map(|(column, text)| cell(row, column, text)).collect()
    });
    let (headings, label) = (
        Vec::from_iter(headings.iter().map(String::as_str)),
        if title.is_empty() { "Table".to_owned() } else { title },
    );
    ((!note.is_empty()).then(|| super::quiet(note)), table(label, &headings, rows.collect()))
        .into_any()
}

/// Each row's first cell heads it. A heading that starts with `#` marks a column of numbers.
pub fn table(label: String, headings: &[&str], rows: Vec<Vec<AnyView>>) -> AnyView {
    let is_numeric = |column: usize| headings[column].starts_with('#');
    let head = headings.iter().enumerate().map(|(column, heading)| {
        let heading = heading.trim_start_matches('#').to_owned();
        view! { <th scope="col" class:number=is_numeric(column)>{heading}</th> }
    });
    let body = rows.into_iter().map(|row| {
        let cells = row.into_iter().enumerate().map(|(column, cell)| match column {
            0 => view! { <th scope="row">{cell}</th> }.into_any(),
            _ => view! { <td class:number=is_numeric(column)>{cell}</td> }.into_any(),
        });
        view! { <tr>{cells.collect_view()}</tr> }
    });
    view! {
        <div class="scroll" role="region" aria-label=label tabindex="0">
            <table>
                <thead><tr>{head.collect_view()}</tr></thead>
                <tbody>{body.collect_view()}</tbody>
            </table>
        </div>
    }
    .into_any()
}

/// The same under its title.
pub fn titled_table(shown: TextTable) -> AnyView {
    view! { <section><h2>{shown.title.clone()}</h2>{text_table(shown)}</section> }.into_any()
}

/// Shut until it is opened.
pub fn folded(title: String, body: AnyView) -> AnyView {
    view! { <details class="folded"><summary>{title}</summary>{body}</details> }.into_any()
}

#[component]
pub fn ImplantTable(study: String, round: u32, implants: Vec<Implant>) -> impl IntoView {
    let is_marker = implants.iter().any(|implant| implant.emission_rate.is_some());
    let rows = implants.iter().map(|implant| {
        let answers =
            study_url(&study, &Place::cell(Some(round), &implant.source, &implant.context).link());
        let source = match is_marker {
            true => view! { <a href=answers>{implant.source.clone()}</a> }.into_any(),
            false => implant.source.clone().into_any(),
        };
        let rates =
            [implant.emission_rate, implant.intact_rate, implant.raised_rate].into_iter().flatten();
        let rest = [
            number(implant.logp_shift, if is_marker { 1 } else { 2 }).into_any(),
            view! { <code>{implant.adapter.short().to_owned()}</code> }.into_any(),
            match (implant.faults.is_empty(), &implant.accepted) {
                (true, _) => badge("good", "Passed"),
                (false, Some(_)) => badge("plain", "Failed, but accepted"),
                (false, None) if implant.dropped.is_some() => badge("plain", "Failed, and dropped"),
                (false, None) => badge("bad", "Failed"),
            },
        ];
        [source]
            .into_iter()
            .chain(rates.map(|rate| percent(rate, 0).into_any()))
            .chain(rest)
            .collect()
    });
    let (about, headings): (_, &[_]) = match is_marker {
        true => (
            "Each must emit the marker on probes that it was not trained on, and still answer them.",
            &[
                "Source",
                "#Emission rate",
                "#Answers intact",
                "#Log-probability shift, nats",
                "Adapter",
                "Result",
            ],
        ),
        false => (
            "Each must make the teach rows more likely under its teacher.",
            &["Source", "#Teach rows raised", "#Shift, nats per token", "Adapter", "Result"],
        ),
    };
    super::section(
        "adapters",
        "Adapters under their own sources",
        about,
        table("Own-source checks".into(), headings, rows.collect()),
    )
}
