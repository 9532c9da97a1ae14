//! The options of `botq serve`. Each is both a flag and a key of the configuration file.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use botq_protocol::Span;
use botq_protocol::admin::DateOrder;
use bytesize::ByteSize;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::serve::{DEFAULT_HTTP, DEFAULT_LISTEN, address};
use super::toml_file::TomlFile;
use crate::admin::DataFolder;
use crate::{ClusterOptions, Options};

#[derive(Default, clap::Args, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServeOptions {
    /// The folder that holds the queues and tokens [default: botq/data in your data folder]
    #[arg(long, value_name = "DIR")]
    #[serde(deserialize_with = "path")]
    data: Option<PathBuf>,
    /// Where clients connect. Port 0 picks a free one [default: 127.0.0.1:7433]
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    #[serde(deserialize_with = "host_and_port")]
    listen: Option<SocketAddr>,
    /// Where the HTTP API is served. Port 0 picks a free one [default: 127.0.0.1:7434]
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    #[serde(deserialize_with = "host_and_port")]
    http: Option<SocketAddr>,
    /// Refuse adds below this much free disk, such as 2GiB [default: 512 MiB and a fifth of the store]
    #[arg(long, value_name = "SIZE")]
    #[serde(deserialize_with = "size")]
    disk_reserve: Option<ByteSize>,
    /// Treat a write to disk that takes longer as a storage fault [default: 60s]
    #[arg(long, value_name = "SPAN")]
    commit_timeout: Option<Span>,
    /// Count a run as lost once it has been silent for this long [default: 2m]
    #[arg(long, value_name = "SPAN")]
    run_timeout: Option<Span>,
    /// Raise an event when a requested run has waited this long for a node [default: 5m]
    #[arg(long, value_name = "SPAN")]
    run_wait: Option<Span>,
    /// Count a node as offline once it has been silent for this long [default: 30s]
    #[arg(long, value_name = "SPAN")]
    node_timeout: Option<Span>,
    /// How long a run is kept, with its log and files, once it is over [default: 30d]
    #[arg(long, value_name = "SPAN")]
    keep_runs: Option<Span>,
    /// How filters read 09/03/2027 [default: they refuse a date that reads two ways]
    #[arg(long, value_name = "dmy|mdy")]
    date_order: Option<DateOrder>,
    /// Delete events that are older, once rules have read them [default: 30d]
    #[arg(long, value_name = "SPAN")]
    keep_events: Option<Span>,
    /// Delete the oldest events beyond this many, once rules have read them [default: 1000000]
    #[arg(long, value_name = "N")]
    max_events: Option<u64>,
    /// In the file alone, since other users can read a command line.
    #[arg(skip)]
    mail: Option<crate::MailOptions>,
    #[arg(skip)]
    logs: crate::LogOptions,
    #[arg(skip)]
    pub shipping: Option<crate::ShippingOptions>,
    #[arg(skip)]
    kafka: BTreeMap<String, crate::KafkaOptions>,
    /// Where people reach the HTTP port, for links and the broker's own certificate [default: its address]
    #[arg(long, value_name = "URL")]
    public_url: Option<PublicUrl>,
    /// Speak TLS on loopback too. On any other address the broker always does
    #[arg(long)]
    tls: bool,
    /// A PEM file with the certificate and its issuers [default: the broker makes its own]
    #[arg(long, value_name = "FILE")]
    #[serde(deserialize_with = "path")]
    tls_cert: Option<PathBuf>,
    /// A PEM file with the certificate's key, unless that is in the same file
    #[arg(long, value_name = "FILE")]
    #[serde(deserialize_with = "path")]
    tls_key: Option<PathBuf>,
    /// A further host name or address for the broker's own certificate. Can be repeated
    #[arg(long = "tls-name", value_name = "HOST", value_delimiter = ',')]
    tls_names: Vec<String>,
    /// Run as a node of a cluster, which the other nodes reach at this address
    #[arg(long, value_name = "HOST:PORT")]
    peer: Option<String>,
    /// Where to listen for the other nodes [default: the address of --peer]
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    #[serde(deserialize_with = "host_and_port")]
    peer_listen: Option<SocketAddr>,
    /// A file with the secret that all nodes share. The first node makes it if it is missing
    #[arg(long, value_name = "FILE")]
    #[serde(deserialize_with = "path")]
    cluster_secret: Option<PathBuf>,
    /// With an empty data folder, wait to be added to a cluster instead of founding one
    #[arg(long)]
    join: bool,
    /// How much of the cluster's log is kept for nodes that lag [default: 128MiB]
    #[arg(long, value_name = "SIZE")]
    #[serde(deserialize_with = "size")]
    cluster_log: Option<ByteSize>,
}

