use botq_protocol::admin::*;
use botq_protocol::{Action, Code, End, FailureKind, Lock, NewItem, Settle, Span};
use botq_tests::{Setup, eventually};
use serde_json::{Value, json};

use crate::scene::{Scene, failure};
use crate::smtp::Smtp;

fn note(text: &str) -> Value {
    json!([{"action": "add_item", "queue": "q", "data": text}])
}

#[tokio::test]
async fn all_conditions_must_hold() {
    let scene = Scene::start().await;
    let details = json!({
        "bot": "Mailer", "ok": 3, "warning": 0, "waited_seconds": 400.5, "error": "disk\nfull",
        "labels": ["eu", "hr"], "late": true, "note": "",
    });
    let cases = [
        (json!({"bot": "mailer"}), true),
        (json!({"bot": "mail"}), false),
        (json!({"bot": "scanner, mail*"}), true),
        (json!({"bot": "-scanner; -mailer"}), false),
        (json!({"ok": ">0", "error": "*"}), true),
        (json!({"ok": ">0", "warning": ">0"}), false),
        (json!({"ok": 3, "late": true}), true),
        (json!({"waited_seconds": ">5m, <=400.5"}), true),
        (json!({"waited_seconds": ">7m"}), false),
        (json!({"error": "*full*", "labels": "hr; eu"}), true),
        (json!({"note": "*"}), false),
        (json!({"note": "-*", "absent": "-*"}), true),
        (json!({"absent": "<1"}), false),
        (json!({"queue": "q"}), false),
    ];
    for (number, (conditions, _)) in cases.iter().enumerate() {
        let actions = note(&conditions.to_string().replace('{', "{{"));
        let rule = json!({"event": "custom", "conditions": conditions, "actions": actions});
        scene.rule(&format!("r{number:02}"), rule).await;
    }
    scene.emit("it", details).await;
    let held = cases.iter().filter(|(_, holds)| *holds).map(|(it, _)| it.to_string());
    scene.settled("r11", 1).await;
    assert_eq!(scene.data("q").await, held.collect::<Vec<_>>());
}

#[tokio::test]
async fn a_rule_acts_only_on_what_happens_while_it_is_on() {
    let mut scene = Scene::start().await;
    scene.emit("r", json!({"n": "before"})).await;
    scene.on("r", note("{n}")).await;
    for (enabled, text) in [(true, "on"), (false, "off"), (true, "on again")] {
        scene.admin.call(SwitchRule { name: "r".into(), enabled }).await.unwrap();
        scene.emit("r", json!({"n": text})).await;
        scene.catch_up().await;
    }
    scene.emit("other", json!({"n": "read before the change"})).await;
    scene.catch_up().await;
    scene
        .rule("r", json!({"event": "custom", "conditions": {"n": "*"}, "actions": note("{n}")}))
        .await;
    scene.broker.restart().await;
    scene.catch_up().await;
    assert_eq!(scene.data("q").await, ["on", "on again"]);
}

#[tokio::test]
async fn only_the_queues_that_a_rule_names_write_item_events_and_a_filter_judges_the_item() {
    let scene = Scene::start().await;
    for queue in ["watched", "bulk"] {
        scene.broker.create_queue(queue, json!({})).await;
    }
    let rule = json!({
        "event": "item_failed", "conditions": {"queue": "watched"}, "actions": note("{subject} {kind}"),
        "filter": {"tags": "urgent", "reason": "PORTAL"},
    });
    scene.rule("r", rule).await;
    let urgent = || NewItem::new("0").tag("urgent");
    for queue in ["watched", "bulk"] {
        scene.work(queue, urgent(), Action::complete()).await;
        scene.work(queue, NewItem::new("0"), failure(FailureKind::Business, "portal down")).await;
        scene.work(queue, urgent(), failure(FailureKind::Business, "portal down")).await;
        scene.work(queue, urgent(), failure(FailureKind::Business, "no account")).await;
    }
    scene.catch_up().await;
    assert_eq!(scene.data("q").await, ["3 business"]);
    scene.admin.call(SwitchRule { name: "r".into(), enabled: false }).await.unwrap();
    scene.work("watched", urgent(), failure(FailureKind::Business, "portal down")).await;
    assert_eq!(scene.events("item_added,item_completed,item_failed").await.len(), 3);
}

