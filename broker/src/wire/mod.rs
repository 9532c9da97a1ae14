//! The binary protocol: accepting connections, and translating their frames onto the service.

mod connection;
mod dispatch;
mod handshake;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use actix::ArbiterHandle;
use botq_protocol::{Refusal, limits};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use crate::service::Service;

/// Large requests that may still be received once the memory for requests is spent.
const OVERFLOW_TURNS: usize = 2;

/// Connections run on the queues' arbiters, which spares most calls a hop between threads.
pub async fn serve(
    listener: TcpListener,
    service: Arc<Service>,
    arbiters: Vec<ArbiterHandle>,
    tasks: TaskTracker,
) {
    let overflow = Arc::new(Semaphore::new(OVERFLOW_TURNS));
    for arbiter in arbiters.iter().cycle() {
        let Some(accepted) = service.stop.run_until_cancelled(listener.accept()).await else {
            return;
        };
        match accepted.and_then(|(socket, _)| socket.into_std()) {
            Ok(socket) => drop(arbiter.spawn(tasks.track_future(attend(
                socket,
                service.clone(),
                overflow.clone(),
            )))),
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn attend(socket: std::net::TcpStream, service: Arc<Service>, overflow: Arc<Semaphore>) {
    let open = service.connections.fetch_add(1, Ordering::Relaxed) + 1;
    let admitted = Refusal::check_limit("the number of connections", open, limits::CONNECTIONS);
    let session = async {
        socket.set_nodelay(true)?;
        let mut socket = TcpStream::from_std(socket)?;
        let ending = match handshake::greet(&mut socket, &service, admitted).await? {
            Ok((session, input)) => connection::run(&mut socket, &session, input, overflow).await?,
            Err(refusal) => Err(refusal),
        };
        match ending {
            Ok(()) => Ok(()),
            Err(refusal) => handshake::dismiss(&mut socket, refusal).await,
        }
    };
    if let Err::<(), std::io::Error>(error) = session.await {
        tracing::debug!("a connection ended: {error}");
    }
    service.connections.fetch_sub(1, Ordering::Relaxed);
}
