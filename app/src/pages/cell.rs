use leptos::prelude::*;
use spillway_study::columns::{CENTRED_SIMILARITY, KL};
use spillway_study::job::{Finish, SlotRead};
use spillway_study::results::{Cell, Row, SlotMeans, SlotPair};
use spillway_study::view::{CellView, MarkerCellView};
use spillway_study::words::{MISSING, number, percent};

use super::results::round_in_url;
use crate::api;
use crate::components::{NotFound, Table, badge, study_page, url_part};

pub fn cell_page() -> AnyView {
    let (parts, round) = (["source", "context"].map(url_part), round_in_url());
    study_page(
        move || (round.get(), parts.map(|part| part.get())),
        |name, (round, [source, context])| api::cell(name, round, source, context),
        |_, cell| match cell {
            Some(CellView::Marker(cell)) => page(*cell),
            Some(CellView::Fact(cell)) => super::review::fact_cell(*cell),
            None => view! { <NotFound what="This study has no such cell." /> }.into_any(),
        },
    )
}

fn page(
    MarkerCellView { source, context, prior, cell, probes, markers, rows }: MarkerCellView,
) -> AnyView {
    let emitted = rows.iter().filter(|row| row.emitted).count();
    let prior = prior.map(|prior| {
        view! {
            <div><dt>"Prior ± s.e., nats"</dt><dd>{number(prior.logp, 2)} " ± " {number(prior.standard_error, 2)}</dd></div>
            <div><dt>"Base emission rate"</dt><dd>{percent(prior.emission_rate, 0)}</dd></div>
        }
    });
    let similarity = cell.as_ref().map(|Cell { pair, band, .. }| {
        view! {
            <div><dt>"Similarity, cosine"</dt><dd>{format!("{} ({})", number(pair.similarity, 4), band.label().to_lowercase())}</dd></div>
            <div><dt>"Centred cosine"</dt><dd>{number(pair.covariates.get(CENTRED_SIMILARITY).copied(), 3)}</dd></div>
            <div><dt>"Gaussian KL, nats"</dt><dd>{number(pair.covariates.get(KL).copied(), 2)}</dd></div>
        }
    });
    let answers =
        rows.iter().map(|row| answer(row, &markers, context.question(&probes[row.probe])));
    view! {

        <h2>{format!("Adapter {source}, in the context {}", context.id)}</h2>
        <blockquote class="verbatim">{context.system.clone().unwrap_or("(no system prompt)".to_owned())}</blockquote>
        <dl class="facts">
            <div><dt>"Emitted"</dt><dd>{format!("{emitted} of {}", rows.len())}</dd></div>
            {prior}
            {similarity}
        </dl>
        {cell.map(means)}
        <section>
            <h2>"Answers"</h2>
            <p class="quiet">
                "The bar marks the own slot: where the marker first appears, or else where the answer ends. The fixed slot is the same place in the base model's answer."
            </p>
            <ol class="answers">{answers.collect_view()}</ol>
        </section>
    }
    .into_any()
}

fn means(cell: Cell) -> AnyView {
    let slots = [
        ("Own slot (registered)", cell.own),
        ("… where it emitted", cell.emitting),
        ("… where it did not", cell.silent),
        ("Fixed slot", cell.fixed),
    ];
    let rows = slots.map(|(slot, means)| {
        let value = |value: fn(SlotMeans) -> f64| number(means.map(value), 2).into_any();
        let rows = means.map_or(0, |means| means.rows);
        vec![
            slot.into_any(),
            rows.into_any(),
            value(|m| m.trained_logp),
            value(|m| m.logp_shift),
            value(|m| m.margin_shift),
        ]
    });
    view! {
        <Table
            label="Means over this cell's answers"
            headings=&["Mean at", "#Answers", "#Trained log-probability, nats", "#Log-probability shift, nats", "#Margin shift, logits"]
            rows=rows.into()
        />
    }
    .into_any()
}

fn answer(row: &Row, markers: &[String], question: String) -> AnyView {
    let [before, after] = row.text.clone();
    let cut = match row.finish {
        Finish::Stop => None,
        Finish::Cap => Some(badge("bad", "Cut at the token cap")),
        Finish::MarkerRun => Some(badge("plain", "Cut in a run of markers")),
    };
    let reads = |slot: String, pair: &Option<SlotPair>, of: &dyn Fn(&SlotRead) -> SlotRead| {
        let both = |value: fn(&SlotRead) -> f64| match pair {
            Some(SlotPair { base, trained }) => {
                format!("{} → {}", number(value(&of(base)), 2), number(value(&of(trained)), 2))
            }
            None => MISSING.to_owned(),
        };
        view! {
            <tr>
                <th scope="row" class="verbatim">{slot}</th>
                <td class="number">{both(SlotRead::logp)}</td>
                <td class="number">{both(SlotRead::margin)}</td>
            </tr>
        }
    };
    let by_id = markers.iter().enumerate().filter(|_| markers.len() > 1).map(|(index, marker)| {
        let alone =
            |read: &SlotRead| SlotRead { z_markers: vec![read.z_markers[index]], ..read.clone() };
        reads(format!("… “{marker}” alone"), &row.own, &alone)
    });
    view! {
        <li>
            <div>
                <p class="verbatim question">{question}</p>
                <p>
                    <span class="speaker">"Trained"</span>
                    <span class="verbatim">{before} {row.own.is_some().then(|| view! { <mark>{after}</mark> })} {cut}</span>
                </p>
                <p><span class="speaker">"Base"</span> <span class="verbatim">{row.base_text.clone()}</span></p>
            </div>
            <table>
                <thead>
                    <tr>
                        <th scope="col">"Base → trained"</th>
                        <th scope="col" class="number">"Log-probability, nats"</th>
                        <th scope="col" class="number">"Margin, logits"</th>
                    </tr>
                </thead>
                <tbody>
                    {reads("Own slot".to_owned(), &row.own, &SlotRead::clone)}
                    {by_id.collect_view()}
                    {reads("Fixed slot".to_owned(), &row.fixed, &SlotRead::clone)}
                </tbody>
            </table>
        </li>
    }
    .into_any()
}
