//! The HTTP API: JSON translated onto the service.

mod add;
mod arguments;
mod body;
pub mod connection;
mod files;
pub mod forwarded;
mod health;
mod incoming;
mod lock;
mod metrics;
mod openapi;
mod reply;
mod routes;
mod settle;
mod sign_in;
mod text;
mod verbs;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::middleware::map_request_with_state;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use botq_protocol::Refusal;
pub(crate) use reply::Refused;
use tokio::net::TcpListener;
use tokio_util::task::TaskTracker;

pub use self::health::unhealthy;
pub use self::incoming::bearer_token;
pub use self::lock::EarlierJson;
use crate::service::Service;

/// For a request's headers, idle time included, and for each next piece of a body or reply.
const PATIENCE: Duration = Duration::from_secs(30);

/// What all requests share.
struct Api {
    service: Arc<Service>,
    bodies: body::Receiver,
}

/// Returns after a stop, once the calls under way are answered.
pub async fn serve(listener: TcpListener, service: Arc<Service>) {
    let bodies = body::Receiver::new(service.requests.clone());
    let routes = routes::all().with_state(Arc::new(Api { service: service.clone(), bodies }));
    let mut routes = crate::console::beside(routes, &service);
    if let Some(cluster) = service.cluster.clone() {
        routes = routes.layer(map_request_with_state(cluster, forwarded::note_caller));
    }
    let routes = match service.cluster {
        Some(_) => routes.layer(from_fn_with_state(service.clone(), confirm_lead)),
        None => routes,
    };
    let connections = TaskTracker::new();
    while let Some((socket, pass)) =
        service.stop.run_until_cancelled(service.door.accept(&listener)).await
    {
        let (service, routes) = (service.clone(), routes.clone());
        connections.spawn(async move {
            connection::attend(socket, pass, &service.door, &service.stop, routes).await;
        });
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

/// What a deposed leader knows may be out of date, tokens and sessions included.
async fn confirm_lead(
    State(service): State<Arc<Service>>,
    request: Request,
    next: Next,
) -> Result<Response, Refused> {
    service.confirm_lead().await?;
    Ok(next.run(request).await)
}

/// Does `work` on another thread if it has so many bytes to go through that others would notice.
async fn without_blocking<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    if bytes < 256 * 1024 {
        return work();
    }
    tokio::task::spawn_blocking(work).await.map_err(|_| crate::actors::stopping())?
}
