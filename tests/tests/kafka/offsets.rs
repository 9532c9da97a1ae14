//! Where a source begins, and what it does when Kafka no longer fits its offsets.

use botq_protocol::admin::{AlertKind, ListAlerts, SourceFault};
use botq_tests::eventually_some;
use serde_json::json;

use crate::scene::Scene;

const FETCH: u32 = 1;
const METADATA: u32 = 3;
const TOPIC_AUTHORIZATION_FAILED: u32 = 29;

#[tokio::test]
async fn a_source_begins_where_it_is_told_and_can_be_moved_while_stopped() {
    let mut scene = Scene::start().await;
    scene.produce_values(&["1", "2", "3"]);
    // The mock finds no record for any time, which is right only for one that is still to come.
    let starts = [("earliest", 3), ("latest", 0), ("0:2", 1), ("2999-01-01T00:00:00Z", 0)];
    for (start, added) in starts {
        scene.save(start, json!({"start": start})).await;
        scene.caught_up(start, added).await;
    }
    // `latest` is settled once, not at each start.
    scene.broker.kill();
    scene.produce_values(&["4"]);
    scene.broker.restart().await;
    for (start, added) in starts {
        scene.caught_up(start, added + 1).await;
    }
    scene.run("source start latest --from 0:1").await.failed(5, "stop it before you move it");
    scene.run("source stop latest").await.succeeded();
    scene.run("source start latest --from 0:1").await.succeeded();
    scene.caught_up("latest", 4).await;
    assert_eq!(scene.values("latest").await, ["4", "2", "3", "4"]);

    for (start, says) in [("0:99", "ends at offset 4"), ("7:0", "no partition 7")] {
        scene.save(start, json!({"start": start})).await;
        assert!(scene.fails(start, SourceFault::OffsetLost).await.contains(says));
        scene.run(&format!("source start {start} --from 0:3")).await.succeeded();
        scene.caught_up(start, 1).await;
    }
}

#[tokio::test]
async fn a_lost_offset_stops_the_source_and_alerts_until_somebody_says_to_skip() {
    let mut scene = Scene::with(1, 2, json!({})).await;
    scene.produce(json!([{"value": "0"}, {"partition": 1, "value": "\"other\""}]));
    scene.save("s", json!({})).await;
    scene.caught_up("s", 2).await;
    scene.run("source stop s").await.succeeded();
    ["1", "2", "3"].into_iter().for_each(|value| scene.produce_values(&[value]));
    scene.kafka.call(json!(["delete_before", "t", 0, 3]));
    scene.run("source start s").await.succeeded();
    let message = scene.fails("s", SourceFault::OffsetLost).await;
    assert!(
        message.contains("offsets 1 to 2 of partition 0") && message.contains("--skip-lost"),
        "{message}"
    );
    let alerts = async || scene.admin.call(ListAlerts::default()).await.unwrap().alerts.pop();
    let alert = eventually_some("the alert", alerts).await;
    assert_eq!(
        (alert.kind, &*alert.code, &alert.message),
        (AlertKind::SourceFailed, "offset_lost", &message)
    );

    scene.broker.restart().await;
    assert_eq!(scene.source("s").await.error.unwrap().message, message);
    assert_eq!(scene.logged_errors().await, [["source_failed", "q", "s", "offset_lost", &message]]);
    scene.run("source start s").await.succeeded();
    scene.fails("s", SourceFault::OffsetLost).await;
    scene.run("source start s --skip-lost").await.succeeded();
    assert_eq!(scene.caught_up("s", 3).await.records.lost, 2);
    assert_eq!(scene.values("s").await[2], "3");
}

#[tokio::test]
async fn a_topic_that_was_made_anew_is_not_read_from_the_old_offset() {
    let mut scene = Scene::start().await;
    scene.produce_values(&["1"]);
    scene.save("s", json!({})).await;
    scene.caught_up("s", 1).await;
    scene.broker.kill();
    scene.kafka.call(json!(["delete", "t"]));
    scene.kafka.call(json!(["create", "t", 1]));
    scene.produce_values(&["2", "3"]);
    scene.broker.restart().await;
    assert!(scene.fails("s", SourceFault::TopicReplaced).await.contains("--from earliest"));
    scene.run("source start s --from earliest").await.succeeded();
    scene.caught_up("s", 3).await;
    assert_eq!(scene.values("s").await, ["1", "2", "3"]);
}

/// The mock cannot add a partition. Without topic ids, one that is made anew with more looks the same.
#[tokio::test]
async fn an_old_server_is_read_and_a_later_partition_from_its_beginning() {
    let mut scene = Scene::start().await;
    scene.kafka.call(json!(["limit_version", METADATA, 4]));
    scene.kafka.call(json!(["limit_version", FETCH, 4]));
    scene.produce_values(&["1"]);
    scene.save("s", json!({"start": "latest"})).await;
    scene.caught_up("s", 0).await;
    scene.broker.kill();
    scene.kafka.call(json!(["delete", "t"]));
    scene.kafka.call(json!(["create", "t", 2]));
    scene.produce(json!([{"value": "1"}, {"partition": 1, "value": "2"}]));
    scene.broker.restart().await;
    assert_eq!(scene.caught_up("s", 1).await.partitions.len(), 2);
    assert_eq!(scene.values("s").await, ["2"]);
}

#[tokio::test]
async fn a_topic_that_is_missing_or_forbidden_stops_the_source() {
    let mut scene = Scene::start().await;
    scene.kafka.call(json!(["refuse", "t", TOPIC_AUTHORIZATION_FAILED]));
    scene.save("forbidden", json!({})).await;
    scene.save("missing", json!({"topic": "slip"})).await;
    scene.fails("forbidden", SourceFault::NotAuthorized).await;
    assert!(scene.fails("missing", SourceFault::UnknownTopic).await.contains("slip"));
    scene.kafka.call(json!(["create", "slip", 1]));
    scene.run("source start missing").await.succeeded();
    scene.caught_up("missing", 0).await;
}
