//! The files that pages load, all from inside the binary.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{LazyLock, OnceLock};

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use brotli::enc::BrotliEncoderParams;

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

struct Asset {
    name: &'static str,
    kind: &'static str,
    bytes: fn() -> &'static [u8],
    /// Its tag, and its bytes in Brotli.
    packed: OnceLock<(String, Vec<u8>)>,
}

const fn asset(name: &'static str, kind: &'static str, bytes: fn() -> &'static [u8]) -> Asset {
    Asset { name, kind, bytes, packed: OnceLock::new() }
}

static ASSETS: [Asset; 5] = [
    asset("app.css", "text/css", || built!("app.css")),
    asset("app.js", "text/javascript", || built!("app.js")),
    asset("app_bg.wasm", "application/wasm", || built!("app_bg.wasm")),
    asset("icon.svg", "image/svg+xml", || include_bytes!("../../assets/icon.svg")),
    asset("plotly.js", "text/javascript", || PLOTLY.as_bytes()),
];

impl Asset {
    fn packed(&self) -> &(String, Vec<u8>) {
        self.packed.get_or_init(|| {
            let (mut hasher, mut packed) = (DefaultHasher::new(), Vec::new());
            (self.bytes)().hash(&mut hasher);
            // Higher qualities take seconds, for a few percent.
            let effort = BrotliEncoderParams { quality: 5, ..BrotliEncoderParams::default() };
            brotli::BrotliCompress(&mut (self.bytes)(), &mut packed, &effort)
                .expect("memory can be written");
            (format!("W/\"{:x}\"", hasher.finish()), packed)
        })
    }
}

/// So that the first visitor does not wait for it.
pub fn pack() {
    ASSETS.iter().for_each(|asset| _ = asset.packed());
}

pub fn serve(file: &str, request: &HeaderMap) -> Response {
    let Some(asset) = ASSETS.iter().find(|asset| asset.name == file) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let (tag, packed) = asset.packed();
    let headers = [
        (header::CONTENT_TYPE, asset.kind),
        (header::CACHE_CONTROL, "no-cache"),
        (header::VARY, "accept-encoding"),
        (header::ETAG, tag),
    ];
    let takes_brotli = request
        .get(header::ACCEPT_ENCODING)
        .is_some_and(|kinds| kinds.to_str().is_ok_and(|kinds| kinds.contains("br")));
    match request.get(header::IF_NONE_MATCH).is_some_and(|known| known == tag) {
        true => (StatusCode::NOT_MODIFIED, headers).into_response(),
        false if takes_brotli => {
            (headers, [(header::CONTENT_ENCODING, "br")], &packed[..]).into_response()
        }
        false => (headers, (asset.bytes)()).into_response(),
    }
}
