//! Each way in which an item becomes ready wakes a waiting bot.

use botq_client::admin::{PauseQueue, ResumeQueue};
use botq_client::*;
use botq_tests::PATIENCE;
use serde_json::json;

use crate::raw::{Raw, frame, numbered};
use crate::scene::*;

/// The item that `lock` gets because of `cause`, which runs once the lock waits.
async fn woken<T>(scene: &Scene, lock: &Lock, cause: impl Future<Output = Result<T>>) -> Token {
    let mut waiter = Raw::signed_in(&scene.broker, Time::now().0 as u128).await;
    waiter.send(&frame(numbered(1), &Request::Lock(lock.clone().wait(LONG)))).await;
    // Requests start in order, so the lock has reached the queue once a later one is answered.
    waiter.ask(numbered(2), &Request::Lock(lock.clone().id(0))).await;
    tokio::time::sleep(Span(2).into()).await;
    cause.await.unwrap();
    match waiter.receive().await {
        Some(Reply::Locked(locked)) => locked.items[0].token,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn every_route_to_ready_wakes_every_kind_of_lock() {
    let scene = Scene::with(json!({"attempts": 100, "backoff": "5ms", "unique": "never"})).await;
    scene.broker.create_queue("other", json!({})).await;
    let Scene { bot, admin, .. } = &scene;
    let item = plain().key("k").tag("t");
    for lock in [lock(), lock().tags("t"), lock().key("k"), Lock::any(["other", QUEUE])] {
        let token = woken(&scene, &lock, bot.add(QUEUE, item.clone())).await;
        let token = woken(&scene, &lock, bot.fail(token, failure(FailureKind::System))).await;
        let token = woken(&scene, &lock, bot.extend(token, Some(BRIEF))).await;
        let token = woken(&scene, &lock, bot.release(token)).await;
        let mut token = woken(&scene, &lock, bot.defer(token, BRIEF)).await;
        let pause = |until| admin.call(PauseQueue { queue: QUEUE.into(), until });
        for until in [None, Some(BRIEF.into())] {
            pause(None).await.unwrap();
            bot.release(token).await.unwrap();
            let resume = async {
                match until {
                    None => admin.call(ResumeQueue { queue: QUEUE.into() }).await,
                    until => pause(until).await,
                }
            };
            token = woken(&scene, &lock, resume).await;
        }
        bot.complete(token).await.unwrap();
        let token = woken(&scene, &lock, bot.add(QUEUE, item.clone().defer(BRIEF))).await;
        bot.complete(token).await.unwrap();
    }
    assert_eq!(scene.counts().await.completed, 8);
}

#[tokio::test]
async fn waiters_are_served_in_order_past_one_that_does_not_match() {
    let scene = Scene::new().await;
    let mut waiters = Vec::new();
    for (lock, count) in [lock().tags("never"), lock(), lock()].into_iter().zip(1..) {
        let bot = scene.broker.client().await;
        waiters.push(tokio::spawn(async move { bot.lock(lock.wait(PATIENCE)).await }));
        scene.until_waiting(count).await;
    }
    scene.fill(plain(), 2).await;
    for (waiter, id) in waiters.drain(1..).zip(1..) {
        assert_eq!(waiter.await.unwrap().unwrap().items[0].id, id);
    }
    assert_eq!(scene.info().await.waiting_locks, 1);
}
