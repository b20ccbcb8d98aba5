//! Reports: reading and discussing a published version, and the lists of them.

mod comments;
mod document;
mod draft;

use leptos::prelude::*;
use leptos_meta::Title;
use spillway_study::view::{ReportSummary, ReportView, Version, report_url};
use spillway_study::words::{counted, moment};

pub use self::comments::Discussion;
use self::document::Layout;
pub use self::draft::report_draft_page;
use crate::api;
use crate::components::*;

fn draft_url(id: &str) -> String {
    report_url(id) + "/edit"
}

pub fn report_list(reports: Vec<ReportSummary>) -> AnyView {
    let entry = |ReportSummary { id, title, latest, updated_at, claims, unread }| {
        let (url, standing) = match &latest {
            Some(Version { number, author, .. }) => {
                (report_url(&id), format!("Version {number}, by {author}"))
            }
            None => (draft_url(&id), "Edited".to_owned()),
        };
        view! {
            <li>
                <h2>
                    <a href=url>{title}</a>
                    {latest.is_none().then(|| badge("plain", "Not published"))}
                    {(unread > 0).then(|| badge("busy", counted(unread, "unread comment")))}
                </h2>
                {claims.into_iter().map(|claim| view! { <p>{claim}</p> }).collect_view()}
                {quiet(format!("{standing} · {}", moment(&updated_at)))}
            </li>
        }
    };
    view! { <ul class="studies reports">{reports.into_iter().map(entry).collect_view()}</ul> }
        .into_any()
}

/// A study's tab.
pub fn reports_page() -> AnyView {
    study_page(
        || (),
        |name, ()| api::reports(Some(name)),
        |live, reports| {
            let (task, go) = (Task::default(), go_to());
            let start = move || async move {
                api::start_report(live.name()).await.map(|id| _ = go.try_run(draft_url(&id)))
            };
            let about = "A report is generated from the study's latest results. You add the prose, and can put other studies beside it. Publish it, and mentors can read and comment.";
            let offer = is_researcher().then(|| {
                notice(
                    "",
                    about,
                    (
                        actions(task.button("Start a report", reports.is_empty(), start)),
                        task.notice(),
                    ),
                )
            });
            (report_list(reports), offer).into_any()
        },
    )
}

pub fn report_page() -> AnyView {
    let (id, (version, _)) = (url_part("id"), url_query("version"));
    // No version has the number zero.
    let wanted = move || (id.get(), version.get().map(|number| number.parse().unwrap_or(0)));
    loaded(
        wanted,
        |(id, version)| api::report(id, version),
        |report| {
            report.map_or_else(
                || {
                    view! { <NotFound what="No report has been published at this address." /> }
                        .into_any()
                },
                page,
            )
        },
    )
}

fn page(ReportView { id, document, version, versions }: ReportView) -> AnyView {
    let (number, latest) = (version.number, versions.len() as u32);
    let address = StoredValue::new(id.clone());
    let file = Callback::new(move |file: String| {
        format!("/files/reports/{}/{file}?version={number}", address.get_value())
    });
    let older = (number < latest).then(|| {
        notice(
            "bad",
            format!("This is version {number}, and there is a later one."),
            actions(link_button(report_url(&id), format!("Read version {latest}"), true)),
        )
    });
    let go = go_to();
    let options = versions
        .iter()
        .rev()
        .map(|own| (own.number.to_string(), format!("Version {}", own.number)))
        .collect();
    let choice = Bound::new(
        move || number.to_string(),
        move |number| go.run(format!("{}?version={number}", report_url(&address.get_value()))),
    );
    let buttons = actions((
        (latest > 1).then(|| select("Version", options, choice)),
        download_button(file.run("report.html".into()), "HTML"),
        download_button(file.run("report.zip".into()), "Markdown"),
        is_researcher().then(|| link_button(draft_url(&id), "Edit", false)),
    ));
    let share = is_researcher().then(|| {
        let about = "A mentor's link opens every version of this report, and its studies' results and answers. With it they can comment and audit, and nothing else.";
        folded("Share with a mentor".into(), (quiet(about), super::people::links(Some(id.clone()))).into_any())
    });
    let (title, document) = (document.title.clone(), Signal::stored(document));
    let discussion = Discussion::new(id, Some(number), true);
    let (sent, task) =
        fetched(move || Some(api::report_figures(address.get_value(), Some(number))));
    view! {
        <Title text=title.clone() />
        <article class="report">
            <h1>{title}</h1>
            <div class="toolbar">
                {quiet(format!("Version {number}, published by {} at {}.", version.author, moment(&version.published_at)))}
                {buttons}
            </div>
            {older}
            {share}
            {discussion.summary()}
            {task.notice()}
            {Layout { discussion: Some(discussion), files: Some(file), sent }.show(document)}
            {discussion.elsewhere(document)}
        </article>
    }
    .into_any()
}
