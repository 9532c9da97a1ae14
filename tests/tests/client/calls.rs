//! Each call does what its name says.

use botq_client::admin::CreateQueue;
use botq_client::*;

use crate::scene::{QUEUE, Scene};

#[tokio::test]
async fn a_taken_key_is_a_duplicate_or_an_error() {
    let Scene { client, broker: _broker, .. } = Scene::new().await;
    let item = |data| NewItem::new(data).key("K");
    assert_eq!(client.add(QUEUE, item("a")).await, Ok(Added::Added(1)));
    assert_eq!(client.add(QUEUE, item("a")).await, Ok(Added::Duplicate(1)));

    let conflict = client.add(QUEUE, item("b")).await.unwrap_err();
    assert_eq!((conflict.code(), conflict.may_have_taken_effect()), (Some(Code::Conflict), false));
    let items = vec![NewItem::new("c"), item("b")];
    let whole = client.add_many(QUEUE, items.clone()).await;
    assert_eq!(whole.unwrap_err().code(), Some(Code::Conflict));
    let partial = client.add_partial(QUEUE, items).await;
    assert_eq!(partial, Ok(vec![Added::Added(2), Added::Conflict(1)]));
}

#[tokio::test]
async fn a_holder_steers_its_items() {
    let scene = Scene::new().await;
    let client = &scene.client;
    scene.add(1..=6).await;
    let locked = client.lock(Lock::new(QUEUE).max(6)).await.unwrap();
    let token = |id: usize| locked.items[id - 1].token;

    let update = Update { status: Some("half".into()), ..Update::default() };
    let completion = Completion { result: Some("7".into()), ..Completion::default() };
    let business = Failure { kind: FailureKind::Business, reason: "no".into() };
    let receipts = [
        (client.extend(token(1), Some(Span::hours(2))).await, State::Locked),
        (client.update(token(1), update).await, State::Locked),
        (client.complete_with(token(1), completion).await, State::Completed),
        (client.fail(token(2), Failure::default()).await, State::Deferred),
        (client.fail(token(3), business).await, State::Failed),
        (client.defer(token(4), Span::hours(1)).await, State::Deferred),
        (client.release(token(5)).await, State::Pending),
    ];
    for (receipt, state) in receipts {
        assert_eq!(receipt.unwrap().state, state);
    }
    let first = scene.item(1).await;
    assert_eq!(first.result_bytes(), Ok(Some("7".into())));
    assert_eq!(first.status.as_deref(), Some("half"));

    let answers = client.complete_many([token(5), token(6)]).await.unwrap();
    let answers = answers.into_iter().map(|answer| answer.map(|r| r.state).map_err(|r| r.code));
    assert_eq!(answers.collect::<Vec<_>>(), [Err(Code::LockLost), Ok(State::Completed)]);
}

#[tokio::test]
async fn refusals_carry_their_code_and_leave_the_client_usable() {
    let Scene { client, broker: _broker, .. } = Scene::new().await;
    let unknown = client.add("invoice", NewItem::new("1")).await.unwrap_err();
    assert_eq!(unknown.code(), Some(Code::UnknownQueue));
    assert!(unknown.to_string().contains(QUEUE), "{unknown}");
    let create = CreateQueue { queue: "mine".into(), ..CreateQueue::default() };
    assert_eq!(client.call(create).await.unwrap_err().code(), Some(Code::Forbidden));
    assert_eq!(client.lock(Lock::new(QUEUE)).await.unwrap().reason, Some(EmptyReason::Empty));
}

#[tokio::test]
async fn large_calls_cross_in_both_directions_at_once() {
    let scene = Scene::new().await;
    let data = Bytes::from_iter((0..limits::DATA_BYTES).map(|place| (place % 251) as u8));
    // Together they are above what the client lets be unanswered, and what one reply holds.
    let trips = (0..10).map(async |_| {
        scene.client.add(QUEUE, NewItem::new(data.clone())).await.unwrap();
        let item = scene.lock().await;
        assert!(item.data == data);
        scene.client.complete(item.token).await.unwrap();
    });
    crate::scene::soon(futures_util::future::join_all(trips)).await;
    assert_eq!(scene.counts().await.completed, 10);
}
