use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use botq_protocol::Span;
use botq_protocol::admin::DateOrder;

/// How to run a [`Broker`](crate::Broker).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// The data folder, which is made if it does not exist.
    pub data: PathBuf,
    /// For the binary protocol.
    pub listen: SocketAddr,
    pub http: SocketAddr,
    /// The free bytes below which adds are refused. If absent, they follow the sizes of the disk and
    /// the store.
    pub disk_reserve: Option<u64>,
    /// A commit that takes longer is a storage fault.
    pub commit_timeout: Duration,
    /// How filters read `09/03/2027`, unless they say so themselves.
    pub date_order: Option<DateOrder>,
    pub patience: Patience,
    /// If absent, no mail is sent.
    pub mail: Option<crate::MailOptions>,
    pub logs: crate::LogOptions,
    /// If absent, nothing is shipped to S3.
    pub shipping: Option<crate::ShippingOptions>,
    /// The clusters that sources may name.
    pub kafka: BTreeMap<String, crate::KafkaOptions>,
    /// How long events are kept.
    pub keep_events: Span,
    /// How many are kept at most.
    pub max_events: u64,
    /// Where people reach the HTTP port, such as `https://botq.example.com`, if not at its address.
    pub public_url: Option<String>,
    /// Speak TLS on loopback too. Elsewhere the broker always does.
    pub tls: bool,
    /// A PEM file with the certificate and its issuers. If absent, the broker makes its own.
    pub tls_cert: Option<PathBuf>,
    /// A PEM file with the certificate's key, unless that is in `tls_cert`.
    pub tls_key: Option<PathBuf>,
    /// Further host names and addresses for the broker's own certificate.
    pub tls_names: Vec<String>,
    /// If absent, the broker is a single node.
    pub cluster: Option<ClusterOptions>,
}

/// How to run as a node of a cluster.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ClusterOptions {
    /// `HOST:PORT`, where the other nodes reach this one. It is the node's name too.
    pub peer: String,
    /// What to bind for them, if not that address.
    pub listen: Option<SocketAddr>,
    /// Holds the text that all nodes share. The node that founds a cluster makes it if need be.
    pub secret_file: PathBuf,
    /// A data folder that is no member yet waits to be added, instead of founding a cluster.
    pub join: bool,
    /// How much of the log is kept for nodes that lag. One that lags more gets a snapshot.
    pub log_bytes: u64,
}

impl ClusterOptions {
    pub fn new(peer: impl Into<String>, secret_file: impl Into<PathBuf>) -> Self {
        let (peer, secret_file) = (peer.into(), secret_file.into());
        Self { peer, listen: None, secret_file, join: false, log_bytes: 128 * 1024 * 1024 }
    }

    /// An IPv6 address keeps its brackets.
    pub(crate) fn host(&self) -> &str {
        self.peer.rsplit_once(':').map_or(&self.peer, |(host, _)| host)
    }
}

/// How long the broker bears with runs and nodes.
#[derive(Debug, Clone, Copy)]
pub struct Patience {
    /// A run that is silent for this long is lost.
    pub run_timeout: Span,
    /// A requested run that no node has taken after this long raises an event.
    pub run_wait: Span,
    /// A node that is silent for this long is offline.
    pub node_timeout: Span,
    /// How long a run is kept, with its log and files, once it is over.
    pub keep_runs: Span,
}

impl Default for Patience {
    fn default() -> Self {
        Self {
            run_timeout: Span::minutes(2),
            run_wait: Span::minutes(5),
            node_timeout: Span::seconds(30),
            keep_runs: Span::days(30),
        }
    }
}

impl Options {
    /// On loopback, with ports that the system chooses.
    pub fn new(data: impl Into<PathBuf>) -> Self {
        let any_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        Self {
            data: data.into(),
            listen: any_port,
            http: any_port,
            disk_reserve: None,
            commit_timeout: botq_store::StoreOptions::default().commit_timeout,
            date_order: None,
            patience: Patience::default(),
            mail: None,
            logs: Default::default(),
            shipping: None,
            kafka: BTreeMap::new(),
            keep_events: Span::days(30),
            max_events: 1_000_000,
            public_url: None,
            tls: false,
            tls_cert: None,
            tls_key: None,
            tls_names: Vec::new(),
            cluster: None,
        }
    }

    /// Whether both ports take nothing but TLS.
    pub fn speaks_tls(&self) -> bool {
        let is_exposed = |address: SocketAddr| !address.ip().to_canonical().is_loopback();
        self.tls || self.tls_cert.is_some() || is_exposed(self.listen) || is_exposed(self.http)
    }

    /// For a caller on this machine. `scheme` is that of plain connections.
    pub(crate) fn url(&self, scheme: &str, mut address: SocketAddr) -> String {
        if address.ip().is_unspecified() {
            let (four, six) = (Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into());
            address.set_ip(if address.is_ipv4() { four } else { six });
        }
        format!("{scheme}{}://{address}", if self.speaks_tls() { "s" } else { "" })
    }

    pub(crate) fn console_url(&self) -> String {
        match &self.public_url {
            Some(url) => url.trim_end_matches('/').into(),
            None if self.http.ip().is_unspecified() => {
                format!("https://{}:{}", host_name(), self.http.port())
            }
            None => self.url("http", self.http),
        }
    }
}

pub fn host_name() -> String {
    gethostname::gethostname().to_string_lossy().to_lowercase()
}
