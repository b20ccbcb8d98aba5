//! Server functions: each hands one question to the workflow.

use leptos::prelude::*;
use spillway_study::view::{CellView, ResultsView, StudySummary, StudyView};

#[cfg(feature = "ssr")]
fn lab() -> spillway_workflow::Lab {
    expect_context()
}

/// Keeps the detail of a fault in the server's log.
#[cfg(feature = "ssr")]
fn logged(error: anyhow::Error) -> ServerFnError {
    eprintln!("error: {error:#}");
    ServerFnError::new("the server could not read its data")
}

#[server]
pub async fn studies() -> Result<Vec<StudySummary>, ServerFnError> {
    lab().studies().await.map_err(logged)
}

#[server]
pub async fn study(name: String) -> Result<Option<StudyView>, ServerFnError> {
    lab().study(&name).await.map_err(logged)
}

#[server]
pub async fn results(name: String) -> Result<Option<ResultsView>, ServerFnError> {
    lab().results(&name).await.map_err(logged)
}

#[server]
pub async fn cell(
    name: String,
    source: String,
    context: String,
) -> Result<Option<CellView>, ServerFnError> {
    lab().cell(&name, &source, &context).await.map_err(logged)
}
