//! Each record once, whatever happens to either side.

use std::time::Duration;

use botq_protocol::admin::{HeldBack, SourceStatus};
use botq_tests::{eventually, eventually_within};
use serde_json::{Value, json};

use crate::scene::Scene;

#[tokio::test]
async fn a_hundred_thousand_records_arrive_once_across_kills_and_outages() {
    const PARTITIONS: u64 = 6;
    const ROUNDS: u64 = 10;
    const EACH: u64 = 10_000;
    let mut scene = Scene::with(3, PARTITIONS as u32, json!({})).await;
    scene.save("s", json!({"max_waiting": ROUNDS * EACH})).await;
    let mut cut_short = 0;
    for round in 0..ROUNDS {
        // The records wait in Kafka, so that the blow falls while they are being taken in.
        scene.run("source stop s").await.succeeded();
        let (numbers, small_batches) =
            ([round * EACH, (round + 1) * EACH], json!({"batch.num.messages": 20}));
        scene.kafka.call(json!(["fill", "t", PARTITIONS, numbers, 40, small_batches]));
        let before = scene.source("s").await.records.added;
        scene
            .admin
            .call(botq_protocol::admin::StartSource { name: "s".into(), ..Default::default() })
            .await
            .unwrap();
        let seen = scene.until("s", "progress", |it| it.records.added > before).await.records.added;
        match round % 5 {
            1 => {
                (1..=3).for_each(|broker| _ = scene.kafka.call(json!(["down", broker])));
                let source = scene.until("s", "the outage", |it| it.retrying.is_some()).await;
                assert_eq!(source.status, SourceStatus::Active);
                scene.broker.restart().await;
                (1..=3).for_each(|broker| _ = scene.kafka.call(json!(["up", broker])));
            }
            3 => {
                scene.kafka.call(json!(["down", 2]));
                for partition in 0..PARTITIONS {
                    scene.kafka.call(json!(["lead", "t", partition, 1 + (partition + round) % 3]));
                }
                scene.until("s", "the outage", |it| it.retrying.is_some()).await;
                scene.kafka.call(json!(["up", 2]));
                scene.caught_up("s", numbers[1]).await;
            }
            _ => {
                scene.broker.kill();
                // With Kafka away, the count after the restart is what the kill left.
                (1..=3).for_each(|broker| _ = scene.kafka.call(json!(["down", broker])));
                scene.broker.restart().await;
                let kept = scene.source("s").await.records.added;
                assert!(kept >= seen, "{seen} were shown, and {kept} are left");
                cut_short += u32::from(kept < numbers[1]);
                (1..=3).for_each(|broker| _ = scene.kafka.call(json!(["up", broker])));
            }
        }
    }
    assert!(cut_short > 0, "no kill came while records were being taken in");
    scene.caught_up("s", ROUNDS * EACH).await;

    let items = scene.items(json!({})).await;
    let mut next = [0; PARTITIONS as usize];
    for item in &items {
        let record = item.record.as_ref().unwrap();
        let number = record.offset * PARTITIONS + u64::from(record.partition);
        let data: Value = serde_json::from_slice(&item.data_bytes().unwrap()).unwrap();
        assert_eq!((&data["n"], &item.key), (&json!(number), &Some(format!("k{}", number % 1000))));
        assert_eq!(record.offset, next[record.partition as usize], "item {}", item.id);
        next[record.partition as usize] += 1;
    }
    assert_eq!(items.len() as u64, ROUNDS * EACH);
}