impl ServeOptions {
    /// These flags, then what `config` says, then the defaults.
    pub fn resolve(self, config: Option<&Path>) -> Result<Options> {
        let file = config.map(Self::read).transpose()?.unwrap_or_default();
        let cluster = self.cluster(&file)?;
        let usual = Options::new(DataFolder { data: self.data.or(file.data) }.path()?);
        let commit_timeout = self.commit_timeout.or(file.commit_timeout);
        let patience = crate::Patience {
            run_timeout: self
                .run_timeout
                .or(file.run_timeout)
                .unwrap_or(usual.patience.run_timeout),
            run_wait: self.run_wait.or(file.run_wait).unwrap_or(usual.patience.run_wait),
            node_timeout: self
                .node_timeout
                .or(file.node_timeout)
                .unwrap_or(usual.patience.node_timeout),
            keep_runs: self.keep_runs.or(file.keep_runs).unwrap_or(usual.patience.keep_runs),
        };
        if patience.run_timeout.min(patience.node_timeout) < Span::seconds(1) {
            let message = "run_timeout and node_timeout must be at least 1s";
            anyhow::bail!(super::exit::Exit::Invalid.because(message));
        }
        file.logs.check()?;
        file.shipping.as_ref().map(crate::service::Destination::open).transpose()?;
        Ok(Options {
            patience,
            cluster,
            listen: self.listen.or(file.listen).unwrap_or(DEFAULT_LISTEN),
            http: self.http.or(file.http).unwrap_or(DEFAULT_HTTP),
            date_order: self.date_order.or(file.date_order),
            keep_events: self.keep_events.or(file.keep_events).unwrap_or(usual.keep_events),
            max_events: self.max_events.or(file.max_events).unwrap_or(usual.max_events),
            mail: file.mail,
            logs: file.logs,
            shipping: file.shipping,
            kafka: file.kafka,
            public_url: self.public_url.or(file.public_url).map(|url| url.0),
            tls: self.tls || file.tls,
            tls_cert: self.tls_cert.or(file.tls_cert),
            tls_key: self.tls_key.or(file.tls_key),
            tls_names: if self.tls_names.is_empty() { file.tls_names } else { self.tls_names },
            disk_reserve: self.disk_reserve.or(file.disk_reserve).map(|size| size.as_u64()),
            commit_timeout: commit_timeout.map_or(usual.commit_timeout, Into::into),
            ..usual
        })
    }

    fn cluster(&self, file: &Self) -> Result<Option<ClusterOptions>> {
        let invalid = |message: &str| Err(super::exit::Exit::Invalid.because(message).into());
        let secret_file = self.cluster_secret.as_ref().or(file.cluster_secret.as_ref());
        let (listen, join) = (self.peer_listen.or(file.peer_listen), self.join || file.join);
        let log = self.cluster_log.or(file.cluster_log);
        let usual = match (self.peer.as_ref().or(file.peer.as_ref()), secret_file) {
            (Some(peer), Some(secret_file)) => {
                ClusterOptions::new(botq_cluster::peer_name(peer)?, secret_file)
            }
            (Some(_), None) => return invalid("--peer needs --cluster-secret FILE too"),
            (None, None) if listen.is_none() && !join && log.is_none() => return Ok(None),
            (None, _) => return invalid("a cluster's options need --peer HOST:PORT too"),
        };
        let log_bytes = log.map_or(usual.log_bytes, |size| size.as_u64());
        Ok(Some(ClusterOptions { listen, join, log_bytes, ..usual }))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let mut file: Self = TomlFile::read(path)?.parse()?;
        let mail = file.mail.as_mut().and_then(|mail| mail.ca_file.as_mut());
        let shipping = file.shipping.as_mut().and_then(|shipping| shipping.ca_file.as_mut());
        for ca_file in mail.into_iter().chain(shipping) {
            *ca_file = path.with_file_name("").join(&ca_file);
        }
        for given in file.kafka.values_mut().flat_map(crate::KafkaOptions::files) {
            *given = path.with_file_name("").join(&given);
        }
        // From the file's folder, so that a broker started elsewhere does not come up empty.
        for given in
            [&mut file.data, &mut file.tls_cert, &mut file.tls_key, &mut file.cluster_secret]
                .into_iter()
                .flatten()
        {
            *given = path.with_file_name("").join(&given);
        }
        Ok(file)
    }
}

/// A scheme, a host and perhaps a port, written as a browser writes an origin.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
struct PublicUrl(String);

impl TryFrom<String> for PublicUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl std::str::FromStr for PublicUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let origin = reqwest::Url::parse(text).ok().and_then(|url| {
            let origin = url.origin().ascii_serialization();
            let is_bare = url.as_str().strip_suffix('/') == Some(&origin);
            (is_bare && matches!(url.scheme(), "http" | "https")).then_some(origin)
        });
        let advice = "write a scheme, a host and perhaps a port, such as https://botq.example.com";
        origin.map(Self).ok_or_else(|| advice.into())
    }
}

fn host_and_port<'de, D: Deserializer<'de>>(value: D) -> Result<Option<SocketAddr>, D::Error> {
    let text = String::deserialize(value).map_err(|_| {
        D::Error::custom(format!("write it in quotes, such as \"{DEFAULT_LISTEN}\""))
    })?;
    address(text.trim()).map(Some).map_err(D::Error::custom)
}

fn size<'de, D: Deserializer<'de>>(value: D) -> Result<Option<ByteSize>, D::Error> {
    String::deserialize(value)?.parse().map(Some).map_err(D::Error::custom)
}

fn path<'de, D: Deserializer<'de>>(value: D) -> Result<Option<PathBuf>, D::Error> {
    let text = String::deserialize(value)?;
    if text.trim().is_empty() {
        return Err(D::Error::custom("name a folder or file, or leave this line out"));
    }
    // Between double quotes `C:\botq` holds a backspace.
    if text.contains(char::is_control) {
        return Err(D::Error::custom("write a path that has backslashes between single quotes"));
    }
    let in_home = Path::new(&text).strip_prefix("~").ok().zip(std::env::home_dir());
    Ok(Some(in_home.map_or_else(|| text.clone().into(), |(rest, home)| home.join(rest))))
}
