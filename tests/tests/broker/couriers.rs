//! Follow-ups between the queues of the real broker, and the locks that wait for them.

use botq_client::admin::{Delivery, GetItem, ReadItemFile};
use botq_client::*;
use botq_tests::{PATIENCE, eventually};
use serde_json::json;

use crate::scene::*;

async fn conclude(
    bot: &Client,
    token: Token,
    queue: &str,
    data: &[&'static str],
) -> Result<Receipt, Refusal> {
    let follow_up = |&data| FollowUp { queue: Some(queue.into()), item: NewItem::new(data) };
    let files = vec![File { name: "shot.png".into(), data: "picture".into() }];
    let attachments = Attachments { files, ..Attachments::default() };
    let action = End::Complete(Completion::default())
        .with(data.iter().map(follow_up).collect(), attachments);
    bot.settle(Settle { items: vec![(token, action)], next: None }).await.unwrap().items.remove(0)
}

#[tokio::test]
async fn follow_ups_reach_a_waiting_bot_or_stay_with_their_parent() {
    let scene = Scene::new().await;
    scene.broker.create_queue("next", json!({"schema": {"type": "object"}})).await;
    scene.add(plain()).await;
    let token = scene.take().await.token;
    let refusal = conclude(&scene.bot, token, "nxet", &["{}"]).await.unwrap_err();
    assert_eq!(refusal.code, Code::UnknownQueue);

    let waiting = scene.bot.lock(Lock::new("next").wait(PATIENCE));
    let (locked, receipt) =
        tokio::join!(waiting, conclude(&scene.bot, token, "next", &["{}", "7"]));
    assert_eq!((locked.unwrap().items.len(), receipt.unwrap().state), (1, State::Completed));
    eventually("all are delivered", async || scene.info().await.follow_ups_waiting == 0).await;
    let children = scene.item(1).await.children;
    let fates = Vec::from_iter(children.iter().map(|child| (child.delivery, child.id)));
    assert_eq!(fates, [(Delivery::Added, Some(1)), (Delivery::Refused, None)]);
    assert_eq!(children[1].data.as_ref().unwrap().get(), "7");
    let child = scene.admin.call(GetItem { queue: "next".into(), id: 1 }).await.unwrap();
    assert_eq!(child.parent.unwrap().queue.as_deref(), Some(QUEUE));
    let file = scene.admin.call(ReadItemFile { queue: QUEUE.into(), id: 1, file: 1 }).await;
    assert_eq!(file.unwrap().data_base64, json::base64(b"picture"));
}

#[tokio::test]
async fn a_kill_just_after_the_outcome_neither_loses_nor_repeats_a_follow_up() {
    let mut scene = Scene::new().await;
    scene.broker.create_queue("next", json!({})).await;
    for _ in 0..5 {
        scene.add(plain()).await;
        let token = scene.take().await.token;
        conclude(&scene.bot, token, "next", &["{}"; 1000]).await.unwrap();
        scene.broker.kill();
        scene.broker.restart().await;
    }
    eventually("all are delivered", async || scene.info().await.follow_ups_waiting == 0).await;
    assert_eq!(scene.broker.queue("next").await.counts.pending, 5000);
}

#[tokio::test]
async fn a_waiting_lock_wakes_when_a_limit_or_group_is_freed() {
    for (settings, item) in [(json!({"max_locked": 1}), plain()), (json!({}), plain().group("a"))] {
        let scene = Scene::with(settings).await;
        scene.fill(item, 2).await;
        let first = scene.take().await;
        let free = async {
            scene.until_waiting(1).await;
            scene.bot.complete(first.token).await.unwrap();
        };
        let waiting = tokio::time::timeout(PATIENCE, scene.ids(lock().wait(LONG)));
        assert_eq!(tokio::join!(waiting, free).0.unwrap(), [2]);
    }
}
