//! Calls that are queued together share a request, and no caller can tell.
//!
//! On a test's one thread, joined calls are all queued before the first is written.

use botq_client::*;
use futures_util::future::join_all;
use serde_json::json;

use crate::scene::{LONG_WAIT, QUEUE, Scene, soon};

#[tokio::test]
async fn twenty_callers_make_one_request_a_step() {
    let scene = Scene::new().await;
    let (proxy, client) = scene.proxied(scene.config()).await;
    let adds = (1..=20).map(|number| client.add(QUEUE, NewItem::new(number.to_string())));
    let ids: Vec<_> = join_all(adds).await.into_iter().flat_map(|add| add.unwrap().id()).collect();
    assert_eq!(ids, Vec::from_iter(1..=20));

    let locks = join_all((0..20).map(|_| client.lock(Lock::new(QUEUE).wait(LONG_WAIT)))).await;
    let items: Vec<_> = locks.into_iter().flat_map(|locked| locked.unwrap().items).collect();
    assert!(items.iter().map(|item| item.id).eq(1..=20));
    assert!(items.iter().all(|item| item.data == item.id.to_string()));

    let settles = items.iter().map(async |item| match item.id % 2 {
        0 => assert_eq!(client.complete(item.token).await.unwrap().state, State::Completed),
        _ => assert_eq!(client.release(item.token).await.unwrap().state, State::Pending),
    });
    join_all(settles).await;
    assert_eq!(proxy.take_requests().len(), 3);
}

#[tokio::test]
async fn a_bad_call_fails_alone() {
    let scene = Scene::new().await;
    let add = async |queue, item| {
        scene.client.add(queue, item).await.map_err(|error| error.code().unwrap())
    };
    let answers = join_all([
        add(QUEUE, NewItem::new("a").key("K")),
        add(QUEUE, NewItem::new("b").key("K")),
        add(QUEUE, NewItem::new("a").key("K")),
        add("nowhere", NewItem::new("c")),
        add(QUEUE, NewItem::new("d").key("long".repeat(limits::KEY_BYTES))),
        add(QUEUE, NewItem::new(vec![0; limits::DATA_BYTES + 1])),
        add(QUEUE, NewItem::new(vec![0; limits::FRAME_BYTES])),
        add(QUEUE, NewItem::new("e")),
    ]);
    let too_large = || Err(Code::LimitExceeded);
    let expected = [
        Ok(Added::Added(1)),
        Err(Code::Conflict),
        Ok(Added::Duplicate(1)),
        Err(Code::UnknownQueue),
        too_large(),
        too_large(),
        too_large(),
        Ok(Added::Added(2)),
    ];
    assert_eq!(soon(answers).await, expected);
}

#[tokio::test]
async fn a_deleted_queue_spoils_only_its_own_outcomes() {
    let scene = Scene::new().await;
    scene.broker.create_queue("doomed", json!({})).await;
    scene.client.add("doomed", NewItem::new("1")).await.unwrap();
    scene.add([1]).await;
    let doomed = scene.client.lock(Lock::new("doomed")).await.unwrap().items.remove(0);
    let tokens = [doomed.token, scene.lock().await.token];
    let delete = admin::DeleteQueue { queue: "doomed".into(), force: true, dry_run: false };
    scene.admin.call(delete).await.unwrap();

    let answers = join_all(tokens.map(|token| scene.client.complete(token))).await;
    assert!(matches!(answers[..], [Err(Error::Refused(_)), Ok(_)]), "{answers:?}");
}

#[tokio::test]
async fn locks_that_differ_stay_apart_and_those_left_over_learn_why() {
    let scene = Scene::new().await;
    let items = vec![NewItem::new("1"), NewItem::new("2"), NewItem::new("3").tag("red")];
    scene.client.add_many(QUEUE, items).await.unwrap();
    let plain = || Lock::new(QUEUE).tags("-red");
    let locks = [plain(), Lock::new(QUEUE).tags("red"), plain(), plain()];
    let answers = join_all(locks.map(|lock| scene.client.lock(lock))).await;
    let answers = answers.into_iter().map(Result::unwrap);
    let ids: Vec<_> = answers
        .map(|locked| (locked.items.first().map(|item| item.id), locked.reason.is_some()))
        .collect();
    assert_eq!(ids, [(Some(1), false), (Some(3), false), (Some(2), false), (None, true)]);
}

#[tokio::test]
async fn waiting_locks_that_are_left_over_go_on_waiting() {
    let scene = Scene::new().await;
    scene.add([1, 2]).await;
    let locks = (0..5).map(|_| scene.client.lock(Lock::new(QUEUE).wait(LONG_WAIT)));
    let (answers, ()) = tokio::join!(soon(join_all(locks)), async {
        scene.until_waiting(3).await;
        scene.add([3, 4, 5]).await;
    });
    assert!(answers.into_iter().all(|locked| locked.unwrap().items.len() == 1));
}

#[tokio::test]
async fn more_callers_than_a_request_can_hold_are_all_served() {
    let scene = Scene::new().await;
    let count = limits::ITEMS_PER_CALL + 1;
    let adds = (0..count).map(|_| scene.client.add(QUEUE, NewItem::default()));
    let answers = soon(tokio::task::unconstrained(join_all(adds))).await;
    assert_eq!(answers.iter().flatten().count(), count);
}
