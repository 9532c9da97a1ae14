//! What becomes of a record.

use botq_protocol::State;
use botq_protocol::admin::ListPassedOver;
use serde_json::{Value, json};

use crate::scene::{Scene, Script};

#[tokio::test]
async fn each_codec_is_read_and_a_batch_can_be_entered_in_its_middle() {
    let mut scene = Scene::start().await;
    for (place, codec) in ["none", "gzip", "snappy", "lz4", "zstd"].into_iter().enumerate() {
        let numbers = [place * 1000, (place + 1) * 1000];
        scene.kafka.call(json!(["fill", "t", 1, numbers, 300, {"compression.type": codec}]));
    }
    for (name, first) in [("all", 0), ("rest", 1234)] {
        scene.save(name, json!({"start": format!("0:{first}")})).await;
        scene.caught_up(name, 5000 - first).await;
        let value = |n| format!(r#"{:x<298}"}}"#, format!(r#"{{"n":{n},"pad":""#));
        assert!(scene.values(name).await == Vec::from_iter((first..5000).map(value)));
    }
}

#[tokio::test]
async fn keys_and_headers_may_be_null_repeated_or_binary() {
    let mut scene = Scene::with(1, 2, json!({"unique": "always"})).await;
    let headers = json!([["a", "1"], ["a", "2"], ["none", null], ["raw", "\u{ff}"]]);
    scene.produce(json!([
        {"partition": 1, "key": "k", "value": " {\"a\": 1.0} ", "headers": headers},
        {"partition": 1, "key": "k", "value": null},
        {"partition": 1, "key": "", "value": "3"},
        {"partition": 1, "key": "\u{0}\u{ff}", "value": "4"},
        {"partition": 1, "key": "base64:", "value": "5"},
    ]));
    scene.save("s", json!({"record_header": "from"})).await;
    scene.caught_up("s", 5).await;
    let found = scene.items(json!({"topic": "t", "partition": "0,1", "offset": ">0, <=2"})).await;
    assert_eq!(Vec::from_iter(found.iter().map(|item| item.id)), [2, 3]);
    for other in [json!({"partition": 0}), json!({"topic": "u"}), json!({"source": "r"})] {
        assert!(scene.items(other).await.is_empty());
    }
    let items = scene.work(5).await;
    let keys = Vec::from_iter(items.iter().map(|item| item.key.as_deref()));
    assert_eq!(
        keys,
        [Some("k"), Some("k"), None, Some("base64:AP8="), Some("base64:YmFzZTY0Og==")]
    );
    assert_eq!([&items[0].data, &items[1].data], [" {\"a\": 1.0} ", "null"]);
    let headers =
        json!([["a", "1"], ["a", "2"], ["none", ""], ["raw", "base64:/w=="], ["from", "t/1/0"]]);
    assert_eq!(json!(items[0].headers), headers);
}

#[tokio::test]
async fn each_format_rejects_only_what_is_not_of_it() {
    let mut scene = Scene::start().await;
    scene.produce_values(&["1", "words", "\"\u{ff}\"", "", "\u{ef}\u{bb}\u{bf}1"]);
    for (format, rejected) in [("json", vec![1, 2, 3, 4]), ("text", vec![2]), ("bytes", vec![])] {
        scene.save(format, json!({"format": format})).await;
        assert_eq!(scene.caught_up(format, 5).await.records.rejected, rejected.len() as u64);
        let failed = scene.items(json!({"source": format, "state": "failed"})).await;
        assert_eq!(
            Vec::from_iter(failed.iter().map(|it| it.record.as_ref().unwrap().offset)),
            rejected
        );
    }
    assert_eq!(scene.items(json!({"reason": "byte-order mark"})).await.len(), 1);
}

#[tokio::test]
async fn a_record_past_a_limit_fails_alone_and_a_batch_above_the_fetch_size_is_read() {
    let mut scene = Scene::start().await;
    scene.save("s", json!({"format": "text"})).await;
    let many: Vec<Value> = (0..300).map(|n| json!([n.to_string(), ""])).collect();
    scene
        .produce(json!([{"key": "k".repeat(2000), "value": "1"}, {"value": "2", "headers": many}]));
    scene.produce_values(&[&"x".repeat(3 << 20)]);
    scene.caught_up("s", 3).await;
    let huge = json!([{"key": "huge", "value": "x".repeat(9 << 20)}, {"value": "5"}]);
    scene.kafka.call(json!(["produce", "t", huge, {"compression.type": "zstd"}]));
    scene.caught_up("s", 5).await;
    let items = scene.items(json!({})).await;
    let outcomes = items.iter().map(|item| (item.state, item.data_bytes().unwrap().len()));
    let (failed, pending) = (State::Failed, State::Pending);
    assert_eq!(
        Vec::from_iter(outcomes),
        [(failed, 1), (failed, 1), (pending, 3 << 20), (failed, 0), (pending, 1)]
    );
    for (id, part, flag) in
        [(1, "key", "--set-key k"), (2, "headers", "--set-header a=b"), (4, "data", "--set-data 4")]
    {
        assert!(items[id - 1].last_failure.as_ref().unwrap().reason.contains("above the limit"));
        let unchanged = scene.run(&format!("item reprocess q {id}")).await;
        assert!(unchanged.stdout.contains(&format!("give the {part} anew")), "{unchanged:?}");
        scene.run(&format!("item reprocess q {id} {flag}")).await.succeeded();
    }
}

#[tokio::test]
async fn aborted_records_are_left_out_and_markers_stall_nothing() {
    let mut scene = Scene::start().await;
    for (value, commit) in [("1", false), ("2", true), ("3", false), ("4", false), ("5", true)] {
        let records = json!([{"value": value}]);
        scene.kafka.call(json!(["produce", "t", records, {"transactional.id": "x"}, commit]));
    }
    // The mock writes the markers, but does not list what was aborted.
    let port: u16 = scene.kafka.addresses().rsplit(':').next().unwrap().parse().unwrap();
    let front = Script::start("front", json!({"broker": port, "aborted": [0, 4, 6]}));
    scene.kafka.call(json!(["advertise", front.greeting]));
    scene.save("s", json!({})).await;
    assert_eq!(scene.caught_up("s", 2).await.partitions[0].next, 10);
    assert_eq!(scene.values("s").await, ["2", "5"]);
}

#[tokio::test]
async fn the_filter_passes_over_records_which_are_counted_and_listed() {
    let mut scene = Scene::start().await;
    let order = |key: &str, value: &str| json!({"key": key, "value": value, "headers": [["Type", "Order"]]});
    scene.produce(json!([
        order("eu-1", r#"{"to": {"city": "Wien"}}"#),
        {"key": "eu-2", "value": "not JSON, and not an order"},
        order("us-3", "{}"),
        order("eu-4", r#"{"to": {"city": "GR\u0041Z"}}"#),
        order("eu-5", "{"),
        order("eu-6", "{}"),
        {"key": "eu-7", "headers": [["type", "order"]]},
    ]));
    let filter = "data.to.city != Graz | Linz; header.type=order; key=eu-*; data!=null";
    scene.save("s", json!({"filter": filter})).await;
    let records = scene.caught_up("s", 3).await.records;
    assert_eq!((records.rejected, records.passed_over), (1, 4));
    let listed = scene.run("source passed-over s --json").await.succeeded().json_lines();
    let listed = Value::from_iter(listed.iter().map(|it| json!([it["offset"], it["term"]])));
    assert_eq!(listed, json!([[6, 4], [3, 1], [2, 3], [1, 2]]));

    scene.kafka.call(json!(["fill", "t", 1, [7, 12_000], 40, {}]));
    scene.until("s", "all are passed over", |it| it.records.passed_over == 11_997).await;
    scene.broker.restart().await;
    let listed = scene.run("source passed-over s --json").await.succeeded().json_lines();
    assert!(listed.iter().map(|it| it["offset"].as_u64().unwrap()).eq((2000..12_000).rev()));
    for (partition, found) in [(0, 1), (1, 0)] {
        let (name, offset, partition) = ("s".into(), Some("5000".into()), Some(partition));
        let list = scene.admin.call(ListPassedOver { name, partition, offset, cursor: None }).await;
        assert_eq!(list.unwrap().records.len(), found);
    }
}
