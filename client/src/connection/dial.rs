//! Connecting and signing in.

use std::fmt::Display;
use std::future::poll_fn;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use botq_protocol::{Code, Header, Hello, Message, Refusal, Reply, Request};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::either::Either;

use super::socket::{Socket, Stream};
use crate::{Config, Error, Result, local, tls};

/// Pauses stop growing here, unless the first is already longer.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub(super) struct Dialer {
    pub config: Config,
    client: [u8; 16],
}

impl Dialer {
    pub fn new(config: Config) -> Self {
        Self { config, client: rand::random() }
    }

    /// The first connection, tried for as long as `connect_patience` says.
    pub async fn first(&self) -> Result<Socket> {
        let began = Instant::now();
        let mut failures = 0;
        loop {
            let result = self.dial().await;
            let left = self.config.connect_patience.saturating_sub(began.elapsed());
            match result {
                Err(error @ Error::Config(_)) => return Err(error),
                Err(error) if !is_final(&error) && !left.is_zero() => {
                    sleep(self.pause(failures).min(left)).await;
                }
                result => return result,
            }
            failures += 1;
        }
    }

    /// Random, so that the clients of a restarted broker come back spread out.
    pub fn pause(&self, failures: u32) -> Duration {
        let first = self.config.reconnect_delay;
        let ceiling = first.saturating_mul(1 << failures.min(16)).min(LONGEST_PAUSE.max(first));
        ceiling.mul_f64(rand::random())
    }

    pub async fn dial(&self) -> Result<Socket> {
        let attempt = timeout(self.config.heartbeat, self.sign_in()).await;
        attempt.unwrap_or_else(|_| Err(self.silent()))
    }

    /// Gives the address by which to look for a local token, too. It is the one really reached, so
    /// that no name leads such a token elsewhere.
    async fn connect(&self) -> Result<(Stream, SocketAddr)> {
        let failed = |error| self.unreachable(error);
        let (host, port) = self.config.address()?;
        let found = lookup_host((host, port)).await.map_err(failed)?;
        let socket = TcpStream::connect(&*self.allowed(found)?).await.map_err(failed)?;
        socket.set_nodelay(true).map_err(failed)?;
        let mut peer = socket.peer_addr().map_err(failed)?;
        if !self.config.is_tls() && !local::speaks_tls(peer) {
            return Ok((Either::Left(socket), peer));
        }
        // The broker may listen on another address of this machine, and then proves who it is.
        if peer.ip() == socket.local_addr().map_err(failed)?.ip() {
            peer.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let own = local::find_authority(peer);
        let connector = tls::connector(self.config.ca.iter().chain(&own).map(AsRef::as_ref))?;
        let stream = tls::connect(connector, host, socket).await.map_err(|error| {
            let Some(advice) = tls::advice(&error) else { return failed(error) };
            Error::Unreachable(format!("no secure connection to {}: {advice}", self.config.url))
        })?;
        Ok((Either::Right(stream), peer))
    }

    /// Without TLS, only the addresses on loopback.
    fn allowed(&self, found: impl Iterator<Item = SocketAddr>) -> Result<Vec<SocketAddr>> {
        let is_safe =
            |to: &SocketAddr| self.config.is_tls() || to.ip().to_canonical().is_loopback();
        let allowed: Vec<_> = found.filter(is_safe).collect();
        if allowed.is_empty() {
            return Err(Error::Config(format!(
                "{} is not on loopback, and no token is sent there unencrypted; write botqs://",
                self.config.url
            )));
        }
        Ok(allowed)
    }

    async fn sign_in(&self) -> Result<Socket> {
        let failed = |error| self.unreachable(error);
        let (stream, peer) = self.connect().await?;
        let token = self.config.token.clone().or_else(|| local::find_token(peer, self.config.role));
        let token = token.ok_or_else(|| {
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
        let reply = poll_fn(|context| {
            socket.flush(context)?;
            socket.poll_reply(context)
        });
        match reply.await {
            Ok((_, Reply::Welcome(_))) => Ok(socket),
            Ok((_, Reply::Refused(refusal))) => Err(refusal.into()),
            Ok(_) => Err(self.unreachable("it did not answer the handshake")),
            Err(error) => Err(match error.downcast::<Refusal>() {
                Ok(refusal) => refusal.at(&self.config.url).into(),
                Err(error) => failed(error),
            }),
        }
    }

    pub fn silent(&self) -> Error {
        self.unreachable(io::Error::from(io::ErrorKind::TimedOut))
    }

    pub fn unreachable(&self, cause: impl Display) -> Error {
        Error::Unreachable(format!(
            "cannot reach the broker at {}: {cause}; check that `botq serve` runs there, \
             or set BOTQ_URL",
            self.config.url
        ))
    }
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
            |url, found: &[_]| Dialer::new(Config::new(url)).allowed(found.iter().copied());
        assert_eq!(allowed("botqs://host", &[far, near]), Ok(vec![far, near]));
        assert_eq!(allowed("botq://host", &[far, near]), Ok(vec![near]));
        assert!(allowed("botq://host", &[far]).unwrap_err().to_string().contains("botqs://"));
    }

    #[test]
    fn pauses_are_spread_out_and_bounded() {
        let dialer = Dialer::new(Config::default());
        for (failures, ceiling) in [(0, 500), (2, 2000), (64, 5000), (u32::MAX, 5000)] {
            let mut tenths = [0; 10];
            for _ in 0..2000 {
                tenths[(dialer.pause(failures).as_millis() * 10 / ceiling) as usize] += 1;
            }
            assert!(tenths.iter().all(|&count| count > 80), "{failures}: {tenths:?}");
        }
    }
}
