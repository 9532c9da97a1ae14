use botq_client::admin::CreateToken;
use botq_client::*;
use botq_tests::{Process, eventually, eventually_some};
use serde_json::json;

use crate::cluster::{Cluster, QUEUE};
use crate::soon;

#[tokio::test]
async fn calls_are_refused_the_status_is_shown_and_workers_wait_for_the_majority_to_return() {
    let mut cluster = Cluster::start().await;
    let other =
        cluster.call(CreateToken { name: "other".into(), ..Default::default() }).await.token;
    let client = Client::connect(cluster.config()).await.unwrap();
    let mut worker = Process::spawn(&mut cluster.command("work ledger --run -- cat"));
    cluster.client().await.add(QUEUE, NewItem::new("1")).await.unwrap();
    eventually("the worker works", async || cluster.counts().await.completed == 1).await;
    let [survivor, dead, paused] = cluster.roles().await;
    cluster.nodes[dead].kill();
    cluster.nodes[paused].pause();

    let doubtful = soon(client.add(QUEUE, NewItem::new("2").key("2"))).await.unwrap_err();
    assert_eq!(doubtful.code(), Some(Code::NoMajority));
    let unsent = soon(client.add(QUEUE, NewItem::new("never"))).await.unwrap_err();
    assert_eq!((unsent.code(), unsent.may_have_taken_effect()), (Some(Code::NoMajority), false));
    cluster.botq("admin queue list --json").await.failed(7, r#""code":"no_majority""#);
    let view = cluster.botq("admin cluster status --json").await.failed(7, "no_majority").json();
    assert_eq!(
        (&view["node"], &view["leader"]),
        (&json!(cluster.nodes[survivor].peer()), &json!(null))
    );
    assert_eq!(view["members"].as_array().unwrap().len(), 3);
    let mut status = cluster.command("admin cluster status");
    status.env("BOTQ_URL", cluster.nodes[survivor].url()).env("BOTQ_TOKEN", &other);
    assert_eq!(Process::run(&mut status).await.failed(6, "admin.token").stdout, "");

    assert_eq!(cluster.api(survivor, "/v1/cluster").await.json()["node"], view["node"]);
    for line in ["/health", "/v1/cluster", "--oauth2-bearer wrong /v1/cluster", "/v1/queues"] {
        let answer = cluster.curl(survivor, line).await;
        assert_eq!((answer.status, &answer.json()["code"]), (503, &json!("no_majority")), "{line}");
        assert!(!answer.body.contains("192.0.2"), "{answer:?}");
    }
    let page = cluster.curl(survivor, "-H Sec-Fetch-Mode:navigate /console").await;
    assert!(page.status == 503 && page.body.contains("Waiting for a leader"), "{page:?}");

    cluster.nodes[dead].start().await;
    let add = async || client.add(QUEUE, NewItem::new("2").key("2")).await.ok();
    eventually_some("the same client is served again", add).await;
    eventually("the worker works on", async || cluster.counts().await.completed == 2).await;
    assert_eq!(cluster.counts().await.total(), 2);
    worker.terminate();
    assert_eq!(worker.wait().await.succeeded().stderr.matches("error").count(), 0);
}
