//! Clients that send much and read nothing cost bounded memory, and others are still served.

use std::time::Duration;

use botq_client::admin::Counts;
use botq_client::*;
use botq_tests::eventually;
use futures_util::future::join_all;
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;

use crate::raw::{Raw, frame, numbered};
use crate::scene::*;

/// Sends until the broker has taken nothing for a while. True if it took everything.
async fn push(raw: &mut Raw, bytes: &[u8]) -> bool {
    for chunk in bytes.chunks(64 * 1024) {
        if timeout(Duration::from_secs(1), raw.socket.write_all(chunk)).await.is_err() {
            return false;
        }
    }
    true
}

/// The counts, once they have stopped moving.
async fn settled(scene: &Scene) -> Counts {
    eventually("the counts stand still", async || {
        let before = scene.counts().await;
        tokio::time::sleep(Duration::from_millis(300)).await;
        before.locked > 0 && scene.counts().await == before
    })
    .await;
    scene.counts().await
}

async fn others_are_served(scene: &Scene) {
    scene.add(plain().priority(Priority::Highest)).await;
    scene.bot.complete(scene.take().await.token).await.unwrap();
}

#[track_caller]
fn assert_grew_below(scene: &Scene, before: usize, most_mib: usize) {
    let grown = scene.memory("RssAnon").saturating_sub(before) / MIB;
    assert!(grown < most_mib, "the broker grew by {grown} MiB");
}

#[tokio::test]
async fn pipelining_without_reading_is_held_back() {
    let scene = Scene::new().await;
    let before = scene.memory("RssAnon");
    // Its refusal repeats the name, so the replies are larger than the requests.
    let requests = frame(numbered(1), &Request::Lock(Lock::new("x".repeat(128)))).repeat(1000);
    let mut raw = Raw::signed_in(&scene.broker, 1).await;
    let mut sent = 0;
    while push(&mut raw, &requests).await {
        sent += requests.len();
        assert!(sent < 200 * MIB, "the broker reads without end");
    }
    others_are_served(&scene).await;
    assert_grew_below(&scene, before, 64);
}

#[tokio::test]
async fn many_half_sent_large_frames_share_one_budget() {
    let scene = Scene::new().await;
    let before = scene.memory("RssAnon");
    let items = vec![NewItem::new(vec![b'x'; 7 * MIB]); 4];
    let whole =
        frame(numbered(1), &Request::Add(Add { queue: QUEUE.into(), items, ..Add::default() }));
    let stalled = join_all((0..100).map(async |client| {
        let mut raw = Raw::signed_in(&scene.broker, client).await;
        push(&mut raw, &whole[..20 * MIB]).await;
        raw
    }));
    let stalled = stalled.await;
    others_are_served(&scene).await;
    assert_grew_below(&scene, before, 512);

    drop(stalled);
    scene.add(NewItem::new(vec![b'x'; 8 * MIB])).await;
    assert_eq!(scene.counts().await.total(), 2);
}

#[tokio::test]
async fn thousands_of_unread_locks_take_only_what_fits() {
    let scene = Scene::new().await;
    scene.fill(NewItem::new(vec![b'x'; MIB]), 120).await;
    let mut raw = Raw::signed_in(&scene.broker, 1).await;
    let before = scene.memory("RssAnon");
    let locks = (1..=3000).flat_map(|number| frame(numbered(number), &Request::Lock(lock())));
    push(&mut raw, &locks.collect::<Vec<_>>()).await;

    let counts = settled(&scene).await;
    assert!(counts.locked < 100, "{counts:?}");
    others_are_served(&scene).await;
    assert_grew_below(&scene, before, 256);
}

#[tokio::test]
async fn the_lease_of_a_bot_that_stops_reading_still_ends() {
    let scene = Scene::new().await;
    scene.fill(NewItem::new(vec![b'x'; 8 * MIB]), 2).await;
    let mut deaf = Raw::signed_in(&scene.broker, 1).await;
    deaf.send(&frame(numbered(1), &Request::Lock(lock().max(2).lease(BRIEF)))).await;
    eventually("it has locked", async || scene.info().await.bots.len() == 1).await;

    let item = scene.take().await;
    assert_eq!((item.id, item.attempt, item.data.len()), (1, 2, 8 * MIB));
    scene.bot.complete(item.token).await.unwrap();
}

#[tokio::test]
async fn many_bots_that_each_leave_a_large_item_unread_share_one_budget() {
    let scene = Scene::with(serde_json::json!({"attempts": 1000})).await;
    scene.add(NewItem::new(vec![b'x'; 8 * MIB])).await;
    let before = scene.memory("RssAnon");
    let mut deaf = Vec::new();
    for client in 0..200 {
        let mut raw = Raw::signed_in(&scene.broker, client).await;
        let lock = lock().id(1).wait(LONG).lease(Span(1));
        raw.send(&frame(numbered(1), &Request::Lock(lock))).await;
        deaf.push(raw);
    }
    scene.until_waiting(0).await;
    let attempts = scene.item(1).await.attempt;
    assert!(attempts < 150, "it was handed out {attempts} times");
    others_are_served(&scene).await;
    assert_grew_below(&scene, before, 1024);

    drop(deaf);
    assert_eq!(scene.take().await.data.len(), 8 * MIB);
}
