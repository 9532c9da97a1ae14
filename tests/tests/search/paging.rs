//! Cursors, orders, all queues, attempts and positions.

use botq_protocol::FailureKind::System;
use botq_protocol::admin::{CountAllItems, ItemInfo, ListAllItems, ListItems};
use botq_protocol::{Action, Lock, NewItem, Priority, Span};
use serde_json::json;

use crate::{Scene, fail, filter, ids, list, plain, work};

#[tokio::test]
async fn a_search_goes_on_over_many_steps_in_either_order() {
    let scene = Scene::with([NewItem::new("needle")]).await;
    for _ in 0..7 {
        scene.add("q", plain(9999).chain([NewItem::new("Needle")])).await;
    }
    let mut expected = Vec::from_iter((1..=70_001).step_by(10_000));
    scene.check(json!({"text": "NEEDLE"}), &expected).await;
    scene.check(json!({"text": "thread"}), &[]).await;
    expected.reverse();
    let newest =
        ListItems { newest_first: true, limit: Some(7), ..list(json!({"text": "needle"})) };
    assert_eq!(ids(&scene.rows(newest).await), expected);
}

#[tokio::test]
async fn a_cursor_keeps_its_place_while_the_queue_changes() {
    let scene = Scene::with(plain(5)).await;
    let pending = ListItems { limit: Some(2), ..list(json!({"state": "pending"})) };
    let cursor = scene.admin.call(pending.clone()).await.unwrap().next;
    for id in [1, 3] {
        work(&scene.admin, id, Action::complete()).await;
    }
    scene.add("q", plain(1)).await;
    let rest = ListItems { cursor, ..pending };
    assert_eq!(ids(&scene.rows(rest.clone()).await), [4, 5, 6]);
    let turned = scene.admin.call(ListItems { newest_first: true, ..rest }).await;
    assert!(turned.unwrap_err().to_string().contains("opposite order"));
}

#[tokio::test]
async fn large_items_make_shorter_pages() {
    let scene = Scene::with(plain(1)).await;
    for _ in 0..5 {
        scene.add("q", [NewItem::new(format!("\"{}\"", "x".repeat(8_000_000)))]).await;
    }
    scene.check(json!({}), &[1, 2, 3, 4, 5, 6]).await;
}

#[tokio::test]
async fn a_list_spans_all_queues_whatever_the_size_of_its_pages() {
    let items = || ["a", "b", "a"].map(|key| NewItem::new("0").key(key));
    let scene = Scene::with(items()).await;
    for queue in ["empty", "p", "r"] {
        scene.broker.create_queue(queue, json!({"unique": "never"})).await;
    }
    scene.add("p", items()).await;
    scene.add("r", items()).await;
    let filter = filter(json!({"key": "a"}));
    for limit in 1..=7 {
        let (mut rows, mut next) = (Vec::new(), Some(None));
        while let Some(cursor) = next {
            let (filter, limit) = (filter.clone(), Some(limit));
            let list = ListAllItems { filter, limit, cursor, ..ListAllItems::default() };
            let page = scene.admin.call(list).await.unwrap();
            rows.extend(
                page.items.into_iter().map(|row| format!("{}{}", row.queue.unwrap(), row.id)),
            );
            next = page.next.map(Some);
        }
        assert_eq!(rows, ["p1", "p3", "q1", "q3", "r1", "r3"], "{limit} a page");
    }
    assert_eq!(scene.admin.call(CountAllItems { filter }).await.unwrap().counts.pending, 6);
}

#[tokio::test]
async fn each_attempt_is_a_row_that_filters_judge_by_itself() {
    let scene = Scene::with(plain(3)).await;
    let (anna, ben) = (scene.bot("anna").await, scene.bot("ben").await);
    work(&anna, 1, fail(System, "timeout")).await;
    work(&ben, 1, fail(System, "crash")).await;
    work(&ben, 1, Action::complete()).await;
    work(&anna, 3, Action::complete()).await;
    let rows = async |filters, limit, newest_first| {
        let list = ListItems { attempts: true, limit: Some(limit), newest_first, ..list(filters) };
        let brief = |row: ItemInfo| {
            let reason = row.last_failure.map(|failure| failure.reason);
            json!([row.id, row.attempt, row.bot, row.kind, reason])
        };
        Vec::from_iter(scene.rows(list).await.into_iter().map(brief))
    };
    let all = [
        json!([1, 1, "anna", "system", "timeout"]),
        json!([1, 2, "ben", "system", "crash"]),
        json!([1, 3, "ben", "ok", null]),
        json!([2, 0, null, null, null]),
        json!([3, 1, "anna", "ok", null]),
    ];
    for limit in 1..=5 {
        assert_eq!(rows(json!({}), limit, false).await, all);
        assert!(rows(json!({}), limit, true).await.iter().eq(all.iter().rev()));
    }
    assert_eq!(rows(json!({"bot": "anna", "kind": "system"}), 1, false).await, all[..1]);
    assert_eq!(rows(json!({"attempt": ">1", "state": "completed"}), 1, false).await, all[1..3]);
}

#[tokio::test]
async fn positions_are_the_order_in_which_locks_get_the_items() {
    let item = |number: usize| NewItem::new("0").priority(Priority::ALL[number * number % 7]);
    let scene = Scene::with((0..400).map(item)).await;
    work(&scene.admin, 1, fail(System, "to the back of its priority")).await;
    work(&scene.admin, 2, Action::Defer(Span::hours(1).into())).await;
    work(&scene.admin, 3, Action::Extend(None)).await;
    scene.add("q", (0..200).map(item)).await;
    let rows = scene.rows(ListItems { positions: true, ..list(json!({})) }).await;
    let line = scene.admin.lock(Lock::new("q").max(1000)).await.unwrap().items;
    assert_eq!((rows.len(), line.len()), (600, 598));
    for row in rows {
        let place = line.iter().position(|locked| locked.id == row.id);
        assert_eq!(row.position, place.map(|place| place as u64 + 1), "item {}", row.id);
    }
}

#[tokio::test]
async fn a_position_is_counted_through_a_long_line() {
    // Each has a time of its own, which makes the line as long as it can be.
    let scene = Scene::with(plain(1)).await;
    for _ in 0..3 {
        let at = |number: u64| NewItem::new("0").defer(Span::millis(1 + number % 64));
        scene.add("q", (0..10_000).map(at)).await;
    }
    scene.add("q", [NewItem::new("0").priority(Priority::Low).key("last")]).await;
    let are_due = async || scene.broker.queue("q").await.counts.deferred == 0;
    botq_tests::eventually("the items to fall due", are_due).await;
    let last = scene.rows(ListItems { positions: true, ..list(json!({"key": "last"})) }).await;
    assert_eq!(last[0].position, Some(30_002));
}
