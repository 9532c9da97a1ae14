//! Failed records, and running them again.

use botq_protocol::admin::{GetItem, ReprocessCounts};
use botq_protocol::{Failure, FailureKind, Lock, State};
use botq_tests::eventually;
use serde_json::json;

use crate::scene::Scene;

fn counts(failed: u64, reprocessed: u64, unresolved: u64) -> ReprocessCounts {
    ReprocessCounts { failed, reprocessed, unresolved }
}

#[tokio::test]
async fn a_malformed_record_fails_alone_and_is_edited_reprocessed_and_completed() {
    let schema = json!({"type": "object", "required": ["sum"]});
    let mut scene = Scene::with(1, 1, json!({"schema": schema, "unique": "always"})).await;
    let values = [r#"{"sum":1}"#, r#"{"sum":2"#, r#"{"total":3}"#, r#"{"sum":4}"#];
    scene.produce(
        values
            .iter()
            .map(|value| json!({"key": "k", "value": value, "headers": [["h", "v"]]}))
            .collect(),
    );
    scene.save("s", json!({"filter": "data.sum!=0"})).await;
    assert_eq!(scene.caught_up("s", 4).await.items, counts(2, 0, 2));
    assert_eq!(Vec::from_iter(scene.work(10).await.iter().map(|item| item.id)), [1, 4]);
    let listed = scene.run("source list").await.succeeded().stdout;
    assert!(listed.contains("active (with failures)"), "{listed}");

    // Nothing brings it to a bot but the source's own decoding and filter.
    scene.run("source stop s").await.succeeded();
    for (command, says) in [
        ("retry q 2", "reprocess it instead"),
        ("manual q 2", "reprocess it instead"),
        ("reprocess q 2", "the value is not JSON"),
        ("reprocess q 3", "does not fit the queue's schema"),
        (r#"reprocess q 2 --set-data {"sum":0}"#, "passes it over, by its term 1"),
    ] {
        let run = scene.run(&format!("item {command}")).await;
        assert!(
            !run.status.success() && format!("{}{}", run.stdout, run.stderr).contains(says),
            "{run:?}"
        );
    }
    scene.run(r#"item reprocess q 2 --set-data {"sum":2} --comment brace"#).await.succeeded();
    scene.broker.restart().await;
    let again = scene.work(10).await;
    assert_eq!((again.len(), again[0].id, &*again[0].data), (1, 5, &br#"{"sum":2}"#[..]));

    let show = async |id| scene.admin.call(GetItem { queue: "q".into(), id }).await.unwrap();
    let (original, run) = (show(2).await, show(5).await);
    assert_eq!((original.state, run.state), (State::Completed, State::Completed));
    assert_eq!(original.data_bytes().unwrap(), values[1]);
    assert_eq!(
        (original.key.as_deref(), json!(original.headers)),
        (Some("k"), json!([["h", "v"]]))
    );
    assert!(original.last_failure.unwrap().reason.contains("not JSON"));
    assert_eq!((original.record.as_ref().unwrap().offset, &run.record), (1, &original.record));
    assert_eq!(run.parent.unwrap().id, 2);
    assert_eq!(scene.source("s").await.items, counts(2, 1, 1));

    // The field could be taken out of the corrected run alone, which must not pass for an erasure.
    let run = scene.run("item erase q 2 --field sum --yes").await;
    let said = format!("{}{}", run.stdout, run.stderr);
    assert!(!run.status.success() && said.contains("erase all of it"), "{run:?}");
    scene.run("item erase q 2 --yes").await.succeeded();
    assert_eq!(scene.values("s").await, [values[0], "null", values[2], values[3], "null"]);
}

#[tokio::test]
async fn each_source_counts_its_own_failures_as_long_as_they_are_kept() {
    let mut scene = Scene::with(1, 1, json!({"unique": "always"})).await;
    scene.produce(json!([{"key": "k", "value": "1"}, {"key": "k", "value": "2"}, {"value": "{"}]));
    for name in ["a", "b"] {
        scene.save(name, json!({})).await;
        scene.caught_up(name, 3).await;
    }
    let token = scene.admin.lock(Lock::new("q")).await.unwrap().items[0].token;
    scene
        .admin
        .fail(token, Failure { kind: FailureKind::Business, reason: "no".into() })
        .await
        .unwrap();
    assert_eq!(
        [scene.source("a").await.items, scene.source("b").await.items],
        [counts(2, 0, 2), counts(1, 0, 1)]
    );

    // Neither the key that others share nor the rejected records are in the way.
    let report = scene.run("item retry q --state failed --yes --json").await.succeeded().json();
    assert_eq!(
        (&report["changed_ids"], &report["skips"][0]["reason"]),
        (&json!([1]), &json!("rejected"))
    );
    scene.run("item delete q 3 --yes").await.succeeded();
    scene.broker.restart().await;
    assert_eq!(scene.source("a").await.items, counts(1, 0, 0));

    // Retention drops full pages without a word to each item.
    scene.run("source delete b --yes").await.succeeded();
    scene.produce_values(&["{"; 600]);
    scene.caught_up("a", 603).await;
    scene.work(10).await;
    scene.run("item resolve q --state failed --yes").await.succeeded();
    assert_eq!(scene.source("a").await.items, counts(601, 0, 0));
    scene.run("queue update q --set keep_completed=1s").await.succeeded();
    eventually("they are gone", async || scene.broker.queue("q").await.counts.total() == 0).await;
    assert_eq!(scene.source("a").await.items, counts(0, 0, 0));
}
