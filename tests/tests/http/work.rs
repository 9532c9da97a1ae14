use botq_protocol::{Lock, NewItem};
use serde_json::json;

use crate::caller::{Caller, start};

#[tokio::test]
async fn a_bot_takes_an_item_through_its_life() {
    let (broker, admin) = start().await;
    let bot = Caller::new(&broker).token(broker.bot_token()).with("Botq-Bot: Zoë");
    let item = json!({"data": {"n": 1}, "key": "k", "tags": ["a"], "priority": "high",
                      "headers": {"from": "erp"}, "status": "new"});
    let later = json!({"data": 2, "defer": "1h", "key": null, "tags": null, "headers": null});
    assert_eq!(
        bot.post("/v1/queues/q/items", json!({"items": [item, item, later]})).await,
        json!({"items": [{"id": 1, "outcome": "added"}, {"id": 1, "outcome": "duplicate"},
                         {"id": 2, "outcome": "added"}]})
    );
    let locked = bot.post("/v1/queues/q/lock", json!({"max": 5, "lease": "10m", "id": 1})).await;
    let held = &locked["items"][0];
    for (name, value) in item.as_object().unwrap() {
        assert_eq!(held[name], *value, "{name}");
    }
    let path = |verb| format!("/v1/locks/{}/{verb}", held["token"].as_str().unwrap());
    let extended = bot.post(&path("extend"), json!({"lease": "1h"})).await;
    assert!(extended["until"].as_str() > held["lease_ends"].as_str());
    bot.post(&path("update"), json!({"status": "half", "data": [], "tags": ["b"]})).await;
    let done = json!({"kind": "warning", "result": {"r": 1}, "result_code": "R1"});
    assert_eq!(bot.post(&path("complete"), done).await["state"], "completed");
    bot.send(&format!("POST {}", path("release")), "").await.assert_refused(409, "lock_lost", "");

    let shown = admin.get("/v1/queues/q/items/1").await;
    let fields = ["bot", "kind", "status", "data", "tags", "result", "result_code"];
    assert_eq!(
        json!(fields.map(|name| &shown[name])),
        json!(["Zoë", "warning", "half", [], ["b"], {"r": 1}, "R1"])
    );
    let nothing = bot.send("POST /v1/queues/q/lock", "").await.json();
    assert_eq!((&nothing["items"], &nothing["reason"]), (&json!([]), &json!("deferred")));
    assert!(nothing["next_due"].is_string());
}

