//! Which items a lock gets, and why it gets none.

use botq_client::admin::{PauseQueue, ResumeQueue};
use botq_client::*;
use botq_tests::eventually;
use serde_json::json;

use crate::scene::*;

#[tokio::test]
async fn items_come_by_priority_then_ready_time_then_id() {
    let scene = Scene::new().await;
    let items = Priority::ALL.iter().rev().map(|&priority| plain().priority(priority));
    scene.bot.add_many(QUEUE, items.collect()).await.unwrap();
    let late = vec![plain().defer(BRIEF), plain(), plain()];
    scene.bot.add_many(QUEUE, late).await.unwrap();
    scene.until_state(8, State::Pending).await;

    assert_eq!(scene.ids(lock().max(2)).await, [7, 6]);
    assert_eq!(scene.ids(lock().max(100)).await, [5, 4, 9, 10, 8, 3, 2, 1]);
}

#[tokio::test]
async fn a_lock_is_narrowed_by_key_id_and_tags() {
    let scene = Scene::new().await;
    let tags = ["Urgent region:EU", "urgent region:us blocked", "region:eu", "5*", "", "ΟΔΟΣ"];
    for (tags, id) in tags.into_iter().zip(1..) {
        let tags = tags.split_whitespace().map(Into::into).collect();
        scene.add(NewItem { tags, ..plain().key(format!("k{id}")) }).await;
    }
    let cases: [(Lock, &[u64]); 11] = [
        (lock().tags("urgent"), &[1, 2]),
        (lock().tags(" +URGENT ; -blocked "), &[1]),
        (lock().tags("region:*"), &[1, 2, 3]),
        (lock().tags("region:?u"), &[1, 3]),
        (lock().tags("5**"), &[4]),
        (lock().tags("-*"), &[5]),
        (lock().tags("οδος"), &[6]),
        (lock().tags("region"), &[]),
        (lock().key("k3"), &[3]),
        (lock().id(4), &[4]),
        (lock().key("k3").tags("urgent"), &[]),
    ];
    for (lock, expected) in cases {
        let items = scene.bot.lock(lock.clone().max(10)).await.unwrap().items;
        assert_eq!(Vec::from_iter(items.iter().map(|item| item.id)), expected, "{lock:?}");
        for item in items {
            scene.bot.release(item.token).await.unwrap();
        }
    }
    refused(scene.bot.lock(lock().tags("a;-")).await, Code::Invalid, "term 2");
}

#[tokio::test]
async fn an_empty_answer_gives_its_reason() {
    let scene = Scene::new().await;
    assert_eq!(scene.reason(lock()).await, Some(EmptyReason::Empty));
    assert_eq!(scene.reason(lock().wait(BRIEF)).await, Some(EmptyReason::Empty));

    let due = Time::now() + LONG;
    scene.add(plain().defer(due)).await;
    let locked = scene.bot.lock(lock()).await.unwrap();
    assert_eq!((locked.reason, locked.next_due), (Some(EmptyReason::Deferred), Some(due)));

    scene.add(plain()).await;
    for narrowed in [lock().tags("x"), lock().key("x"), lock().id(0), lock().id(u64::MAX)] {
        assert_eq!(scene.reason(narrowed).await, Some(EmptyReason::NoMatch));
    }
}

#[tokio::test]
async fn a_pause_stops_locks_only_and_outlives_a_crash() {
    let mut scene = Scene::new().await;
    scene.add(plain()).await;
    let held = scene.take().await;
    scene.admin.call(PauseQueue { queue: QUEUE.into(), until: None }).await.unwrap();
    scene.broker.restart().await;

    scene.add(plain()).await;
    scene.bot.complete(held.token).await.unwrap();
    assert_eq!(scene.reason(lock()).await, Some(EmptyReason::Paused));
    scene.admin.call(ResumeQueue { queue: QUEUE.into() }).await.unwrap();
    assert_eq!(scene.ids(lock()).await, [2]);

    scene.admin.call(PauseQueue { queue: QUEUE.into(), until: Some(BRIEF.into()) }).await.unwrap();
    eventually("the pause ends", async || !scene.info().await.paused).await;
}

#[tokio::test]
async fn several_queues_are_served_by_priority_and_equals_take_turns() {
    let scene = Scene::new().await;
    let queues = [("low", "low"), ("a", "normal"), ("b", "normal"), ("high", "high")];
    for (queue, priority) in queues {
        scene.broker.create_queue(queue, json!({"priority": priority})).await;
        scene.bot.add_many(queue, vec![plain(); 2]).await.unwrap();
    }
    let any = Lock::any(queues.map(|(queue, _)| queue));
    let (mut order, mut tokens) = (Vec::new(), Vec::new());
    for _ in 0..8 {
        let locked = scene.bot.lock(any.clone()).await.unwrap();
        tokens.push(locked.items[0].token);
        order.push(locked.queue);
    }
    assert_eq!(order, ["high", "high", "a", "b", "a", "b", "low", "low"]);
    assert_eq!(scene.reason(any).await, Some(EmptyReason::Empty));
    assert!(scene.bot.complete_many(tokens).await.unwrap().iter().all(Result::is_ok));
}
