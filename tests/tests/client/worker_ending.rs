//! How a worker ends: drained, told to stop, or unable to go on.

use std::time::Duration;

use botq_client::admin::PauseQueue;
use botq_client::*;
use botq_tests::eventually;
use tokio_util::sync::CancellationToken;

use crate::scene::{QUEUE, Scene, drainer, soon};

fn stoppable(client: &Client) -> (Worker, CancellationToken) {
    let stop = CancellationToken::new();
    (client.worker(QUEUE).shutdown(stop.clone().cancelled_owned()), stop)
}

async fn complete(_: Item) -> Result<(), Failed> {
    Ok(())
}

#[tokio::test]
async fn draining_waits_for_neither_deferred_items_nor_other_bots() {
    let scene = Scene::new().await;
    scene.add(1..=3).await;
    scene.client.add(QUEUE, NewItem::new("4").defer(Span::hours(1))).await.unwrap();
    scene.lock().await;
    assert_eq!(soon(scene.drainer().concurrency(8).run(complete)).await.unwrap().completed, 2);
}

#[tokio::test]
async fn draining_a_paused_queue_is_an_error() {
    let scene = Scene::new().await;
    scene.add([1]).await;
    scene.admin.call(PauseQueue { queue: QUEUE.into(), until: None }).await.unwrap();
    assert_eq!(soon(scene.drainer().run(complete)).await, Err(Error::Halted(EmptyReason::Paused)));
}

#[tokio::test]
async fn a_refused_lock_ends_the_run() {
    let scene = Scene::new().await;
    for (worker, code) in [
        (scene.drainer().queue("nowhere"), Code::UnknownQueue),
        (scene.drainer().lease(Span::days(8)), Code::LimitExceeded),
        (scene.drainer().lease(Span::ZERO), Code::Invalid),
        (scene.drainer().concurrency(0), Code::Invalid),
    ] {
        assert_eq!(soon(worker.run(complete)).await.unwrap_err().code(), Some(code));
    }
}

#[tokio::test]
async fn an_idle_worker_is_woken_by_work_and_by_shutdown() {
    let scene = Scene::new().await;
    let (worker, stop) = stoppable(&scene.client);
    let (summary, ()) = tokio::join!(soon(worker.concurrency(3).run(complete)), async {
        scene.until_waiting(1).await;
        scene.add(0..10).await;
        eventually("all are done", async || scene.counts().await.completed == 10).await;
        scene.until_waiting(1).await;
        stop.cancel();
    });
    assert_eq!(summary.unwrap().completed, 10);
    scene.until_waiting(0).await;
}

#[tokio::test]
async fn shutdown_finishes_what_runs_and_starts_nothing_more() {
    let scene = Scene::new().await;
    scene.add(0..10).await;
    let (worker, stop) = stoppable(&scene.client);
    let run = worker.concurrency(3).run(async |item| {
        stop.cancel();
        item.checkpoint("still running").await?;
        Ok(())
    });
    assert_eq!(soon(run).await, Ok(Summary { completed: 3, ..Summary::default() }));
    assert_eq!(scene.counts().await.pending, 7);
}

#[tokio::test]
async fn shutdown_releases_what_was_fetched_but_not_started() {
    let scene = Scene::new().await;
    let (proxy, client) = scene.proxied(scene.config()).await;
    scene.add(0..2).await;
    let (worker, stop) = stoppable(&client);
    let run = worker.run(async |_| {
        proxy.mute();
        Ok(())
    });
    let (summary, ()) = tokio::join!(soon(run), async {
        // The reply to the first outcome, with the second item.
        proxy.swallowed().await;
        stop.cancel();
        proxy.cut();
    });
    assert_eq!(summary, Ok(Summary { completed: 1, released: 1, ..Summary::default() }));
    assert_eq!(scene.lock().await.attempt, 1);
}

#[tokio::test]
async fn an_outage_past_patience_loses_the_lock_and_ends_the_run() {
    let mut scene = Scene::new().await;
    scene.add([1]).await;
    let client = Client::connect(scene.config().outage_patience(Duration::ZERO)).await.unwrap();
    let started = CancellationToken::new();
    let run = drainer(&client).lease(Span::seconds(1)).run(async |item| {
        started.cancel();
        item.lost().await;
        Ok(())
    });
    let (summary, ()) = tokio::join!(soon(run), async {
        started.cancelled().await;
        scene.broker.kill();
    });
    assert!(matches!(summary, Err(Error::Unreachable(_))), "{summary:?}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn workers_drain_a_queue_through_lost_replies() {
    let scene = Scene::with(serde_json::json!({"backoff": "10ms"})).await;
    let (proxy, client) = scene.proxied(scene.config()).await;
    proxy.state().cut_every = Some(31);
    scene.add(0..600).await;
    let runs = [1, 5, 32].map(|concurrency| {
        drainer(&client).concurrency(concurrency).run(async |item| {
            tokio::task::yield_now().await;
            if item.id.is_multiple_of(10) && item.attempt == 1 {
                Err("once".into())
            } else {
                Ok(())
            }
        })
    });
    let summaries = soon(futures_util::future::try_join_all(runs)).await.unwrap();
    let sum = |count: fn(&Summary) -> u64| summaries.iter().map(count).sum::<u64>();
    assert_eq!((sum(|run| run.completed), sum(|run| run.retried)), (600, 60));
    assert_eq!(scene.counts().await.completed, 600);
}
