//! Whom a client trusts, and reading PEM files. The broker's certificate is always verified.

use std::io;
use std::path::Path;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};

use bytes::BytesMut;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{CertificateError, ClientConfig, RootCertStore};
use tokio::io::AsyncRead;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::{Error, Result, local};

/// Read once, since there are hundreds of files.
static SYSTEM_ROOTS: LazyLock<RootCertStore> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
});

/// ring builds with a C compiler alone. The price is a key exchange that is not post-quantum.
#[allow(deprecated, reason = "it is deprecated for that alone, which docs/tls.md states")]
pub fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// A PEM file's text, as it was before an editor or a mail program had it.
pub fn read_pem(path: &Path) -> Result<String> {
    let text = local::read_ascii(path)
        .map_err(|error| Error::Config(format!("cannot read {}: {error}", path.display())))?;
    Ok(text.split(['\r', '\n']).flat_map(|line| [line.trim(), "\n"]).collect())
}

/// The certificates in a PEM file: at least one.
pub fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let read: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(read_pem(path)?.as_bytes()).collect();
    read.ok().filter(|certificates| !certificates.is_empty()).ok_or_else(|| {
        Error::Config(format!(
            "{} holds no whole certificate in PEM form, from -----BEGIN CERTIFICATE----- to its END",
            path.display()
        ))
    })
}

/// The system's authorities, and those in `files`.
pub fn roots<'a>(files: impl Iterator<Item = &'a Path>) -> Result<RootCertStore> {
    let mut roots = SYSTEM_ROOTS.clone();
    for file in files {
        for certificate in read_certificates(file)? {
            let unusable = |error| Error::Config(format!("{}: {error}", file.display()));
            roots.add(certificate).map_err(unusable)?;
        }
    }
    Ok(roots)
}

/// Trusts the [`roots`].
pub fn connector<'a>(files: impl Iterator<Item = &'a Path>) -> Result<TlsConnector> {
    let roots = roots(files)?;
    let config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(|error| Error::Config(error.to_string()))?;
    Ok(Arc::new(config.with_root_certificates(roots).with_no_client_auth()).into())
}

pub async fn connect(
    connector: TlsConnector,
    host: &str,
    socket: TcpStream,
) -> io::Result<Box<TlsStream<TcpStream>>> {
    let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    Box::pin(connector.connect(name, socket)).await.map(Box::new)
}

/// What to do about a handshake's failure, if TLS itself is the cause.
pub(crate) fn advice(error: &io::Error) -> Option<String> {
    use CertificateError::{BadSignature, NotValidForNameContext, UnknownIssuer};
    use rustls::Error::{InvalidCertificate, InvalidMessage};
    Some(match error.get_ref()?.downcast_ref()? {
        InvalidMessage(_) => {
            "the port does not speak TLS; write botq://, or start the broker with --tls".into()
        }
        InvalidCertificate(UnknownIssuer | BadSignature) => format!(
            "its certificate is from no authority that is trusted here; set BOTQ_CA to a copy of {} \
             in its data folder, or to the certificate of the authority that signed it",
            local::CA_FILE
        ),
        InvalidCertificate(wrong @ NotValidForNameContext { .. }) => {
            format!("{wrong}; put such a name in BOTQ_URL, or start the broker with --tls-name")
        }
        other => other.to_string(),
    })
}

/// Reads 0 bytes at the end, even if TLS got no farewell: a frame shows by itself that it is cut.
pub fn poll_read_frames(
    stream: &mut (impl AsyncRead + Unpin),
    context: &mut Context<'_>,
    input: &mut BytesMut,
) -> Poll<io::Result<usize>> {
    tokio_util::io::poll_read_buf(Pin::new(stream), context, input).map(|read| match read {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(0),
        read => read,
    })
}
