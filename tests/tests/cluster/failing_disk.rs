//! The leader's disk fails or hangs under load.

use std::process::Command;

use tempfile::TempDir;

use crate::cluster::Cluster;
use crate::run;

#[tokio::test]
async fn a_leader_whose_disk_fails_or_hangs_gives_way_and_no_call_fails() {
    let switches = TempDir::with_prefix("botq-faults-").unwrap();
    let [source, shim] = ["shim.c", "shim.so"].map(|name| switches.path().join(name));
    std::fs::write(&source, include_str!("../system/failing_disk.c")).unwrap();
    run(Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&shim, &source]));
    let mut cluster = Cluster::plan();
    for node in &mut cluster.nodes {
        let own = node.home.path().to_owned();
        node.variables = vec![("LD_PRELOAD", shim.clone()), ("FAULT_SWITCHES", own)];
    }
    cluster.form().await;
    let mut load = cluster.load().await;
    for fault in ["journal-sync-fails", "journal-sync-hangs"] {
        let [leader, ..] = cluster.roles().await;
        let switch = cluster.nodes[leader].home.write(fault, "");
        load.run_for(200).await;
        assert_ne!(cluster.roles().await[0], leader, "{fault}");
        if fault.ends_with("fails") {
            cluster.nodes[leader].process().wait().await.failed(8, "Input/output error");
        }
        std::fs::remove_file(switch).unwrap();
        cluster.nodes[leader].start().await;
        cluster.until_whole().await;
    }
    load.stop().await;
    cluster.audit().await;
}
