//! The broker's own certificate. Clients trust the authority that signs it, which does not expire,
//! so the certificate can be renewed, or given other names, without a word to them.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use botq_client::local::CA_FILE;
use botq_client::tls::read_certificates;
use botq_protocol::{Span, Time};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, date_time_ymd,
};
use rustls::pki_types::ServerName;
use xxhash_rust::xxh3::xxh3_64;

use crate::Options;
use crate::private_file::write_private;

pub const CA_KEY_FILE: &str = "ca.key";
/// The certificate and its key, in one file so that they are replaced together.
const CERTIFICATE_FILE: &str = "tls.pem";
/// Browsers refuse more than 398 days.
const LIFETIME: Span = Span::days(390);
const RENEW_AFTER: Span = Span::days(300);
/// For clients whose clocks are behind.
const HEAD_START: Span = Span::days(2);

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    names: Vec<String>,
    file: PathBuf,
    /// The first line of `file`, which the time of issue follows. Another means another certificate.
    heading: String,
}

impl Authority {
    pub fn open(options: &Options) -> Result<Self> {
        let names = names(options)?;
        let key = own_key(&options.data.join(CA_KEY_FILE))?;
        let public = key.public_key_raw();
        let title = format!("botq authority {:016x}", xxh3_64(public));
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, &*title);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];

        let path = options.data.join(CA_FILE);
        let kept = read_certificates(&path).unwrap_or_default();
        if !kept.iter().any(|kept| kept.windows(public.len()).any(|bytes| bytes == public)) {
            write_private(&path, &params.self_signed(&key)?.pem())?;
        }
        Ok(Self {
            heading: format!("For {}, by {title}, at ", names.join(" ")),
            issuer: Issuer::new(params, key),
            file: options.data.join(CERTIFICATE_FILE),
            names,
        })
    }

    /// The file with a certificate that is good now. One is kept for as long as it fits, since a
    /// browser's exception holds for a single certificate.
    pub fn certify(&self, now: Time) -> Result<PathBuf> {
        let kept = std::fs::read_to_string(&self.file).unwrap_or_default();
        let issued = kept.lines().next().and_then(|line| line.strip_prefix(&self.heading));
        let issued = issued.and_then(|time| time.parse::<Time>().ok());
        let is_good = |issued| issued <= now + HEAD_START && now.since(issued) < RENEW_AFTER;
        if !issued.is_some_and(is_good) {
            write_private(&self.file, &self.issue(now)?)?;
        }
        Ok(self.file.clone())
    }

    fn issue(&self, now: Time) -> Result<String> {
        let today = date_time_ymd(1970, 1, 1) + std::time::Duration::from(now.since(Time(0)));
        let mut params = CertificateParams::new(&*self.names)?;
        params.distinguished_name.push(DnType::CommonName, "botq");
        params.not_before = today - std::time::Duration::from(HEAD_START);
        params.not_after = today + std::time::Duration::from(LIFETIME);
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let certificate = params.signed_by(&key, &self.issuer)?.pem();
        Ok(format!("{}{now}\n{certificate}{}", self.heading, key.serialize_pem()))
    }
}

/// All that the broker knows itself to be called.
fn names(options: &Options) -> Result<Vec<String>> {
    let is_name = |name: &String| ServerName::try_from(&**name).is_ok();
    let chosen: Vec<String> = options.tls_names.iter().map(|name| name.trim().into()).collect();
    if let Some(bad) = chosen.iter().find(|name| !is_name(name)) {
        anyhow::bail!("--tls-name takes a host's name or IP address with no port, not {bad:?}");
    }
    let addresses = [options.listen.ip(), options.http.ip()];
    let addresses = addresses.iter().filter(|ip| !ip.is_unspecified()).map(ToString::to_string);
    let public = options.public_url.iter().filter_map(|url| {
        Some(reqwest::Url::parse(url).ok()?.host_str()?.trim_matches(['[', ']']).to_string())
    });
    let peer = options.cluster.iter().map(|cluster| cluster.host().trim_matches(['[', ']']).into());
    let usual = ["localhost".into(), "127.0.0.1".into(), "::1".into(), crate::options::host_name()];
    let all =
        usual.into_iter().chain(addresses).chain(public).chain(peer).chain(chosen).filter(is_name);
    Ok(all.map(|name| name.to_lowercase()).collect::<BTreeSet<_>>().into_iter().collect())
}

fn own_key(path: &Path) -> Result<KeyPair> {
    match std::fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let key = KeyPair::generate()?;
            write_private(path, &key.serialize_pem()).map(|()| key)
        }
        read => read.map_err(anyhow::Error::from).and_then(|pem| Ok(KeyPair::from_pem(&pem)?)).with_context(|| {
            format!(
                "cannot read {}; put it back, or delete it and give all clients the new {CA_FILE}",
                path.display()
            )
        }),
    }
}
