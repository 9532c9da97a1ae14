//! Very many items. `BOTQ_FULL_SIZE=1` runs these with millions.

use botq_client::admin::UpdateQueue;
use botq_client::*;
use serde_json::json;

use crate::scene::*;

#[tokio::test]
async fn items_that_fall_due_at_one_instant_all_come_once_despite_a_kill() {
    let count = size(50_000, 1_000_000);
    let mut scene = Scene::new().await;
    scene.broker.create_queue("other", json!({})).await;
    // Adding must be over by then, so the instant is set by how long a trial add takes.
    let started = Time::now();
    scene.bot.add_many("other", vec![plain(); 10_000]).await.unwrap();
    let adding = Time::now().since(started).0 * count as u64 / 10_000;
    let due = Time::now() + Span(adding * 3 / 2);
    scene.fill(plain().defer(due), count).await;

    let mut ids = Vec::new();
    for half in 0..2 {
        let bystander = scene.broker.client().await;
        let mut served = 0;
        let other_work = async {
            loop {
                let item = bystander.lock(Lock::new("other")).await.unwrap().items.remove(0);
                bystander.release(item.token).await.unwrap();
                served += 1;
            }
        };
        tokio::select! {
            more = scene.drain(count / 2) => ids.extend(more),
            () = other_work => {}
        }
        assert!(served > 0, "the other queue was starved");
        if half == 0 {
            scene.broker.restart().await;
        }
    }
    assert!(ids.into_iter().eq(1..=count as u64));
    assert_eq!(scene.counts().await.completed, count as u64);
}

#[tokio::test]
async fn a_setting_written_once_survives_many_later_writes() {
    let mut scene = Scene::new().await;
    let settings = Settings { attempts: 17, description: "once".into(), ..Settings::default() };
    let update = UpdateQueue { queue: QUEUE.into(), settings: settings.to_patch() };
    scene.admin.call(update).await.unwrap();
    // Enough bytes, too, that the store retires the journal that holds the setting.
    scene.fill(NewItem::new(vec![b'x'; MIB]), 80).await;
    let count = size(20_000, 5_000_000);
    scene.fill(plain(), count).await;
    scene.broker.restart().await;

    let info = scene.info().await;
    assert_eq!((info.settings, info.counts.pending), (settings, 80 + count as u64));
}
