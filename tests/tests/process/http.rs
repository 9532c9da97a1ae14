//! The same over HTTP.

use serde_json::{Value, json};

use crate::caller::{Caller, start};

async fn take(api: &Caller, lock: Value) -> Value {
    api.post("/v1/queues/q/lock", lock).await["items"][0].take()
}

fn route(item: &Value, verb: &str) -> String {
    format!("/v1/locks/{}/{verb}", item["token"].as_str().unwrap())
}

async fn call(api: &Caller, item: &Value, verb: &str, body: Value) -> Value {
    api.post(&route(item, verb), body).await["state"].take()
}

#[tokio::test]
async fn an_item_goes_through_steps_and_approval_to_its_follow_up() {
    let (_broker, api) = start().await;
    api.send("PATCH /v1/queues/q", r#"{"steps": ["read", "pay", "file"]}"#).await.json();
    let due = "2999-01-01T00:00:00.000Z";
    api.post(
        "/v1/queues/q/items",
        json!({"items": [{"data": 1, "group": "g", "due": due, "expires": "1h"}]}),
    )
    .await;

    let item = take(&api, json!({"steps": ["read"], "reserve": true})).await;
    assert_eq!(
        json!([item["step"], item["reserved"], item["group"], item["due"]]),
        json!(["read", true, "g", due])
    );
    api.send(&format!("POST {}", route(&item, "complete")), "").await.assert_refused(
        409,
        "wrong_state",
        "allows start",
    );
    assert_eq!(call(&api, &item, "start", json!({})).await, "locked");
    let files = json!([{"name": "a.bin", "data_base64": "AP8="}]);
    call(&api, &item, "attach", json!({"files": files, "signals": [{"name": "odd"}]})).await;
    let done = json!({"result": {"sum": 7}, "reports": [{"name": "pages", "value": "2"}]});
    assert_eq!(call(&api, &item, "complete", done).await, "pending");

    let item = take(&api, json!({})).await;
    assert_eq!(
        json!([item["earlier"][0]["result"]["sum"], item["reports"][0]["value"]]),
        json!([7, "2"])
    );
    assert_eq!(call(&api, &item, "ask_approval", json!({"reason": "large"})).await, "review");
    api.post("/v1/queues/q/items/approve", json!({"ids": [1]})).await;
    let item = take(&api, json!({})).await;
    assert_eq!(item["approval"]["step"], "pay");
    let finish = r#"{"follow_ups": [{"item": {"data": 2455.00, "key": "child"}}]}"#;
    assert_eq!(
        api.send(&format!("POST {}", route(&item, "finish")), finish).await.json()["state"],
        "completed"
    );

    assert!(api.send("GET /v1/queues/q/items/2", "").await.body.contains(r#""data":2455.00"#));
    assert_eq!(take(&api, json!({})).await["parent"], 1);
    assert_eq!(api.get("/v1/queues/q/items/1/files/1").await, files[0]);
    assert!(api.get("/v1/queues/q/items/1").await["expires"].is_string());
}

#[tokio::test]
async fn many_locks_are_returned_and_handed_over_in_one_call() {
    let (_broker, api) = start().await;
    let tokens = api.hold(2).await;
    let calls = json!({"items": [
        {"token": tokens[0], "return": {"until": "1h", "data": 2}},
        {"token": tokens[1], "manual": {"reason": "yours"}},
    ]});
    let receipts = &api.post("/v1/locks", calls).await["items"];
    assert_eq!([&receipts[0]["state"], &receipts[1]["state"]], ["cancelled", "review"]);
    assert_eq!(api.get("/v1/queues/q/items/3").await["data"], 2);
}

#[tokio::test]
async fn a_bad_part_is_named_and_leaves_the_lock_as_it_was() {
    let (_broker, api) = start().await;
    let complete = format!("POST /v1/locks/{}/complete", api.hold(1).await[0]);
    for (body, says) in [
        (r#"{"follow_ups": [{"item": {"data": 1}}, {"item": {}}]}"#, "follow_ups[1]: give data"),
        (r#"{"follow_ups": [{"item": {"data": 1, "grup": "g"}}]}"#, "grup"),
        (r#"{"files": [{"name": "a", "data_base64": "?"}]}"#, "files[0]: data_base64"),
        (r#"{"reports": [{"name": "a", "worth": "1"}]}"#, "worth"),
    ] {
        api.send(&complete, body).await.assert_refused(400, "invalid", says);
    }
    assert_eq!(api.send(&complete, "").await.json()["state"], "completed");
    assert_eq!(api.get("/v1/queues/q").await["counts"]["pending"], 0);
}
