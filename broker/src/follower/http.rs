//! Relays HTTP to the leader, bodies as they come. `Host` stays as it is, so the console's cookie
//! and its checks of origin work as if this node led.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::{CONNECTION, EXPECT, TE, TRANSFER_ENCODING, UPGRADE};
use axum::http::{HeaderMap, Method, Version};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use botq_protocol::admin::{GetCluster, Operation};
use botq_protocol::{Code, Refusal};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::upstream::Upstream;
use super::{Follower, electing};
use crate::console;
use crate::door::Pass;
use crate::http::{Refused, bearer_token, connection, forwarded, unhealthy};

/// A load balancer wants its answer, whatever that is.
const TIME_FOR_HEALTH: Duration = Duration::from_secs(2);

/// Each caller's connection has its own to the leader.
type Relay = Arc<(Arc<Follower>, Mutex<Upstream>)>;

pub async fn attend(socket: TcpStream, pass: Pass, follower: Arc<Follower>) {
    let relay = Arc::new((follower.clone(), Mutex::new(Upstream::new(follower.clone()))));
    let routes = Router::new().fallback(answer).with_state(relay);
    connection::attend(socket, pass, &follower.door, &follower.stop, routes).await;
}

async fn answer(
    State(relay): State<Relay>,
    ConnectInfo(from): ConnectInfo<SocketAddr>,
    request: Request,
) -> Response {
    let (follower, upstream) = &*relay;
    let lack = follower.standing.borrow().as_ref().err().cloned();
    let read = (request.method() == Method::GET || request.method() == Method::HEAD)
        .then(|| request.uri().path().to_owned());
    let is_for_person = console::is_seen_by_person(request.headers());
    if let Some(asset) = read.as_deref().and_then(console::own_asset) {
        return asset;
    }
    if read.as_deref() == Some(GetCluster::PATH)
        && lack.is_some()
        && let Ok(status) = bearer_token(request.headers()).and_then(|it| follower.status_for(it))
    {
        return Json(status).into_response();
    }
    let relaying = pass_on(follower, upstream, from, request);
    if read.as_deref() == Some("/health") {
        let relayed = match lack {
            Some(lack) => Err(lack),
            None => timeout(TIME_FOR_HEALTH, relaying).await.unwrap_or_else(|_| Err(silent())),
        };
        return relayed.unwrap_or_else(|refusal| unhealthy(refusal).into_response());
    }
    relaying.await.unwrap_or_else(|refusal| match read.is_some() && is_for_person {
        true => console::waiting_page(refusal),
        false => Refused::from(refusal).into_response(),
    })
}

async fn pass_on(
    follower: &Follower,
    upstream: &Mutex<Upstream>,
    from: SocketAddr,
    mut request: Request,
) -> Result<Response, Refusal> {
    // Two nodes that each take the other for the leader must not pass it back and forth.
    if forwarded::caller(&follower.cluster, request.headers()).is_some() {
        return Err(electing());
    }
    *request.version_mut() = Version::HTTP_11;
    drop_hop_headers(request.headers_mut());
    forwarded::mark(&follower.cluster, request.headers_mut(), from);
    let mut upstream = upstream.lock().await;
    let response = follower.stop.run_until_cancelled(upstream.send(request)).await;
    let mut response = response.unwrap_or_else(|| Err(super::upstream::cut_short()))?;
    drop_hop_headers(response.headers_mut());
    Ok(response)
}

/// These concern one connection, and hyper writes its own.
fn drop_hop_headers(headers: &mut HeaderMap) {
    for name in [CONNECTION, EXPECT, TE, TRANSFER_ENCODING, UPGRADE] {
        headers.remove(name);
    }
}

fn silent() -> Refusal {
    Refusal::new(Code::Unavailable, "the leader does not answer this node")
}
