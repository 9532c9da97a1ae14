//! What happens when a lease runs out.

use std::time::Duration;

use botq_client::*;
use botq_tests::eventually;
use futures_util::future::join_all;
use serde_json::json;

use crate::scene::*;

#[tokio::test]
async fn a_dead_token_changes_nothing_even_if_the_same_bot_holds_the_item_again() {
    let scene = Scene::new().await;
    scene.add(plain()).await;
    let dead = scene.take_for(BRIEF).await.token;
    let live = scene.take().await;
    assert_eq!((live.id, live.attempt), (1, 2));

    let update = Update { status: Some("late".into()), ..Update::default() };
    let actions = [
        Action::complete(),
        Action::Fail(failure(FailureKind::Business)),
        Action::Defer(LONG.into()),
        Action::Release,
        Action::Extend(Some(BRIEF)),
        Action::Update(update.into()),
    ];
    let made_up =
        [Token { secret: 1, ..dead }, Token { item: 0, ..dead }, Token { queue: 99, ..dead }];
    for token in [dead].into_iter().chain(made_up) {
        let items = actions.iter().map(|action| (token, action.clone())).collect();
        for receipt in scene.bot.settle(Settle { items, next: None }).await.unwrap().items {
            assert_eq!(receipt.unwrap_err().code, Code::LockLost);
        }
    }
    let item = scene.item(1).await;
    assert_eq!((item.status, item.lease_ends), (None, Some(live.lease_ends)));
    scene.bot.complete(live.token).await.unwrap();
    let history = ["added", "attempt:expired", "attempt:ok", "late_outcome:ok"];
    assert_eq!(scene.history(1).await, history);
}

#[tokio::test]
async fn an_accepted_completion_is_never_followed_by_another_delivery() {
    const ITEMS: u64 = 400;
    let scene = Scene::with(json!({"attempts": 1000})).await;
    scene.fill(plain(), ITEMS as usize).await;
    let race = async |id| {
        let first = scene.bot.lock(lock().id(id).lease(Span(20))).await.unwrap().items[0].token;
        tokio::time::sleep(Duration::from_millis(id % 40)).await;
        let (completed, again) =
            tokio::join!(scene.bot.complete(first), scene.bot.lock(lock().id(id)));
        let again = [again.unwrap().items, scene.bot.lock(lock().id(id)).await.unwrap().items];
        assert_eq!(again.concat().len(), usize::from(completed.is_err()), "item {id}");
        u64::from(completed.is_ok())
    };
    let mut accepted = 0;
    for first in (1..=ITEMS).step_by(40) {
        accepted += join_all((first..first + 40).map(race)).await.iter().sum::<u64>();
    }
    let counts = scene.counts().await;
    assert_eq!((counts.completed, counts.locked), (accepted, ITEMS - accepted));
    assert!(accepted < ITEMS, "no lease ran out, so there was no race");
}

#[tokio::test]
async fn a_lease_ends_while_no_bot_is_connected() {
    let scene = Scene::with(json!({"attempts": 1})).await;
    scene.add(plain()).await;
    scene.take_for(BRIEF).await;
    scene.bot.close().await;
    eventually("it fails", async || scene.counts().await.failed == 1).await;
    assert_eq!(scene.history(1).await, ["added", "attempt:expired"]);
}

#[tokio::test]
async fn on_expiry_can_send_the_item_to_review() {
    let scene = Scene::with(json!({"on_expiry": "review"})).await;
    scene.add(plain()).await;
    scene.take_for(BRIEF).await;
    scene.until_state(1, State::Review).await;
    assert_eq!(scene.item(1).await.kind.unwrap(), "interrupted");
    assert_eq!(scene.reason(lock()).await, Some(EmptyReason::Empty));
}

#[tokio::test]
async fn an_extension_replaces_the_lease() {
    let scene = Scene::new().await;
    scene.add(plain()).await;
    let item = scene.take().await;
    let longer = scene.bot.extend(item.token, Some(Span::hours(1))).await.unwrap();
    assert!(longer.until > Some(item.lease_ends + LONG));
    scene.bot.extend(item.token, Some(BRIEF)).await.unwrap();
    scene.until_state(1, State::Pending).await;
}

#[tokio::test]
async fn max_hold_ends_renewals_and_sends_the_item_to_review() {
    let scene = Scene::with(json!({"max_hold": "200ms"})).await;
    scene.add(plain()).await;
    let token = scene.take().await.token;
    eventually("a renewal is refused", async || scene.bot.extend(token, None).await.is_err()).await;
    assert_eq!(scene.item(1).await.state, State::Review);
    assert_eq!(scene.history(1).await, ["added", "attempt:held_too_long"]);
}
