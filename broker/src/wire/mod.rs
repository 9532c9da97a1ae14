//! The binary protocol: accepting connections, and translating their frames onto the service.

mod connection;
mod dispatch;
pub mod handshake;

use std::sync::Arc;

use actix::ArbiterHandle;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use crate::door::Pass;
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
        let accepted = service.stop.run_until_cancelled(service.door.accept(&listener)).await;
        let Some((socket, pass)) = accepted else { return };
        match socket.into_std() {
            Ok(socket) => {
                let attending = attend(socket, pass, service.clone(), overflow.clone());
                arbiter.spawn(tasks.track_future(attending));
            }
            Err(error) => tracing::warn!("cannot hand a connection on: {error}"),
        }
    }
}

async fn attend(
    socket: std::net::TcpStream,
    mut pass: Pass,
    service: Arc<Service>,
    overflow: Arc<Semaphore>,
) {
    let session = async {
        let entering = service.door.enter(TcpStream::from_std(socket)?, &mut pass, "botqs");
        let Some(socket) = service.stop.run_until_cancelled(entering).await else { return Ok(()) };
        let mut socket = socket?;
        let ending = match handshake::greet(&mut socket, &service, pass.admitted()).await? {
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
}
