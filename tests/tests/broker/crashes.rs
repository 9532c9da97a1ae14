//! Locks and due times across `kill -9`.

use botq_client::*;
use botq_tests::eventually;

use crate::scene::*;

#[tokio::test]
async fn twenty_thousand_locked_items_return_when_their_leases_end() {
    let mut scene = Scene::new().await;
    scene.fill(plain(), 20_001).await;
    let kept = scene.take().await;
    let doomed = scene.broker.client().await;
    let many = || doomed.lock(lock().max(10_000).lease(Span::seconds(2)));
    let (one, other) = tokio::join!(many(), many());
    let items = [one, other].map(|locked| locked.unwrap().items).concat();
    drop(doomed);
    scene.broker.restart().await;

    eventually("all return", async || scene.counts().await.pending == 20_000).await;
    refused(scene.bot.complete(items[0].token).await, Code::LockLost, "expired");
    scene.bot.complete(kept.token).await.unwrap();
    let mut ids = scene.drain(20_000).await;
    ids.sort_unstable();
    assert_eq!(ids, Vec::from_iter(2..=20_001));
}

#[tokio::test]
async fn downtime_does_not_move_a_due_time() {
    let mut scene = Scene::with(serde_json::json!({"backoff": "30m"})).await;
    scene.add(plain()).await;
    let retry = scene.bot.fail(scene.take().await.token, failure(FailureKind::System)).await;
    scene.add(plain().defer(LONG)).await;
    let due = scene.item(2).await.deferred_until;
    let while_down = Time::now() + Span::millis(300);
    scene.add(plain().defer(while_down)).await;
    scene.broker.kill();
    eventually("the time passes", async || Time::now() > while_down).await;
    scene.broker.restart().await;

    assert_eq!(scene.item(1).await.deferred_until, retry.unwrap().until);
    assert_eq!(scene.ids(lock().max(3)).await, [3]);
    assert_eq!(scene.bot.lock(lock()).await.unwrap().next_due, due);
}
