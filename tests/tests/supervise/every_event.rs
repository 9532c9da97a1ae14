//! Causes an event of each type for real, and holds them against the table of details and the manual.

use std::collections::BTreeSet;

use botq_client::Outcome;
use botq_protocol::admin::*;
use botq_protocol::{Action, FailureKind, Lock, NewItem, Span};
use botq_tests::{Setup, eventually};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::caller::Caller;
use crate::node_actions::{request, start_agent};
use crate::scene::{Scene, failure};
use crate::smtp::{Mail, Smtp};

async fn run_all(scene: &Scene, commands: &[&str]) {
    for command in commands {
        scene.run(command).await.succeeded();
    }
}

async fn access(scene: &Scene) {
    let link = scene.user("owner", "admin", "UTC").await.link;
    let http = Caller::new(&scene.broker).with("Content-Type: application/json");
    let session =
        http.post("/v1/sessions", json!({"link": link, "password": "correct horse"})).await;
    http.token(session["session"].as_str().unwrap()).post("/v1/me/sign-out", json!({})).await;
    http.send("POST /v1/sessions", json!({"name": "owner", "password": "wrong"}).to_string()).await;
    http.post("/v1/resets", json!({"name": "owner"})).await;
    assert!(scene.smtp.wait_for(1).await[0].body.contains(&scene.broker.http_url()));
}

async fn queues(scene: &Scene) {
    for kind in ["item_added", "item_completed", "item_failed", "item_review", "item_lock_lost"] {
        let resume = json!([{"action": "resume_queue"}]);
        scene
            .rule(kind, json!({"event": kind, "conditions": {"queue": "w"}, "actions": resume}))
            .await;
    }
    scene
        .broker
        .create_queue("w", json!({"attempts": 1, "on_expiry": "review", "stop_on_streak": 1}))
        .await;
    scene.work("w", NewItem::new("1"), Action::complete()).await;
    scene.work("w", NewItem::new("2"), failure(FailureKind::System, "down")).await;
    scene.broker.home().write("rows.csv", "key,sum\na,1\n");
    run_all(
        scene,
        &["queue reopen w", "item import w rows.csv", "queue update w --set attempts=2"],
    )
    .await;
    scene.admin.lock(Lock::new("w").lease(Span::millis(1))).await.unwrap();
    scene.wait_for("item_review", 1).await;
    let batch = scene.admin.call(OpenBatch { queue: "w".into(), ..Default::default() }).await;
    let batch = json!(batch.unwrap())["batch"].clone();
    run_all(scene, &[&format!("batch seal w {batch}"), "item export w --output items.csv"]).await;
    let close = json!({"queue": "w", "batch": batch, "state": "closed"});
    scene.admin.call(serde_json::from_value::<SetBatchState>(close).unwrap()).await.unwrap();
    run_all(scene, &["queue delete w --force --yes"]).await;
}

async fn steps(scene: &Scene) {
    let settings = json!({
        "steps": ["pay"],
        "approvers": ["owner", "boss@example.com"],
        "approval_timeout": "1h",
        "schema": {"type": "number"},
    });
    scene.broker.create_queue("s", settings).await;
    let asking =
        Outcome::ask_approval("large").signal("odd", "").follow_up("s", NewItem::new("{}"));
    scene.work("s", NewItem::new("1").due(Span::millis(1)), asking.into()).await;
    scene.admin.add("s", NewItem::new("2").expires(Span::millis(1))).await.unwrap();
    scene.wait_for("item_late,item_expired", 2).await;
    for to in ["owner@example.com", "boss@example.com"] {
        let is_it = |mail: &Mail| {
            mail.header("Subject") == Some("[botq] item 1 of queue s needs approval")
                && mail.to.contains(to)
                && mail.body.contains("/console/queues/s/items/1")
        };
        eventually(to, async || scene.smtp.mails().iter().any(is_it)).await;
    }
}

async fn runs_and_nodes(scene: &Scene) {
    let mut agent = start_agent(scene).await;
    for bot in ["b", "doomed", "unknown"] {
        request(scene, bot, Some("desk")).await;
    }
    let run = request(scene, "nowhere", None).await.id;
    scene.wait_for("run_ended,run_lost,run_refused", 3).await;
    scene.wait_for("run_waiting", 1).await;
    scene.admin.call(StopRun { run, force: true }).await.unwrap();
    let bot = scene.broker.client().await;
    let run = bot.call(StartRun::default()).await.unwrap().id;
    bot.call(DiscardRun { run }).await.unwrap();

    let container = String::from("one");
    scene
        .admin
        .call(StartContainer { container: Some(container.clone()), ..Default::default() })
        .await
        .unwrap();
    scene.admin.call(StopContainer { container, node: None }).await.unwrap();
    let locked = scene.broker.home().write("locked", "");
    scene.wait_for("desktop_locked,container_stopped", 2).await;
    std::fs::remove_file(locked).unwrap();
    scene.wait_for("desktop_unlocked", 1).await;
    for enabled in [false, true] {
        let update = UpdateNode { node: "desk".into(), enabled: Some(enabled), labels: None };
        scene.admin.call(update).await.unwrap();
        scene.admin.call(SwitchWork { to: Switch::Toggle }).await.unwrap();
    }
    agent.terminate();
    agent.wait().await;
}

