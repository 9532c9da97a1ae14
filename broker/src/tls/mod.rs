//! TLS for both ports: the certificate in use, and bounded handshakes.

mod authority;
mod given;
#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use botq_protocol::{Span, Time};
use rustls::ServerConfig;
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

pub use self::given::read_key;
use crate::Options;
use authority::Authority;
pub use authority::CA_KEY_FILE;

/// Each can hold 64 KiB for a stranger. Further ones wait their turn.
const HANDSHAKES: usize = 1024;
const LOOK_AGAIN: Span = Span::minutes(1);
/// The first byte of a TLS connection, which starts neither a frame of ours nor an HTTP request.
const HANDSHAKE_RECORD: u8 = 22;

/// Boxed, so that a plain connection does not pay for the size of the other.
pub type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

pub fn peer_address(stream: &Stream) -> std::io::Result<std::net::SocketAddr> {
    match stream {
        Either::Left(socket) => socket.peer_addr(),
        Either::Right(stream) => stream.get_ref().0.peer_addr(),
    }
}

pub struct Tls {
    source: Source,
    /// And when its source was last looked at.
    current: Mutex<(Arc<ServerConfig>, Time)>,
    handshakes: Semaphore,
}

enum Source {
    Given { certificate: PathBuf, key: PathBuf },
    Own(Box<Authority>),
}

impl Source {
    fn load(&self, now: Time) -> Result<Arc<ServerConfig>> {
        let load = |certificate: &Path, key: &Path| given::load(certificate, key).map(Arc::new);
        match self {
            Self::Given { certificate, key } => load(certificate, key),
            Self::Own(authority) => authority.certify(now).and_then(|both| load(&both, &both)),
        }
    }
}

impl Tls {
    /// None if the options ask for plain connections.
    pub fn open(options: &Options, now: Time) -> Result<Option<Self>> {
        let source = match (options.tls_cert.clone(), options.tls_key.clone()) {
            (Some(certificate), key) => {
                Source::Given { key: key.unwrap_or_else(|| certificate.clone()), certificate }
            }
            (None, Some(_)) => {
                anyhow::bail!("--tls-key needs its certificate; give --tls-cert too")
            }
            (None, None) if options.speaks_tls() => Source::Own(Authority::open(options)?.into()),
            (None, None) => return Ok(None),
        };
        let current = Mutex::new((source.load(now)?, now));
        Ok(Some(Self { source, current, handshakes: Semaphore::new(HANDSHAKES) }))
    }

    /// Takes up a renewed certificate. A renewal that is half done leaves the old one in use.
    fn config(&self, now: Time) -> Arc<ServerConfig> {
        let (config, looked) = &mut *self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if now < *looked || now.since(*looked) >= LOOK_AGAIN {
            *looked = now;
            match self.source.load(now) {
                Ok(fresh) => *config = fresh,
                Err(error) => tracing::warn!("going on with the certificate in use: {error:#}"),
            }
        }
        config.clone()
    }

    /// Gives the socket back as it is if its client speaks no TLS. The caller limits the time.
    pub async fn accept(&self, socket: TcpStream) -> io::Result<Stream> {
        let mut first = [0];
        socket.peek(&mut first).await?;
        if first != [HANDSHAKE_RECORD] {
            return Ok(Either::Left(socket));
        }
        let _turn = self.handshakes.acquire().await.map_err(io::Error::other)?;
        // Boxed, or its state would add to the size of every connection's task.
        let handshake = Box::pin(TlsAcceptor::from(self.config(Time::now())).accept(socket));
        Ok(Either::Right(Box::new(handshake.await?)))
    }
}
