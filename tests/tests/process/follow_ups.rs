//! Children and successors.

use std::cell::Cell;
use std::time::Duration;

use botq_client::admin::{Delivery, GetItem, Relation};
use botq_client::*;
use botq_tests::{count, eventually, seeded};
use rand::Rng;
use serde_json::json;

use crate::scene::*;
use crate::{assert_shows, bad};

async fn until_delivered(scene: &Scene) {
    eventually("all have arrived", async || scene.info().await.follow_ups_waiting == 0).await;
}

#[tokio::test]
async fn follow_ups_arrive_exactly_once_across_kills() {
    const CHILDREN: u64 = 3;
    let mut scene = Scene::new().await;
    scene.broker.create_queue("next", json!({"unique": "never"})).await;
    let (bot, is_over) = (scene.bot.clone(), Cell::new(false));
    let work = async || {
        while !is_over.get() {
            bot.add_many(QUEUE, vec![plain(); 4]).await.unwrap();
            let items = bot.lock(lock().max(4)).await.unwrap().items;
            let with_children = |item: &LockedItem| {
                let children =
                    (0..CHILDREN).map(|n| NewItem::new((item.id * CHILDREN + n).to_string()));
                let outcome =
                    children.fold(Outcome::from(()), |all, child| all.follow_up("next", child));
                (item.token, Action::from(outcome))
            };
            let settled =
                bot.settle(Settle { items: items.iter().map(with_children).collect(), next: None });
            assert!(settled.await.unwrap().items.iter().all(Result::is_ok));
        }
    };
    let kills = async {
        let mut random = seeded();
        for _ in 0..count("BOTQ_KILLS", 25) {
            // Some kills fall on the start, while what the last one left is being delivered.
            if random.random_bool(0.8) {
                let before = scene.counts().await.completed;
                eventually("work goes on", async || scene.counts().await.completed > before).await;
            }
            tokio::time::sleep(Duration::from_micros(random.random_range(0..20_000))).await;
            scene.broker.restart().await;
        }
        is_over.set(true);
    };
    tokio::join!(work(), work(), work(), kills);
    until_delivered(&scene).await;

    let (counts, mut arrived) = (scene.counts().await, Vec::new());
    assert!(counts.completed > 0 && counts.open() == 0, "{counts:?}");
    while let items @ [_, ..] = &bot.lock(Lock::new("next").max(10_000)).await.unwrap().items[..] {
        for child in items {
            let number: u64 = serde_json::from_slice(&child.data).unwrap();
            assert_eq!(child.context.as_ref().unwrap().parent, Some(number / CHILDREN));
            arrived.push(number);
        }
    }
    arrived.sort_unstable();
    assert!(arrived.into_iter().eq(CHILDREN..(counts.completed + 1) * CHILDREN));
    for id in 1..=counts.completed.min(300) {
        assert_eq!(scene.item(id).await.child_ids(Relation::FollowUp).count() as u64, CHILDREN);
    }
}

#[tokio::test]
async fn relatives_link_both_ways_and_a_refused_child_stays_with_its_parent() {
    let scene = Scene::new().await;
    scene.broker.create_queue("next", json!({"schema": {"type": "object"}})).await;
    scene.add(plain()).await;
    let parent = scene.take().await;
    let astray =
        scene.bot.conclude(parent.token, Outcome::from(()).follow_up("nxt", plain())).await;
    refused(astray, Code::UnknownQueue, "follow_ups[0]");
    let outcome = Outcome::from(bad()).follow_up(QUEUE, plain()).follow_up("next", plain());
    let outcome = outcome.follow_up("next", NewItem::new("7"));
    for _sending in 0..2 {
        assert_eq!(scene.end(&parent, outcome.clone()).await, State::Failed);
    }
    until_delivered(&scene).await;

    let children = scene.item(1).await.children;
    let fates = Vec::from_iter(children.iter().map(|child| child.delivery));
    assert_eq!(fates, [Delivery::Added, Delivery::Added, Delivery::Refused]);
    assert_eq!(children[2].data.as_ref().unwrap().get(), "7");
    assert_shows(&scene.ok("item show work 1").await, "next/1 follow_up added");
    assert_shows(&scene.ok("item show next 1").await, "parent work/1 (follow_up)");
    assert_eq!(scene.listed("--parent 1").await, [2]);
}

#[tokio::test]
async fn nothing_waits_for_a_child_however_it_ends() {
    let scene = Scene::new().await;
    scene.broker.create_queue("next", json!({})).await;
    scene.add(plain().group("g")).await;
    scene.add(plain().group("g")).await;
    let children = [plain(), plain().expires(BRIEF).defer(LONG), plain(), plain()];
    let outcome = children
        .into_iter()
        .fold(Outcome::from(()), |all, child| all.follow_up("next", child.group("g")));
    assert_eq!(scene.work(outcome).await, State::Completed);
    assert_eq!(scene.work(()).await, State::Completed);
    until_delivered(&scene).await;

    let take = async || scene.bot.lock(Lock::new("next").wait(LONG)).await.unwrap().items.remove(0);
    scene.end(&take().await, bad()).await;
    scene.ok("item cancel next 3").await;
    scene.ok("item delete next 3 --yes").await;
    assert_eq!(take().await.id, 4);
    assert!(scene.admin.call(GetItem { queue: "next".into(), id: 2 }).await.unwrap().expired);
    scene.ok("queue delete next --force --yes").await;
    assert_eq!(scene.item(1).await.children.len(), 4);
    assert_eq!(scene.ok("item delete work 1 --yes").await, "deleted 1 item: 1\n");
}

#[tokio::test]
async fn a_returned_item_gives_way_to_its_deferred_successor() {
    let scene = Scene::new().await;
    scene.add(NewItem::new("1").key("k")).await;
    assert_eq!(scene.work(Outcome::return_until(LONG, "too early")).await, State::Cancelled);
    assert_shows(&scene.ok("item show work 1").await, "state cancelled (returned)");
    let next = scene.item(2).await;
    assert_eq!((next.state, next.key.unwrap(), next.attempt), (State::Deferred, "k".into(), 0));
    assert_eq!(next.parent.map(|it| (it.relation, it.id)), Some((Relation::Successor, 1)));
}