async fn monitors(scene: &Scene) {
    let bot = scene.broker.client().await;
    run_all(scene, &["monitor save alive --kind dead_mans_switch --bot test-bot --silence 1s"])
        .await;
    scene.wait_for("monitor_raised", 1).await;
    eventually("it clears", async || {
        bot.lock(Lock::new("q")).await.unwrap();
        !scene.events("monitor_cleared").await.is_empty()
    })
    .await;
    for subject in ["[botq] monitor alive is raised", "[botq] monitor alive has cleared"] {
        let is_it = |mail: &Mail| {
            mail.header("Subject") == Some(subject) && mail.body.contains("/console/monitors/alive")
        };
        eventually(subject, async || scene.smtp.mails().iter().any(is_it)).await;
    }
}

/// The port is this test's own, and nothing listens on it.
async fn sources(scene: &mut Scene) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let config = scene.files.path().join("botq.toml");
    let plain = std::fs::read_to_string(&config).unwrap();
    let table = format!("\n[kafka.down]\nbrokers = '{}'\n", socket.local_addr().unwrap());
    std::fs::write(&config, plain.clone() + &table).unwrap();
    scene.broker.restart().await;
    run_all(scene, &["source save feed --connection down --topic t --queue q"]).await;
    scene.wait_for("source_unreachable", 1).await;
    std::fs::write(&config, plain).unwrap();
    scene.broker.restart().await;
    let is_it = |mail: &Mail| {
        mail.header("Subject") == Some("[botq] source feed of queue q has stopped with an error")
            && mail.body.contains("unknown_connection")
            && mail.body.contains("/console/sources/feed")
    };
    eventually("the alert", async || scene.smtp.mails().iter().any(is_it)).await;
    run_all(scene, &["source delete feed --yes"]).await;
}

async fn rules(scene: &Scene) {
    for (event, action) in [("queue_paused", "resume_queue"), ("queue_resumed", "pause_queue")] {
        scene.rule(event, json!({"event": event, "actions": [{"action": action}]})).await;
    }
    scene
        .rule("tick", json!({"schedule": "* * * * * *", "actions": [{"action": "enable_work"}]}))
        .await;
    run_all(scene, &["queue pause q", "event emit hello", "event command go", "backup all.botq"])
        .await;
    scene.wait_for("schedule", 1).await;
    scene.wait_for("chain_cut", 1).await;
}

/// Takes the place of S3, and refuses the first request.
async fn flaky_bucket() -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        for status in [503].into_iter().chain(std::iter::repeat(200)) {
            let (mut socket, _) = listener.accept().await.unwrap();
            let reply = format!("HTTP/1.1 {status} -\r\nETag: 1\r\nContent-Length: 0\r\n\r\n");
            _ = socket.read_u8().await;
            _ = socket.write_all(reply.as_bytes()).await;
            _ = socket.read_to_end(&mut Vec::new()).await;
        }
    });
    format!(
        "[shipping]\nurl = 's3://b'\nendpoint = '{endpoint}'\nalert_after = '0s'\n\
         access_key_id = 'id'\nsecret_access_key = 'secret'"
    )
}

#[tokio::test]
async fn every_type_of_event_is_written_with_the_details_that_rules_may_name() {
    let setup = Setup::default().argument("--run-wait=1s");
    let mut scene = Scene::with(setup, Smtp::start(false).await, |settings| settings).await;
    access(&scene).await;
    queues(&scene).await;
    steps(&scene).await;
    runs_and_nodes(&scene).await;
    monitors(&scene).await;
    sources(&mut scene).await;
    rules(&scene).await;
    scene.files.write("botq.toml", flaky_bucket().await);
    scene.broker.setup.arguments.push("--disk-reserve=1000TiB".into());
    scene.broker.restart().await;
    scene.wait_for("broker_low_disk", 1).await;
    scene.wait_for("shipping_resumed", 1).await;

    let events = scene.run("event list --json").await.succeeded().json_lines();
    let mut unseen = BTreeSet::from_iter(EventType::ALL.iter().copied());
    for event in events.into_iter().map(|event| serde_json::from_value::<Event>(event).unwrap()) {
        unseen.remove(&event.kind);
        let is_known =
            |name: &String| event.kind.details().is_none_or(|all| all.contains(&&**name));
        assert!(event.details.keys().all(is_known), "`EventType::details` lacks one of {event:?}");
    }
    assert_eq!(unseen, BTreeSet::new());
}

#[test]
fn the_manual_has_every_type_with_its_details() {
    let manual = include_str!("../../../docs/events.md");
    for kind in EventType::ALL {
        let is_its =
            |row: &&str| row.split('|').nth(1).is_some_and(|it| it.contains(&format!("`{kind}`")));
        let row = manual.lines().find(is_its).unwrap_or_else(|| panic!("no row for {kind}"));
        for detail in kind.details().unwrap_or_default() {
            assert!(row.contains(&format!("`{detail}`")), "{kind} lacks {detail}");
        }
    }
}
