//! Giving up on a lock leaves no wait behind, and no item locked.

use std::pin::pin;

use botq_client::*;
use botq_tests::eventually;
use futures_util::FutureExt;

use crate::scene::{LONG_WAIT, QUEUE, Scene, soon};

fn waiting() -> Lock {
    Lock::new(QUEUE).wait(LONG_WAIT)
}

async fn assert_released(scene: &Scene) {
    eventually("the item is pending", async || scene.counts().await.pending == 1).await;
    assert_eq!(scene.lock().await.attempt, 1);
}

#[tokio::test]
async fn a_dropped_lock_stops_waiting() {
    let scene = Scene::new().await;
    tokio::select! {
        locked = scene.client.lock(waiting()) => panic!("{locked:?}"),
        () = scene.until_waiting(1) => {}
    }
    scene.until_waiting(0).await;
}

#[tokio::test]
async fn a_wait_can_be_stopped_for_its_answer() {
    let scene = Scene::new().await;
    let locked = soon(scene.client.lock_until(waiting(), scene.until_waiting(1))).await;
    assert_eq!(locked.unwrap().reason, Some(EmptyReason::Empty));
    let at_once = soon(scene.client.lock_until(waiting(), async {})).await;
    assert_eq!(at_once.unwrap().reason, Some(EmptyReason::Empty));
}

#[tokio::test]
async fn a_wait_can_be_stopped_during_an_outage() {
    let mut scene = Scene::new().await;
    let client = scene.client.clone();
    let outage = async {
        scene.until_waiting(1).await;
        scene.broker.kill();
    };
    assert_eq!(soon(client.lock_until(waiting(), outage)).await.unwrap().items, []);
    soon(client.close()).await;
}

#[tokio::test]
async fn items_that_arrive_after_the_caller_left_are_released() {
    let scene = Scene::new().await;
    let (proxy, client) = scene.proxied(scene.config()).await;
    scene.add([1]).await;
    proxy.mute();
    tokio::select! {
        locked = client.lock(Lock::new(QUEUE)) => panic!("{locked:?}"),
        _ = proxy.swallowed() => {}
    }
    assert_eq!(scene.counts().await.locked, 1);
    proxy.cut();
    assert_released(&scene).await;
}

#[tokio::test]
async fn items_that_arrived_but_were_never_taken_are_released() {
    let scene = Scene::new().await;
    scene.add([1]).await;
    {
        let mut lock = pin!(scene.client.lock(Lock::new(QUEUE)));
        assert!(lock.as_mut().now_or_never().is_none());
        eventually("it is locked", async || scene.counts().await.locked == 1).await;
        // A later call's round trip, so that the lock's reply has been read.
        scene.client.lock(Lock::new(QUEUE)).await.unwrap();
    }
    assert_released(&scene).await;
}

#[tokio::test]
async fn a_call_dropped_before_it_is_sent_is_withdrawn() {
    let scene = Scene::new().await;
    assert!(scene.client.add(QUEUE, NewItem::new("withdrawn")).now_or_never().is_none());
    assert_eq!(scene.client.add(QUEUE, NewItem::new("kept")).await, Ok(Added::Added(1)));
}
