use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use botq_protocol::NewItem;
use botq_tests::eventually;
use serde_json::json;

use crate::{admin, broker_with_jobs, worker};

#[tokio::test]
async fn sigterm_to_workers_then_broker_under_load_loses_nothing() {
    let mut broker = broker_with_jobs(json!({})).await;
    let acknowledged = Arc::new(Mutex::new(BTreeSet::new()));
    let producer = tokio::spawn({
        let (client, acknowledged) = (broker.client().await, acknowledged.clone());
        async move {
            for number in 0..100_000_u64 {
                if client.add("jobs", NewItem::new(number.to_string())).await.is_ok() {
                    acknowledged.lock().unwrap().insert(number);
                }
            }
        }
    });
    let script = r#"echo "$(cat)" >> worked"#;
    let mut workers: Vec<_> = (0..3)
        .map(|name| worker(&broker, &format!("--concurrency 2 --name {name}"), script))
        .collect();
    eventually("all three are at work", async || {
        let queue = broker.queue("jobs").await;
        queue.counts.completed >= 200 && queue.bots.len() >= 3
    })
    .await;

    workers.iter_mut().for_each(|worker| worker.terminate());
    for worker in &mut workers {
        worker.wait().await.succeeded();
    }
    broker.terminate().await.succeeded();
    producer.abort();
    broker.restart().await;

    let (mut completed, mut kept) = (Vec::new(), BTreeSet::new());
    for item in admin(&broker, "item list jobs --json").await.succeeded().json_lines() {
        let number = item["data"].as_u64().unwrap();
        assert!(kept.insert(number), "added twice: {item}");
        match item["state"].as_str().unwrap() {
            "completed" => completed.push(number),
            state => assert_eq!((state, &item["attempt"]), ("pending", &json!(0)), "{item}"),
        }
    }
    assert!(acknowledged.lock().unwrap().is_subset(&kept));
    let worked = broker.home().read("worked");
    let mut worked: Vec<u64> = worked.lines().map(|line| line.parse().unwrap()).collect();
    worked.sort_unstable();
    assert_eq!(worked, completed, "each run of the program is one completed item");
}
