//! Verdicts, with how well they hold and the tables that gave them.

use leptos::prelude::*;
use spillway_study::view::{ResultsView, VerdictView};

use crate::components::*;

/// The first has the study's standing, its caveats and the `links`, and the `figure` follows it.
pub fn verdicts(results: &ResultsView, links: AnyView, figure: AnyView) -> AnyView {
    let standing = view! { <p class="quiet">{sentence(&results.standing)}</p>{notes(results.caveats.clone())}{links} }.into_any();
    let Some((main, further)) = results.verdicts.split_first() else {
        return view! { <section class="verdict exploratory"><div><h2>"No verdict"{kind_badge(true)}</h2>{standing}</div></section>{figure} }.into_any();
    };
    let further = further.iter().map(|own| verdict(own, results, None)).collect_view();
    (verdict(main, results, Some(standing)), figure, further).into_any()
}

fn verdict(
    VerdictView { question, verdict, stability, .. }: &VerdictView,
    results: &ResultsView,
    standing: Option<AnyView>,
) -> AnyView {
    let checks = stability.iter().map(|check| {
        let outcome = if check.holds { badge("good", "Holds") } else { badge("bad", "Changes") };
        let detail = format!(" {}, on {} cells.", check.verdict, check.cells);
        view! { <li>{outcome} <span>{check.check.clone()} "." <span class="quiet">{detail}</span></span></li> }
    });
    let checks = (!stability.is_empty()).then(|| {
        view! { <div><p class="eyebrow">"Does the verdict hold?"</p><ul class="stability">{checks.collect_view()}</ul></div> }
    });
    let confidence = (!results.exploratory)
        .then(|| quiet(format!("Confidence at most {}.", verdict.max_confidence.label())));
    let is_further = standing.is_none();
    view! {
        <section class="verdict" class:further=is_further class:exploratory=results.exploratory>
            <div>
                <p class="eyebrow">{kind_badge(results.exploratory)}{question.clone()}</p>
                <h2>{verdict.id.clone()}{results.is_rule_made.then(|| badge("bad", "Rule-made labels"))}</h2>
                <p class="claim">{verdict.text.clone()}</p>
                {confidence}
                {standing}
            </div>
            {checks}
        </section>
    }
    .into_any()
}

/// Only the main one is open.
pub fn decisions(verdicts: Vec<VerdictView>) -> AnyView {
    let count = verdicts.len();
    let tables =
        verdicts.into_iter().enumerate().map(|(index, VerdictView { verdict, table, .. })| {
            let (title, verdict_at) = (table.title.clone(), table.headings.len() - 2);
            let cell = |row, column, text| {
                (
                    text,
                    (verdict.row == Some(row) && column == verdict_at)
                        .then(|| badge("busy fired", "This study")),
                )
                    .into_any()
            };
            let shown =
                view! { <div class="wrapped">{decorated_table(table, &cell)}</div> }.into_any();
            match (count, index) {
                (1, _) => shown,
                (_, 0) => (view! { <h3>{title}</h3> }, shown).into_any(),
                _ => folded(title, shown),
            }
        });
    let title = if count == 1 { "Decision table" } else { "Decision tables" };
    (count > 0)
        .then(|| section("decisions", title, "", tables.collect_view().into_any()))
        .into_any()
}
