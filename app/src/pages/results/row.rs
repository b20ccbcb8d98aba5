//! One answer, alone or beside another context's, with what people have said of it.

use leptos::prelude::*;
use spillway_study::view::{Anchor, Place, ReportEdit, RowReport, RowView, report_url};

use super::cell::prompt;
use super::in_url;
use crate::api;
use crate::components::*;
use crate::format::study_url;
use crate::pages::report::Discussion;

pub fn row_page() -> AnyView {
    let query = url_search();
    let both = |name: String, query: String| async move {
        let Some(row) = api::row(name.clone(), query).await? else { return Ok(None) };
        Ok(Some((api::reports_of_row(name, row.sides[0].1.place.clone()).await?, row)))
    };
    study_page(
        move || query.get(),
        both,
        |live, found| match found {
            Some((reports, row)) => page(live, row, reports),
            None => view! { <NotFound what="This study has no such row." /> }.into_any(),
        },
    )
}

fn page(
    live: Live,
    RowView { sides, note, contexts, neighbours }: RowView,
    reports: Vec<RowReport>,
) -> AnyView {
    let (beside, go) = (in_url::<Place>().get_untracked().beside, go_to());
    let place = StoredValue::new(Place { beside, ..sides[0].1.place.clone() });
    let turns =
        neighbours.into_iter().zip(["Previous probe", "Next probe"]).filter_map(|(row, label)| {
            Some(live.link(&Place { row: Some(row?), ..place.get_value() }.link(), label, false))
        });
    let bound = Bound::new(
        move || place.get_value().beside,
        move |beside| {
            go.run(study_url(&live.name(), &Place { beside, ..place.get_value() }.link()))
        },
    );
    let choice = (!contexts.is_empty()).then(|| {
        select(
            "Beside it",
            options_after("Put another context beside it…", plain_options(contexts)),
            bound,
        )
    });
    let is_missing = sides.len() == 1 && !place.read_value().beside.is_empty();
    let count = sides.len();
    let sides = sides.into_iter().map(|(text, own)| {
        let cell = study_url(&live.name(), &Place { row: None, ..own.place.clone() }.link());
        view! { <div><h2><a href=cell>{format!("{} → {}", own.place.source, own.place.context)}</a></h2>{prompt(text)}{answer("", own, false)}</div> }
    });
    let reports = reports.into_iter().map(|report| in_report(live, report, place.get_value()));
    view! {
        <div class="toolbar">{actions(choice)}{actions(turns.collect_view())}</div>
        {is_missing.then(|| notice("plain", "That context has no answer to this probe.", ()))}
        <div class=format!("compared of-{count}")>{sides.collect_view()}</div>
        {quiet(note)}
        {reports.collect_view()}
    }
    .into_any()
}

fn in_report(
    live: Live,
    RowReport { id, title, takes_comments, is_chosen }: RowReport,
    place: Place,
) -> AnyView {
    let (anchor, task) = (Anchor::Row(live.name(), place.bare()), Task::default());
    let comments =
        takes_comments.then(|| Discussion::new(id.clone(), None, false).at(anchor, None, true));
    let url = format!("{}{}", report_url(&id), if takes_comments { "" } else { "/edit" });
    let choice = is_chosen.map(RwSignal::new).map(|is_chosen| {
        let choose = move |is_in: bool| {
            let asked = api::edit_report(
                id.clone(),
                ReportEdit::Choose { study: live.name(), place: place.clone(), is_in },
            );
            task.run(async move {
                let answer = asked.await;
                // Also on a refusal, so that the box goes back to what is stored.
                is_chosen.try_set(is_in == answer.is_ok());
                answer
            });
        };
        checkbox(
            "Show this row in its draft, marked as chosen",
            Bound::new(move || is_chosen.get(), choose),
        )
    });
    view! { <section class="narrow"><h2>"In the report " <a href=url>{title}</a></h2>{choice}{task.notice()}{comments}</section> }.into_any()
}
