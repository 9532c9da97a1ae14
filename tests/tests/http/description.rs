//! `/openapi.json`, `/metrics` and `/health`.

use std::collections::{BTreeSet, HashMap};

use botq_protocol::admin::{self, Operation};
use botq_protocol::for_each_operation;
use botq_tests::Setup;
use serde_json::{Value, json};

use crate::caller::{Caller, start};

#[tokio::test]
async fn every_route_is_described_and_every_described_route_is_served() {
    macro_rules! routes {
        ($($operation:ident -> $reply:ident, $name:literal, $role:ident, $method:ident $path:literal;)*) => {
            [$((admin::$operation::METHOD, $path, $name)),*]
        };
    }
    let (broker, _) = start().await;
    let nobody = Caller::new(&broker);
    let description = nobody.get("/openapi.json").await;
    let paths = description["paths"].as_object().expect("paths");
    for (method, path, name) in for_each_operation!(routes) {
        assert_eq!(paths[path][method.to_lowercase()]["operationId"], name);
    }
    let mut names = BTreeSet::new();
    for (path, operations) in paths {
        let operations = operations.as_object().expect("operations");
        let address = path.replace(['{', '}'], "");
        let refused = nobody.send(&format!("TRACE {address}"), "").await;
        let allowed = refused.head.lines().find_map(|line| line.strip_prefix("allow: "));
        let served = allowed.expect(path).split(',').filter(|method| *method != "head");
        assert!(served.collect::<BTreeSet<_>>().into_iter().eq(operations.keys()), "{path}");
        for (method, operation) in operations {
            let name = operation["operationId"].as_str().expect("a name");
            assert!(names.insert(name), "{name} is used twice");
            let status =
                nobody.send(&format!("{} {address}", method.to_uppercase()), "").await.status;
            assert_eq!(status == 401, operation["security"].is_null(), "{name}");
        }
    }
}

#[tokio::test]
async fn fields_are_described_where_they_are_read() {
    let (_broker, api) = start().await;
    let paths = &api.get("/openapi.json").await["paths"];
    let list = paths["/v1/queues/{queue}/items"]["get"]["parameters"].as_array().expect("a list");
    let place = |name| &list.iter().find(|parameter| parameter["name"] == name).expect(name)["in"];
    assert_eq!([place("queue"), place("key-contains"), place("limit")], ["path", "query", "query"]);
    let body = |operation: &Value| {
        operation["requestBody"]["content"]["application/json"]["schema"].clone()
    };
    let settings = body(&paths["/v1/queues/{queue}"]["put"]);
    assert!(settings["properties"]["attempts"].is_object(), "{settings}");
    assert_eq!(
        json!([settings["properties"]["queue"], settings["additionalProperties"]]),
        json!([null, false])
    );
    assert_eq!(body(&paths["/v1/locks/{token}/defer"]["post"])["required"], json!(["until"]));
}

async fn metrics(caller: &Caller) -> HashMap<String, f64> {
    let response = caller.send("GET /metrics", "").await;
    assert!(response.head.contains("content-type: application/openmetrics-text"), "{response:?}");
    assert!(response.body.ends_with("# EOF\n"));
    let samples = response.body.lines().filter(|line| !line.starts_with('#'));
    let samples = samples.map(|line| line.rsplit_once(' ').expect("a value"));
    samples.map(|(name, value)| (name.into(), value.parse().expect("a number"))).collect()
}

#[tokio::test]
async fn metrics_tell_of_the_work_and_only_of_the_callers_queues() {
    let (broker, api) = start().await;
    let tokens = api.hold(3).await;
    api.post(&format!("/v1/locks/{}/complete", tokens[0]), json!({})).await;
    api.post(&format!("/v1/locks/{}/fail", tokens[1]), json!({"kind": "business"})).await;
    broker.create_queue("Müller 1", json!({})).await;
    api.post("/v1/queues/M%C3%BCller%201/pause", json!({})).await;

    let all = metrics(&api).await;
    for (name, value) in [
        (r#"botq_items{queue="q",state="locked"}"#, 1.0),
        (r#"botq_items{queue="q",state="pending"}"#, 0.0),
        (r#"botq_items_added_total{queue="q"}"#, 3.0),
        (r#"botq_items_failed_total{queue="q"}"#, 1.0),
        (r#"botq_locks_total{queue="q"}"#, 2.0),
        (r#"botq_oldest_pending_seconds{queue="q"}"#, 0.0),
        (r#"botq_paused{queue="Müller 1"}"#, 1.0),
        ("botq_writable", 1.0),
    ] {
        assert_eq!(all.get(name), Some(&value), "{name} in {all:?}");
    }
    for name in
        ["connections", "commits_total", "disk_free_bytes", r#"commit_seconds{percentile="99"}"#]
    {
        assert!(all[&format!("botq_{name}")] > 0.0, "{name}");
    }

    let made =
        api.post("/v1/tokens/narrow", json!({"grants": [{"role": "viewer", "queue": "q"}]})).await;
    let narrow =
        metrics(&Caller::new(&broker).token(made["token"].as_str().expect("a token"))).await;
    let of_q = |name: &&String| name.contains(r#"queue="q""#);
    assert_eq!(narrow.keys().collect::<BTreeSet<_>>(), all.keys().filter(of_q).collect());
}

#[tokio::test]
async fn health_fails_below_the_disk_reserve() {
    let broker = Setup::default().argument("--disk-reserve=1000PB").start().await;
    let nobody = Caller::new(&broker);
    nobody.send("GET /health", "").await.assert_refused(503, "disk_full", "adds are refused");
    assert_eq!(metrics(&nobody.token(broker.admin_token())).await["botq_writable"], 0.0);
}
