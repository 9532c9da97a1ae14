//! Stands between the broker and S3, to break the line at a chosen byte, or to speak TLS.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

pub struct Relay {
    pub endpoint: String,
    allowance: Arc<AtomicI64>,
}

impl Relay {
    pub async fn start(target: SocketAddr, tls: Option<TlsAcceptor>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let endpoint = format!("{scheme}://{}", listener.local_addr().unwrap());
        let relay = Self { endpoint, allowance: Arc::new(i64::MAX.into()) };
        let allowance = relay.allowance.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (allowance, tls) = (allowance.clone(), tls.clone());
                tokio::spawn(async move {
                    match tls {
                        Some(tls) => pass(tls.accept(socket).await.ok()?, target, &allowance).await,
                        None => pass(socket, target, &allowance).await,
                    }
                });
            }
        });
        relay
    }

    /// After this many more bytes in either direction, every connection is closed.
    pub fn allow(&self, bytes: i64) {
        self.allowance.store(bytes, Relaxed);
    }

    pub fn is_broken(&self) -> bool {
        self.allowance.load(Relaxed) < 0
    }
}

async fn pass(
    near: impl AsyncRead + AsyncWrite,
    target: SocketAddr,
    allowance: &AtomicI64,
) -> Option<()> {
    let (near, far) = (tokio::io::split(near), TcpStream::connect(target).await.ok()?.into_split());
    tokio::select! {
        end = copy(near.0, far.1, allowance) => end,
        end = copy(far.0, near.1, allowance) => end,
    }
}

async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    allowance: &AtomicI64,
) -> Option<()> {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let size = from.read(&mut buffer).await.ok().filter(|&size| size > 0)?;
        (allowance.fetch_sub(size as i64, Relaxed) >= size as i64).then_some(())?;
        to.write_all(&buffer[..size]).await.and(to.flush().await).ok()?;
    }
}
