//! Where things are shipped, and when.

use std::path::PathBuf;

use botq_protocol::Span;
use serde::Deserialize;

use crate::Password;

/// The table `[shipping]` of the configuration file.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ShippingOptions {
    /// Such as `s3://bucket/prefix`.
    pub url: String,
    /// Such as `https://s3.example.com`. Amazon's for the region if absent.
    pub endpoint: Option<String>,
    pub region: String,
    /// Without it, the three values come from the variables that Amazon's tools read.
    pub access_key_id: Option<Password>,
    pub secret_access_key: Option<Password>,
    pub session_token: Option<Password>,
    /// The address of the machine's metadata service, to get credentials from. It has no default.
    pub instance_metadata: Option<String>,
    /// Lets the endpoint be plain HTTP off loopback.
    pub allow_http: bool,
    /// A PEM file of certificates to trust beside the system's.
    pub ca_file: Option<PathBuf>,
    /// Whether the logs are shipped.
    pub logs: bool,
    pub logs_every: Span,
    /// A cron expression. Without one, backups are shipped only on demand.
    pub backups: Option<String>,
    /// Of `backups`. The broker's if absent.
    pub time_zone: Option<String>,
    /// How many of the backups that it shipped the broker leaves in the bucket. All if absent.
    pub keep_backups: Option<usize>,
    /// Failures in a row for this long raise an alert.
    pub alert_after: Span,
}

impl Default for ShippingOptions {
    fn default() -> Self {
        Self {
            url: String::new(),
            endpoint: None,
            region: "us-east-1".into(),
            access_key_id: None,
            secret_access_key: None,
            session_token: None,
            instance_metadata: None,
            allow_http: false,
            ca_file: None,
            logs: true,
            logs_every: Span::minutes(5),
            backups: None,
            time_zone: None,
            keep_backups: None,
            alert_after: Span::minutes(10),
        }
    }
}

impl ShippingOptions {
    /// For a command that is given no configuration file.
    pub(crate) fn from_variables() -> Self {
        let usual = Self::default();
        let first = |names: [&str; 2]| names.into_iter().find_map(variable);
        Self {
            endpoint: first(["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]),
            region: first(["AWS_REGION", "AWS_DEFAULT_REGION"]).unwrap_or(usual.region),
            allow_http: variable("AWS_ALLOW_HTTP")
                .is_some_and(|it| it.eq_ignore_ascii_case("true")),
            ca_file: variable("AWS_CA_BUNDLE").map(Into::into),
            ..usual
        }
    }

    /// The key's id, its secret, and a session's token.
    pub(super) fn keys(&self) -> [Option<String>; 3] {
        let given = [&self.access_key_id, &self.secret_access_key, &self.session_token];
        if given.iter().any(|key| key.is_some()) || self.instance_metadata.is_some() {
            return given.map(|key| key.as_ref().and_then(|Password(key)| filled(key)));
        }
        ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].map(variable)
    }
}

fn variable(name: &str) -> Option<String> {
    filled(&std::env::var(name).ok()?)
}

fn filled(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}
