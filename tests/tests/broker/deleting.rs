//! Deleting queues.

use std::cell::Cell;

use botq_client::admin::{DeleteQueue, GetStatus, ListItems};
use botq_client::*;
use futures_util::future::join_all;
use serde_json::json;

use crate::scene::*;

fn delete(force: bool) -> DeleteQueue {
    DeleteQueue { queue: QUEUE.into(), force, dry_run: false }
}

#[tokio::test]
async fn a_deleted_queue_stays_deleted_and_its_name_starts_afresh() {
    let mut scene = Scene::new().await;
    scene.add(plain().key("k")).await;
    let old = scene.take().await.token;
    refused(scene.admin.call(delete(false)).await, Code::WrongState, "--force");
    scene.admin.call(DeleteQueue { dry_run: true, ..delete(true) }).await.unwrap();
    let (waiter, ()) = tokio::join!(scene.bot.lock(lock().wait(LONG)), async {
        scene.until_waiting(1).await;
        scene.admin.call(delete(true)).await.unwrap();
    });
    refused(waiter, Code::UnknownQueue, "deleted");
    scene.broker.restart().await;

    refused(scene.bot.add(QUEUE, plain()).await, Code::UnknownQueue, QUEUE);
    assert_eq!(scene.broker.create_queue(QUEUE, json!({})).await.counts.total(), 0);
    assert_eq!(scene.bot.add(QUEUE, plain().key("k")).await, Ok(Added::Added(1)));
    let new = scene.take().await.token;
    refused(scene.bot.complete(old).await, Code::LockLost, "queue");
    scene.bot.complete(new).await.unwrap();
    scene.broker.restart().await;
    assert_eq!(scene.admin.call(delete(false)).await.unwrap().counts.completed, 1);
}

#[tokio::test]
async fn deleting_a_queue_that_is_being_listed_is_no_storage_fault() {
    let scene = Scene::new().await;
    scene.fill(plain(), 300).await;
    // Each update leaves a row, so removing the queue takes several commits.
    let tokens = scene.bot.lock(lock().max(300)).await.unwrap().items;
    let update = || Action::Update(Update { data: Some("1".into()), ..Update::default() }.into());
    let updates = (0..9000).map(|_| (tokens[299].token, update())).collect();
    scene.bot.settle(Settle { items: updates, next: None }).await.unwrap();

    let lists = Cell::new(0);
    let list = async |_| {
        let admin = scene.broker.admin().await;
        let list = ListItems { queue: QUEUE.into(), limit: Some(300), ..ListItems::default() };
        while let Ok(page) = admin.call(list.clone()).await {
            assert_eq!(page.items.len(), 300);
            lists.set(lists.get() + 1);
        }
        refused(admin.call(list).await, Code::UnknownQueue, QUEUE);
    };
    tokio::join!(join_all((0..16).map(list)), async {
        botq_tests::eventually("the lists run", async || lists.get() > 16).await;
        scene.admin.call(delete(true)).await.unwrap();
    });
    assert_eq!(scene.admin.call(GetStatus {}).await.unwrap().fault, None);
}
