use std::process::Command;
use std::sync::Arc;

use botq_protocol::{Code, NewItem};
use botq_tests::{Broker, Ledger, Load, Setup, eventually};
use bytes::Bytes;
use serde_json::json;
use tempfile::TempDir;
use tokio::task::JoinSet;

use crate::caller::Caller;
use crate::{process_figure, run};

/// A broker, and the folder in which a file switches a fault of its disk on.
async fn start(commit_timeout: &str) -> (Broker, TempDir) {
    let switches = TempDir::with_prefix("botq-faults-").unwrap();
    let [source, shim] = ["shim.c", "shim.so"].map(|name| switches.path().join(name));
    std::fs::write(&source, include_str!("failing_disk.c")).unwrap();
    run(Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&shim, &source]));
    let setup =
        Setup::default().variable("LD_PRELOAD", shim).variable("FAULT_SWITCHES", switches.path());
    let broker = setup.argument("--commit-timeout").argument(commit_timeout).start().await;
    broker.create_queue(Ledger::QUEUE, json!({})).await;
    (broker, switches)
}

/// Writes stop and health fails, for good; a restart has all that was acknowledged.
async fn check(fault: &str, commit_timeout: &str, says: &str) {
    let (mut broker, switches) = start(commit_timeout).await;
    let (client, ledger) = (broker.client().await, Arc::new(Ledger::default()));
    let mut load = Load::start(&broker, &ledger).await;
    load.run_for(100).await;
    let switch = switches.path().join(fault);
    std::fs::write(&switch, "").unwrap();
    if fault.starts_with("table") {
        eventually("a flush fails", async || ledger.add(&client, 20, 100_000).await.is_err()).await;
    }
    assert_eq!(ledger.add(&client, 1, 100).await, Err(Code::StorageFault));
    load.stop().await;
    assert_eq!(Caller::new(&broker).send("GET /health", "").await.status, 503);
    broker.run(["admin", "status"]).await.failed(8, says);
    if !fault.ends_with("hangs") {
        std::fs::remove_file(&switch).unwrap();
    }
    assert_eq!(ledger.add(&client, 1, 100).await, Err(Code::StorageFault));
    broker.terminate().await.succeeded();

    _ = std::fs::remove_file(&switch);
    broker.restart().await;
    ledger.add(&client, 1, 100).await.unwrap();
    ledger.audit(&broker).await;
}

#[tokio::test]
async fn a_failed_write_is_not_acknowledged() {
    check("journal-write-fails", "60s", "Input/output error").await;
}

#[tokio::test]
async fn a_failed_fsync_is_not_acknowledged() {
    check("journal-sync-fails", "60s", "Input/output error").await;
}

#[tokio::test]
async fn a_hung_fsync_becomes_a_storage_fault() {
    check("journal-sync-hangs", "5s", "has not finished within 5s").await;
}

#[tokio::test]
async fn a_failed_flush_in_the_background_stops_writes() {
    check("table-write-fails", "5s", "full").await;
    check("table-sync-fails", "5s", "full").await;
}

#[tokio::test]
async fn slow_fsyncs_hold_producers_back_and_memory_stays_bounded() {
    const OFFERED_MEGABYTES: usize = 1200;
    let (broker, switches) = start("60s").await;
    std::fs::write(switches.path().join("journal-sync-is-slow"), "").unwrap();
    let (data, mut adds) = (Bytes::from(vec![1; 1_000_000]), JoinSet::new());
    for _ in 0..12 {
        let client = broker.client().await;
        for _ in 0..OFFERED_MEGABYTES / 12 {
            let (client, item) = (client.clone(), NewItem::new(data.clone()));
            adds.spawn(async move { client.add(Ledger::QUEUE, item).await });
        }
    }
    for _ in 0..150 {
        adds.join_next().await.unwrap().unwrap().expect("held back, not refused");
    }
    let peak_megabytes = process_figure(&broker, "status", "VmHWM") / 1000;
    println!("offered {OFFERED_MEGABYTES} MB at once; the broker peaked at {peak_megabytes} MB");
    assert!(peak_megabytes < 500, "{peak_megabytes} MB");
    assert_eq!(Caller::new(&broker).send("GET /health", "").await.status, 200);
}
