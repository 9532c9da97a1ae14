//! The Kafka clusters that sources may read from.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use botq_client::tls::{provider, read_certificates, roots};
use botq_kafka::{Address, Cluster, Credentials, SaslConfig};
use rustls::ClientConfig;
use serde::{Deserialize, Deserializer, de};

use crate::Password;
use crate::tls::read_key;

const USUAL_PORT: u16 = 9092;

/// A cluster, as in a table `[kafka.NAME]` of the configuration file. It is given there alone, so
/// that no caller can have the broker dial a host, and no secret is stored.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KafkaOptions {
    /// Each as `HOST:PORT`, or several with commas between them.
    #[serde(deserialize_with = "one_or_many")]
    pub brokers: Vec<String>,
    /// If absent, it is on unless all of `brokers` are on loopback and no file is given.
    pub tls: Option<bool>,
    /// A PEM file of certificates to trust beside the system's.
    pub ca_file: Option<PathBuf>,
    /// A PEM file with the client's certificate and its issuers.
    pub cert_file: Option<PathBuf>,
    /// A PEM file with that certificate's key, unless it is in `cert_file`.
    pub key_file: Option<PathBuf>,
    /// `plain`, `scram-sha-256` or `scram-sha-512`.
    pub sasl: Option<String>,
    pub user: Option<String>,
    pub password: Option<Password>,
}

impl KafkaOptions {
    pub(crate) fn files(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        [&mut self.ca_file, &mut self.cert_file, &mut self.key_file].into_iter().flatten()
    }

    pub(crate) fn cluster(&self) -> Result<Cluster> {
        let brokers = self.brokers.iter().flat_map(|text| text.split(',')).map(str::trim);
        let brokers: Vec<_> =
            brokers.filter(|it| !it.is_empty()).map(address).collect::<Result<_>>()?;
        ensure!(
            !brokers.is_empty(),
            "brokers is empty; give one such as \"kafka.example.com:9092\""
        );
        let is_local = |Address { host, .. }: &Address| {
            host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
        };
        let has_files =
            self.ca_file.is_some() || self.cert_file.is_some() || self.key_file.is_some();
        let has_tls = self.tls.unwrap_or(has_files || !brokers.iter().all(is_local));
        ensure!(has_tls || !has_files, "ca_file, cert_file and key_file need tls = true");
        let tls = has_tls.then(|| self.tls_config()).transpose()?.map(Arc::new);
        Ok(Cluster { brokers, tls, sasl: self.sasl_config()? })
    }

    fn tls_config(&self) -> Result<ClientConfig> {
        let config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots(self.ca_file.as_deref().into_iter())?);
        let Some(certificate) = &self.cert_file else {
            ensure!(self.key_file.is_none(), "key_file needs a cert_file");
            return Ok(config.with_no_client_auth());
        };
        let key = read_key(self.key_file.as_ref().unwrap_or(certificate), "key_file")?;
        let config = config.with_client_auth_cert(read_certificates(certificate)?, key);
        config.context("cannot use cert_file with its key")
    }

    fn sasl_config(&self) -> Result<Option<SaslConfig>> {
        let (mechanism, credentials) = match (&self.sasl, self.user.clone(), self.password.clone())
        {
            (None, None, None) => return Ok(None),
            (Some(mechanism), Some(user), Some(Password(password))) => {
                (mechanism, Credentials::new(user, password))
            }
            _ => bail!("give all of sasl, user and password, or none"),
        };
        Ok(Some(match &*mechanism.trim().to_ascii_lowercase().replace('_', "-") {
            "plain" => SaslConfig::Plain(credentials),
            "scram-sha-256" => SaslConfig::ScramSha256(credentials),
            "scram-sha-512" => SaslConfig::ScramSha512(credentials),
            _ => bail!("sasl is \"plain\", \"scram-sha-256\" or \"scram-sha-512\""),
        }))
    }
}

/// The text is not quoted in the error, since a URL could hold a password.
fn address(text: &str) -> Result<Address> {
    let url = reqwest::Url::parse(&format!("kafka://{text}")).ok();
    let bare = url.filter(|_| !text.contains(['@', '/', '?', '#']));
    let address = bare.and_then(|url| {
        let host = url.host_str()?.trim_matches(['[', ']']).to_ascii_lowercase();
        Some(Address { host, port: url.port().unwrap_or(USUAL_PORT) })
    });
    address.context("write each of brokers as HOST:PORT, with no scheme or user before it")
}

fn one_or_many<'de, D: Deserializer<'de>>(value: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Given {
        One(String),
        Many(Vec<String>),
    }
    match Given::deserialize(value) {
        Ok(Given::One(one)) => Ok(vec![one]),
        Ok(Given::Many(many)) => Ok(many),
        Err(_) => Err(de::Error::custom("write a list such as [\"kafka.example.com:9092\"]")),
    }
}
