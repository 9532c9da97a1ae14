//! What an add stores, and what it does with bad items.

use botq_client::*;

use crate::scene::*;

#[tokio::test]
async fn an_item_comes_back_byte_for_byte_with_all_its_fields() {
    let mut scene = Scene::new().await;
    let data: Vec<u8> = (0..=255).collect();
    let item = NewItem::new(data).key("K-1").tag("Urgent").header("b", "2").header("a", "1");
    let item = NewItem { status: Some("fresh".into()), ..item.priority(Priority::Low) };
    assert_eq!(scene.add(item.clone()).await, 1);
    assert_eq!(scene.add(NewItem::default().priority(Priority::Lowest)).await, 2);
    scene.broker.restart().await;

    let LockedItem { data, key, tags, headers, priority, status, attempt, last_failure, .. } =
        scene.take().await;
    assert_eq!(
        NewItem {
            data,
            key,
            tags,
            headers,
            priority,
            status,
            defer: None,
            label: None,
            flow: None
        },
        item
    );
    assert_eq!((attempt, last_failure), (1, None));
    assert_eq!(scene.take().await.data, "");
}

#[tokio::test]
async fn one_bad_item_stops_the_call_unless_it_is_partial() {
    let scene = Scene::new().await;
    let keyed = |key: &str, data: &'static str| NewItem::new(data).key(key);
    scene.add(keyed("a", "1")).await;
    let items = vec![
        keyed("b", "1"),
        keyed("a", "1"),
        keyed("a", "2"),
        keyed("b", "1"),
        keyed("b", "2"),
        plain().tag(""),
        plain(),
    ];
    refused(scene.bot.add_many(QUEUE, items.clone()).await, Code::Conflict, "items[2]");
    assert_eq!(scene.counts().await.total(), 1);

    let added = scene.bot.add_partial(QUEUE, items).await.unwrap();
    let (same, other) = (Added::Duplicate, Added::Conflict);
    assert_eq!(added[..5], [Added::Added(2), same(1), other(1), same(2), other(2)]);
    assert!(matches!(&added[5], Added::Refused(why) if why.code == Code::Invalid));
    assert_eq!(added[6], Added::Added(3));
}

#[tokio::test]
async fn a_queue_is_made_once_and_a_misspelt_name_gets_a_suggestion() {
    let scene = Scene::new().await;
    let first = scene.info().await;
    let again = scene.broker.create_queue(QUEUE, serde_json::json!({})).await;
    assert_eq!((again.created, again.changed), (first.created, first.changed));
    assert_eq!(again.created_by, "admin");

    let settings = Settings { attempts: 9, ..Settings::default() }.to_patch();
    let other = scene.admin.call(admin::CreateQueue { queue: QUEUE.into(), settings }).await;
    refused(other, Code::Conflict, "attempts");
    refused(scene.bot.add("wrok", plain()).await, Code::UnknownQueue, "\"work\"");
    refused(scene.bot.lock(Lock::any([QUEUE, "wrok"])).await, Code::UnknownQueue, "\"work\"");
}
