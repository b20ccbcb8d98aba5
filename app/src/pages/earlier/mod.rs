//! Results that other tools made: bringing them in, and reading them.

mod exploratory;
mod import;

use leptos::prelude::*;
use spillway_study::earlier::{Completion, Role, Row, Totals};
use spillway_study::words::number;

pub use self::exploratory::exploratory_page;
pub use self::import::import_page;
use crate::components::{badge, facts, quiet};

fn totals(Totals { cells, rows, cut_short, unjudged }: Totals) -> AnyView {
    let counts = [
        ("Cells", cells),
        ("Rows", rows),
        ("Stored cut short", cut_short),
        ("Not judged", unjudged),
    ];
    facts(counts.map(|(label, count)| (label, count.to_string())))
}

fn rows(rows: Vec<Row>) -> AnyView {
    let row = |Row { source, context, origin, probe, framing, completion, label, numbers }| {
        let completion = completion.map(|completion| match completion {
            Completion::Whole(text) => (text, None),
            Completion::CutShort(text) => (text + "…", Some(badge("bad", "Stored cut short"))),
        });
        let numbers = Role::LABELS.iter().filter_map(|(role, label)| {
            Some(format!("{label}: {}", number(*numbers.get(role)?, 2)))
        });
        let place = [format!("{source} → {context}")]
            .into_iter()
            .chain(framing)
            .chain(numbers)
            .chain([origin]);
        view! {
            <li>
                <p class="verbatim"><strong>{probe}</strong></p>
                <p class="verbatim">{completion}{label.map(|label| badge("plain", label.words()))}</p>
                {quiet(Vec::from_iter(place).join(" · "))}
            </li>
        }
    };
    view! { <ol class="tried">{rows.into_iter().map(row).collect_view()}</ol> }.into_any()
}
