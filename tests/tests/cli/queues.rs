use botq_protocol::NewItem;
use botq_tests::Broker;
use serde_json::json;

use crate::{admin, broker_with_items, broker_with_jobs};

#[tokio::test]
async fn settings_are_set_shown_changed_and_reset() {
    let broker = Broker::start().await;
    let create = "queue create jobs --set attempts=5 --set backoff-max=2h --set description=2027";
    admin(&broker, create).await.succeeded();
    admin(&broker, create).await.succeeded();
    admin(&broker, "queue create jobs --set attempts=6").await.failed(5, "jobs");

    let queue = admin(&broker, "queue show jobs --json").await.succeeded().json();
    let shown = [&queue["attempts"], &queue["backoff_max"], &queue["description"]];
    assert_eq!(shown, [&json!(5), &json!("2h"), &json!("2027")]);

    admin(&broker, "queue update jobs --set unique=never --reset attempts").await.succeeded();
    let shown = admin(&broker, "queue show jobs").await.succeeded().stdout;
    let lines: Vec<Vec<_>> = shown.lines().map(|line| line.split_whitespace().collect()).collect();
    for setting in [["attempts", "3"], ["backoff_max", "2h"], ["unique", "never"]] {
        assert!(lines.contains(&setting.to_vec()), "{shown}");
    }
}

#[tokio::test]
async fn bad_settings_are_refused_by_name() {
    let broker = broker_with_jobs(json!({})).await;
    admin(&broker, "queue update jobs --set atempts=5").await.failed(3, "atempts");
    admin(&broker, "queue update jobs --set attempts=many").await.failed(3, "attempts");
    admin(&broker, "queue update jobs --set backoff=10").await.failed(3, "such as 500ms");
    admin(&broker, "queue update jobs --set attempts").await.failed(2, "NAME=VALUE");
    admin(&broker, "queue update jobs").await.failed(2, "--set");
}

#[tokio::test]
async fn an_unknown_queue_suggests_the_nearest_name() {
    let broker = broker_with_jobs(json!({})).await;
    for command in ["queue show jbos", "item list jbos", "item add jbos --data 1"] {
        assert_eq!(admin(&broker, command).await.failed(4, "jobs").stdout, "");
    }
    let refused = admin(&broker, "queue pause jbos --json").await.failed(4, "jobs");
    let error: serde_json::Value = serde_json::from_str(&refused.stderr).unwrap();
    assert_eq!(error["code"], "unknown_queue");
}

#[tokio::test]
async fn the_list_and_status_show_counts_and_pauses() {
    let broker = broker_with_items(["1", "2"].map(NewItem::new)).await;
    admin(&broker, "queue create mail").await.succeeded();
    admin(&broker, "queue pause mail --until 2h").await.succeeded();
    let table = admin(&broker, "queue list").await.succeeded().stdout;
    let lines: Vec<_> = table.lines().collect();
    assert!(lines[0].starts_with("QUEUE  PENDING") && lines[1].starts_with("jobs   2 "), "{table}");
    assert!(lines[2].contains("paused until"), "{table}");

    admin(&broker, "queue resume mail").await.succeeded();
    let queues = admin(&broker, "queue list --json").await.succeeded().json_lines();
    assert_eq!((queues.len(), &queues[1]["paused"]), (2, &json!(false)));
    assert_eq!(admin(&broker, "queue list --limit 1 --json").await.json()["name"], "jobs");

    assert!(admin(&broker, "status").await.succeeded().stdout.contains("2 pending"));
    assert_eq!(admin(&broker, "status --json").await.succeeded().json()["queues"], 2);
}

#[tokio::test]
async fn a_delete_needs_yes_and_for_unfinished_items_force() {
    let broker = broker_with_items([NewItem::new("1")]).await;
    admin(&broker, "queue delete jobs --yes").await.failed(5, "force");
    admin(&broker, "queue delete jobs --force").await.failed(2, "--yes");
    let dry = admin(&broker, "queue delete jobs --force --dry-run --yes").await.succeeded();
    assert_eq!(dry.stdout, "would delete queue jobs and its items (1 pending)\n");
    assert_eq!(broker.queue("jobs").await.counts.pending, 1);

    let report = admin(&broker, "queue delete jobs --force --yes --json").await.succeeded().json();
    assert_eq!(report["deleted"], true);
    let list = admin(&broker, "queue list").await.succeeded();
    assert!(list.stdout.is_empty() && list.stderr.contains("queue create"), "{list:?}");
}
