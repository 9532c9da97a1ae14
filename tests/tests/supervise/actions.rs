use botq_client::{Client, Config};
use botq_protocol::admin::ActionState::{Done, Failed};
use botq_protocol::admin::*;
use botq_protocol::{EmptyReason, Lock, NewItem, Priority};
use botq_tests::{Home, eventually};
use serde_json::json;

use crate::scene::{Scene, assert_states};

#[tokio::test]
async fn an_added_item_holds_the_text_of_the_event_as_text() {
    let scene = Scene::start().await;
    let add = json!({
        "action": "add_item", "queue": "q", "key": "k-{subject}", "tags": ["{rule}", "{absent}"],
        "priority": "high", "data": {"said": ["<{text}>"], "size": 3, "brace": "{{text} {a b}"},
    });
    scene.on("r", json!([add, {"action": "add_item", "queue": "q"}])).await;
    let text = "\"], \"size\": 9, \"x\": [\"\\ {rule}\n";
    scene.emit("r", json!({"text": text})).await;
    assert_states(&scene.settled("r", 2).await, &[Done, Done]);
    let data = scene.data("q").await;
    assert_eq!(data[0], json!({"said": [format!("<{text}>")], "size": 3, "brace": "{text} {a b}"}));
    assert_eq!(data[1], json!(scene.events("custom").await[0]));
    let item = scene.admin.lock(Lock::new("q").key("k-r")).await.unwrap().items.remove(0);
    assert_eq!((item.priority, item.tags), (Priority::High, vec!["r".into()]));
}

#[tokio::test]
async fn a_queue_is_paused_and_resumed_and_a_failed_action_holds_up_no_other() {
    let scene = Scene::start().await;
    let actions = json!([
        {"action": "pause_queue", "queue": "typo"},
        {"action": "pause_queue"},
        {"action": "pause_queue", "queue": "q", "for": "1h"},
    ]);
    let outcomes = scene.fire("pause", actions).await;
    assert_states(&outcomes, &[Failed, Failed, Done]);
    assert!(outcomes[0].message.contains("no queue \"typo\""), "{outcomes:?}");
    assert!(scene.broker.queue("q").await.paused_until.is_some());
    assert_eq!(scene.events("queue_paused").await[0].actor, "rule:pause");

    scene.on("resume", json!([{"action": "resume_queue"}])).await;
    let emit = EmitEvent { name: "resume".into(), queue: Some("q".into()), ..Default::default() };
    scene.admin.call(emit).await.unwrap();
    assert_states(&scene.settled("resume", 1).await, &[Done]);
    assert!(!scene.broker.queue("q").await.paused);
}

#[tokio::test]
async fn all_work_is_disabled_enabled_and_toggled() {
    let scene = Scene::start().await;
    let steps = [("disable", false), ("toggle", true), ("toggle", false), ("enable", true)];
    for (number, (verb, is_enabled)) in steps.into_iter().enumerate() {
        scene.fire(&format!("r{number}"), json!([{"action": format!("{verb}_work")}])).await;
        let reason = scene.admin.lock(Lock::new("q")).await.unwrap().reason;
        assert_eq!(
            reason,
            Some(if is_enabled { EmptyReason::Empty } else { EmptyReason::Disabled })
        );
    }
}

#[tokio::test]
async fn each_action_takes_effect_once_however_often_the_broker_is_killed() {
    let mut scene = Scene::start().await;
    scene.broker.create_queue("in", json!({})).await;
    let actions = json!([{"action": "add_item", "queue": "q", "data": "{subject}"}]);
    scene
        .rule(
            "r",
            json!({"event": "item_added", "conditions": {"queue": "in"}, "actions": actions}),
        )
        .await;
    scene.admin.add_many("in", vec![NewItem::new("0"); 400]).await.unwrap();
    for done in (0..400).step_by(40) {
        let has_got_on = async || scene.admin.call(GetQueue { queue: "q".into() }).await.unwrap();
        eventually("it gets on", async || has_got_on().await.counts.pending >= done).await;
        scene.broker.restart().await;
    }
    assert_eq!(scene.settled("r", 400).await.len(), 400);
    assert_eq!(scene.data("q").await, (1..=400).map(|id| id.to_string()).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_kill_while_an_event_is_being_read_loses_no_action() {
    let mut scene = Scene::start().await;
    scene.on("r", json!([{"action": "add_item", "queue": "q", "data": "{n}"}])).await;
    // No signal tells when an event is read, so the kills are spread over the time after it.
    for n in 0..9 {
        scene.emit("r", json!({"n": n})).await;
        tokio::time::sleep(std::time::Duration::from_millis(1 << n)).await;
        scene.broker.restart().await;
    }
    scene.catch_up().await;
    assert_eq!(scene.data("q").await, (0..9).map(|n| n.to_string()).collect::<Vec<_>>());
}

#[tokio::test]
async fn the_broker_restarts_in_its_process_and_not_again_at_once() {
    let mut scene = Scene::start().await;
    let actions = json!([{"action": "restart_broker"}, {"action": "add_item", "queue": "q"}]);
    assert_states(&scene.fire("r", actions).await, &[Done, Done]);
    scene.wait_for("broker_started", 2).await;
    scene.emit("r", json!({})).await;
    let outcomes = scene.settled("r", 4).await;
    assert_states(&outcomes, &[Done, Done, Failed, Done]);
    assert!(outcomes[2].message.contains("less than 1m ago"), "{outcomes:?}");
    assert_eq!(scene.events("broker_started").await.len(), 2);
    assert!(scene.broker.process().is_running());
}

#[tokio::test]
async fn an_embedded_broker_comes_back_on_its_ports() {
    let home = Home::default();
    let broker = botq::Broker::start(botq::Options::new(home.path())).await.unwrap();
    let config = Config::new(broker.url()).token(broker.token(Role::Admin));
    let admin = Client::connect(config).await.unwrap();
    let actions = vec![RuleAction::RestartBroker {}];
    let rule =
        RuleDefinition { event: Some(EventType::RemoteCommand), actions, ..Default::default() };
    admin.call(SaveRule { name: "r".into(), rule, dry_run: false }).await.unwrap();
    admin.call(SendCommand { name: "restart".into(), ..Default::default() }).await.unwrap();
    let starts = ListEvents { kind: Some("broker_started".into()), ..Default::default() };
    eventually("it is back", async || {
        admin.call(starts.clone()).await.is_ok_and(|page| page.events.len() == 2)
    })
    .await;
    broker.stop().await.unwrap();
}
