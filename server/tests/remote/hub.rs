//! A hub on loopback, on which the test model is gated.

use std::path::Path;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde_json::{Value, json};
use spillway_prompt::{ModelFiles, Report};
use spillway_study::Location;

use crate::lab::{MODEL, entries, serve_router};

pub const TOKEN: &str = "hf_stand_in_4c1d";
const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// Gives its address.
pub fn gated() -> String {
    let model =
        ModelFiles::open(&Location::new(MODEL), Path::new("/"), &(Arc::new(drop) as Report))
            .unwrap();
    spillway_prompt::Prompter::load(&model, None).unwrap();
    let folder = model.fetch_weights().unwrap()[0].parent().unwrap().to_owned();
    serve_router(Router::new().fallback(async move |request: Request| {
        if request.headers().get(header::AUTHORIZATION).is_none_or(|given| *given != format!("Bearer {TOKEN}")) {
            return StatusCode::UNAUTHORIZED.into_response();
        }
        let (path, name) = (request.uri().path(), |file: &Path| file.file_name().unwrap().to_str().unwrap().to_owned());
        if path.starts_with("/api/") {
            let listed = |file: &Path| json!({"type": "file", "path": name(file), "oid": "0", "size": file.metadata().unwrap().len()});
            return axum::Json(Value::from_iter(entries(&folder).iter().map(|file| listed(file)))).into_response();
        }
        let name = name(Path::new(path));
        match std::fs::read(folder.join(&name)) {
            Ok(bytes) => ([("etag", format!("\"{name}\"")), ("x-repo-commit", COMMIT.to_owned())], bytes).into_response(),
            Err(_) => StatusCode::NOT_FOUND.into_response(),
        }
    }))
}
