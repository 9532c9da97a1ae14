//! Emergency stops.

use botq_client::admin::{QueueInfo, ReopenQueue, ResolveItems, StopCounts, UpdateQueue};
use botq_client::*;
use botq_protocol::StopCause;
use botq_tests::{PATIENCE, eventually};
use futures_util::future::join_all;
use serde_json::json;

use crate::scene::*;

const STOPPED: Option<EmptyReason> = Some(EmptyReason::Stopped);

fn fail() -> Action {
    Action::Fail(failure(FailureKind::System))
}

impl Scene {
    async fn reopen(&self) -> Result<QueueInfo> {
        self.admin.call(ReopenQueue { queue: QUEUE.into() }).await
    }

    async fn cause(&self) -> Option<StopCause> {
        self.info().await.stopped.map(|stop| stop.cause)
    }

    /// Ends the locks on as many items in one call, and gives what its next lock came to.
    async fn settle_next(&self, actions: Vec<Action>) -> Locked {
        let held = self.bot.lock(lock().max(actions.len() as u32)).await.unwrap().items;
        assert_eq!(held.len(), actions.len());
        let items = held.iter().map(|item| item.token).zip(actions).collect();
        let settled = self.bot.settle(Settle { items, next: Some(lock()) }).await.unwrap();
        assert!(settled.items.iter().all(Result::is_ok));
        settled.next.unwrap().unwrap()
    }
}

#[tokio::test]
async fn sixteen_bots_get_nothing_after_the_fifth_failure_even_over_a_kill() {
    const SOUND: u64 = 200;
    let mut scene = Scene::with(json!({"attempts": 1, "stop_on_failures": 5})).await;
    scene.fill(plain(), 1000).await;
    let work = async |_| {
        let (bot, mut doomed) = (scene.broker.client().await, Vec::new());
        let mut locked = bot.lock(lock()).await.unwrap();
        while let Some(item) = locked.items.pop() {
            doomed.extend((item.id > SOUND).then_some(item.id));
            let action = if item.id > SOUND { fail() } else { Action::complete() };
            let settle = Settle { items: vec![(item.token, action)], next: Some(lock()) };
            let settled = bot.settle(settle).await.unwrap();
            assert!(settled.items[0].is_ok(), "a held item can still be settled");
            locked = settled.next.unwrap().unwrap();
        }
        assert_eq!(locked.reason, STOPPED);
        doomed
    };
    let doomed = join_all((0..16).map(work)).await.concat();
    // When the fifth fails, four have failed, and the other bots hold one each at most.
    assert!((5..=20).contains(&doomed.len()), "{doomed:?}");
    let stop = scene.info().await.stopped.unwrap();
    for &id in &doomed {
        assert!(scene.item(id).await.started.unwrap() <= stop.since, "item {id} went out late");
    }

    scene.broker.restart().await;
    let info = scene.info().await;
    assert_eq!((info.stopped.as_ref(), stop.cause), (Some(&stop), StopCause::StopOnFailures));
    assert_eq!((info.counts.completed, info.stop_counts.failures), (SOUND, doomed.len() as u64));
    assert_eq!(scene.reason(lock()).await, STOPPED);
    assert_eq!(scene.reason(lock().id(1000)).await, STOPPED);
    let events = scene.events("queue_stopped").await;
    let told = Vec::from_iter(events.iter().map(|it| (&it.details["code"], &it.details["count"])));
    assert_eq!(told, [(&json!("stop_on_failures"), &json!(5))]);
}

#[tokio::test]
async fn reopening_needs_the_failures_dealt_with_and_wakes_a_waiting_bot() {
    let scene = Scene::with(json!({"attempts": 1, "stop_on_failures": 2})).await;
    scene.fill(plain(), 5).await;
    let business = Action::Fail(failure(FailureKind::Business));
    assert_eq!(scene.settle_next(vec![business, fail(), fail()]).await.reason, STOPPED);
    refused(scene.reopen().await, Code::WrongState, "failures (2) are at or above");

    let reopen = async {
        scene.until_waiting(1).await;
        let resolve =
            ResolveItems { queue: QUEUE.into(), ids: Some(vec![2]), ..Default::default() };
        scene.admin.call(resolve).await.unwrap();
        assert_eq!(scene.info().await.waiting_locks, 1, "only a person opens the gate");
        assert_eq!(scene.reopen().await.unwrap().stopped, None);
    };
    let (item, ()) = tokio::join!(scene.take(), reopen);
    scene.reopen().await.unwrap();
    assert_eq!(scene.events("queue_reopened").await.len(), 1);
    scene.bot.fail(item.token, failure(FailureKind::System)).await.unwrap();
    assert_eq!(scene.cause().await, Some(StopCause::StopOnFailures));
}

