//! The client without async.

use std::thread::sleep;
use std::time::Duration;

use botq_client::blocking::{Client, Stop};
use botq_client::{Lock, NewItem, Span, State, Summary, Time};
use serde_json::json;

use crate::scene::{QUEUE, Scene};

/// Runs `work` on a thread that knows of no runtime.
pub async fn on_a_thread(scene: &Scene, work: impl FnOnce(Client) + Send + 'static) {
    let config = scene.config();
    let thread = std::thread::spawn(|| work(Client::connect(config).unwrap()));
    botq_tests::eventually("the thread ends", async || thread.is_finished()).await;
    thread.join().unwrap();
}

#[tokio::test]
async fn threads_share_one_client() {
    let scene = Scene::new().await;
    on_a_thread(&scene, |client| {
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    client.add(QUEUE, NewItem::new("1")).unwrap();
                    let item = client.lock(Lock::new(QUEUE)).unwrap().items.remove(0);
                    assert_eq!(client.complete(item.token).unwrap().state, State::Completed);
                });
            }
        });
        client.close();
    })
    .await;
    assert_eq!(scene.counts().await.completed, 8);
}

#[tokio::test]
async fn leases_are_renewed_while_a_handler_blocks_and_panics_are_failures() {
    let scene = Scene::with(json!({"attempts": 1})).await;
    scene.add(["slow", "panic"]).await;
    on_a_thread(&scene, |client| {
        let stop = Stop::default();
        let worker = client.worker(QUEUE).concurrency(2).lease(Span::seconds(3)).shutdown(&stop);
        let summary = worker.run(move |item| {
            assert!(item.data == "slow", "not slow enough");
            stop.raise();
            while Time::now() < item.lease_ends + Span::millis(200) {
                sleep(Duration::from_millis(20));
            }
            item.checkpoint("awake")?;
            Ok(())
        });
        assert_eq!(summary, Ok(Summary { completed: 1, failed: 1, ..Summary::default() }));
    })
    .await;
    assert!(scene.item(2).await.last_failure.unwrap().reason.contains("not slow enough"));
}
