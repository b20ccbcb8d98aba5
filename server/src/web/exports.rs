use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use spillway_study::InputError;
use spillway_workflow::Lab;
use tokio_util::io::ReaderStream;

#[derive(Deserialize)]
pub struct Options {
    #[serde(default)]
    results: bool,
}

pub async fn serve(
    State(lab): State<Lab>,
    Path(name): Path<String>,
    Query(options): Query<Options>,
) -> Response {
    match lab.export_zip(&name, options.results).await {
        Ok(file) => {
            let saved_as = format!("attachment; filename=\"{name}.zip\"");
            let headers = [
                (header::CONTENT_TYPE, "application/zip"),
                (header::CONTENT_DISPOSITION, &saved_as),
            ];
            (
                headers,
                Body::from_stream(ReaderStream::with_capacity(
                    tokio::fs::File::from_std(file),
                    1 << 16,
                )),
            )
                .into_response()
        }
        Err(error) => {
            let status = if error.is::<InputError>() {
                StatusCode::BAD_REQUEST
            } else {
                StatusCode::INTERNAL_SERVER_ERROR
            };
            (status, format!("The study could not be exported: {error:#}")).into_response()
        }
    }
}
