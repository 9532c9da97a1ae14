//! At a limit a call is served; past it, the refusal names the limit and nothing changes.

use botq_client::admin::UpdateQueue;
use botq_client::limits::*;
use botq_client::*;

use crate::scene::*;

#[tokio::test]
async fn items_are_taken_up_to_each_limit_and_no_further() {
    let scene = Scene::new().await;
    type Make = fn(usize) -> NewItem;
    let cases: [(usize, Make); 5] = [
        (8 * MIB, |size| NewItem::new(vec![b'x'; size])),
        (1024, |size| plain().key("k".repeat(size))),
        (256, |size| plain().tag("t".repeat(size))),
        (64, |count| NewItem { tags: vec!["t".into(); count], ..plain() }),
        (16 * 1024, |size| NewItem { status: Some("s".repeat(size)), ..plain() }),
    ];
    for (limit, item) in cases {
        scene.add(item(limit)).await;
        let past = scene.bot.add(QUEUE, item(limit + 1)).await;
        refused(past, Code::LimitExceeded, &limit.to_string());
    }
    refused(scene.bot.add_many(QUEUE, vec![plain(); 10_001]).await, Code::LimitExceeded, "10000");
    assert_eq!(scene.counts().await.total(), 5);
}

#[tokio::test]
async fn a_lease_wait_or_reason_above_its_limit_is_refused_and_never_changed() {
    let scene = Scene::new().await;
    scene.add(plain()).await;
    let too_long = Span(LEASE.0 + 1);
    let cases = [
        (lock().lease(too_long), "7d"),
        (lock().lease(Span(u64::MAX)), "7d"),
        (lock().wait(Span(WAIT.0 + 1)), "10m"),
        (lock().max(10_001), "10000"),
    ];
    for (lock, limit) in cases {
        refused(scene.bot.lock(lock).await, Code::LimitExceeded, limit);
    }
    let settings = Settings { lease: too_long, ..Settings::default() }.to_patch();
    let update = scene.admin.call(UpdateQueue { queue: QUEUE.into(), settings }).await;
    refused(update, Code::LimitExceeded, "7d");

    let item = scene.take_for(LEASE).await;
    refused(scene.bot.extend(item.token, Some(too_long)).await, Code::LimitExceeded, "7d");
    refused(scene.bot.defer(item.token, Span(u64::MAX)).await, Code::LimitExceeded, "9999");
    let wordy = Failure { reason: "r".repeat(TEXT_BYTES + 1), ..Failure::default() };
    refused(scene.bot.fail(item.token, wordy).await, Code::LimitExceeded, "16384");
    let shown = scene.item(1).await;
    assert_eq!((shown.attempt, shown.lease_ends), (1, Some(shown.started.unwrap() + LEASE)));
}

#[tokio::test]
async fn a_lock_returns_fewer_items_to_fit_a_reply() {
    let scene = Scene::new().await;
    scene.fill(NewItem::new(vec![b'x'; DATA_BYTES]), 5).await;
    let first = scene.ids(lock().max(5)).await;
    assert!((1..4).contains(&first.len()), "{first:?}");
    assert_eq!(scene.counts().await.locked, first.len() as u64);
    assert_eq!(scene.take().await.id, first.len() as u64 + 1);
}
