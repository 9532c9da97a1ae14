//! The HTTP API.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use tokio::net::TcpListener;

use crate::service::Service;

pub async fn serve(listener: TcpListener, service: Arc<Service>) {
    let stop = service.stop.clone().cancelled_owned();
    let routes = Router::new().route("/health", get(health)).with_state(service);
    if let Err(error) = axum::serve(listener, routes).with_graceful_shutdown(stop).await {
        tracing::error!("the HTTP API has stopped: {error}");
    }
}

async fn health(State(service): State<Arc<Service>>) -> StatusCode {
    if service.fault().is_none() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
}
