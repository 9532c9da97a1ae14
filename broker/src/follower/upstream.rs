//! One HTTP connection to whoever leads.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, ensure};
use axum::body::Body;
use axum::extract::Request;
use axum::http::Uri;
use axum::response::Response;
use botq_client::local::CA_FILE;
use botq_client::tls;
use botq_protocol::{Code, Refusal};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;
use tokio_util::either::Either;

use super::{Follower, Standing};
use crate::Options;

/// How long a request waits to be sent, through an election and the new leader's start.
const PATIENCE: Duration = Duration::from_secs(15);
const PAUSE: Duration = Duration::from_millis(100);

pub struct Upstream {
    follower: Arc<Follower>,
    sender: Option<SendRequest<Body>>,
}

impl Upstream {
    pub fn new(follower: Arc<Follower>) -> Self {
        Self { follower, sender: None }
    }

    /// A request is never sent twice, since only its caller knows whether that is safe.
    pub async fn send(&mut self, mut request: Request) -> Result<Response, Refusal> {
        let mut trouble = String::from("timed out");
        let began = tokio::time::Instant::now();
        loop {
            let left = PATIENCE.saturating_sub(began.elapsed());
            let mut sender = timeout(left, self.ready(&mut trouble)).await.map_err(|_| {
                tracing::warn!("cannot relay a request to the leader: {trouble}");
                let message = "this node cannot reach the leader's HTTP port; its log says why";
                Refusal::new(Code::Unavailable, message)
            })??;
            match sender.try_send_request(request).await {
                Ok(response) => {
                    self.sender = Some(sender);
                    return Ok(response.map(Body::new));
                }
                Err(mut error) => request = error.take_message().ok_or_else(cut_short)?,
            }
            sleep(PAUSE).await;
        }
    }

    async fn ready(&mut self, trouble: &mut String) -> Result<SendRequest<Body>, Refusal> {
        if let Some(mut sender) = self.sender.take()
            && sender.ready().await.is_ok()
        {
            return Ok(sender);
        }
        loop {
            let standing = self.follower.standing.borrow().clone();
            match standing {
                Ok(leader) => match self.open(leader.http_url).await {
                    Ok(sender) => return Ok(sender),
                    Err(error) => *trouble = format!("{error:#}"),
                },
                Err(lack) if lack.code != Code::NotLeader => return Err(lack),
                Err(_) => {}
            }
            sleep(PAUSE).await;
        }
    }

    async fn open(&self, url: String) -> anyhow::Result<SendRequest<Body>> {
        let place = self.follower.door.place()?;
        let (mut standing, former) = (self.follower.standing.subscribe(), url.clone());
        // A leader that is paused or cut off never closes its socket.
        let is_over = move |standing: &Standing| match standing {
            Ok(leader) => leader.http_url != former,
            Err(lack) => lack.code != Code::NotLeader,
        };
        let mut deposed = Box::pin(async move { drop(standing.wait_for(is_over).await) });
        let stream = tokio::select! {
            stream = self.follower.dialer.connect(&url) => stream.context(url.clone())?,
            () = &mut deposed => anyhow::bail!("{url} no longer leads"),
        };
        let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(async move {
            tokio::select! {
                _ = connection => {}
                () = deposed => {}
            }
            drop(place);
        });
        sender.ready().await?;
        Ok(sender)
    }
}

pub fn cut_short() -> Refusal {
    let message = "the leader changed before it answered, so the call may or may not have taken \
                   effect; with an Idempotency-Key it is safe to send again";
    Refusal::new(Code::Unavailable, message)
}

/// Trusts what this node's own clients have to trust.
pub struct Dialer {
    needs_tls: bool,
    trusted: [Option<PathBuf>; 2],
    connector: OnceLock<botq_client::Result<TlsConnector>>,
}

impl Dialer {
    pub fn new(options: &Options) -> Self {
        let trusted = [Some(options.data.join(CA_FILE)), options.tls_cert.clone()];
        Self { needs_tls: options.speaks_tls(), trusted, connector: OnceLock::new() }
    }

    async fn connect(
        &self,
        url: &str,
    ) -> anyhow::Result<Either<TcpStream, Box<tokio_rustls::client::TlsStream<TcpStream>>>> {
        let url: Uri = url.parse()?;
        let host = url.host().context("it has no host")?.trim_matches(['[', ']']);
        let socket = TcpStream::connect((host, url.port_u16().context("it has no port")?)).await?;
        socket.set_nodelay(true)?;
        if url.scheme_str() != Some("https") {
            let is_near = socket.peer_addr()?.ip().to_canonical().is_loopback();
            ensure!(is_near && !self.needs_tls, "it speaks no TLS; start it with --tls");
            return Ok(Either::Left(socket));
        }
        let trusted = self.trusted.iter().flatten().filter(|file| file.exists());
        let connector = self.connector.get_or_init(|| tls::connector(trusted.map(AsRef::as_ref)));
        Ok(Either::Right(tls::connect(connector.clone()?, host, socket).await?))
    }
}
