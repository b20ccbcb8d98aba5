//! Downloads. Each checks who is asking.

use anyhow::Result;
use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, Query, RawQuery, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use spillway_study::InputError;
use spillway_study::view::Visitor;
use spillway_workflow::{Download, Lab, Need, Refused};
use tokio_util::io::ReaderStream;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Options {
    results: bool,
    version: Option<u32>,
}

pub async fn export(
    State(lab): State<Lab>,
    visitor: Extension<Visitor>,
    Path(name): Path<String>,
    options: Query<Options>,
) -> Response {
    let made = async {
        lab.admit(&visitor, Need::Researcher).await?;
        let file = tokio::fs::File::from_std(lab.export_zip(&name, options.results).await?);
        Ok((format!("{name}.zip"), Body::from_stream(ReaderStream::with_capacity(file, 1 << 16))))
    };
    saved(made.await)
}

pub async fn of_study(
    State(lab): State<Lab>,
    visitor: Extension<Visitor>,
    Path((name, file)): Path<(String, String)>,
    RawQuery(query): RawQuery,
) -> Response {
    let made = async {
        lab.admit(&visitor, Need::Study(&name)).await?;
        let Download { name: file, bytes } =
            lab.study_file(&name, &file, &query.unwrap_or_default()).await?;
        Ok((format!("{name}-{file}"), bytes.into()))
    };
    saved(made.await)
}

pub async fn of_report(
    State(lab): State<Lab>,
    visitor: Extension<Visitor>,
    Path((id, file)): Path<(String, String)>,
    options: Query<Options>,
) -> Response {
    let made = async {
        lab.admit(&visitor, Need::Report(&id)).await?;
        let Download { name, bytes } = lab.report_file(&id, options.version, &file).await?;
        Ok((name, bytes.into()))
    };
    saved(made.await)
}

/// Names are made of ids, so they need no escaping.
fn saved(made: Result<(String, Body)>) -> Response {
    let (name, body) = match made {
        Ok(made) => made,
        Err(error) => return failure(&error),
    };
    let kind = match name.rsplit('.').next() {
        Some("svg") => "image/svg+xml",
        Some("csv") => "text/csv; charset=utf-8",
        Some("html") => "text/html; charset=utf-8",
        _ => "application/zip",
    };
    (
        [
            (header::CONTENT_TYPE, kind),
            (header::CONTENT_DISPOSITION, &format!("attachment; filename=\"{name}\"")),
        ],
        body,
    )
        .into_response()
}

pub fn failure(error: &anyhow::Error) -> Response {
    let status = match error {
        _ if error.is::<Refused>() => StatusCode::FORBIDDEN,
        _ if error.is::<InputError>() => StatusCode::BAD_REQUEST,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    (status, spillway_study::words::capitalised(&format!("{error:#}"))).into_response()
}
