//! One socket, from its first request to its close.

use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use hyper::server::conn::http1;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio_io_timeout::TimeoutWriter;
use tokio_util::sync::CancellationToken;

use super::PATIENCE;
use super::reply::Refused;
use crate::door::{Door, Pass};
use crate::tls::{Stream, peer_address};

/// Bounds a request's line and headers, which are read before the caller is known.
const BUFFER_BYTES: usize = 32 * 1024;
const TIME_TO_LEAVE: Duration = Duration::from_secs(5);

pub async fn attend(
    socket: TcpStream,
    mut pass: Pass,
    door: &Door,
    stop: &CancellationToken,
    routes: Router,
) {
    let entering = door.enter(socket, &mut pass, "https");
    let socket = match stop.run_until_cancelled(entering).await {
        Some(Ok(socket)) => socket,
        Some(Err(error)) => return tracing::debug!("an HTTP connection did not begin: {error}"),
        None => return,
    };
    let ending = match pass.admitted() {
        Ok(()) => converse(socket, stop, routes, true).await,
        Err(why) => {
            let routes = Router::new().fallback(async || Refused::from(why));
            // Others may be waiting for their refusal.
            let refusing = converse(socket, stop, routes, false);
            tokio::time::timeout(TIME_TO_LEAVE, refusing).await.unwrap_or(Ok(()))
        }
    };
    if let Err(error) = ending {
        tracing::debug!("an HTTP connection ended: {error}");
    }
}

/// When the client goes, hyper drops the call under way, which takes a lock out of the line.
async fn converse(
    mut socket: Stream,
    stop: &CancellationToken,
    routes: Router,
    keep_alive: bool,
) -> anyhow::Result<()> {
    {
        let (from, routes) =
            (ConnectInfo(peer_address(&socket)?), TowerToHyperService::new(routes));
        let routes = service_fn(move |mut request: hyper::Request<_>| {
            request.extensions_mut().insert(from);
            routes.call(request)
        });
        let mut stream = TimeoutWriter::new(&mut socket);
        stream.set_timeout(Some(PATIENCE));
        let stream = TokioIo::new(Box::pin(stream));
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(PATIENCE)
                .max_buf_size(BUFFER_BYTES)
                .keep_alive(keep_alive)
                // A reply is then kept, with its charge, until it is sent, instead of being copied.
                .writev(true)
                .serve_connection(stream, routes)
        );
        // A child, so that connections do not contend for the one token each time they are polled.
        match stop.child_token().run_until_cancelled(connection.as_mut()).await {
            Some(Err(error)) if error.is_parse() => {}
            Some(ending) => ending?,
            None => {
                connection.as_mut().graceful_shutdown();
                return Ok(connection.await?);
            }
        }
    }
    // Closing with bytes unread would reset the connection, and could lose an early refusal.
    let leave = async {
        socket.shutdown().await?;
        tokio::io::copy(&mut socket, &mut tokio::io::sink()).await
    };
    stop.run_until_cancelled(tokio::time::timeout(TIME_TO_LEAVE, leave)).await;
    Ok(())
}
