//! The session's cookie, and how it stands in for a bearer token.

use std::sync::Arc;

use axum::Json;
use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_DISPOSITION, COOKIE, SET_COOKIE};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use botq_protocol::admin::{ChangePassword, Operation, SignOut, UserSession};
use botq_protocol::{Code, Refusal, json, limits};
use cookie::{Cookie, SameSite};
use serde_json::json;

use super::guard::{check_origin, header, is_seen_by_person};
use super::visit::refusal_page;
use crate::http::Refused;
use crate::service::Service;

pub const SIGN_IN: &str = "/v1/sessions";
pub const ASK_FOR_RESET: &str = "/v1/resets";

pub fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    let lines = headers.get_all(COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
    cookies.find(|cookie| cookie.name() == name).map(|cookie| cookie.value().into())
}

/// Browsers share cookies among the ports of a host, where several brokers may run.
fn cookie_name(headers: &HeaderMap) -> String {
    let host = header(headers, "Host").and_then(|host| host.parse::<Authority>().ok());
    format!("botq_session_{}", host.and_then(|host| host.port_u16()).unwrap_or(443))
}

pub fn secret(headers: &HeaderMap) -> String {
    cookie(headers, &cookie_name(headers)).unwrap_or_default()
}

/// Passes a request of the console's own pages on to the HTTP API.
pub async fn relay(State(service): State<Arc<Service>>, request: Request, next: Next) -> Response {
    let is_seen_by_person = is_seen_by_person(request.headers());
    let response = pass(&service, request, next)
        .await
        .unwrap_or_else(|why| Refused::from(why).into_response());
    if response.status().is_success() || !is_seen_by_person {
        return response;
    }
    let status = response.status();
    let refusal = reply(response).await.unwrap_or_else(|why| why);
    (status, Html(refusal_page(&refusal).alone().0)).into_response()
}

async fn pass(service: &Service, mut request: Request, next: Next) -> Result<Response, Refusal> {
    check_origin(request.method(), request.headers())?;
    let (path, headers) = (request.uri().path().to_owned(), request.headers_mut());
    // The origin tells of TLS at a proxy too.
    let is_secure = header(headers, "Origin").is_some_and(|origin| origin.starts_with("https:"));
    let cookie = Cookie::build((cookie_name(headers), "")).path("/console").http_only(true);
    // Not `Strict`, so that a link in an alert opens signed in.
    let mut cookie = cookie.same_site(SameSite::Lax).secure(is_secure).build();
    if path != SIGN_IN && path != ASK_FOR_RESET {
        let secret = secret(headers);
        let bearer = service.sign_in_with_session(&secret).ok();
        let bearer = bearer.and_then(|_| HeaderValue::try_from(format!("Bearer {secret}")).ok());
        let message =
            "your session has ended; sign in again in another tab, and then try again here";
        headers.insert(AUTHORIZATION, bearer.ok_or(Refusal::new(Code::Unauthenticated, message))?);
    }
    let response = next.run(request).await;
    match &*path {
        _ if !response.status().is_success() => return Ok(response),
        SIGN_IN | ChangePassword::PATH => {
            cookie.set_value(reply::<UserSession>(response).await?.session)
        }
        SignOut::PATH => cookie.make_removal(),
        _ => return Ok(name_download(&path, response)),
    }
    // No script gets to see a session.
    Ok(([(SET_COOKIE, cookie.to_string())], Json(json!({}))).into_response())
}

/// Such as `invoices-export.csv`, so that downloads from several queues can be told apart.
fn name_download(path: &str, mut response: Response) -> Response {
    let given = header(response.headers(), "Content-Disposition");
    let named = given.and_then(|given| {
        let (_, extension) = given.trim_end_matches('"').rsplit_once('.')?;
        let name = path.strip_prefix("/v1/queues/")?.replace('/', "-");
        HeaderValue::try_from(format!("attachment; filename*=UTF-8''{name}.{extension}")).ok()
    });
    if let Some(named) = named {
        response.headers_mut().insert(CONTENT_DISPOSITION, named);
    }
    response
}

async fn reply<T: serde::de::DeserializeOwned>(response: Response) -> Result<T, Refusal> {
    let body = to_bytes(response.into_body(), limits::FRAME_BYTES).await;
    json::parse(&body.map_err(|error| Refusal::invalid(error.to_string()))?)
}
