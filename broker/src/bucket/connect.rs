//! From options to a client. Nothing here reaches the network, and no message repeats a value that
//! could be a secret.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::client::{HttpClient, HttpConnector};
use object_store::path::Path;
use object_store::{ClientOptions, RetryConfig};
use reqwest::Url;

use super::ShippingOptions;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For one request, which carries a file of a log or a part of a backup.
const TIMEOUT: Duration = Duration::from_secs(300);

/// object_store's own client would need a default provider of cryptography in the process.
#[derive(Debug)]
struct Connector(reqwest::Client);

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.0.clone()))
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|letter: char| letter.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}

/// The bucket, and the path in it.
pub fn split_url(url: &str) -> Result<(&str, Path)> {
    let advice =
        "write the url as s3://BUCKET or s3://BUCKET/PREFIX; a server's address is the endpoint";
    let (scheme, rest) = url.trim().split_once("://").context(advice)?;
    let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
    ensure!(scheme.eq_ignore_ascii_case("s3") && is_name(bucket), advice);
    let advice = "the url's path has an empty part, a control character, or a part . or ..";
    Ok((bucket, Path::parse(prefix).ok().context(advice)?))
}

fn address(key: &str, text: &str) -> Result<Url> {
    let url = Url::parse(text.trim()).ok().filter(|url| {
        let is_bare = url.username().is_empty() && url.password().is_none();
        matches!(url.scheme(), "http" | "https")
            && is_bare
            && url.query().or(url.fragment()).is_none()
    });
    url.with_context(|| format!("write {key} as https://HOST or https://HOST:PORT, with no user"))
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
}

/// Without credentials object_store would ask the metadata address of a cloud machine by itself.
fn with_credentials(s3: AmazonS3Builder, options: &ShippingOptions) -> Result<AmazonS3Builder> {
    let keys = options.keys();
    ensure!(
        keys.iter().flatten().all(|key| key.bytes().all(|byte| byte.is_ascii_graphic())),
        "a key or token has a space or a letter outside ASCII in it; copy it again"
    );
    Ok(match (keys, &options.instance_metadata) {
        ([Some(id), Some(secret), token], None) => {
            let s3 = s3.with_access_key_id(id).with_secret_access_key(secret);
            token.into_iter().fold(s3, AmazonS3Builder::with_token)
        }
        ([None, None, None], Some(service)) => s3.with_metadata_endpoint(
            address("instance_metadata", service)?.as_str().trim_end_matches('/'),
        ),
        (_, Some(_)) => bail!("give either keys or instance_metadata, not both"),
        _ => bail!(
            "there are no credentials for S3; give both access_key_id and secret_access_key in the \
             configuration file, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        ),
    })
}

pub fn client(bucket: &str, options: &ShippingOptions) -> Result<AmazonS3> {
    let region = options.region.trim();
    ensure!(is_name(region), "write the region as a name, such as eu-central-1");
    let mut s3 = AmazonS3Builder::new().with_bucket_name(bucket).with_region(region);
    if let Some(endpoint) = &options.endpoint {
        let endpoint = address("the endpoint", endpoint)?;
        ensure!(
            endpoint.scheme() == "https" || is_loopback(&endpoint) || options.allow_http,
            "data would cross the network unencrypted; use an https endpoint, or set allow_http = true \
             (without a configuration file, AWS_ALLOW_HTTP=true)"
        );
        s3 = s3.with_endpoint(endpoint);
    }
    let http = crate::webhook::client_builder(options.ca_file.as_deref())?;
    let http = http.connect_timeout(CONNECT_TIMEOUT).timeout(TIMEOUT).build()?;
    Ok(with_credentials(s3, options)?
        .with_http_connector(Connector(http))
        // Callers try again themselves, so that each failure shows in the status.
        .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
        // Not every server has the call that deletes many objects.
        .with_disable_bulk_delete(true)
        .build()?)
}
