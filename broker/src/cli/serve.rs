//! `botq serve`.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::path::PathBuf;

use anyhow::Result;
use botq_client::StopSignals;
use botq_client::local::{self, ADMIN_TOKEN_FILE, Announcement, BOT_TOKEN_FILE};
use botq_protocol::{DEFAULT_HTTP_PORT, DEFAULT_PORT};
use serde_json::json;
use tracing::{Level, warn};

use super::output::{Output, note, start_log};
use super::serve_options::ServeOptions;
use crate::{Broker, Options};

pub const DEFAULT_LISTEN: SocketAddr = loopback(DEFAULT_PORT);
pub const DEFAULT_HTTP: SocketAddr = loopback(DEFAULT_HTTP_PORT);

#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    options: ServeOptions,
    /// A TOML file with any of these options as keys, such as date_order. Flags win over it
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Serve {
    pub async fn run(self, output: Output) -> Result<()> {
        start_log(Level::INFO);
        let options = self.options.resolve(self.config.as_deref())?;
        let data = options.data.clone();
        let mut signals = StopSignals::listen()?;
        let mut running = Running::start(options, output).await?;
        note(format!(
            "The tokens are {ADMIN_TOKEN_FILE} and {BOT_TOKEN_FILE} in {}\n\
             Try, in another terminal:\n{}  \
             botq admin queue create jobs\n  \
             botq admin item add jobs --data 42\n  \
             botq work jobs --drain -- cat",
            data.display(),
            running.url_hint(),
        ));
        tokio::select! {
            () = signals.next() => running.stop(&mut signals).await,
            error = running.broker.failed() => Err(error.context("the broker cannot go on")),
        }
    }
}

/// A broker that has this process to itself.
pub struct Running {
    pub broker: Broker,
    _announcement: Option<Announcement>,
}

impl Running {
    /// Starts the broker, and says on stdout that it is ready.
    pub async fn start(options: Options, output: Output) -> Result<Self> {
        abort_on_panic();
        if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
            warn!("cannot raise the limit on open files, which bounds connections: {error}");
        }
        let (listen, data, tls) = (options.listen, &options.data.clone(), options.speaks_tls());
        let has_own_certificate = tls && options.tls_cert.is_none();
        // Reconnecting clients look for their token the moment the port opens. A port that is taken
        // is left with the broker that has it.
        let early =
            (listen.port() != 0 && is_free(listen)).then(|| local::announce(listen, data, tls));
        let broker = Broker::start(options).await?;
        let announcement = early
            .unwrap_or_else(|| local::announce(broker.address(), data, tls))
            .inspect_err(|error| warn!("local clients will need BOTQ_TOKEN: {error}"));
        if has_own_certificate {
            let authority = data.join(local::CA_FILE);
            note(format!("Clients elsewhere need a copy of {} as BOTQ_CA", authority.display()));
        }
        let (url, http_url) = (broker.url(), broker.http_url());
        let line = format!("listening on {url} and {http_url}");
        // A broker is of use even if nobody reads its stdout.
        _ = output.outcome(&json!({"url": url, "http_url": http_url}), &line);
        if let Some(link) = broker.first_user_link() {
            note(format!("To make the first user and sign in, open {link}"));
        } else {
            note(format!("The console is at {http_url}/console"));
        }
        Ok(Self { broker, _announcement: announcement.ok() })
    }

    /// The line that points a shell at this broker, unless clients look there anyway.
    pub fn url_hint(&self) -> String {
        match self.broker.url() {
            url if url.ends_with(&format!("//{DEFAULT_LISTEN}")) => String::new(),
            url if cfg!(windows) => format!("  $env:BOTQ_URL = '{url}'\n"),
            url => format!("  export BOTQ_URL={url}\n"),
        }
    }

    /// Stops cleanly, unless another signal says not to wait.
    pub async fn stop(self, signals: &mut StopSignals) -> Result<()> {
        tokio::select! {
            stopped = self.broker.stop() => stopped,
            () = signals.next() => {
                anyhow::bail!("stopped without waiting; all that was acknowledged is on disk")
            }
        }
    }
}

/// With one thread dead the broker would hang or answer wrongly, whereas a restart is always safe.
fn abort_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        if !botq_tables::is_panic_contained() {
            std::process::abort();
        }
    }));
}

pub fn is_free(address: SocketAddr) -> bool {
    TcpListener::bind(address).is_ok()
}

const fn loopback(port: u16) -> SocketAddr {
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), port)
}

/// Of a name's addresses it prefers IPv4, where clients look by default.
pub fn address(text: &str) -> Result<SocketAddr, String> {
    let advice = |error| format!("{error}; write HOST:PORT, such as {DEFAULT_LISTEN}");
    let addresses = text.to_socket_addrs().map_err(advice)?;
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| "the host has no address".into())
}
