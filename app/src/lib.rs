//! Spillway's pages. They are rendered on the server and come alive in the browser.

// Views nest their types deeply.
#![recursion_limit = "256"]

mod api;
mod components;
mod editing;
mod format;
mod pages;

use leptos::prelude::*;
use leptos_meta::{MetaTags, Title, provide_meta_context};
use leptos_router::components::{Route, Router, Routes};
use leptos_router::{SsrMode, path};

use crate::components::{
    NotFound, billing_pods, for_researchers, is_researcher, keep_scroll_positions, masthead,
    provide_visitor,
};
use crate::editing::Saver;
use crate::pages::*;

pub fn shell(options: LeptosOptions) -> impl IntoView {
    view! {
        <!DOCTYPE html>
        <html lang="en">
            <head>
                <meta charset="utf-8" />
                <meta name="viewport" content="width=device-width, initial-scale=1" />
                <link rel="icon" href="/pkg/icon.svg" />
                <link rel="stylesheet" href="/pkg/app.css" />
                <HydrationScripts options />
                <MetaTags />
            </head>
            <body>
                <App />
            </body>
        </html>
    }
}

#[component]
pub fn App() -> impl IntoView {
    provide_meta_context();
    provide_visitor();
    keep_scroll_positions();
    let saver = Saver::provide();
    // A page has no title of its own until its data has come.
    let title = |page: String| match page.is_empty() {
        true => "Spillway".to_owned(),
        false => format!("{page} · Spillway"),
    };
    view! {
        <Title text="" formatter=title />
        <Router>
            {masthead()}
            {is_researcher().then(billing_pods)}
            <main>
                {saver.notices()}
                <Routes fallback=|| view! { <NotFound what="There is no page at this address." /> }>
                    <Route path=path!("/") view=home_page ssr=SsrMode::Async />
                    <Route path=path!("/new") view=|| for_researchers(new_page) ssr=SsrMode::Async />
                    <Route path=path!("/import") view=|| for_researchers(import_page) ssr=SsrMode::Async />
                    <Route path=path!("/people") view=|| for_researchers(people_page) ssr=SsrMode::Async />
                    <Route path=path!("/reports/:id") view=report_page ssr=SsrMode::Async />
                    <Route path=path!("/reports/:id/edit") view=|| for_researchers(report_draft_page) ssr=SsrMode::Async />
                    <Route path=path!("/studies/:name") view=overview_page ssr=SsrMode::Async />
                    <Route path=path!("/studies/:name/setup") view=|| for_researchers(setup_page) ssr=SsrMode::Async />
                    <Route path=path!("/studies/:name/contexts") view=|| for_researchers(contexts_page) ssr=SsrMode::Async />
                    <Route path=path!("/studies/:name/gate") view=|| for_researchers(gate_page) ssr=SsrMode::Async />
                    <Route path=path!("/studies/:name/register") view=|| for_researchers(register_page) ssr=SsrMode::Async />
                    <Route path=path!("/studies/:name/runs") view=|| for_researchers(runs_page) ssr=SsrMode::Async />
                    <Route path=path!("/studies/:name/files") view=|| for_researchers(files_page) ssr=SsrMode::Async />
                    <Route path=path!("/studies/:name/review") view=review_page ssr=SsrMode::Async />
                    <Route path=path!("/studies/:name/results") view=results_page ssr=SsrMode::Async />
                    <Route path=path!("/studies/:name/explore") view=explore_page ssr=SsrMode::Async />
                    <Route path=path!("/studies/:name/cells") view=cells_page ssr=SsrMode::Async />
                    <Route path=path!("/studies/:name/cell") view=cell_page ssr=SsrMode::Async />
                    <Route path=path!("/studies/:name/row") view=row_page ssr=SsrMode::Async />
                    <Route path=path!("/studies/:name/answers") view=answers_page ssr=SsrMode::Async />
                    <Route path=path!("/studies/:name/reports") view=reports_page ssr=SsrMode::Async />
                </Routes>
            </main>
        </Router>
    }
}
