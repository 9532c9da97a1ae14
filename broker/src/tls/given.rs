//! A certificate and its key, from files.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use botq_client::tls::{provider, read_certificates, read_pem};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::{Error, ServerConfig};

pub fn load(certificate: &Path, key: &Path) -> Result<ServerConfig> {
    let chain = read_certificates(certificate)?;
    let secret = read_key(key, "--tls-key")?;
    let (certificate, key) = (certificate.display(), key.display());
    ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, secret)
        .map_err(|error| match error {
            Error::InconsistentKeys(_) => anyhow!(
                "the key in {key} does not belong to the first certificate in {certificate}; \
                 the broker's own must come first, and its issuers after it"
            ),
            other => anyhow!("cannot use {certificate} with the key in {key}: {other}"),
        })
}

/// `option` is the one that names the file.
pub fn read_key(key: &Path, option: &str) -> Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(read_pem(key)?.as_bytes()).ok().with_context(|| {
        format!(
            "{} holds no private key in PEM form and without a password; give {option} such a \
             file, as `openssl pkey -in KEY` writes it",
            key.display()
        )
    })
}
