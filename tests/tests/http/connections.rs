use botq_protocol::limits;
use botq_tests::eventually;
use futures_util::future::join_all;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::caller::{Caller, Response, read_all, start};

const ADD: &str = "POST /v1/queues/q/items";

async fn wait_for_work(api: &Caller) -> TcpStream {
    let socket = api.begin("POST /v1/queues/q/lock", r#"{"wait": "10m"}"#).await;
    until_status(api, "waiting_locks", 1).await;
    socket
}

async fn until_status(api: &Caller, name: &str, value: u64) {
    eventually(name, async || api.get("/v1/status").await[name] == value).await;
}

#[tokio::test]
async fn a_bot_that_leaves_stops_waiting_and_one_that_stays_is_woken() {
    let (_broker, api) = start().await;
    let leaving = wait_for_work(&api).await;
    until_status(&api, "connections", 2).await;
    drop(leaving);
    until_status(&api, "waiting_locks", 0).await;
    until_status(&api, "connections", 1).await;

    let staying = wait_for_work(&api).await;
    api.post("/v1/queues/q/items", json!({"items": [{"data": 1}]})).await;
    assert_eq!(Response::read(staying).await.json()["items"][0]["attempt"], 1);
}

#[cfg(unix)]
#[tokio::test]
async fn a_stop_answers_a_waiting_lock_and_waits_for_no_idle_client() {
    let (mut broker, api) = start().await;
    let _silent = api.raw(b"").await;
    let _half_sent = api.with("Content-Length: 9").open(ADD, b"{").await;
    let waiting = wait_for_work(&api).await;
    broker.terminate().await;
    Response::read(waiting).await.assert_refused(503, "unavailable", "");
    assert!(!broker.log().contains("have not taken"), "{}", broker.log());
}

#[tokio::test]
async fn clients_that_stall_are_dropped_and_harm_nobody() {
    let (broker, api) = start().await;
    let large = json!({"items": [{"data": "x".repeat(7_000_000)}]}).to_string();
    for _ in 0..4 {
        api.send(ADD, &large).await.json();
    }
    let _not_reading = api.begin("POST /v1/queues/q/lock", r#"{"max": 4}"#).await;
    eventually("the lock", async || broker.queue("q").await.counts.locked == 4).await;
    let in_head = api.raw(b"GET /health HT").await;
    let in_body = api.with("Content-Length: 99").open(ADD, br#"{"items": [{"data": 1}]}"#).await;
    api.hold(1).await;

    assert_eq!(read_all(in_head).await, "");
    Response::read(in_body).await.assert_refused(408, "unavailable", "again");
    until_status(&api, "connections", 1).await;
    assert_eq!(broker.queue("q").await.counts.total(), 5);
}

#[tokio::test]
async fn more_large_bodies_than_memory_allows_all_get_their_turn() {
    let (broker, api) = start().await;
    let padding = vec![b' '; limits::FRAME_BYTES - 100];
    let rest = br#"{"items": [{"data": 1}]}"#;
    let large = api.with(&format!("Content-Length: {}", padding.len() + rest.len()));
    // Four unfinished bodies take all but a little of the memory for requests.
    let mut unfinished = Vec::new();
    for _ in 0..4 {
        unfinished.push(large.open(ADD, &padding).await);
    }
    let whole = [&padding[..], rest].concat();
    let others = (0..3).map(async |_| Response::read(large.open(ADD, &whole).await).await.json());
    tokio::join!(join_all(others), api.hold(1), api.get("/health"));
    for mut socket in unfinished {
        socket.write_all(rest).await.unwrap();
        Response::read(socket).await.json();
    }
    assert_eq!(broker.queue("q").await.counts.total(), 8);
}
