//! Both ports under TLS, which these tests turn on for loopback.

use std::path::PathBuf;
use std::process::Command;

use botq_client::admin::Role;
use botq_client::*;
use botq_tests::{Broker, Finished, Home, PATIENCE, Process, Setup};
use futures_util::future::join_all;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::scene::soon;

async fn start() -> Broker {
    let broker = Setup::default().argument("--tls").start().await;
    broker.create_queue("q", json!({})).await;
    broker
}

async fn failure(config: Config) -> String {
    soon(Client::connect(config)).await.unwrap_err().to_string()
}

async fn curl(broker: &Broker, arguments: &[&str]) -> Finished {
    let mut command = Command::new("curl");
    command.current_dir(broker.data()).args(["-sS", "--noproxy", "*"]);
    Process::run(command.args(["--oauth2-bearer", broker.bot_token()]).args(arguments)).await
}

/// The files of a self-signed certificate for `localhost`, and of its key.
fn certificate(home: &Home, name: &str) -> [PathBuf; 2] {
    let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let texts = [("crt", made.cert.pem()), ("key", made.signing_key.serialize_pem())];
    texts.map(|(ending, text)| home.write(&format!("{name}.{ending}"), text))
}

#[tokio::test]
async fn large_items_pass_both_ways_and_the_client_outlasts_a_restart() {
    let mut broker = start().await;
    let (client, kept) = (broker.client().await, broker.home().read("data/tls.pem"));
    for size in [1, 70_000, 6_000_001] {
        let data = Bytes::from_iter((0..size).map(|index| (index % 251) as u8));
        soon(client.add("q", NewItem::new(data.clone()))).await.unwrap();
        broker.restart().await;
        assert!(soon(client.lock(Lock::new("q"))).await.unwrap().items[0].data == data);
    }
    assert_eq!(broker.home().read("data/tls.pem"), kept);
    #[cfg(unix)]
    for secret in ["ca.key", "tls.pem"] {
        use std::os::unix::fs::MetadataExt;
        assert_eq!(broker.data().join(secret).metadata().unwrap().mode() & 0o77, 0, "{secret}");
    }
}

#[tokio::test]
async fn curl_needs_the_authority_and_is_told_to_use_https() {
    let broker = start().await;
    let url = format!("{}/v1/queues/q", broker.http_url());
    assert_eq!(curl(&broker, &["--cacert", "ca.pem", &url]).await.json()["name"], "q");
    curl(&broker, &[&url]).await.failed(60, "certificate");
    let plain = curl(&broker, &[&url.replace("https", "http")]).await.json();
    assert!(plain["message"].as_str().unwrap().contains("write https://"), "{plain}");
}

#[tokio::test]
async fn the_same_user_needs_no_setting_and_another_needs_the_authority() {
    let broker = start().await;
    let status = |home: &Home, url: &str| {
        let mut command = home.command(["admin", "status"]);
        command.env("BOTQ_URL", url);
        command
    };
    for url in [broker.url(), format!("botq://{}", broker.address())] {
        Process::run(&mut status(broker.home(), &url)).await.succeeded();
    }
    let other = Home::default();
    let mut command = status(&other, &broker.url());
    Process::run(command.env("BOTQ_TOKEN", broker.admin_token())).await.failed(7, "set BOTQ_CA");
    Process::run(command.env("BOTQ_CA", "copy")).await.failed(2, "cannot read copy");

    let pem = broker.home().read("data/ca.pem");
    let wide = format!("\u{feff}{}", pem.replace('\n', " \r\n"));
    let wide: Vec<u8> = wide.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for copy in [pem.as_bytes(), format!("\u{feff}{}", pem.trim()).as_bytes(), &wide] {
        other.write("copy", copy);
        Process::run(&mut command).await.succeeded();
    }
    other.write("copy", &pem[..200]);
    Process::run(&mut command).await.failed(2, "no whole certificate");
    other.write("copy", start().await.home().read("data/ca.pem"));
    Process::run(&mut command).await.failed(7, "set BOTQ_CA");
}

#[tokio::test]
async fn the_wrong_scheme_is_named() {
    let (secure, plain) = (start().await, Broker::start().await);
    let config = secure.config(Role::Bot).url(format!("botq://{}", secure.address()));
    assert!(failure(config.connect_patience(10 * PATIENCE)).await.contains("write botqs://"));
    for address in [plain.address(), plain.http_address()] {
        let message = failure(plain.config(Role::Bot).url(format!("botqs://{address}"))).await;
        assert!(message.contains("does not speak TLS"), "{message}");
    }
}

#[tokio::test]
async fn a_given_certificate_is_served_and_its_name_is_checked() {
    let home = Home::default();
    let ([given, key], [_, other_key]) = (certificate(&home, "a"), certificate(&home, "b"));
    let setup = || Setup::default().argument("--tls-cert").argument(&given);
    let broker = setup().argument("--tls-key").argument(&key).start().await;
    assert!(!broker.data().join("ca.key").exists());
    let config = broker.config(Role::Bot).ca(&given);
    assert!(failure(config.clone()).await.contains("only valid for"));
    let by_name = config.url(format!("botqs://localhost:{}", broker.address().port()));
    Client::connect(by_name).await.unwrap();

    for (setup, says) in [
        (setup().argument("--tls-key").argument(other_key), "does not belong"),
        (setup(), "no private key"),
        (Setup::default().argument("--tls-key").argument(key), "give --tls-cert"),
        (Setup::default().argument("--tls").argument("--tls-name=host:7433"), "no port"),
    ] {
        setup.try_start().await.err().unwrap().failed(1, says);
    }
}

#[tokio::test]
async fn stalled_handshakes_hold_nobody_up_and_are_dropped() {
    let broker = start().await;
    let mut stalled = Vec::new();
    for address in [broker.address(), broker.http_address()] {
        for start in [&[][..], &[22, 3, 1, 2, 0, 1]].repeat(25) {
            let mut socket = TcpStream::connect(address).await.unwrap();
            socket.write_all(start).await.unwrap();
            stalled.push(socket);
        }
    }
    broker.queue("q").await;
    let url = format!("{}/health", broker.http_url());
    assert_eq!(curl(&broker, &["--cacert", "ca.pem", &url]).await.json()["writable"], true);
    let ends = stalled.iter_mut().map(async |socket| socket.read_u8().await.is_err());
    assert_eq!(soon(join_all(ends)).await, [true; 100]);
}
