//! The examples, each given a client in place of its `main`.
#![expect(dead_code, reason = "each example's `main`")]

#[path = "../../../client/examples/blocking.rs"]
mod blocking;
#[path = "../../../client/examples/by_hand.rs"]
mod by_hand;
#[path = "../../../client/examples/produce.rs"]
mod produce;
#[path = "../../../client/examples/worker.rs"]
mod worker;

use crate::blocking::on_a_thread;
use crate::scene::{Scene, soon};

async fn produced() -> Scene {
    let scene = Scene::new().await;
    produce::run(scene.client.clone()).await.unwrap();
    scene
}

#[tokio::test]
async fn producing_twice_adds_once() {
    let scene = produced().await;
    produce::run(scene.client.clone()).await.unwrap();
    assert_eq!(scene.counts().await.total(), 20);
}

#[tokio::test]
async fn the_worker_bills_all_but_the_bad_invoice() {
    let scene = produced().await;
    soon(worker::run(scene.client.clone())).await.unwrap();
    let counts = scene.counts().await;
    assert_eq!((counts.completed, counts.failed), (19, 1));
}

#[tokio::test]
async fn the_blocking_worker_completes_all() {
    let scene = produced().await;
    on_a_thread(&scene, |client| blocking::run(&client).unwrap()).await;
    assert_eq!(scene.counts().await.completed, 20);
}

#[tokio::test]
async fn settling_by_hand_completes_all() {
    let scene = produced().await;
    soon(by_hand::run(scene.client.clone())).await.unwrap();
    assert_eq!(scene.counts().await.completed, 20);
}
