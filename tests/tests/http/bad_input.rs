use botq_protocol::limits;
use serde_json::json;

use crate::caller::{Caller, Response, start};

const ADD: &str = "POST /v1/queues/q/items";

#[tokio::test]
async fn a_refusal_names_its_cause_and_changes_nothing() {
    let (broker, api) = start().await;
    let lock = "POST /v1/queues/q/lock";
    let token = "0".repeat(40);
    let defer = &*format!("POST /v1/locks/{token}/defer");
    let two_verbs = &*json!({"items": [{"token": token, "release": {}, "fail": {}}]}).to_string();
    for (route, body, says) in [
        (ADD, r#"{"items": [{"data": 1}"#, "EOF"),
        (ADD, r#"{"items": [{"data": 1}]} x"#, "trailing"),
        (ADD, r#"[{"data": 1}]"#, "JSON object"),
        (ADD, "", "`items`"),
        (ADD, r#"{"items": [{"data": 1, "prio": "high"}]}"#, "`prio`"),
        (ADD, r#"{"items": [{"data": 1}, {"key": "k"}]}"#, "items[1]: give data"),
        (ADD, r#"{"items": [{"data": 1, "data_base64": ""}]}"#, "not both"),
        (ADD, r#"{"items": [{"data_base64": "?"}]}"#, "data_base64"),
        (ADD, r#"{"items": [{"data": 1, "defer": "soon"}]}"#, "items[0].defer"),
        (lock, r#"{"max": -1}"#, "max"),
        (lock, r#"{"wait": 10}"#, "wait"),
        (lock, r#"{"queues": ["other"]}"#, "contradicts"),
        ("POST /v1/queues/q/lock?max=5", "", "`max`"),
        ("POST /v1/lock", "", "`queues`"),
        ("POST /v1/locks/abc/complete", "", "not a lock token"),
        (defer, "", "`until`"),
        (defer, r#"{"until": "1h", "reason": "x"}"#, "`reason`"),
        ("POST /v1/locks", two_verbs, "exactly one"),
        ("PUT /v1/queues/q", r#"{"atempts": 1}"#, "atempts"),
        ("PUT /v1/queues/q", r#"{"queue": "other"}"#, "contradicts"),
        ("PUT /v1/queues/q", r#"{"attempts": 1} x"#, "trailing"),
        ("DELETE /v1/queues/q?queue=other", "", "contradicts"),
        ("DELETE /v1/queues/q?force=", "", "force"),
        ("GET /v1/queues/q/items?stat=failed", "", "`stat`"),
        ("GET /v1/queues/q/items?limit=ten", "", "limit"),
        ("GET /v1/queues/q/items?tags=a&tags=b", "", "once"),
        ("GET /v1/queues/q/items?tags=%FC", "", "UTF-8"),
        ("GET /v1/queues/%FC", "", "UTF-8"),
    ] {
        api.send(route, body).await.assert_refused(400, "invalid", says);
    }
    api.send(ADD, b"\xff\xfe{\0}\0").await.assert_refused(400, "invalid", "UTF-8");
    api.send(lock, r#"{"lease": "8d"}"#).await.assert_refused(400, "limit_exceeded", "7d");
    api.send("GET /v2/queues", "").await.assert_refused(404, "not_found", "/v2/queues");
    let wrong_method = api.send("GET /v1/queues/q/lock", "").await;
    wrong_method.assert_refused(405, "invalid", "GET");
    assert!(wrong_method.head.contains("allow: post"));
    assert_eq!(Response::read(api.raw(b"\x16\x03\x01 hello\r\n\r\n").await).await.status, 400);
    let queue = broker.queue("q").await;
    assert_eq!((queue.counts.total(), queue.settings.attempts), (0, 3));
}

#[tokio::test]
async fn what_is_too_large_or_from_a_stranger_is_refused_before_its_body() {
    let (broker, api) = start().await;
    let declared = api.with("Content-Length: 99999999999").open(ADD, b"{").await;
    Response::read(declared).await.assert_refused(413, "limit_exceeded", "33554432");
    let stranger = Caller::new(&broker).with("Content-Length: 1000").open(ADD, b"{").await;
    Response::read(stranger).await.assert_refused(401, "unauthenticated", "");

    // Most clients read nothing until they have sent everything.
    let body = " ".repeat(limits::FRAME_BYTES + 1);
    api.send(ADD, &body).await.assert_refused(413, "limit_exceeded", "33554432");
    let chunks = format!("{:x}\r\n{body}\r\n0\r\n\r\n", body.len());
    let chunked = api.with("Transfer-Encoding: chunked").open(ADD, chunks.as_bytes()).await;
    Response::read(chunked).await.assert_refused(413, "limit_exceeded", "33554432");
}

#[tokio::test]
async fn a_call_takes_items_up_to_the_limit() {
    let (_broker, api) = start().await;
    let body = |count| json!({"items": vec![json!({"data": "x".repeat(40)}); count]}).to_string();
    api.send(ADD, body(10_005)).await.assert_refused(400, "limit_exceeded", "10005");
    api.send(ADD, body(10_000)).await.json();
    let locked = api.post("/v1/queues/q/lock", json!({"max": 10_000})).await;
    assert_eq!(locked["items"][9_999]["id"], 10_000);
}
