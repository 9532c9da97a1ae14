//! One node's files are damaged while it is down.

use std::fs;

use botq_client::admin::ReplaceMember;
use botq_tests::{eventually, files_in};

use crate::cluster::Cluster;

#[tokio::test]
async fn a_node_with_a_damaged_log_or_store_refuses_to_start_deletes_nothing_and_is_replaced() {
    let mut cluster = Cluster::start().await;
    let mut load = cluster.load().await;
    load.run_for(300).await;
    load.stop().await;
    cluster.assert_identical().await;
    let [_, victim, _] = cluster.roles().await;
    let node = &mut cluster.nodes[victim];
    node.process().terminate();
    node.process().wait().await.succeeded();

    for ending in [".jnl", ".log", "raft/state"] {
        let files = files_in(&node.data);
        let of_kind = files.iter().filter(|(path, _)| path.to_string_lossy().ends_with(ending));
        // Files are allocated ahead, so their zeros at the end hold nothing.
        let used = |bytes: &[u8]| bytes.iter().rposition(|&byte| byte != 0).unwrap_or(0);
        let (path, sound) = of_kind.max_by_key(|(_, bytes)| used(bytes)).expect(ending);
        let (path, mut damaged) = (node.data.join(path), sound.clone());
        damaged[used(sound) / 2..][..4].iter_mut().for_each(|byte| *byte ^= 0x55);
        fs::write(&path, &damaged).unwrap();
        let log = files_in(&node.data.join("raft"));
        let refused = node.serve_in_cluster(&[]).await.expect_err(ending);
        assert_eq!(refused.status.code(), Some(8), "{ending}: {refused:#?}");
        let is_kept =
            fs::read(&path).unwrap() == damaged && files_in(&node.data.join("raft")) == log;
        assert!(is_kept, "it changed its files: {ending}");
        fs::write(&path, sound).unwrap();
    }
    // With the bytes put right it is as good as the others, so the refusals cost it nothing.
    node.start().await;
    cluster.assert_identical().await;

    let mut load = cluster.load().await;
    load.run_for(50).await;
    cluster.nodes[victim].wipe();
    cluster.nodes[victim].start().await;
    let peer = cluster.nodes[victim].peer();
    cluster.call(ReplaceMember { old: peer.clone(), new: peer, dry_run: false }).await;
    load.stop().await;
    cluster.audit().await;
}

#[tokio::test]
async fn a_node_that_has_lost_its_folder_helps_no_stale_node_to_lead() {
    let mut cluster = Cluster::start().await;
    let [leader, stale, forgetful] = cluster.roles().await;
    cluster.nodes[stale].kill();
    let mut load = cluster.load().await;
    load.run_for(100).await;
    load.stop().await;
    cluster.nodes[leader].kill();
    cluster.nodes[forgetful].wipe();
    for index in [stale, forgetful] {
        cluster.nodes[index].start().await;
    }
    eventually("the two are no majority", async || {
        let health = cluster.curl(stale, "/health").await;
        assert_eq!(health.status, 503);
        health.json()["code"] == "no_majority"
    })
    .await;

    cluster.nodes[leader].start().await;
    let peer = cluster.nodes[forgetful].peer();
    cluster.call(ReplaceMember { old: peer.clone(), new: peer, dry_run: false }).await;
    cluster.audit().await;
}