#[tokio::test]
async fn a_streak_trips_in_the_middle_of_a_call_and_counts_retried_failures() {
    let scene = Scene::with(json!({"stop_on_streak": 3, "backoff": "1h"})).await;
    scene.fill(plain(), 20).await;
    let broken = vec![fail(), fail(), Action::complete(), fail(), fail()];
    assert_eq!(scene.settle_next(broken).await.reason, None);
    let third = vec![Action::Release, fail(), Action::complete()];
    assert_eq!(scene.settle_next(third).await.reason, STOPPED);
    assert_eq!(scene.cause().await, Some(StopCause::StopOnStreak));
    assert_eq!(scene.reopen().await.unwrap().stop_counts, StopCounts::default());
    assert_eq!(scene.settle_next(vec![fail(), fail()]).await.reason, None);
}

#[tokio::test]
async fn leases_that_run_out_stop_a_queue_that_no_bot_is_connected_to() {
    let mut scene = Scene::with(json!({"stop_on_lost_locks": 3})).await;
    scene.fill(plain(), 5).await;
    scene.ids(lock().max(2).lease(BRIEF)).await;
    eventually("two are lost", async || scene.info().await.stop_counts.lost_locks == 2).await;
    scene.broker.restart().await;
    assert_eq!(scene.cause().await, None);

    scene.take_for(BRIEF).await;
    scene.bot.close().await;
    // The list of events does not wake the queue, as asking about it would.
    eventually("it stops", async || scene.events("queue_stopped").await.len() == 1).await;
    assert_eq!(scene.cause().await, Some(StopCause::StopOnLostLocks));
    assert_eq!(scene.reopen().await.unwrap().stop_counts.lost_locks, 0);
}

#[tokio::test]
async fn one_item_goes_through_after_a_while_and_reopens_the_gate_if_it_succeeds() {
    let settings = json!({"stop_on_streak": 1, "reopen_after": "100ms", "backoff": "1h"});
    let mut scene = Scene::with(settings).await;
    scene.fill(plain(), 10).await;
    scene.bot.fail(scene.take().await.token, failure(FailureKind::System)).await.unwrap();
    let since = scene.info().await.stopped.unwrap().since;

    let trial = scene.bot.lock(lock().max(5).wait(LONG));
    let trial = tokio::time::timeout(PATIENCE, trial).await.unwrap().unwrap().items;
    assert_eq!(trial.len(), 1);
    assert!(scene.item(trial[0].id).await.started.unwrap() >= since + Span::millis(100));
    scene.broker.restart().await;
    assert_eq!(scene.info().await.stopped.unwrap().trial_item, Some(trial[0].id));
    assert_eq!(scene.reason(lock().wait(Span::millis(200))).await, STOPPED);

    scene.bot.fail(trial[0].token, failure(FailureKind::System)).await.unwrap();
    assert_eq!(scene.info().await.stopped.unwrap().since, since);
    scene.bot.complete(scene.take().await.token).await.unwrap();
    assert_eq!(scene.ids(lock().max(5)).await.len(), 5);
    let events = scene.events("queue_stopped,queue_reopened").await;
    let told = Vec::from_iter(events.iter().map(|event| event.kind.to_string()));
    assert_eq!(told, ["queue_stopped", "queue_reopened"]);
}

#[tokio::test]
async fn a_stop_at_zero_is_refused() {
    let scene = Scene::new().await;
    for settings in [json!({"stop_on_streak": 0}), json!({"reopen_after": "0s"})] {
        let settings = serde_json::from_value(settings).unwrap();
        let update = UpdateQueue { queue: QUEUE.into(), settings };
        refused(scene.admin.call(update).await, Code::Invalid, "null turns it off");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_draining_worker_errs_at_a_stop_which_the_command_line_shows_and_ends() {
    let scene = Scene::with(json!({"stop_on_streak": 2, "backoff": "0s"})).await;
    scene.fill(plain(), 3).await;
    let run = async |line: &str| scene.broker.run(line.split(' ')).await;
    run("work work --drain -- false").await.failed(5, "stopped");
    let shown = run("admin queue show work").await.succeeded().stdout;
    assert!(shown.contains("system failures in a row reached 2 (stop_on_streak)"), "{shown}");
    assert!(run("admin queue list").await.succeeded().stdout.contains("stopped"));
    run("admin queue reopen work").await.succeeded();
    run("work work --drain -- true").await.succeeded();
    assert_eq!(scene.counts().await.completed, 3);
}
