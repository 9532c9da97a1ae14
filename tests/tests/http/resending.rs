use serde_json::json;

use crate::caller::{Caller, start};

#[tokio::test]
async fn a_resend_after_a_crash_gets_the_first_answer() {
    let (mut broker, api) = start().await;
    broker.create_queue("urgent", json!({"priority": "highest"})).await;
    let token = &api.hold(1).await[0];
    let defer = format!("/v1/locks/{token}/defer");
    let calls = [
        ("/v1/queues/q/items", json!({"items": vec![json!({"data": 1}); 4]})),
        ("/v1/queues/q/lock", json!({})),
        ("/v1/lock", json!({"queues": ["urgent", "q"]})),
        (&defer, json!({"until": "1h", "next": {"queues": ["q"]}})),
    ];
    let send_all = async || {
        let mut answers = Vec::new();
        for (key, (path, body)) in calls.iter().enumerate() {
            answers
                .push(api.with(&format!("Idempotency-Key: {key}")).post(path, body.clone()).await);
        }
        answers
    };
    let first = send_all().await;
    // A lock over both queues would now go to this one first.
    api.post("/v1/queues/urgent/items", json!({"items": [{"data": 1}]})).await;
    broker.restart().await;
    assert_eq!(send_all().await, first);
    let counts = broker.queue("q").await.counts;
    assert_eq!((counts.deferred, counts.locked, counts.pending), (1, 3, 1));
}

#[tokio::test]
async fn a_key_stands_for_one_request_of_one_token() {
    let (broker, api) = start().await;
    let (add, body) = ("POST /v1/queues/q/items", r#"{"items": [{"data": 1}]}"#);
    let keyed = api.with("Idempotency-Key: a");
    keyed.send(add, body).await.json();
    keyed.send(add, body.replace('1', "2")).await.assert_refused(409, "conflict", "different");
    api.with("Idempotency-Key:").send(add, body).await.assert_refused(400, "invalid", "empty");
    let bot = Caller::new(&broker).token(broker.bot_token()).with("Idempotency-Key: a");
    for (caller, id) in [(&bot, 2), (&api, 3), (&api, 4), (&keyed, 1)] {
        assert_eq!(caller.send(add, body).await.json()["items"][0]["id"], id);
    }
}
