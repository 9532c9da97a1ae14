//! Whether the broker can take writes. Anyone may ask, so it gives no detail.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use botq_protocol::{Code, Refusal};

use super::Api;
use crate::actors::stopping;

#[derive(serde::Serialize, schemars::JsonSchema)]
pub struct Health {
    writable: bool,
    #[serde(flatten)]
    refusal: Option<Refusal>,
}

pub async fn health(State(api): State<Arc<Api>>) -> (StatusCode, Json<Health>) {
    let refusal = if api.service.fault().is_some() {
        Refusal::new(Code::StorageFault, "the store has failed; see the broker's log")
    } else if api.service.stop.is_cancelled() {
        stopping()
    } else if api.service.check_disk().is_err() {
        let message =
            "free disk is below the reserve; adds are refused, while locks and outcomes go on";
        Refusal::new(Code::DiskFull, message)
    } else {
        return (StatusCode::OK, Json(Health { writable: true, refusal: None }));
    };
    unhealthy(refusal)
}

pub fn unhealthy(refusal: Refusal) -> (StatusCode, Json<Health>) {
    (StatusCode::SERVICE_UNAVAILABLE, Json(Health { writable: false, refusal: Some(refusal) }))
}
