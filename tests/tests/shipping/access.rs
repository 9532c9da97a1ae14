//! Credentials and certificates.

use std::sync::Arc;

use botq_tests::files_in;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;

use crate::relay::Relay;
use crate::scene::{Scene, keys};
use crate::seaweed::{KEY_ID, SECRET, Seaweed};

#[tokio::test]
async fn wrong_credentials_give_their_cause_and_show_nowhere() {
    let s3 = Seaweed::start().await;
    let endpoint = format!("http://{}", s3.address());
    let mut scene = Scene::start(&endpoint, &keys()).await;
    scene.run("shipping backup").await.succeeded();
    let mut shown = String::new();
    for (key, cause) in
        [(SECRET, "check the secret access key"), (KEY_ID, "check the access key's id")]
    {
        let wrong = keys().replace(key, &format!("{key}X"));
        scene.broker.setup.variables = vec![("BOTQ_LOG".into(), "trace".into())];
        scene.restart_with(&endpoint, &format!("{wrong}alert_after = '0s'")).await;
        for (line, code) in [
            ("shipping backup", 1),
            ("shipping logs", 1),
            ("verify s3://bucket/site --config CONFIG", 6),
        ] {
            shown += &scene.run(line).await.failed(code, cause).stderr;
        }
    }
    for line in ["shipping status --json", "alert list --json", "log download queue_errors"] {
        let told = scene.run(line).await.succeeded().stdout;
        assert!(told.contains("S3 answered"), "{line}: {told}");
        shown += &told;
    }

    scene.restart_with(&endpoint, &keys()).await;
    scene.until("the order is carried out", |it| it.backups.len() == 2).await;
    scene.broker.kill();
    shown += &scene.broker.log();
    shown.extend(files_in(scene.broker.data()).values().map(|it| String::from_utf8_lossy(it)));
    assert!(!shown.contains(SECRET) && !shown.contains(KEY_ID));
}

/// Plays a machine's metadata service on loopback, and gives its address.
async fn metadata_service() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let credentials = json!({
        "AccessKeyId": KEY_ID, "SecretAccessKey": SECRET, "Token": "", "Expiration": "2999-01-01T00:00:00Z",
    });
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let mut lines = BufReader::new(socket).lines();
            let asks_for_role = lines.next_line().await.unwrap().unwrap().contains("/role ");
            while !lines.next_line().await.unwrap().unwrap().is_empty() {}
            let body = if asks_for_role { credentials.to_string() } else { "role".into() };
            let reply = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len());
            lines.get_mut().write_all(reply.as_bytes()).await.unwrap();
        }
    });
    address
}

#[tokio::test]
async fn tls_needs_a_trusted_certificate_and_credentials_can_come_from_a_named_service() {
    let s3 = Seaweed::start().await;
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    let tls = ServerConfig::builder_with_provider(botq_client::tls::provider());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let tls = tls.with_single_cert(vec![made.cert.der().clone()], key).unwrap();
    let relay = Relay::start(s3.address(), Some(TlsAcceptor::from(Arc::new(tls)))).await;

    let mut scene = Scene::start(&relay.endpoint, &keys()).await;
    scene.run("shipping backup").await.failed(1, "ca_file");
    std::fs::write(scene.config.with_file_name("s3.pem"), made.cert.pem()).unwrap();
    let more = format!("ca_file = 's3.pem'\ninstance_metadata = '{}'", metadata_service().await);
    scene.restart_with(&relay.endpoint, &more).await;
    scene.run("shipping backup").await.succeeded();
    scene.run("verify s3://bucket/site --config CONFIG").await.succeeded();
}
