use std::fs;
use std::time::Duration;

use botq_client::tls::{provider, read_certificates};
use rustls::RootCertStore;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::UnixTime;
use tempfile::TempDir;

use super::*;

const START: Time = Time(1_800_000_000_000);

fn options(folder: &TempDir) -> Options {
    Options { tls: true, ..Options::new(folder.path()) }
}

/// Whether a client that was given `authority` takes the kept certificate for `name`'s.
fn is_trusted(folder: &TempDir, authority: &Path, name: &str, now: Time) -> Result<bool> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(read_certificates(authority)?);
    let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build()?;
    let chain = read_certificates(&folder.path().join("tls.pem"))?;
    let now = UnixTime::since_unix_epoch(Duration::from(now.since(Time(0))));
    Ok(verifier.verify_server_cert(&chain[0], &[], &name.try_into()?, &[], now).is_ok())
}

#[test]
fn either_port_off_loopback_turns_tls_on() -> Result<()> {
    for (address, is_on) in [
        ("127.0.0.1:1", false),
        ("127.8.9.1:1", false),
        ("[::1]:1", false),
        ("0.0.0.0:1", true),
        ("[::]:1", true),
        ("192.0.2.1:1", true),
        ("[::ffff:192.0.2.1]:1", true),
    ] {
        let (address, usual) = (address.parse()?, Options::new(""));
        assert_eq!(Options { listen: address, ..usual.clone() }.speaks_tls(), is_on, "{address}");
        assert_eq!(Options { http: address, ..usual }.speaks_tls(), is_on, "{address}");
    }
    Ok(())
}

#[test]
fn a_running_broker_renews_its_certificate_for_the_clients_of_the_first_day() -> Result<()> {
    let folder = TempDir::new()?;
    let tls = Tls::open(&options(&folder), START)?.expect("TLS is on");
    let (authority, file) = (folder.path().join("ca.pem"), folder.path().join("tls.pem"));
    assert!(!is_trusted(&folder, &authority, "localhost", START + Span::days(400))?);
    let mut certificates = std::collections::BTreeSet::new();
    for day in (0..1000).step_by(50) {
        let now = START + Span::days(day);
        tls.config(now);
        assert!(is_trusted(&folder, &authority, "localhost", now + Span::days(60))?, "{day}");
        certificates.insert(fs::read(&file)?);
    }
    assert_eq!(certificates.len(), 4);
    // The clock was wrong, and is put right.
    tls.config(START);
    assert!(is_trusted(&folder, &authority, "localhost", START)?);
    Ok(())
}

#[test]
fn a_new_name_needs_no_new_authority() -> Result<()> {
    let folder = TempDir::new()?;
    Tls::open(&options(&folder), START)?;
    let copy = folder.path().join("copy.pem");
    fs::rename(folder.path().join("ca.pem"), &copy)?;
    assert!(!is_trusted(&folder, &copy, "queue.test", START)?);
    let renamed = Options {
        public_url: Some("https://[2001:db8::1]:8443".into()),
        tls_names: vec![" Queue.test".into()],
        ..options(&folder)
    };
    Tls::open(&renamed, START)?;
    for name in ["queue.test", "2001:db8::1", "127.0.0.1", "::1"] {
        assert!(is_trusted(&folder, &copy, name, START)?, "{name}");
        assert!(is_trusted(&folder, &folder.path().join("ca.pem"), name, START)?, "{name}");
    }
    Ok(())
}

#[test]
fn a_given_certificate_is_read_again_and_outlasts_a_broken_file() -> Result<()> {
    let folder = TempDir::new()?;
    Tls::open(&options(&folder), START)?;
    let file = folder.path().join("tls.pem");
    let given = Options { tls_cert: Some(file.clone()), ..Options::new("") };
    let tls = Tls::open(&given, START)?.expect("TLS is on");
    let first = tls.config(START);
    assert!(Arc::ptr_eq(&first, &tls.config(START + Span::seconds(1))));
    let second = tls.config(START + LOOK_AGAIN);
    assert!(!Arc::ptr_eq(&first, &second));
    fs::write(&file, "-----BEGIN CERT")?;
    assert!(Arc::ptr_eq(&second, &tls.config(START + Span::hours(1))));
    Ok(())
}
