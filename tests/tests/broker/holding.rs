//! The calls of a lock's holder, and the history that they leave.

use botq_client::*;
use serde_json::json;

use crate::scene::*;

#[tokio::test]
async fn a_completion_keeps_its_kind_result_and_bot() {
    let scene = Scene::new().await;
    scene.add(plain()).await;
    let (result, code) = (Some(Bytes::from("[1]")), Some("W7".to_string()));
    let done = Completion { kind: CompletionKind::Warning, result: result.clone(), code };
    scene.bot.complete_with(scene.take().await.token, done).await.unwrap();

    let item = scene.item(1).await;
    assert_eq!((item.state, item.result_bytes().unwrap()), (State::Completed, result));
    assert_eq!((item.result_code.unwrap(), item.bot.unwrap()), ("W7".into(), "test-bot".into()));
    assert_eq!(scene.history(1).await, ["added", "attempt:warning"]);
    assert_eq!(scene.info().await.bots[0].name, "test-bot");
}

#[tokio::test]
async fn system_failures_return_until_attempts_run_out_and_business_ones_never() {
    let scene = Scene::with(json!({"backoff": "20ms"})).await;
    scene.add(plain()).await;
    for attempt in 1..=3 {
        let item = scene.take().await;
        assert_eq!((item.attempt, item.last_failure.is_some()), (attempt, attempt > 1));
        let receipt = scene.bot.fail(item.token, failure(FailureKind::System)).await.unwrap();
        let state = if attempt < 3 { State::Deferred } else { State::Failed };
        assert_eq!((receipt.state, receipt.until.is_some()), (state, attempt < 3));
    }
    scene.add(plain()).await;
    let receipt = scene.bot.fail(scene.take().await.token, failure(FailureKind::Business)).await;
    assert_eq!(receipt.unwrap().state, State::Failed);
    assert_eq!(scene.counts().await.failed, 2);
    assert_eq!(scene.history(1).await[1..], ["attempt:system"; 3]);
}

#[tokio::test]
async fn a_release_keeps_the_place_a_retry_loses_it_and_only_the_retry_uses_an_attempt() {
    let scene = Scene::with(json!({"backoff": "1ms"})).await;
    scene.fill(plain(), 2).await;
    scene.bot.release(scene.take().await.token).await.unwrap();
    let first = scene.take().await;
    assert_eq!((first.id, first.attempt), (1, 1));
    scene.bot.fail(first.token, failure(FailureKind::System)).await.unwrap();
    scene.until_state(1, State::Pending).await;

    let second = scene.take().await;
    assert_eq!((second.id, scene.take().await.attempt), (2, 2));
    assert_eq!(scene.bot.defer(second.token, BRIEF).await.unwrap().state, State::Deferred);
    assert_eq!(scene.take().await.attempt, 1);
}

#[tokio::test]
async fn an_update_survives_a_retry_and_keeps_the_original_data() {
    let scene = Scene::with(json!({"backoff": "0s"})).await;
    scene.add(NewItem::new("1").tag("old").header("h", "v")).await;
    let token = scene.take().await.token;
    let (status, tags) = (Some("half way".to_string()), vec!["new".to_string()]);
    let (data, priority) = (Some("2".into()), Some(Priority::High));
    let update = Update { status: status.clone(), data, tags: Some(tags), priority };
    scene.bot.update(token, update).await.unwrap();
    scene.bot.fail(token, failure(FailureKind::System)).await.unwrap();

    assert_eq!(scene.reason(lock().tags("old")).await, Some(EmptyReason::NoMatch));
    let item = scene.bot.lock(lock().tags("new")).await.unwrap().items.remove(0);
    assert_eq!((item.status, item.data, item.priority), (status, "2".into(), Priority::High));
    assert_eq!(item.headers, [("h".into(), "v".into())]);
    assert_eq!(scene.item(1).await.original_data.unwrap().get(), "1");
}

#[tokio::test]
async fn an_outcome_locks_the_next_item_and_a_repeat_gets_its_first_answer() {
    let mut scene = Scene::with(json!({"backoff": "1h"})).await;
    scene.fill(plain(), 5).await;
    let fail = Action::Fail(failure(FailureKind::System));
    let mut token = scene.take().await.token;
    let mut firsts = Vec::new();
    for action in [Action::complete(), fail, Action::Defer(LONG.into()), Action::Release] {
        let call = (token, action);
        let settle = Settle { items: vec![call.clone()], next: Some(lock()) };
        let mut settled = scene.bot.settle(settle).await.unwrap();
        token = settled.next.unwrap().unwrap().items[0].token;
        firsts.push((call, Ok(settled.items.remove(0).unwrap())));
    }
    scene.broker.restart().await;

    let before = scene.counts().await;
    let (items, receipts): (_, Vec<_>) = firsts.into_iter().unzip();
    let stranger = scene.broker.client().await;
    assert_eq!(stranger.settle(Settle { items, next: None }).await.unwrap().items, receipts);
    assert_eq!(scene.counts().await, before);
}
