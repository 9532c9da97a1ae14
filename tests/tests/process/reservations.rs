//! Reserve, then start.

use botq_client::*;
use botq_tests::eventually;
use serde_json::json;

use crate::scene::*;

#[tokio::test]
async fn a_reservation_costs_nothing_until_it_is_started() {
    let scene = Scene::with(json!({"attempts": 1, "repeatable": false})).await;
    scene.add(plain()).await;
    scene.bot.lock(lock().reserve().lease(BRIEF)).await.unwrap();
    scene.until_state(1, State::Pending).await;
    let lapsed = scene.item(1).await;
    assert_eq!((lapsed.attempt, lapsed.worked_seconds), (0, 0.0));

    let token = scene.bot.lock(lock().reserve()).await.unwrap().items[0].token;
    refused(scene.bot.complete(token).await, Code::WrongState, "reserved, which allows start");
    scene.bot.start(token).await.unwrap();
    assert_eq!(scene.bot.complete(token).await.unwrap().state, State::Completed);
    assert_eq!(scene.item(1).await.attempt, 1);
}

#[tokio::test]
async fn an_item_that_kills_every_worker_fails_and_those_fetched_ahead_lose_no_attempt() {
    let scene = Scene::with(json!({"attempts": 3})).await;
    scene.add(NewItem::new("poison").priority(Priority::High)).await;
    scene.fill(plain(), 5).await;
    let script = r#"if [ "$(cat)" = poison ]; then kill -9 $PPID; fi"#;
    let work =
        ["work", QUEUE, "--drain", "--prefetch", "5", "--lease", "3s", "--", "sh", "-c", script];
    for _ in 0..3 {
        assert_eq!(scene.broker.run(work).await.status.code(), None);
        eventually("the leases end", async || scene.counts().await.locked == 0).await;
    }
    assert_eq!((scene.standing(1).await, scene.item(1).await.attempt), ("failed system".into(), 3));
    for id in 2..=6 {
        assert!(scene.history(id).await.contains(&"reservation:lapsed".into()));
        assert_eq!(scene.item(id).await.attempt, 0);
    }
    scene.broker.run(work).await.succeeded();
    assert_eq!(scene.counts().await.completed, 5);
}

#[tokio::test]
async fn a_worker_that_stops_gives_back_what_it_had_fetched_ahead() {
    let scene = Scene::new().await;
    scene.fill(plain(), 9).await;
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let stop = std::cell::Cell::new(Some(stop));
    let worker = scene.bot.worker(QUEUE).prefetch(3).shutdown(async { _ = stopped.await });
    let summary = worker.run(async |_| {
        assert_eq!((scene.counts().await.locked, scene.item(2).await.reserved), (4, true));
        drop(stop.take());
        eventually("the others are back", async || scene.counts().await.locked == 1).await;
        Ok(())
    });
    assert_eq!(summary.await, Ok(Summary { completed: 1, released: 3, ..Summary::default() }));
}
