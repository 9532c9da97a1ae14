use std::io::Write;

use botq_protocol::{Code, NewItem, Span};
use botq_tests::{Broker, Ledger, Setup, eventually};
use futures_util::future::join_all;
use serde_json::json;

use crate::caller::Caller;
use crate::mount::Mount;

/// Adds on eight connections until each is refused.
async fn fill(broker: &Broker, ledger: &Ledger) -> Vec<Code> {
    let adder = async |_| {
        let client = broker.client().await;
        loop {
            if let Err(code) = ledger.add(&client, 50, 10_000).await {
                return code;
            }
        }
    };
    join_all((0..8).map(adder)).await
}

#[tokio::test]
async fn adds_are_refused_early_and_draining_goes_on() {
    for size in ["32m", "200m"] {
        let disk = Mount::tmpfs(size);
        let mut broker = Setup::default().data(disk.path().join("data")).start().await;
        broker.create_queue(Ledger::QUEUE, json!({})).await;
        let ledger = Ledger::default();
        assert_eq!(fill(&broker, &ledger).await, [Code::DiskFull; 8]);
        assert!(ledger.bytes() > 4_000_000, "only {} bytes fit", ledger.bytes());
        broker.restart().await;
        ledger.audit(&broker).await;
        broker.restart().await;
        ledger.audit(&broker).await;
    }
}

#[tokio::test]
async fn a_disk_that_fills_to_the_last_byte_stops_writes_and_loses_nothing() {
    let disk = Mount::tmpfs("100m");
    let mut ballast = std::fs::File::create(disk.path().join("ballast")).unwrap();
    ballast.write_all(&vec![1; 70 << 20]).unwrap();
    let setup = Setup::default().data(disk.path().join("data")).argument("--disk-reserve=0");
    let (mut broker, ledger) = (setup.start().await, Ledger::default());
    broker.create_queue(Ledger::QUEUE, json!({})).await;
    fill(&broker, &ledger).await;
    while ballast.write_all(&[1; 4096]).is_ok() {}

    // Outcomes go on until there is no room even for them.
    let client = broker.client().await;
    while ledger.work(&client, 1, Span::ZERO).await.is_ok_and(|items| items > 0) {}
    let api = Caller::new(&broker);
    let has_failed = async || api.send("GET /health", "").await.body.contains("storage_fault");
    eventually("health tells of the fault", has_failed).await;
    ballast.set_len(0).unwrap();
    broker.restart().await;
    ledger.add(&client, 1, 100).await.unwrap();
    ledger.audit(&broker).await;
}

#[tokio::test]
async fn adds_resume_once_a_queue_is_deleted() {
    for restarts in [false, true] {
        let disk = Mount::tmpfs("200m");
        let mut broker = Setup::default().data(disk.path().join("data")).start().await;
        broker.create_queue(Ledger::QUEUE, json!({})).await;
        broker.create_queue("bulk", json!({})).await;
        let (client, ledger) = (broker.client().await, Ledger::default());
        ledger.add(&client, 50, 10_000).await.unwrap();
        let bulk = || vec![NewItem::new(vec![b'x'; 200_000]); 4];
        while client.add_many("bulk", bulk()).await.is_ok() {}
        assert_eq!(ledger.add(&client, 100, 30_000).await, Err(Code::DiskFull));

        broker.run(["admin", "queue", "delete", "bulk", "--force", "--yes"]).await.succeeded();
        if restarts {
            broker.restart().await;
        }
        for _ in 0..4 {
            eventually("adds resume", async || ledger.add(&client, 100, 30_000).await.is_ok())
                .await;
        }
        broker.restart().await;
        ledger.audit(&broker).await;
    }
}