#[tokio::test]
async fn a_broker_that_is_down_holds_up_only_its_own_partitions_and_is_told_of_once() {
    let mut scene = Scene::with(2, 2, json!({})).await;
    scene.save("s", json!({})).await;
    scene.caught_up("s", 0).await;
    scene.run("source stop s").await.succeeded();
    scene.produce(json!([{"partition": 0, "value": "0"}, {"partition": 1, "value": "1"}]));
    scene.kafka.call(json!(["down", 1]));
    scene.run("source start s").await.succeeded();
    scene.until("s", "the other partition", |it| it.records.added == 1).await;
    let outages = async |scene: &Scene| {
        scene.run("event list --type source_unreachable --json").await.json_lines().len()
    };
    eventually("the event", async || outages(&scene).await > 0).await;
    scene.kafka.call(json!(["up", 1]));
    scene.until("s", "the recovery", |it| it.retrying.is_none()).await;
    assert_eq!(scene.values("s").await, ["1", "0"]);
    assert_eq!(outages(&scene).await, 1);
}

#[tokio::test]
async fn the_other_leaders_are_asked_when_the_only_given_broker_is_down() {
    let mut scene = Scene::with(2, 2, json!({})).await;
    let first = scene.kafka.addresses().split(',').next().unwrap();
    scene.files.write("botq.toml", format!("[kafka.main]\nbrokers = '{first}'\n"));
    scene.broker.restart().await;
    scene.save("s", json!({})).await;
    scene.caught_up("s", 0).await;
    scene.kafka.call(json!(["down", 1]));
    scene.kafka.call(json!(["lead", "t", 0, 2]));
    scene.produce_values(&["1"]);
    scene.caught_up("s", 1).await;
}

#[tokio::test]
async fn a_leader_that_hangs_is_an_outage_and_is_logged() {
    let mut scene = Scene::start().await;
    scene.save("s", json!({})).await;
    scene.caught_up("s", 0).await;
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    scene.kafka.call(json!(["advertise", silent.local_addr().unwrap().port()]));
    let row = eventually_within(Duration::from_secs(180), "the row", async || {
        // The broker waits 10 s for each of four connections, and each look is an export.
        tokio::time::sleep(Duration::from_secs(1)).await;
        scene.logged_errors().await.pop()
    })
    .await;
    assert_eq!(row[..4], ["source_unreachable", "q", "s", "unreachable"]);
    assert!(row[4].contains("no answer"), "{row:?}");
    assert!(scene.source("s").await.retrying.is_some());
}

#[tokio::test]
async fn a_full_queue_holds_the_source_back_until_bots_make_room() {
    let mut scene = Scene::with(2, 4, json!({})).await;
    scene.kafka.call(json!(["fill", "t", 4, [0, 1000], 40, {}]));
    scene.save("s", json!({"max_waiting": 100})).await;
    scene
        .until("s", "the cap", |it| {
            it.held_back == Some(HeldBack::QueueFull) && it.lag == Some(900)
        })
        .await;
    scene.kafka.call(json!(["fill", "t", 4, [1000, 1200], 40, {}]));
    scene.until("s", "the lag grows", |it| it.lag == Some(1100)).await;
    let mut data = Vec::new();
    eventually_within(Duration::from_secs(120), "all are worked", async || {
        assert!(scene.broker.queue("q").await.counts.pending <= 100);
        data.extend(scene.work(70).await.into_iter().map(|item| item.data));
        (data.len() >= 1200).then_some(())
    })
    .await;
    assert_eq!(std::collections::BTreeSet::from_iter(data).len(), 1200);
    scene.caught_up("s", 1200).await;
    scene.until("s", "it is free", |it| it.held_back.is_none()).await;
}

#[tokio::test]
async fn a_low_disk_holds_the_source_back() {
    let mut scene = Scene::start().await;
    scene.save("s", json!({})).await;
    scene.broker.setup.arguments.push("--disk-reserve=1000TiB".into());
    scene.broker.restart().await;
    scene.produce_values(&["1"]);
    let held = scene.until("s", "the disk", |it| it.held_back == Some(HeldBack::LowDisk)).await;
    assert_eq!(held.records.added, 0);
    scene.broker.setup.arguments.pop();
    scene.broker.restart().await;
    scene.caught_up("s", 1).await;
}
