use botq_tests::{Broker, Finished};
use serde_json::{Value, json};

use crate::{admin, broker_with_jobs};

async fn import(broker: &Broker, name: &str, contents: &str) -> Finished {
    broker.home().write(name, contents);
    admin(broker, &format!("item import jobs {name} --json")).await
}

async fn keys_and_data(broker: &Broker) -> Value {
    let items = admin(broker, "item list jobs --json").await.succeeded().json_lines();
    items.iter().map(|item| json!([item["key"], item["data"]])).collect()
}

#[tokio::test]
async fn rows_become_items_and_the_same_file_again_adds_nothing() {
    let broker = broker_with_jobs(json!({})).await;
    let csv = "\u{feff}invoice;amount\r\n007;2455,00\r\n008;\"a\nb\"\r\n007;2455,00\r\n";
    let report = import(&broker, "in.csv", csv).await.succeeded().json();
    assert_eq!(
        report,
        json!({"added": 2, "duplicates": 0, "repeated_in_file": 1, "rejected": 0, "batch": 1})
    );
    import(&broker, "in.csv", csv).await.failed(5, "--again");
    let report = admin(&broker, "item import jobs in.csv --again --json").await.succeeded().json();
    assert_eq!(
        report,
        json!({"added": 0, "duplicates": 2, "repeated_in_file": 1, "rejected": 0, "batch": null})
    );
    let expected = json!([
        ["007", {"invoice": "007", "amount": "2455,00"}],
        ["008", {"invoice": "008", "amount": "a\nb"}],
    ]);
    assert_eq!(keys_and_data(&broker).await, expected);
}

#[tokio::test]
async fn the_key_can_come_from_a_named_field() {
    let broker = broker_with_jobs(json!({})).await;
    broker.home().write("in.jsonl", "{\"n\": 1, \"ref\": \"a\"}\n{\"n\": 2, \"ref\": \"b\"}\n");
    admin(&broker, "item import jobs in.jsonl --key-column ref").await.succeeded();
    let expected = json!([["a", {"n": 1, "ref": "a"}], ["b", {"n": 2, "ref": "b"}]]);
    assert_eq!(keys_and_data(&broker).await, expected);
}

#[tokio::test]
async fn a_fault_late_in_the_file_stops_the_import_before_anything_is_added() {
    let broker = broker_with_jobs(json!({})).await;
    let good: String = (1..=3000).map(|row| format!("{row},x\n")).collect();
    let repeated = import(&broker, "in.csv", &format!("id,note\n{good}7,y\n")).await;
    assert!(repeated.failed(3, "row 3002").stderr.contains("row 8"));
    let long_key = format!("id,note\n{good}{},x\n", "k".repeat(2000));
    import(&broker, "in.csv", &long_key).await.failed(3, "row 3002");
    import(&broker, "in.jsonl", &("{\"a\": 1}\n".repeat(3000) + "{oops\n")).await.failed(3, "3001");
    admin(&broker, "item import jobs missing.csv").await.failed(4, "missing.csv");
    assert_eq!(broker.queue("jobs").await.counts.total(), 0);
}

#[tokio::test]
async fn a_key_that_the_queue_holds_with_other_data_stops_the_import() {
    let broker = broker_with_jobs(json!({})).await;
    import(&broker, "in.csv", "id,note\nA-1,x\n").await.succeeded();
    import(&broker, "in.csv", "id,note\nA-2,x\nA-1,y\n").await.failed(5, "A-1");
    assert_eq!(broker.queue("jobs").await.counts.total(), 1);
}

#[tokio::test]
async fn a_file_larger_than_a_request_arrives_whole() {
    let broker = broker_with_jobs(json!({})).await;
    let narrow: String = (0..10_500).map(|row| format!("{row},x\n")).collect();
    let wide: String = (0..5).map(|row| format!("w{row},{}\n", "x".repeat(7 << 20))).collect();
    let report = import(&broker, "in.csv", &format!("id,note\n{narrow}{wide}")).await.succeeded();
    assert_eq!(report.json()["added"], 10_505);
    assert_eq!(broker.queue("jobs").await.counts.pending, 10_505);
}
