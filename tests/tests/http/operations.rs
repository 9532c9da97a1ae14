use botq_protocol::for_each_operation;
use serde_json::json;

use crate::caller::{Caller, start};

#[tokio::test]
async fn every_route_but_health_needs_a_token() {
    macro_rules! routes {
        ($($operation:ident -> $reply:ident, $name:literal, $role:ident, $method:ident $path:literal;)*) => {
            vec![$(concat!(stringify!($method), " ", $path)),*]
        };
    }
    let mut routes = for_each_operation!(routes);
    routes.extend(["POST /v1/queues/q/items", "POST /v1/queues/q/lock", "POST /v1/lock"]);
    routes.extend(["POST /v1/locks", "POST /v1/locks/1/complete"]);
    let (broker, _) = start().await;
    let nobody = Caller::new(&broker);
    for route in routes.iter().map(|route| route.replace(['{', '}'], "")) {
        let response = nobody.send(&route, "").await;
        response.assert_refused(401, "unauthenticated", "Authorization: Bearer");
        assert!(response.head.contains("www-authenticate: bearer"));
        let wrong = nobody.token("botq_wrong").send(&route, "").await;
        wrong.assert_refused(401, "unauthenticated", "not known");
    }
    assert_eq!(nobody.get("/health").await, json!({"writable": true}));
    let bot = nobody.token(broker.bot_token());
    bot.send("DELETE /v1/queues/q", "").await.assert_refused(403, "forbidden", "admin");
}

#[tokio::test]
async fn fields_come_from_the_path_the_query_and_the_body() {
    let (_broker, api) = start().await;
    let path = "/v1/queues/M%C3%BCller%201";
    let made = api.send(&format!("PUT {path}"), r#"{"attempts": 5, "queue": "Müller 1"}"#).await;
    assert_eq!(json!([made.json()["name"], made.json()["attempts"]]), json!(["Müller 1", 5]));
    let item = |tag| json!({"data": 0, "tags": [tag]});
    let items = json!({"items": [item("a b"), item("c"), item("a b")]});
    api.post(&format!("{path}/items"), items).await;

    let list = format!("{path}/items?state=pending&tags=a+b&limit=1");
    let first = api.get(&list).await;
    let second = api.get(&format!("{list}&cursor={}", first["next"].as_str().unwrap())).await;
    let ids = json!([first["items"][0]["id"], second["items"][0]["id"], second["next"]]);
    assert_eq!(ids, json!([1, 3, null]));

    assert_eq!(api.send(&format!("POST {path}/pause"), "").await.json()["paused"], true);
    assert_eq!(api.send(&format!("DELETE {path}?force=false"), "").await.status, 409);
    api.send(&format!("DELETE {path}?force=true"), r#"{"dry_run": true}"#).await.json();
    assert_eq!(api.get(path).await["counts"]["pending"], 3);
    api.send(&format!("DELETE {path}?force=true"), "").await.json();
    api.send(&format!("GET {path}"), "").await.assert_refused(404, "unknown_queue", "Müller 1");
}
