//! A file is imported and worked while the broker is killed again and again.

use std::collections::BTreeSet;
use std::time::Duration;

use botq_protocol::admin::GetStatus;
use botq_tests::{eventually, eventually_within};
use serde_json::json;

use crate::{admin, broker_with_jobs};

const ROWS: u64 = 10_000;
const WHOLE_JOB: Duration = Duration::from_secs(240);

/// Each `restart` begins with `kill -9`.
#[tokio::test]
async fn every_row_is_added_once_and_completed_though_the_broker_is_killed() {
    let mut broker = broker_with_jobs(json!({})).await;
    let rows: String = (1..=ROWS).map(|row| format!("{row:05},{}.50\n", row % 700)).collect();
    broker.home().write("invoices.csv", format!("invoice,amount\n{rows}"));
    let mut workers: Vec<_> = (0..4).map(|_| broker.spawn(["work", "jobs", "--", "cat"])).collect();
    eventually("four workers wait", async || broker.queue("jobs").await.waiting_locks >= 4).await;

    let observer = broker.admin().await;
    let status = async || observer.call(GetStatus {}).await.unwrap();
    eventually("only they and this test are connected", async || status().await.connections == 5)
        .await;

    // Without keys nothing but safe resending stands between a lost reply and a second copy.
    let import = ["admin", "item", "import", "jobs", "invoices.csv", "--no-key", "--json"];
    let mut import = broker.spawn(import);
    let begun =
        async || matches!(status().await, now if now.connections > 5 || now.counts.total() > 0);
    eventually("the import has begun", begun).await;
    broker.restart().await;
    eventually("its rows are stored", async || status().await.counts.total() > 0).await;
    broker.restart().await;
    let report = import.wait().await.succeeded().json();
    assert_eq!((&report["added"], &report["duplicates"]), (&json!(ROWS), &json!(0)));

    for quarter in 1..=4 {
        let reached =
            async || (status().await.counts.completed >= ROWS * quarter / 4).then_some(());
        eventually_within(WHOLE_JOB, "the next quarter is completed", reached).await;
        broker.restart().await;
    }
    for worker in &mut workers {
        worker.terminate();
        worker.wait().await.succeeded();
    }

    let items = admin(&broker, "item list jobs --json").await.succeeded().json_lines();
    assert_eq!(items.len() as u64, ROWS);
    for item in &items {
        assert_eq!(
            (&item["state"], &item["result"]),
            (&json!("completed"), &item["data"]),
            "{item}"
        );
    }
    let invoices: BTreeSet<_> =
        items.iter().map(|item| item["data"]["invoice"].as_str().unwrap().to_string()).collect();
    assert_eq!(invoices, (1..=ROWS).map(|row| format!("{row:05}")).collect());
}
