//! The web console. Pages read through [`Visit::call`]; forms write through the HTTP API, which a
//! session's cookie opens under `/console/api`. So roles and the audit trail apply as anywhere else.

mod assets;
mod guard;
mod kit;
mod pages;
mod session;
mod visit;

use std::sync::Arc;

pub use assets::own_asset;
use axum::Router;
use axum::http::header::REFRESH;
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use botq_protocol::Refusal;
pub use guard::is_seen_by_person;
use visit::Visit;

use crate::http::Refused;
use crate::service::Service;

/// The routes of the HTTP API, and the console beside them.
pub fn beside(api: Router, service: &Arc<Service>) -> Router {
    let for_sessions = api.clone().layer(from_fn_with_state(service.clone(), session::relay));
    let console = pages::routes()
        .route("/console/assets/{version}/{name}", get(assets::serve))
        .route("/", get(async || Redirect::to("/console")))
        .route("/console/", get(async || Redirect::to("/console")))
        .with_state(service.clone())
        .nest_service("/console/api", for_sessions);
    api.merge(console.layer(map_response(async |response| guard::add_headers(response))))
}

/// For a node that has no leader to ask for a page. The browser asks again by itself.
pub fn waiting_page(refusal: Refusal) -> Response {
    let page = kit::Page::new("Waiting for a leader");
    let page = page.body(kit::notice(kit::Tone::Warning, &refusal.message));
    let response = (Refused::from(refusal).0, [(REFRESH, "2")], Html(page.alone().0));
    guard::add_headers(response.into_response())
}
