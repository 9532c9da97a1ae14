//! HTTP and the console through a node that does not lead.

use botq_client::admin::GetQueue;
use botq_tests::eventually;
use serde_json::json;

use crate::cluster::{Answer, Cluster, QUEUE};
use crate::network::Host;

const JSON: &str = "-H Content-Type:application/json";

#[tokio::test]
async fn the_api_works_through_a_follower_and_a_call_to_a_paused_leader_ends() {
    let mut cluster = Cluster::start().await;
    let [leader, follower, _] = cluster.roles().await;
    eventually("it is healthy", async || cluster.curl(follower, "/health").await.status == 200)
        .await;
    assert_eq!(cluster.curl(follower, "/v1/queues").await.status, 401);
    let metrics = cluster.api(follower, "/metrics").await.body;
    let leads = format!("botq_cluster_leader{{peer=\"{}\"}} 1", cluster.nodes[leader].peer());
    assert!(metrics.contains(&leads) && metrics.contains("botq_cluster_spare_voters"), "{metrics}");

    cluster.api(follower, "-X PUT /v1/queues/files").await;
    let rows: String = (0..3000).map(|row| format!("{},{row:04}\n", "x".repeat(1000))).collect();
    let file = format!("note,id\n{rows}");
    cluster.home.write("in.csv", &file);
    let upload =
        "-H Transfer-Encoding:chunked --data-binary @in.csv /v1/queues/files/import?key-column=id";
    assert_eq!(cluster.api(follower, upload).await.json()["rows"]["added"], 3000);
    assert!(cluster.api(follower, "/v1/queues/files/batches/1/file").await.body == file);

    let waiting = async |cluster: &Cluster, locks| {
        let queue = async || cluster.call(GetQueue { queue: QUEUE.into() }).await;
        eventually("so many locks wait", async || queue().await.waiting_locks == locks).await;
    };
    let lock =
        format!(r#"--oauth2-bearer {} -d {{"wait":"10m"}} /v1/queues/ledger/lock"#, cluster.token);
    let leaving = cluster.begin_curl(follower, &lock);
    waiting(&cluster, 1).await;
    drop(leaving);
    waiting(&cluster, 0).await;

    let add = r#"-H Idempotency-Key:once -d {"items":[{"data":1}]} /v1/queues/files/items"#;
    let added = cluster.api(follower, add).await.json();
    let stranded = cluster.begin_curl(follower, &lock);
    waiting(&cluster, 1).await;
    cluster.nodes[leader].pause();
    let stranded = Answer::of(stranded).await;
    assert_eq!((stranded.status, &stranded.json()["code"]), (503, &json!("unavailable")));
    eventually("a resend gets its first answer", async || {
        let again = cluster.api(follower, add).await;
        assert!(again.status != 200 || again.json() == added, "{again:?}");
        again.status == 200
    })
    .await;
}

#[tokio::test]
async fn the_console_keeps_its_cookie_its_origin_check_and_its_limits_through_a_follower() {
    let cluster = Cluster::start().await;
    let [leader, follower, third] = cluster.roles().await;
    let invite = r#"-d {"grants":[{"role":"admin"}]} /v1/users/ada"#;
    let link = &cluster.api(follower, invite).await.json()["link"];
    let own = format!("-b jar -c jar -H Origin:{} {JSON}", cluster.nodes[follower].http_url());
    let body = json!({"link": link, "password": "correct-horse-battery"});
    let signed_in =
        cluster.curl(follower, &format!("{own} -d {body} /console/api/v1/sessions")).await;
    assert_eq!(signed_in.status, 200, "{signed_in:?}");
    let page = cluster.curl(follower, "-b jar /console/cluster").await;
    assert!(cluster.nodes.iter().all(|node| page.body.contains(&node.peer())), "{page:?}");
    let pause = "-X POST /console/api/v1/queues/ledger/pause";
    let foreign = format!("-b jar -H Origin:{}", cluster.nodes[leader].http_url());
    assert_eq!(cluster.curl(follower, &format!("{foreign} {pause}")).await.status, 403);
    assert_eq!(cluster.curl(follower, &format!("{own} {pause}")).await.status, 200);

    // Ten requests for a link are allowed to an address, through whichever node they come.
    let ask = async |node, options: &str| {
        let name = rand::random::<u32>();
        let line = format!(r#"{options} {JSON} -d {{"name":"n{name}"}} /v1/resets"#);
        cluster.curl(node, &line).await.status
    };
    let allowed = ask(follower, "").await;
    assert_ne!(allowed, 429);
    for _ in 0..12 {
        ask(follower, "").await;
    }
    cluster.home.write("forged", "Botq-Forwarded-For: 192.0.2.77:1 00");
    for node in [leader, follower, third] {
        assert_eq!(ask(node, "-H @forged").await, 429);
    }
    assert_eq!(ask(follower, &format!("--interface {}", Host::OTHER_CLIENT)).await, allowed);
}
