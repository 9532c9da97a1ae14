use botq_protocol::limits::CHAIN_DEPTH;
use botq_protocol::{Action, Lock, NewItem, Settle, Span};
use serde_json::json;

use crate::scene::Scene;

const DEPTH: usize = CHAIN_DEPTH as usize;

#[tokio::test]
async fn a_rule_that_sets_itself_off_is_cut_with_an_event() {
    let scene = Scene::start().await;
    let add = json!([{"action": "add_item", "queue": "q"}]);
    scene.rule("again", json!({"event": "item_added", "actions": add})).await;
    // Even a rule on the cut, which feeds the loop, ends.
    scene.rule("report", json!({"event": "chain_cut", "actions": add})).await;
    for round in 1..=2 {
        scene.admin.add("q", NewItem::new("0")).await.unwrap();
        scene.settled("report", round).await;
        scene.catch_up().await;
        assert_eq!(scene.data("q").await.len(), round * (1 + DEPTH + 1));
    }
    let cuts = scene.events("chain_cut").await;
    assert_eq!(
        (cuts.len(), &*cuts[0].subject, &cuts[0].details["depth"]),
        (2, "again", &json!(DEPTH))
    );
}

#[tokio::test]
async fn two_rules_that_undo_each_other_are_cut() {
    let scene = Scene::start().await;
    scene
        .rule("a", json!({"event": "queue_paused", "actions": [{"action": "resume_queue"}]}))
        .await;
    scene
        .rule("b", json!({"event": "queue_resumed", "actions": [{"action": "pause_queue"}]}))
        .await;
    scene.run("queue pause q").await.succeeded();
    scene.wait_for("chain_cut", 1).await;
    assert_eq!(scene.events("queue_paused,queue_resumed").await.len(), 1 + DEPTH);
}

#[tokio::test]
async fn a_chain_through_the_work_of_a_bot_is_cut_across_a_crash() {
    let mut scene = Scene::start().await;
    let add = json!([{"action": "add_item", "queue": "{queue}"}]);
    scene.rule("again", json!({"event": "item_completed", "actions": add})).await;
    scene.admin.add("q", NewItem::new("0")).await.unwrap();
    for round in 0..=DEPTH {
        let locked = scene.admin.lock(Lock::new("q").wait(Span::minutes(1))).await.unwrap();
        let items = vec![(locked.items[0].token, Action::complete())];
        scene.admin.settle(Settle { items, next: None }).await.unwrap();
        if round == DEPTH / 2 {
            scene.broker.restart().await;
        }
    }
    scene.wait_for("chain_cut", 1).await;
    scene.catch_up().await;
    assert_eq!(scene.broker.queue("q").await.counts.open(), 0);
}
