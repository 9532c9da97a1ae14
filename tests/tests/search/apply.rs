use botq_protocol::{NewItem, Span};
use botq_tests::{Broker, Finished};
use serde_json::json;

use crate::admin;

const FILE: &str = "[queues.invoices]\nattempts = 5\nbackoff = \"30s\"\n\n[queues.\"Müller 1\"]\n\n\
                    [views.stuck]\nstate = \"failed\"\nattempt = 5\nkey-contains = \"INV\"\n";

async fn apply(broker: &Broker, file: impl AsRef<[u8]>, flags: &str) -> Finished {
    broker.home().write("botq.toml", file);
    admin(broker, format!("apply botq.toml {flags}").trim_end()).await
}

async fn names(broker: &Broker, noun: &str) -> Vec<String> {
    let all = admin(broker, &format!("{noun} list --json")).await.succeeded().json_lines();
    all.iter().map(|one| one["name"].as_str().unwrap().into()).collect()
}

#[tokio::test]
async fn the_difference_is_shown_first_and_then_made_once() {
    let broker = Broker::start().await;
    broker
        .create_queue("invoices", json!({"attempts": 2, "lease": "1m", "keep_completed": "1d"}))
        .await;
    let difference = "create queue Müller 1\nupdate queue invoices\n  attempts: 2 -> 5\n  \
        backoff: \"10s\" -> \"30s\"\n  keep_completed: \"1d\" -> none\n  lease: \"1m\" -> \"30m\"\n\
        create view stuck\n  attempt = \"5\"\n  key-contains = \"INV\"\n  state = \"failed\"\n";
    let dry = apply(&broker, FILE, "--dry-run").await.succeeded();
    assert_eq!(dry.stdout, format!("{difference}would make 3 changes\n"));
    assert_eq!(apply(&broker, FILE, "").await.failed(2, "--yes").stdout, difference);
    assert_eq!(names(&broker, "queue").await, ["invoices"]);

    let report = apply(&broker, FILE, "--yes --json").await.succeeded().json();
    assert_eq!(report["applied"], true);
    assert_eq!(report["changes"][1]["fields"]["attempts"], json!({"from": 2, "to": 5}));
    let settings = broker.queue("invoices").await.settings;
    assert_eq!((settings.attempts, settings.lease), (5, Span::minutes(30)));
    assert_eq!(names(&broker, "view").await, ["stuck"]);

    let windows = format!("\u{feff}{}", FILE.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in [FILE.as_bytes(), windows.as_bytes(), &utf16] {
        assert_eq!(apply(&broker, file, "").await.succeeded().stdout, "nothing to change\n");
    }
}

#[tokio::test]
async fn one_mistake_anywhere_changes_nothing() {
    let broker = Broker::start().await;
    let cases = [
        ("[queues.z]\n  atempts = 2", "line 3, column 3: unknown field `atempts`"),
        ("[queues.z]\nlease = \"soon\"", "line 3, column 9: \"soon\" is not a span"),
        ("[queues.z]\nbackoff = \"2h\"", "line 2, column 9: queue \"z\": backoff"),
        ("[queues.\"/z\"]", "cannot name a queue"),
        ("[queues.a]", "line 2, column 9: duplicate"),
        ("[queue.z]", "line 2, column 2: unknown field `queue`"),
        ("[views.z]\nstat = \"failed\"", "line 3, column 1: unknown field `stat`"),
        ("[views.z]\nstate = \"faild\"", "line 2, column 8: view \"z\": state, at character 1"),
    ];
    for (rest, message) in cases {
        apply(&broker, format!("[queues.a]\n{rest}"), "--yes").await.failed(3, message);
    }
    apply(&broker, b"[queues.a]\n# caf\xe9", "--yes").await.failed(3, "line 2, column 6");
    admin(&broker, "apply missing.toml").await.failed(4, "missing.toml");
    assert!(names(&broker, "queue").await.is_empty() && names(&broker, "view").await.is_empty());
}

#[tokio::test]
async fn nothing_is_deleted_unless_asked_for() {
    let broker = Broker::start().await;
    broker.create_queue("old", json!({})).await;
    broker.client().await.add("old", NewItem::new("1")).await.unwrap();
    admin(&broker, "view save old --id 1").await.succeeded();
    assert!(apply(&broker, "[queues.a]", "--yes").await.succeeded().stderr.contains("--prune"));
    apply(&broker, "[queues.a]\n[queues.b]", "--yes --prune").await.failed(5, "force");
    apply(&broker, "", "--yes --prune --force").await.failed(3, "names nothing");
    assert_eq!(names(&broker, "queue").await, ["a", "old"]);
    assert_eq!(names(&broker, "view").await, ["old"]);

    let run = apply(&broker, "[queues.a]", "--yes --prune --force").await.succeeded();
    assert!(run.stdout.contains("delete queue old and its items (1 pending)"), "{run:?}");
    assert_eq!(names(&broker, "queue").await, ["a"]);
    assert!(names(&broker, "view").await.is_empty());
}

#[tokio::test]
async fn the_sample_in_the_manual_applies() {
    let mut samples = include_str!("../../../docs/configuration.md").split("```toml");
    let sample = samples.find(|sample| sample.trim_start().starts_with("[queues.")).unwrap();
    let broker = Broker::start().await;
    apply(&broker, sample.split("```").next().unwrap(), "--yes").await.succeeded();
    assert_eq!(broker.queue("invoices").await.settings.attempts, 5);
}