#[tokio::test]
async fn json_comes_back_byte_for_byte() {
    let (_broker, api) = start().await;
    let deep = "[".repeat(500) + &"]".repeat(500);
    let values = ["1234567890123456789", "2455.00", "null", "1e999", r#"{"b": "\u00e9" ,"a":1}"#];
    for (value, id) in values.into_iter().chain([&*deep]).zip(1..) {
        let add = format!("\u{feff}{{\"items\": [{{\"data\": {value} }}]}}\r\n");
        api.with("Content-Type: text/plain").send("POST /v1/queues/q/items", add).await.json();
        let locked = api.send("POST /v1/queues/q/lock", "").await.body;
        assert!(locked.contains(&format!(r#""data":{value},"#)), "{locked}");
        let token = &locked.split_once(r#""token":""#).unwrap().1[..40];
        let result = format!(r#"{{"result": {value}}}"#);
        api.send(&format!("POST /v1/locks/{token}/complete"), result).await.json();
        let shown = api.send(&format!("GET /v1/queues/q/items/{id}"), "").await.body;
        assert!(shown.contains(&format!(r#""data":{value},"result":{value},"#)), "{shown}");
    }
}

#[tokio::test]
async fn other_bytes_travel_as_base64() {
    let (broker, api) = start().await;
    let client = broker.client().await;
    api.post("/v1/queues/q/items", json!({"items": [{"data_base64": "/wA="}]})).await;
    assert_eq!(client.lock(Lock::new("q")).await.unwrap().items[0].data, &b"\xff\0"[..]);
    client.add("q", NewItem::new("text")).await.unwrap();
    let item = &api.post("/v1/queues/q/lock", json!({})).await["items"][0];
    assert_eq!((item.get("data"), &item["data_base64"]), (None, &json!("dGV4dA==")));
}

#[tokio::test]
async fn a_partial_add_names_each_bad_item_in_its_place() {
    let (broker, api) = start().await;
    let items = json!([{"data": 1, "priority": "soon"}, {"data": 1, "key": "k"}, {"key": "x"},
                       {"data": 2, "key": "k"}, {"data": 1, "key": "k".repeat(2000)}, {"data": 3}, 7]);
    let whole = api.send("POST /v1/queues/q/items", json!({"items": items}).to_string()).await;
    whole.assert_refused(400, "invalid", "items[0].priority");
    let reply = api.post("/v1/queues/q/items", json!({"items": items, "partial": true})).await;
    let each = reply["items"].as_array().unwrap().iter();
    assert_eq!(
        json!(each.map(|item| [&item["outcome"], &item["code"]]).collect::<Vec<_>>()),
        json!([
            ["refused", "invalid"],
            ["added", null],
            ["refused", "invalid"],
            ["conflict", null],
            ["refused", "limit_exceeded"],
            ["added", null],
            ["refused", "invalid"]
        ])
    );
    assert_eq!(broker.queue("q").await.counts.total(), 2);
}

#[tokio::test]
async fn many_locks_are_settled_and_the_next_taken_in_one_call() {
    let (broker, api) = start().await;
    let tokens = api.hold(5).await;
    let items = json!([
        {"token": tokens[0], "complete": {}},
        {"token": tokens[1], "fail": {"reason": "down"}},
        {"token": tokens[2], "fail": {"kind": "business"}},
        {"token": tokens[3], "defer": {"until": "2100-01-01T00:00:00Z"}},
        {"token": tokens[4], "release": {}},
        {"token": tokens[0], "release": {}},
    ]);
    broker.create_queue("other", json!({})).await;
    let next = json!({"queues": ["other", "q"]});
    let reply = api.post("/v1/locks", json!({"items": items, "next": next})).await;
    let states: Vec<_> = (0..5).map(|n| &reply["items"][n]["state"]).collect();
    assert_eq!(states, ["completed", "deferred", "failed", "deferred", "pending"]);
    assert_eq!(reply["items"][3]["until"], "2100-01-01T00:00:00.000Z");
    assert_eq!(reply["items"][5]["code"], "lock_lost");
    assert_eq!(reply["next"]["queue"], "q");
    assert_eq!(reply["next"]["items"][0]["id"], 5);
}

#[tokio::test]
async fn one_call_locks_the_next_only_if_it_succeeds() {
    let (broker, api) = start().await;
    let tokens = api.hold(2).await;
    let release = |n: usize| format!("/v1/locks/{}/release", tokens[n]);
    let reply = api.post(&release(0), json!({"next": {"queues": ["nowhere"]}})).await;
    assert_eq!(json!([reply["state"], reply["next"]["code"]]), json!(["pending", "unknown_queue"]));
    let next = json!({"next": {"queues": ["q"]}});
    let late = api.send(&format!("POST /v1/locks/{}/extend", tokens[0]), next.to_string()).await;
    late.assert_refused(409, "lock_lost", "");
    assert_eq!(broker.queue("q").await.counts.pending, 1);
    assert_eq!(api.post(&release(1), next).await["next"]["items"][0]["id"], 1);
}

#[tokio::test]
async fn an_item_is_added_with_a_label_and_edited_to_have_none() {
    let (_broker, admin) = start().await;
    admin.post("/v1/queues/q/items", json!({"items": [{"data": 1, "label": "hr"}]})).await;
    assert_eq!(admin.get("/v1/queues/q/items/1").await["label"], "hr");
    assert_eq!(admin.post("/v1/queues/q/lock", json!({})).await["reason"], "no_match");
    admin.post("/v1/queues/q/items/edit", json!({"ids": [1], "label": ""})).await;
    assert_eq!(admin.post("/v1/queues/q/lock", json!({})).await["items"][0]["id"], 1);
}
