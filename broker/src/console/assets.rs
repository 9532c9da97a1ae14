//! The stylesheets, scripts and icons, which are part of the binary.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use xxhash_rust::xxh3::xxh3_64_with_seed;

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("assets/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files! {
    "base.css" "layout.css" "controls.css" "data.css" "review.css" "supervise.css"
    "theme.js" "console.js" "forms.js" "keys.js" "live.js" "selection.js" "times.js" "upload.js"
    "choices.js" "difference.js" "trial.js"
    "icons.svg" "logo.svg"
};

/// Part of their addresses, so that browsers can keep them for good.
static VERSION: LazyLock<u64> = LazyLock::new(|| {
    FILES.iter().fold(0, |hash, (_, text)| xxh3_64_with_seed(text.as_bytes(), hash))
});

pub fn url(name: &str) -> String {
    format!("/console/assets/{:08x}/{name}", *VERSION >> 32)
}

pub fn stylesheets() -> impl Iterator<Item = String> {
    FILES.iter().filter(|(name, _)| name.ends_with(".css")).map(|(name, _)| url(name))
}

pub async fn serve(Path((_, wanted)): Path<(String, String)>) -> Response {
    file(&wanted)
}

/// The asset at `path`, if that is of this release.
pub fn own_asset(path: &str) -> Option<Response> {
    path.strip_prefix(&url("")).map(file).map(super::guard::add_headers)
}

fn file(wanted: &str) -> Response {
    let Some((name, text)) = FILES.iter().find(|(name, _)| *name == wanted) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        _ => "image/svg+xml",
    };
    ([(CONTENT_TYPE, kind), (CACHE_CONTROL, "max-age=31536000, immutable")], *text).into_response()
}
