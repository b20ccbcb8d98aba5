//! Spillway's pages. They are rendered on the server and come alive in the browser.

// Views nest their types deeply.
#![recursion_limit = "256"]

mod api;
mod components;
mod format;
mod pages;

use leptos::prelude::*;
use leptos_meta::{MetaTags, Title, provide_meta_context};
use leptos_router::components::{Route, Router, Routes};
use leptos_router::{SsrMode, path};

use crate::components::NotFound;
use crate::pages::{CellPage, HomePage, ResultsPage, StudyPage};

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
    view! {
        <Title formatter=|page| format!("{page} · Spillway") />
        <Router>
            <header class="masthead">
                <a href="/"><img src="/pkg/icon.svg" alt="" />"Spillway"</a>
            </header>
            <main>
                <Routes fallback=|| view! { <NotFound what="There is no page at this address." /> }>
                    <Route path=path!("/") view=HomePage ssr=SsrMode::Async />
                    <Route path=path!("/studies/:name") view=StudyPage ssr=SsrMode::Async />
                    <Route path=path!("/studies/:name/results") view=ResultsPage ssr=SsrMode::Async />
                    <Route path=path!("/studies/:name/cells/:source/:context") view=CellPage ssr=SsrMode::Async />
                </Routes>
            </main>
        </Router>
    }
}
