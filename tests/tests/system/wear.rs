//! A store that has been filled and drained many times works no harder than a new one.

use std::time::{Duration, Instant};

use botq_client::Client;
use botq_protocol::admin::GetStatus;
use botq_protocol::{Lock, NewItem};
use botq_tests::{Broker, count};
use bytes::Bytes;
use serde_json::json;

use crate::process_figure;

const ITEMS_PER_CALL: u64 = 1000;
/// Several memtables, so that it matters little in which round a flush falls.
const LEAST_ROUND_BYTES: u64 = 50_000_000;
const EMPTY_LOCKS: u32 = 200;

async fn fill_and_drain(client: &Client, items: u64) {
    let data = Bytes::from(vec![1; (LEAST_ROUND_BYTES / items).max(100) as usize]);
    let call = vec![NewItem::new(data); ITEMS_PER_CALL as usize];
    for _ in 0..items / ITEMS_PER_CALL {
        client.add_many("jobs", call.clone()).await.unwrap();
    }
    for _ in 0..items / ITEMS_PER_CALL {
        let locked = client.lock(Lock::new("jobs").max(ITEMS_PER_CALL as u32)).await.unwrap();
        let tokens: Vec<_> = locked.items.iter().map(|item| item.token).collect();
        client.complete_many(tokens).await.unwrap();
    }
}

/// Gives the mean time of one.
async fn empty_locks(client: &Client) -> Duration {
    let commits = async || client.call(GetStatus {}).await.unwrap().commits;
    let (before, started) = (commits().await, Instant::now());
    for _ in 0..EMPTY_LOCKS {
        assert!(client.lock(Lock::new("jobs")).await.unwrap().items.is_empty());
    }
    let mean = started.elapsed() / EMPTY_LOCKS;
    // Upkeep that time brings may fall in between.
    assert!(commits().await - before < 10, "empty locks write");
    mean
}

#[tokio::test]
async fn ten_rounds_of_filling_and_draining_move_the_same_bytes_each() {
    let (broker, items) = (Broker::start().await, count("BOTQ_WEAR_ITEMS", 10_000));
    broker.create_queue("jobs", json!({})).await;
    let client = broker.admin().await;
    println!("an empty lock on a new store: {:?}", empty_locks(&client).await);
    let moved = || process_figure(&broker, "io", "rchar") + process_figure(&broker, "io", "wchar");
    let mut rounds = Vec::new();
    for round in 1..=10 {
        let (before, started) = (moved(), Instant::now());
        fill_and_drain(&client, items).await;
        let (bytes, time) = (moved() - before, started.elapsed());
        let empty = empty_locks(&client).await;
        println!(
            "round {round}: {time:?}, {} MB moved; an empty lock: {empty:?}",
            bytes / 1_000_000
        );
        rounds.push(bytes);
    }
    assert_eq!(broker.queue("jobs").await.counts.completed, 10 * items);
    // Three at each end, to even out the compactions.
    let (first, last): (u64, u64) = (rounds[..3].iter().sum(), rounds[7..].iter().sum());
    assert!(last * 10 <= first * 12, "{rounds:?}");
}
