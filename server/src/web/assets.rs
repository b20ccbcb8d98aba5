//! The files that pages load, all from inside the binary.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};

macro_rules! built {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name))
    };
}

/// The plotly crate hands out plotly.js only inside a script tag.
static PLOTLY: LazyLock<String> = LazyLock::new(|| {
    let tags = plotly::Plot::offline_js_sources();
    let script = tags.split_once('>').and_then(|(_, rest)| rest.split_once("</script>"));
    script.expect("plotly's sources start with a script tag").0.to_owned()
});

pub fn serve(file: &str, request: &HeaderMap) -> Response {
    let (kind, bytes): (&str, &'static [u8]) = match file {
        "app.js" => ("text/javascript", built!("app.js")),
        "app_bg.wasm" => ("application/wasm", built!("app_bg.wasm")),
        "app.css" => ("text/css", built!("app.css")),
        "icon.svg" => ("image/svg+xml", include_bytes!("../../assets/icon.svg")),
        "plotly.js" => ("text/javascript", PLOTLY.as_bytes()),
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    let version = format!("\"{:x}\"", hasher.finish());
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CACHE_CONTROL, "no-cache"),
        (header::ETAG, &version),
    ];
    match request.get(header::IF_NONE_MATCH).is_some_and(|known| *known == version) {
        true => (StatusCode::NOT_MODIFIED, headers).into_response(),
        false => (headers, bytes).into_response(),
    }
}
