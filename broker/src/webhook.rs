//! Posting a signed message to somebody's server.

use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use botq_protocol::{Refusal, Time};
use hmac::{Hmac, Mac};
use reqwest::{Client, ClientBuilder, Response, Url, header, redirect};
use sha2::Sha256;

use crate::service::Setback;

/// From connecting to the end of the reply.
const TIMEOUT: Duration = Duration::from_secs(10);
/// Of a refusal's text, for the outcome. No more of any reply is read.
const REPLY_BYTES: usize = 300;

/// Loads the system's certificates at its first use.
#[derive(Default)]
pub struct Webhooks(OnceLock<Result<Client, String>>);

/// An address may hold a secret, so no message repeats it.
pub fn address(text: &str) -> Result<Url, Refusal> {
    let refuse = |why: String| {
        Refusal::invalid(format!("url: {why}; write one such as https://example.com/hook"))
    };
    let url = Url::parse(text).map_err(|why| refuse(why.to_string()))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(refuse("it starts with neither http:// nor https://".into()));
    }
    if text.contains(['{', '}']) {
        return Err(Refusal::invalid("url: an event cannot change it; put {names} in the body"));
    }
    Ok(url)
}

impl Webhooks {
    /// `id` is the same in each try, so that the receiver can tell a repeat.
    pub async fn post(
        &self,
        url: &str,
        secret: &str,
        id: &str,
        body: &str,
    ) -> Result<String, Setback> {
        let client = self.0.get_or_init(|| client().map_err(|why| format!("{why:#}")));
        let timestamp = Time::now().0 / 1000;
        let mut mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("any key fits");
        mac.update(format!("{id}.{timestamp}.{body}").as_bytes());
        let request = (client.clone().map_err(Setback::Passing)?.post(url))
            .header(header::CONTENT_TYPE, "application/json")
            .header("Botq-Delivery", id)
            .header("Botq-Timestamp", timestamp)
            .header("Botq-Signature", format!("sha256={:x}", mac.finalize().into_bytes()));
        let response = request.body(body.to_owned()).send().await.map_err(|error| {
            Setback::Passing(format!("{:#}", anyhow::Error::from(error.without_url())))
        })?;
        let status = response.status();
        match status.as_u16() {
            200..300 => Ok(status.to_string()),
            300..400 => Err(Setback::Final(format!("{status}; redirects are not followed"))),
            408 | 425 | 429 | 500.. => Err(Setback::Passing(describe(response).await)),
            _ => Err(Setback::Final(describe(response).await)),
        }
    }
}

async fn describe(mut response: Response) -> String {
    let mut start = Vec::new();
    while start.len() < REPLY_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        start.extend(chunk.iter().take(REPLY_BYTES - start.len()));
    }
    format!("{} {}", response.status(), String::from_utf8_lossy(&start)).trim_end().into()
}

fn client() -> anyhow::Result<Client> {
    Ok(client_builder(None)?.timeout(TIMEOUT).build()?)
}

/// For all of the broker's own HTTP calls. It trusts the system's certificates, and those in `ca_file`.
pub fn client_builder(ca_file: Option<&Path>) -> anyhow::Result<ClientBuilder> {
    let mut roots = rustls::RootCertStore::empty();
    if let Some(path) = ca_file {
        roots.add_parsable_certificates(botq_client::tls::read_certificates(path)?);
    }
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let tls = rustls::ClientConfig::builder_with_provider(botq_client::tls::provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("botq/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .no_proxy()
        // Idle connections to many receivers would take the store's descriptors.
        .pool_max_idle_per_host(0))
}
