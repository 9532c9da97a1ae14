//! The disk reserve and the limit on open files.

use std::process::Command;
use std::time::Duration;

use botq_client::{Client, Config};
use botq_protocol::admin::CreateQueue;
use botq_protocol::{Code, Span};
use botq_tests::{Home, Ledger, Process, binary, eventually};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::caller::{Caller, Response};
use crate::{admin, start};

#[tokio::test]
async fn below_the_reserve_only_new_adds_are_refused() {
    let (mut broker, ledger) = start().await;
    broker.create_queue("q", json!({})).await;
    ledger.add(&broker.client().await, 10, 100).await.unwrap();
    let api = Caller::new(&broker).token(broker.bot_token());
    let (path, body) = ("/v1/queues/q/items", json!({"items": [{"data": 1}]}));
    let first = api.with("Idempotency-Key: old").post(path, body.clone()).await;

    broker.setup.arguments.push("--disk-reserve=1000PB".into());
    broker.restart().await;
    assert_eq!(api.with("Idempotency-Key: old").post(path, body.clone()).await, first);
    let new =
        api.with("Idempotency-Key: new").send(&format!("POST {path}"), body.to_string()).await;
    new.assert_refused(507, "disk_full", "--disk-reserve");
    assert_eq!(ledger.add(&broker.client().await, 1, 100).await, Err(Code::DiskFull));
    ledger.audit(&broker).await;
    admin(&broker, "queue delete q --force --yes").await.succeeded();
}

fn serve_with_open_files(home: &Home, limit: u32) -> Process {
    let script = format!(
        "ulimit -n {limit}; exec \"$0\" serve --json --data data --listen 127.0.0.1:0 --http 127.0.0.1:0"
    );
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(script).arg(binary()).current_dir(home.path());
    Process::spawn(shell.env_clear().env("HOME", home.path()))
}

#[tokio::test]
async fn connections_past_the_descriptor_limit_are_refused_and_the_store_goes_on() {
    let home = Home::default();
    serve_with_open_files(&home, 100).wait().await.failed(1, "ulimit -n");
    let mut broker = serve_with_open_files(&home, 256);
    let urls: Value = serde_json::from_str(&broker.first_line().await.unwrap()).unwrap();
    let config =
        Config::new(urls["url"].as_str().unwrap()).token(home.read("data/admin.token").trim());
    let config = config.connect_patience(Duration::ZERO);
    let mut clients = Vec::new();
    let error = loop {
        match Client::connect(config.clone()).await {
            Ok(client) => clients.push(client),
            Err(error) => break error.to_string(),
        }
    };
    assert!(error.contains(&format!("reached the limit of {}", clients.len())), "{error}");
    let http = urls["http_url"].as_str().unwrap().trim_start_matches("http://");
    let mut socket = TcpStream::connect(http).await.unwrap();
    socket.write_all(b"GET /health HTTP/1.1\r\nHost: botq\r\n\r\n").await.unwrap();
    Response::read(socket).await.assert_refused(503, "unavailable", "ulimit -n");

    // More that say nothing than there are descriptors, while the store opens new files.
    let mut silent = Vec::new();
    for _ in 0..300 {
        silent.push(TcpStream::connect(http).await.unwrap());
    }
    let (client, ledger) = (&clients[0], Ledger::default());
    client.call(CreateQueue { queue: Ledger::QUEUE.into(), ..Default::default() }).await.unwrap();
    for _ in 0..9 {
        ledger.add(client, 40, 100_000).await.unwrap();
    }
    let blob_file = home.path().join("data/store/keyspaces/1/blobs/0");
    eventually("a memtable is flushed", async || blob_file.exists()).await;
    while ledger.work(client, 100, Span::ZERO).await.unwrap() > 0 {}
    assert!(!broker.stderr().contains("Too many open files"), "{}", broker.stderr());

    drop((silent, clients));
    eventually("there is room again", async || Client::connect(config.clone()).await.is_ok()).await;
}
