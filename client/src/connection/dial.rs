//! Connecting to one node, and signing in.

use std::fmt::Display;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use botq_protocol::{Code, Header, Hello, Message, Redirect, Refusal, Reply, Request, Welcome};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;
use tokio_util::either::Either;

use super::socket::{Socket, Stream};
use crate::url::Url;
use crate::{Config, Error, Result, local, tls};

/// Pauses stop growing here, unless the first is already longer.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub(super) struct Dialer {
    pub config: Config,
    /// Those of the configuration.
    pub targets: Vec<Target>,
    client: [u8; 16],
}

/// A node, and what was found in the data folder of the local node that named it.
#[derive(Clone)]
pub(super) struct Target {
    pub url: Url,
    token: Option<String>,
    authority: Option<PathBuf>,
}

/// A connection, and what the node has last said on it.
pub(super) struct Greeted {
    pub socket: Socket,
    /// As it was reached, and with what it was reached.
    pub target: Target,
    pub greeting: Result<Welcome, Redirect>,
}

impl Target {
    /// A node that this one has named. What is learned under TLS is only ever reached under TLS.
    pub fn other(&self, url: &str) -> Option<Self> {
        let mut url = Url::read(url, None)?;
        url.is_tls |= self.url.is_tls;
        Some(Self { url, ..self.clone() })
    }
}

impl Dialer {
    pub fn new(config: Config) -> Result<Self> {
        config.check()?;
        let target = |url| Target { url, token: None, authority: None };
        let targets = Url::list(&config.url)?.into_iter().map(target).collect();
        Ok(Self { config, targets, client: rand::random() })
    }

    /// Random, so that the clients of a restarted broker come back spread out.
    pub fn pause(&self, failures: u32) -> Duration {
        let first = self.config.reconnect_delay;
        let ceiling = first.saturating_mul(1 << failures.min(16)).min(LONGEST_PAUSE.max(first));
        ceiling.mul_f64(rand::random())
    }

    pub async fn dial(&self, target: Target) -> Result<Greeted> {
        let url = target.url.clone();
        let attempt = timeout(self.config.heartbeat, self.sign_in(target)).await;
        attempt.unwrap_or_else(|_| Err(silent(&url)))
    }

    /// Gives the address by which to look for a local token, too. It is the one really reached, so
    /// that no name leads such a token elsewhere.
    async fn connect(&self, target: &mut Target) -> Result<(Stream, SocketAddr)> {
        let url = &target.url.clone();
        let failed = |error| unreachable(url, error);
        let found = lookup_host((&*url.host, url.port)).await.map_err(failed)?;
        let socket = TcpStream::connect(&*allowed(url, found)?).await.map_err(failed)?;
        socket.set_nodelay(true).map_err(failed)?;
        let mut peer = socket.peer_addr().map_err(failed)?;
        if !url.is_tls && !local::speaks_tls(peer) {
            return Ok((Either::Left(socket), peer));
        }
        // The broker may listen on another address of this machine, and then proves who it is.
        if peer.ip() == socket.local_addr().map_err(failed)?.ip() {
            peer.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        target.url.is_tls = true;
        target.authority = local::find_authority(peer).or(target.authority.take());
        let trusted = self.config.ca.iter().chain(&target.authority);
        let connector = tls::connector(trusted.map(AsRef::as_ref))?;
        let stream = tls::connect(connector, &url.host, socket).await.map_err(|error| {
            let Some(advice) = tls::advice(&error) else { return failed(error) };
            Error::Unreachable(format!("no secure connection to {url}: {advice}"))
        })?;
        Ok((Either::Right(stream), peer))
    }

    async fn sign_in(&self, mut target: Target) -> Result<Greeted> {
        let (stream, peer) = self.connect(&mut target).await?;
        let found = || local::find_token(peer, self.config.role);
        target.token = self.config.token.clone().or_else(found).or(target.token);
        let token = target.token.clone().ok_or_else(|| {
            let message = format!(
                "there is no token for the broker at {peer}; \
                 set BOTQ_TOKEN to the text of {} or {} in its data folder",
                local::BOT_TOKEN_FILE,
                local::ADMIN_TOKEN_FILE
            );
            Refusal::new(Code::Unauthenticated, message)
        })?;
        let mut socket = Socket::new(stream);
        let hello = Hello { client: self.client, token, bot: self.config.bot.clone() };
        Request::Hello(hello).encode(Header::default(), &mut socket.output)?;
        hear(socket, target).await
    }
}

/// The answer to a hello. A node that does not lead answers again and again.
pub(super) async fn hear(mut socket: Socket, target: Target) -> Result<Greeted> {
    let url = &target.url;
    let greeting = match socket.exchange().await {
        Ok(Reply::Welcome(welcome)) => Ok(welcome),
        Ok(Reply::Redirect(redirect)) => Err(redirect),
        Ok(Reply::Refused(refusal)) => return Err(refusal.into()),
        Ok(_) => return Err(unreachable(url, "it did not answer the handshake")),
        Err(error) => {
            return Err(match error.downcast::<Refusal>() {
                Ok(refusal) => refusal.at(url).into(),
                Err(error) => unreachable(url, error),
            });
        }
    };
    Ok(Greeted { socket, target, greeting })
}

/// Without TLS, only the addresses on loopback.
fn allowed(url: &Url, found: impl Iterator<Item = SocketAddr>) -> Result<Vec<SocketAddr>> {
    let is_safe = |to: &SocketAddr| url.is_tls || to.ip().to_canonical().is_loopback();
    let allowed: Vec<_> = found.filter(is_safe).collect();
    if allowed.is_empty() {
        return Err(Error::Config(format!(
            "{url} is not on loopback, and no token is sent there unencrypted; write botqs://"
        )));
    }
    Ok(allowed)
}

pub(super) fn silent(url: &Url) -> Error {
    unreachable(url, io::Error::from(io::ErrorKind::TimedOut))
}

pub(super) fn unreachable(url: &Url, cause: impl Display) -> Error {
    Error::Unreachable(format!(
        "cannot reach the broker at {url}: {cause}; check that `botq serve` runs there, \
         or set BOTQ_URL"
    ))
}

/// Whether connecting again would only meet the same refusal.
pub(super) fn is_final(error: &Error) -> bool {
    use Code::{Forbidden, Invalid, TooManyAttempts, Unauthenticated, UnsupportedVersion};
    matches!(
        error.code(),
        Some(Unauthenticated | TooManyAttempts | UnsupportedVersion | Forbidden | Invalid)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tls_leaves_loopback() {
        let [near, far]: [SocketAddr; 2] = ["[::1]:1", "192.0.2.1:1"].map(|to| to.parse().unwrap());
        let allowed =
            |url, found: &[_]| allowed(&Url::read(url, None).unwrap(), found.iter().copied());
        assert_eq!(allowed("botqs://host", &[far, near]), Ok(vec![far, near]));
        assert_eq!(allowed("botq://host", &[far, near]), Ok(vec![near]));
        assert!(allowed("botq://host", &[far]).unwrap_err().to_string().contains("botqs://"));
    }

    #[test]
    fn pauses_are_spread_out_and_bounded() {
        let dialer = Dialer::new(Config::default()).unwrap();
        for (failures, ceiling) in [(0, 500), (2, 2000), (64, 5000), (u32::MAX, 5000)] {
            let mut tenths = [0; 10];
            for _ in 0..2000 {
                tenths[(dialer.pause(failures).as_millis() * 10 / ceiling) as usize] += 1;
            }
            assert!(tenths.iter().all(|&count| count > 80), "{failures}: {tenths:?}");
        }
    }
}
