//! Nodes know each other by the cluster's secret, which itself never travels.
//!
//! Each derives the same certificate authority from it, signs itself a certificate, and demands one
//! of the other side. So a stranger gets no further than a TLS handshake.

use std::sync::Arc;

use hmac::{Hmac, Mac};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, PKCS_ED25519};
use rustls::pki_types::{PrivateKeyDer, ServerName};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig, version};
use sha2::{Digest, Sha256};
use tokio_rustls::{TlsAcceptor, TlsConnector};

const NAME: &str = "node.botq.invalid";
/// Its number rises when nodes of two releases could not understand each other.
const PROTOCOL: &[u8] = b"botq-cluster/1";
/// What PKCS #8 puts before the seed of an Ed25519 key (RFC 8410).
const KEY_HEAD: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

pub struct Tls {
    pub acceptor: TlsAcceptor,
    pub connector: TlsConnector,
    pub name: ServerName<'static>,
    pub voucher: Hmac<Sha256>,
}

impl Tls {
    pub fn new(secret: &str) -> Result<Self, Box<dyn std::error::Error + Send + Sync>> {
        let seed =
            Sha256::new_with_prefix("botq cluster authority").chain_update(secret).finalize();
        let signing = KeyPair::from_pkcs8_der_and_sign_algo(
            &[KEY_HEAD, &seed].concat().into(),
            &PKCS_ED25519,
        )?;
        let mut authority = CertificateParams::default();
        authority.distinguished_name.push(DnType::CommonName, "botq cluster");
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        let mut roots = RootCertStore::empty();
        roots.add(authority.self_signed(&signing)?.der().clone())?;

        let own = KeyPair::generate()?;
        let issuer = Issuer::new(authority, signing);
        let chain =
            vec![CertificateParams::new([NAME.into()])?.signed_by(&own, &issuer)?.der().clone()];
        let key = PrivateKeyDer::Pkcs8(own.serialize_der().into());

        #[allow(deprecated, reason = "as for clients: only its key exchange is not post-quantum")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let roots = Arc::new(roots);
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone());
        let mut server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&version::TLS13])?
            .with_client_cert_verifier(verifier.build()?)
            .with_single_cert(chain.clone(), key.clone_key())?;
        let mut client = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&version::TLS13])?
            .with_root_certificates(roots)
            .with_client_auth_cert(chain, key)?;
        (server.alpn_protocols, client.alpn_protocols) =
            (vec![PROTOCOL.into()], vec![PROTOCOL.into()]);
        server.send_tls13_tickets = 0;
        Ok(Self {
            acceptor: Arc::new(server).into(),
            connector: Arc::new(client).into(),
            name: NAME.try_into()?,
            voucher: Hmac::new_from_slice(secret.as_bytes()).map_err(|why| why.to_string())?,
        })
    }
}
