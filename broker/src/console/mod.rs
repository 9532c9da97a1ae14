//! The web console. Pages read through [`Visit::call`]; forms write through the HTTP API, which a
//! session's cookie opens under `/console/api`. So roles and the audit trail apply as anywhere else.

mod assets;
mod guard;
mod kit;
mod pages;
mod session;
mod visit;

use std::sync::Arc;

use axum::Router;
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::Redirect;
use axum::routing::get;
use visit::Visit;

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
    api.merge(console.layer(map_response(guard::add_headers)))
}
