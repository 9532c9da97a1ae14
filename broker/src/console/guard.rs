//! What keeps other sites out of a signed-in browser's console.

use axum::body::Body;
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderMap, HeaderValue, Method};
use axum::response::{IntoResponse, Response};
use botq_protocol::{Code, Refusal};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

const POLICY: &str = "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; \
                      frame-src 'none'; frame-ancestors 'none'";

pub fn add_headers(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
        (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// A bot's file could be a page, so it is only ever saved.
pub fn download(name: &str, body: Body) -> Response {
    let name = utf8_percent_encode(name, NON_ALPHANUMERIC);
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{name}")),
        (
            header::CONTENT_SECURITY_POLICY,
            "default-src 'none'; frame-ancestors 'none'; sandbox allow-downloads".to_owned(),
        ),
    ];
    (headers, body).into_response()
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub fn is_seen_by_person(headers: &HeaderMap) -> bool {
    header(headers, "Sec-Fetch-Mode") == Some("navigate")
}

/// `SameSite` is not enough: another port or a sibling host is the same site.
pub fn check_origin(method: &Method, headers: &HeaderMap) -> Result<(), Refusal> {
    let is_own = match (header(headers, "Sec-Fetch-Site"), header(headers, "Origin")) {
        (Some("none"), _) | (None, None) => method == Method::GET,
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => {
            origin.split_once("://").is_some_and(|(_, host)| Some(host) == header(headers, "Host"))
        }
    };
    let message = "this request came from another site, so nothing was done; use the console's \
                   own pages, or the HTTP API with a token";
    is_own.then_some(()).ok_or_else(|| Refusal::new(Code::Forbidden, message))
}
