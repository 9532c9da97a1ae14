//! How many connections the two ports take together, so that the store never lacks a descriptor.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use botq_protocol::{Code, Refusal, limits};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::either::Either;

use crate::tls::{Stream, Tls};

/// For what a compaction reads and writes at once, the journals, the runtimes and the listeners.
const WORKING_FILES: usize = 144;
/// Connections that are being told that they are one too many. Further ones wait to be accepted.
const REFUSALS: usize = 16;
/// The usual limit on macOS, and the lowest in common use.
const FEWEST_DESCRIPTORS: usize = 256;
const TIME_FOR_HANDSHAKE: Duration = Duration::from_secs(10);
/// For one that is to be refused, since others may be waiting for their refusal.
const TIME_FOR_LAST_HANDSHAKE: Duration = Duration::from_secs(2);

/// How the process's limit on open files is shared out.
#[derive(Clone, Copy)]
pub struct Descriptors {
    pub cached_files: usize,
    connections: usize,
}

impl Descriptors {
    /// Of the limit as it is now.
    pub fn share_out() -> anyhow::Result<Self> {
        #[cfg(unix)]
        let limit = usize::try_from(rlimit::Resource::NOFILE.get_soft()?).unwrap_or(usize::MAX);
        // Sockets and files are handles there, of which a process can have millions.
        #[cfg(not(unix))]
        let limit = usize::MAX;
        anyhow::ensure!(
            limit >= FEWEST_DESCRIPTORS,
            "the limit on open files is {limit}, and the broker needs at least \
             {FEWEST_DESCRIPTORS}; raise it, as with `ulimit -n`"
        );
        let cached_files = (limit / 8).min(900);
        let left = limit - cached_files - WORKING_FILES - REFUSALS;
        Ok(Self { cached_files, connections: left.min(limits::CONNECTIONS) })
    }
}

pub struct Door {
    limit: usize,
    sockets: Arc<Semaphore>,
    places: Arc<Semaphore>,
    tls: Option<Tls>,
}

/// To be kept until its socket is closed.
pub struct Pass {
    _socket: OwnedSemaphorePermit,
    place: Result<OwnedSemaphorePermit, Refusal>,
}

impl Door {
    pub fn new(Descriptors { connections: limit, .. }: Descriptors, tls: Option<Tls>) -> Self {
        let [sockets, places] = [limit + REFUSALS, limit].map(Semaphore::new).map(Arc::new);
        Self { limit, sockets, places, tls }
    }

    pub fn connections(&self) -> usize {
        self.limit - self.places.available_permits()
    }

    pub async fn accept(&self, listener: &TcpListener) -> (TcpStream, Pass) {
        let _socket = self.sockets.clone().acquire_owned().await.expect("it is never closed");
        loop {
            match listener.accept().await {
                Ok((socket, _)) => {
                    return (socket, Pass { _socket, place: self.place() });
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }

    /// For a caller's connection, or for the one on which its requests are relayed.
    pub fn place(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        self.places.clone().try_acquire_owned().map_err(|_| self.full())
    }

    /// For the connection's own task, so that accepting goes on. A plain caller of a TLS port loses
    /// its place, and is to be told to use `scheme`.
    pub async fn enter(
        &self,
        socket: TcpStream,
        pass: &mut Pass,
        scheme: &str,
    ) -> io::Result<Stream> {
        socket.set_nodelay(true)?;
        let Some(tls) = &self.tls else { return Ok(Either::Left(socket)) };
        let time = if pass.place.is_ok() { TIME_FOR_HANDSHAKE } else { TIME_FOR_LAST_HANDSHAKE };
        let stream = tokio::time::timeout(time, tls.accept(socket)).await??;
        if let Either::Left(_) = stream {
            let message = format!("this port speaks TLS only; write {scheme}:// in the URL");
            pass.place = Err(Refusal::invalid(message));
        }
        Ok(stream)
    }

    fn full(&self) -> Refusal {
        let advice = match self.limit {
            limits::CONNECTIONS => "",
            _ => ", or raise the broker's limit on open files, as with `ulimit -n`",
        };
        let message = format!(
            "the number of connections has reached the limit of {}; close some{advice}",
            self.limit
        );
        Refusal::new(Code::Unavailable, message)
    }
}

impl Pass {
    pub fn admitted(&self) -> Result<(), Refusal> {
        self.place.as_ref().map(drop).map_err(Refusal::clone)
    }
}
