//! A key is free exactly when `unique` says so, by whichever route its item went.

use botq_client::*;
use serde_json::json;

use crate::scene::*;

const STATES: [&str; 7] =
    ["pending", "deferred", "locked", "review", "completed", "failed", "exhausted"];

/// Leaves one item in each of [`STATES`], with that as its key.
async fn scatter(scene: &Scene) {
    for key in STATES {
        scene.add(plain().key(key)).await;
    }
    let token = async |key: &str, lease| {
        scene.bot.lock(lock().key(key).lease(lease)).await.unwrap().items[0].token
    };
    scene.bot.defer(token("deferred", LONG).await, LONG).await.unwrap();
    token("locked", LONG).await;
    scene.until_state(token("review", BRIEF).await.item, State::Review).await;
    scene.bot.complete(token("completed", LONG).await).await.unwrap();
    scene.bot.fail(token("failed", LONG).await, failure(FailureKind::Business)).await.unwrap();
    scene.bot.fail(token("exhausted", LONG).await, failure(FailureKind::System)).await.unwrap();
}

#[tokio::test]
async fn each_mode_frees_the_keys_that_it_names_also_after_a_crash() {
    let modes: [(&str, &[&str]); 4] = [
        ("unless_failed", &["failed", "exhausted"]),
        ("while_open", &["completed", "failed", "exhausted"]),
        ("always", &[]),
        ("never", &STATES),
    ];
    for ((unique, free), crash) in modes.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let settings = json!({"unique": unique, "attempts": 1, "on_expiry": "review"});
        let mut scene = Scene::with(settings).await;
        scatter(&scene).await;
        if crash {
            scene.broker.restart().await;
        }
        for (key, id) in STATES.into_iter().zip(1..) {
            let added = scene.bot.add(QUEUE, plain().key(key)).await.unwrap();
            match free.contains(&key) {
                true => assert!(matches!(added, Added::Added(8..)), "{unique}, {key}: {added:?}"),
                false => assert_eq!(added, Added::Duplicate(id), "{unique}, {key}"),
            }
        }
    }
}

#[tokio::test]
async fn keys_of_long_finished_items_stay_taken_after_a_crash() {
    let mut scene = Scene::new().await;
    let items: Vec<_> = (0..1000).map(|number| plain().key(number.to_string())).collect();
    scene.bot.add_many(QUEUE, items.clone()).await.unwrap();
    scene.drain(1000).await;
    scene.broker.restart().await;

    let added = scene.bot.add_many(QUEUE, items).await.unwrap();
    assert_eq!(added, Vec::from_iter((1..=1000).map(Added::Duplicate)));
    refused(scene.bot.add(QUEUE, NewItem::new("other").key("7")).await, Code::Conflict, "item 8");
}
