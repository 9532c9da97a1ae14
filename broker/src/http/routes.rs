//! Which path leads where.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{Method, StatusCode, Uri};
use axum::routing::{MethodFilter, get, on, post};
use axum::{Json, Router};
use botq_protocol::admin::{self, Operation};
use botq_protocol::admin::{ExportBatch, ExportBatchFile, ExportItems, ExportRejects};
use botq_protocol::{Code, Refusal, for_each_operation};
use serde_json::{Value, json};

use super::files::export;
use super::incoming::Incoming;
use super::reply::{Refused, Reply};
use super::settle::{self, Complete, Defer, Extend, Fail, Release, Update};
use super::{Api, add, arguments, lock};
use crate::actors::stopping;
use crate::service::{Perform, Service};

pub fn all() -> Router<Arc<Api>> {
    macro_rules! table {
        ($($operation:ident -> $reply:ident, $name:literal, $role:ident, $method:ident $path:literal;)*) => {
            Router::new()$(.route($path, on(MethodFilter::$method, operate::<admin::$operation>)))*
        };
    }
    for_each_operation!(table)
        .route("/health", get(health))
        .route("/v1/queues/{queue}/items", post(add::add))
        .route("/v1/queues/{queue}/import", post(super::files::import))
        .route(ExportItems::PATH, get(export::<ExportItems>))
        .route(ExportBatch::PATH, get(export::<ExportBatch>))
        .route(ExportBatchFile::PATH, get(export::<ExportBatchFile>))
        .route(ExportRejects::PATH, get(export::<ExportRejects>))
        .route("/v1/queues/{queue}/lock", post(lock::lock))
        .route("/v1/lock", post(lock::lock))
        .route("/v1/locks", post(settle::many))
        .route("/v1/locks/{token}/complete", post(settle::one::<Complete>))
        .route("/v1/locks/{token}/fail", post(settle::one::<Fail>))
        .route("/v1/locks/{token}/defer", post(settle::one::<Defer>))
        .route("/v1/locks/{token}/release", post(settle::one::<Release>))
        .route("/v1/locks/{token}/extend", post(settle::one::<Extend>))
        .route("/v1/locks/{token}/update", post(settle::one::<Update>))
        .merge(super::sign_in::routes())
        .method_not_allowed_fallback(wrong_method)
        .fallback(unknown_route)
}

async fn operate<O: Operation>(incoming: Incoming) -> Result<Reply, Refused>
where
    Service: Perform<O>,
{
    let (sender, envelope, operation) = incoming.read(arguments::parse::<O>).await?;
    let is_reading = O::METHOD == "GET";
    let call = async move {
        let (sender, envelope) = (sender, envelope);
        let answer = sender.service.call(&sender.caller, envelope, operation).await?;
        let room = sender.caller.room.left();
        let reply = Reply::new(&sender.caller, 512, &answer)?;
        if is_reading && reply.as_ref().len() > room {
            let message = "too many large replies are under way; ask again soon, or for less";
            return Err(Refusal::new(Code::Unavailable, message));
        }
        Ok(reply)
    };
    // A change of several steps goes on to its end if the client leaves.
    Ok(if is_reading { call.await } else { tokio::spawn(call).await.map_err(|_| stopping())? }?)
}

/// Anyone may ask, so it gives no detail.
async fn health(State(api): State<Arc<Api>>) -> (StatusCode, Json<Value>) {
    let Refusal { code, message } = if api.service.fault().is_some() {
        Refusal::new(Code::StorageFault, "the store has failed; see the broker's log")
    } else if api.service.stop.is_cancelled() {
        stopping()
    } else {
        return (StatusCode::OK, Json(json!({"writable": true})));
    };
    let health = json!({"writable": false, "code": code, "message": message});
    (StatusCode::SERVICE_UNAVAILABLE, Json(health))
}

async fn wrong_method(method: Method, uri: Uri) -> Refused {
    let message = format!("{} takes no {method}; the Allow header says what it takes", uri.path());
    Refused(StatusCode::METHOD_NOT_ALLOWED, Refusal::invalid(message))
}

async fn unknown_route(uri: Uri) -> Refused {
    let message = format!("there is no route {}; routes look like /v1/queues/NAME", uri.path());
    Refusal::new(Code::NotFound, message).into()
}
