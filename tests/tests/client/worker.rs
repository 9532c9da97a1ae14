//! What a worker does with items while it runs.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use botq_client::*;
use botq_tests::{eventually, eventually_some};
use serde_json::json;
use tokio::sync::{Barrier, Notify};

use crate::scene::{QUEUE, Scene, drainer, soon};

#[tokio::test]
async fn the_handlers_return_steers_the_item() {
    let scene = Scene::with(json!({"attempts": 1})).await;
    // An item's data, then its state, its kind, and a part of its result or reason.
    let cases = [
        ("result", State::Completed, "ok", "42"),
        ("warning", State::Completed, "warning", "odd"),
        ("business", State::Failed, "business", "no such account"),
        ("not json", State::Failed, "business", "cannot be read"),
        ("error", State::Failed, "system", "invalid digit"),
        ("panic", State::Failed, "system", "panicked: on item 6"),
        ("long reason", State::Failed, "system", "é [cut]"),
        ("large result", State::Failed, "system", "above the limit"),
        ("huge result", State::Failed, "system", "above the limit"),
        ("defer", State::Deferred, "", ""),
    ];
    scene.add(cases.map(|case| case.0)).await;
    let run = scene.drainer().concurrency(16).run(async |item| match &*item.data {
        b"result" => Outcome::json(&42),
        b"warning" => Ok(Outcome::warning("odd")),
        b"business" => Err(Failed::business("no such account")),
        b"not json" => item.json::<u32>().map(|_| Outcome::Release),
        b"error" => Outcome::json(&"x".parse::<u32>()?),
        b"panic" => panic!("on item {}", item.id),
        b"long reason" => Err("é".repeat(limits::TEXT_BYTES).into()),
        b"large result" => Ok(Outcome::result(vec![0; limits::DATA_BYTES + 1])),
        b"huge result" => Ok(Outcome::result(vec![0; limits::FRAME_BYTES])),
        _ => Ok(Outcome::defer(Span::hours(1))),
    });
    let summary = Summary { completed: 2, failed: 7, deferred: 1, ..Summary::default() };
    assert_eq!(soon(run).await, Ok(summary));
    for (id, (data, state, kind, text)) in (1..).zip(cases) {
        let item = scene.item(id).await;
        let result = String::from_utf8(item.result_bytes().unwrap().unwrap_or_default().into());
        let said = result.unwrap() + &item.last_failure.unwrap_or_default().reason;
        assert_eq!((item.state, item.kind.unwrap_or_default()), (state, kind.into()), "{data}");
        assert!(said.contains(text), "{data}: {said}");
    }
}

#[tokio::test]
async fn a_retry_finds_its_checkpoint_and_a_release_uses_no_attempt() {
    let scene = Scene::with(json!({"backoff": "200ms"})).await;
    scene.add([1]).await;
    let seen = RefCell::new(Vec::new());
    let run = scene.drainer().concurrency(4).run(async |item| {
        let status = item.status.clone().unwrap_or_default();
        seen.borrow_mut().push(format!("{} {status}", item.attempt));
        item.checkpoint(format!("{status}+")).await?;
        match status.len() {
            0 => Err(Failed::system("later")),
            1 => Ok(Outcome::Release),
            _ => Ok(().into()),
        }
    });
    let summary = Summary { retried: 1, released: 1, completed: 1, ..Summary::default() };
    assert_eq!(soon(run).await, Ok(summary));
    assert_eq!(seen.take(), ["1 ", "2 +", "2 ++"]);
}

#[tokio::test]
async fn it_fills_its_slots_and_locks_no_more() {
    let scene = Scene::new().await;
    scene.add(0..60).await;
    let (all_running, most_locked) = (Barrier::new(6), Cell::new(0));
    let run = scene.drainer().concurrency(6).run(async |_| {
        all_running.wait().await;
        let locked = scene.counts().await.locked;
        most_locked.set(most_locked.get().max(locked));
        Ok(())
    });
    assert_eq!((soon(run).await.unwrap().completed, most_locked.get()), (60, 6));
}

#[tokio::test]
async fn a_busy_worker_makes_one_round_trip_an_item() {
    let scene = Scene::new().await;
    let (proxy, client) = scene.proxied(scene.config()).await;
    scene.add(0..20).await;
    // Spawned, to show that it can be.
    let run = tokio::spawn(drainer(&client).run(async |item| item.json::<u32>().map(drop)));
    assert_eq!(soon(run).await.unwrap().unwrap().completed, 20);
    assert_eq!(proxy.take_requests().len(), 1 + 20 + 1);
}

#[tokio::test]
async fn it_serves_several_queues_through_a_tag_filter() {
    let scene = Scene::new().await;
    scene.broker.create_queue("urgent", json!({"priority": "high"})).await;
    for queue in [QUEUE, "urgent"] {
        let items = vec![NewItem::new("1").tag("theirs"), NewItem::new("2").tag("ours")];
        scene.client.add_many(queue, items).await.unwrap();
    }
    let seen = RefCell::new(Vec::new());
    let run = scene.drainer().queue("urgent").tags("ours").run(async |item| {
        seen.borrow_mut().push(format!("{} {}", item.queue, item.id));
        Ok(())
    });
    soon(run).await.unwrap();
    assert_eq!(seen.take(), ["urgent 2", "invoices 2"]);
}

#[tokio::test]
async fn a_handler_outlasts_its_first_lease_and_a_restart() {
    let mut scene = Scene::new().await;
    scene.add([1]).await;
    let (finish, lease) = (Notify::new(), Span::seconds(3));
    let run = scene.drainer().lease(lease).run(async |_| {
        finish.notified().await;
        Ok(())
    });
    let (summary, ()) = tokio::join!(soon(run), async {
        let first = eventually_some("it is locked", async || scene.item(1).await.lease_ends).await;
        eventually("the first lease is over", async || Time::now() > first).await;
        scene.broker.restart().await;
        let restored = scene.item(1).await.lease_ends;
        eventually("it is renewed", async || scene.item(1).await.lease_ends != restored).await;
        finish.notify_one();
    });
    assert_eq!(summary, Ok(Summary { completed: 1, ..Summary::default() }));
}

#[tokio::test]
async fn an_item_that_arrives_late_in_its_lease_is_renewed_at_once() {
    let scene = Scene::new().await;
    let (proxy, client) = scene.proxied(scene.config()).await;
    scene.add([1]).await;
    proxy.mute();
    let run = drainer(&client).lease(Span::days(1)).run(async |item| {
        let renewed = async || scene.item(1).await.lease_ends > Some(item.lease_ends);
        eventually("it is renewed", renewed).await;
        Ok(())
    });
    let (summary, ()) = tokio::join!(soon(run), async {
        let Reply::Locked(locked) = proxy.swallowed().await else { panic!("a lock comes first") };
        // Stands for the passing of most of the day.
        scene.client.extend(locked.items[0].token, Some(Span::hours(1))).await.unwrap();
        proxy.cut();
    });
    assert_eq!(summary.unwrap().completed, 1);
}

#[tokio::test]
async fn a_handler_learns_that_its_lock_is_lost() {
    let scene = Scene::with(json!({"max_hold": "300ms"})).await;
    scene.add([1]).await;
    let run = scene.drainer().lease(Duration::from_millis(400)).run(async |item| {
        item.lost().await;
        assert!(item.is_lost());
        Ok(())
    });
    let summary = soon(run).await.unwrap();
    assert!(summary.completed == 0 && summary.lost > 0, "{summary:?}");
}
