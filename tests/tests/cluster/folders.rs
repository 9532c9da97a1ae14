//! What lies in a member's data folder besides the rows, and the commands that work on it.

use std::fs;
use std::path::Path;

use botq_client::admin::{GetCluster, HandOverLead};
use botq_client::local::{BOT_TOKEN_FILE, read_token};
use botq_client::{Client, Code, NewItem};
use botq_tests::{Home, Process, eventually, eventually_some};

use crate::cluster::{Cluster, QUEUE};

async fn lead(cluster: &Cluster, index: usize) {
    eventually("it leads", async || {
        let to = Some(cluster.nodes[index].peer());
        _ = cluster.client().await.call(HandOverLead { to }).await;
        cluster.roles().await[0] == index
    })
    .await;
}

#[tokio::test]
async fn a_member_cannot_run_alone_but_can_be_compacted_and_after_a_lost_majority_detached() {
    let mut cluster = Cluster::start().await;
    let mut load = cluster.load().await;
    load.run_for(100).await;
    let [_, follower, _] = cluster.roles().await;
    let data = cluster.nodes[follower].data.display().to_string();
    cluster.nodes[follower].serve(&[]).await.unwrap_err().failed(3, "botq admin detach");
    cluster.botq(&format!("admin compact --data {data}")).await.succeeded();
    let verified = cluster.botq(&format!("admin verify {data} --json")).await.succeeded();
    assert!(verified.json()["digest"].is_string());
    cluster.nodes[follower].start().await;
    cluster.until_whole().await;
    load.stop().await;
    cluster.assert_identical().await;

    for line in ["admin backup saved", "admin restore saved --data restored"] {
        cluster.botq(line).await.succeeded();
    }
    cluster.botq("admin detach --data restored").await.failed(3, "in no cluster");

    cluster.nodes.iter_mut().for_each(|node| node.kill());
    cluster.botq(&format!("admin detach --data {data}")).await.succeeded();
    cluster.nodes.swap(0, follower);
    cluster.nodes[0].serve_in_cluster(&[]).await.unwrap();
    for index in [1, 2] {
        cluster.nodes[index].wipe();
        cluster.nodes[index].start().await;
        let add = format!("admin cluster add {}", cluster.nodes[index].peer());
        cluster.botq(&add).await.succeeded();
    }
    cluster.audit().await;
}

#[tokio::test]
async fn an_owners_token_is_replaced_only_on_purpose_and_reaches_every_node() {
    let cluster = Cluster::start().await;
    let file = |index: usize| cluster.nodes[index].data.join(BOT_TOKEN_FILE);
    let admits = async |token: &str| Client::connect(cluster.config().token(token)).await.is_ok();
    let first = read_token(&file(0)).unwrap();
    let has_fetched = |file: &Path, token: &str| read_token(file).is_ok_and(|it| it == token);
    let [_, outdated, _] = cluster.roles().await;
    fs::write(file(outdated), "what it had before it was away").unwrap();
    lead(&cluster, outdated).await;
    assert!(admits(&first).await);

    let mut second = first.clone();
    // The next look at the leader's files can put it back before the lead has passed.
    while second == first {
        let [_, next, _] = cluster.roles().await;
        _ = fs::remove_file(file(next));
        lead(&cluster, next).await;
        second = read_token(&file(next)).unwrap();
    }
    eventually("all have it", async || (0..3).all(|index| has_fetched(&file(index), &second)))
        .await;
    assert!(admits(&second).await && !admits(&first).await);
}

#[tokio::test]
async fn adds_are_refused_while_a_follower_is_short_of_disk() {
    let mut cluster = Cluster::start().await;
    let [_, full, _] = cluster.roles().await;
    let client = cluster.client().await;
    cluster.nodes[full].serve_in_cluster(&["--disk-reserve", "1000TiB"]).await.unwrap();
    let add = async || client.add(QUEUE, NewItem::new("1")).await;
    let refused = eventually_some("an add is refused", async || add().await.err()).await;
    assert_eq!(refused.code(), Some(Code::DiskFull));
    cluster.nodes[full].start().await;
    eventually("adds go on", async || add().await.is_ok()).await;
}

#[tokio::test]
async fn a_node_that_is_killed_while_it_takes_a_snapshot_starts_again_and_catches_up() {
    let mut cluster = Cluster::start().await;
    let [_, behind, _] = cluster.roles().await;
    cluster.nodes[behind].kill();
    let mut load = cluster.load().await;
    load.run_heavily_for(20_000_000).await;
    load.stop().await;
    // The leader holds its log for the dead node until that has been silent for a while.
    let client = cluster.client().await;
    eventually("the log no longer has what the node has missed", async || {
        let members = client.call(GetCluster {}).await.unwrap().members;
        members.iter().flat_map(|it| &it.report).all(|it| it.log_bytes < 2_000_000)
    })
    .await;
    let node = &mut cluster.nodes[behind];
    // As the copy is filled, and then as it takes the store's place, unless that is too quick to see.
    for stage in ["copy.partial/format", "copy.whole"] {
        node.start().await;
        let began = std::time::Instant::now();
        while !node.data.join(stage).exists() && !node.process().stderr().contains("installed") {
            let is_in_time = began.elapsed() < botq_tests::PATIENCE;
            assert!(is_in_time, "no {stage} comes: {}", node.process().stderr());
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        }
        node.kill();
        // The kill may have come after the copy was whole, and then no second snapshot is needed.
        if !node.data.join("copy.partial").exists() {
            break;
        }
    }
    node.start().await;
    cluster.audit().await;
}

#[tokio::test]
async fn a_mistake_in_the_flags_is_named_and_founds_nothing() {
    let home = Home::default();
    home.write("short", "password\r\n");
    let port = botq_tests::Port::reserve();
    let peer = format!("--peer {}", port.address);
    for (flags, code, message) in [
        ("--join".into(), 3, "need --peer"),
        (peer.clone(), 3, "needs --cluster-secret"),
        ("--peer 0.0.0.0:7435 --cluster-secret new".into(), 3, "write HOST:PORT"),
        (format!("{peer} --cluster-secret short"), 3, "at least 32"),
        (format!("{peer} --cluster-secret new --join"), 1, "copy it from another node"),
    ] {
        let line = format!("serve --data data --listen 127.0.0.1:0 --http 127.0.0.1:0 {flags}");
        Process::run(&mut home.command(line.split(' '))).await.failed(code, message);
        assert!(!home.path().join("data/raft").exists() && !home.path().join("new").exists());
    }
}