#[tokio::test]
async fn a_trial_tells_what_a_rule_would_have_done_and_does_nothing() {
    let scene = Scene::start().await;
    for size in [1, 20, 30] {
        scene.emit("load", json!({"size": size})).await;
    }
    let rule = json!({"event": "custom", "conditions": {"size": ">10"}, "actions": note("{size}")});
    let trial =
        TryRule { name: "r".into(), rule: serde_json::from_value(rule).unwrap(), cursor: None };
    let matches = scene.admin.call(trial).await.unwrap().matches;
    let data: Vec<_> = matches.iter().map(|it| json!(it.actions)[0]["data"].clone()).collect();
    assert_eq!(data, ["30", "20"]);
    scene.catch_up().await;
    assert!(scene.data("q").await.is_empty());
    assert!(scene.admin.call(ListRules::default()).await.unwrap().rules.is_empty());
}

#[tokio::test]
async fn a_bad_rule_is_refused_with_its_cause() {
    let scene = Scene::start().await;
    let action = |action: Value| json!({"actions": [action]});
    let cron = |text| json!({"event": null, "schedule": text});
    for (change, cause) in [
        (json!({"event": null}), "either an event or a schedule"),
        (json!({"schedule": "* * * * *"}), "either an event or a schedule"),
        (cron("61 * * * *"), "not a cron expression"),
        (cron("every day"), "as in \"30 6 * * mon-fri\""),
        (cron("0 0 30 2 *"), "never comes"),
        (cron("0 0 0 1 1 * 2020"), "has passed"),
        (json!({"time_zone": "Mars/Olympus"}), "not a time zone"),
        (json!({"actions": []}), "at least one action"),
        (json!({"conditions": {"reslt": "failure"}}), "has no \"reslt\"; it has id,"),
        (json!({"conditions": {"ok": ">many"}}), "ok, at character 2"),
        (json!({"conditions": {"bot": ""}}), "a value is missing"),
        (json!({"filter": {"tags": "x"}}), "for the events of items"),
        (json!({"event": "item_added", "filter": {"state": "faild"}}), "filter: state"),
        (json!({"secret": "short"}), "16 characters"),
        (
            action(json!({"action": "email", "to": ["a@example.com, b@example.com"]})),
            "not one mail",
        ),
        (
            action(json!({"action": "email", "to": ["admins"], "body": "{eror}"})),
            "action 1 (email)",
        ),
        (action(json!({"action": "webhook", "url": "ftp://127.0.0.1/"})), "neither http"),
        (action(json!({"action": "webhook", "url": "http://127.0.0.1/{bot}"})), "cannot change it"),
        (action(json!({"action": "stop_container"})), "has no \"container\""),
        (action(json!({"action": "add_item", "queue": ""})), "is empty"),
        (
            json!({"event": "broker_started", "actions": [{"action": "restart_broker"}]}),
            "never end",
        ),
    ] {
        let mut rule = json!({"event": "run_ended", "actions": note("x")});
        rule.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        let refusal = scene.try_rule("r", rule).await.unwrap_err();
        assert!(
            refusal.code() == Some(Code::Invalid) && refusal.to_string().contains(cause),
            "{refusal}"
        );
    }
    assert!(scene.admin.call(ListRules::default()).await.unwrap().rules.is_empty());
}

#[tokio::test]
async fn an_item_that_a_filter_passed_over_is_not_judged_again_after_a_crash() {
    let setup = Setup::default().argument("--max-events=40");
    let mut scene = Scene::with(setup, Smtp::start(false).await, |settings| settings).await;
    scene.broker.create_queue("in", json!({})).await;
    let rule = json!({"event": "item_added", "filter": {"state": "failed"}, "actions": note("x")});
    scene.rule("r", rule).await;
    scene.admin.add_many("in", vec![NewItem::new("0"); 50]).await.unwrap();
    // Only events that have been read are deleted, and those of one commit are read together.
    eventually("they are read", async || scene.events("item_added").await.len() < 50).await;
    let token = scene.admin.lock(Lock::new("in").id(50)).await.unwrap().items[0].token;
    let items = vec![(token, failure(FailureKind::Business, "no account"))];
    scene.admin.settle(Settle { items, next: None }).await.unwrap();
    scene.broker.restart().await;
    scene.catch_up().await;
    assert!(scene.data("q").await.is_empty());
}

#[tokio::test]
async fn a_rule_hears_of_items_that_fail_as_the_broker_starts() {
    let mut scene = Scene::start().await;
    scene.broker.create_queue("in", json!({"approval_timeout": "2s"})).await;
    scene.rule("r", json!({"event": "item_failed", "actions": note("{queue} {subject}")})).await;
    scene.work("in", NewItem::new("0"), End::AskApproval("large".into()).into()).await;
    scene.broker.kill();
    tokio::time::sleep(Span::seconds(2).into()).await;
    scene.broker.restart().await;
    eventually("it fails", async || scene.broker.queue("in").await.counts.failed == 1).await;
    scene.catch_up().await;
    assert_eq!(scene.data("q").await, ["in 1"]);
}
