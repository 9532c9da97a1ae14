use botq_client::Client;
use botq_protocol::admin::*;
use botq_protocol::{Action, Code, Failure, FailureKind, Lock, NewItem, Span};
use botq_tests::eventually;
use futures_util::future::join_all;
use serde_json::json;

use crate::{admin, batch, start, work};

async fn filled(client: &Client, items: Vec<NewItem>) -> u32 {
    let open = OpenBatch { queue: "jobs".into(), name: "March".into() };
    let number = client.call(open).await.unwrap().batch;
    client.add_to_batch("jobs", number, items).await.unwrap();
    number
}

async fn seal(client: &Client, batch: u32) -> BatchState {
    client.call(SealBatch { queue: "jobs".into(), batch }).await.unwrap().state
}

async fn finished(client: &Client) -> u32 {
    let number = filled(client, vec![NewItem::new("1")]).await;
    work(client, |_| failure("no such account")).await;
    assert_eq!(seal(client, number).await, BatchState::Finished);
    number
}

fn failure(reason: &str) -> Action {
    Action::Fail(Failure { kind: FailureKind::Business, reason: reason.into() })
}

async fn reserve(client: &Client, lease: Option<Span>) -> Option<String> {
    client.call(ReserveBatch { queue: "jobs".into(), batch: None, lease }).await.unwrap().token
}

async fn close(client: &Client, token: &str) -> Result<BatchState, Option<Code>> {
    let close = CloseBatch { queue: "jobs".into(), batch: 1, token: token.into() };
    client.call(close).await.map(|batch| batch.state).map_err(|error| error.code())
}

#[tokio::test]
async fn a_batch_goes_from_pending_to_one_report() {
    let (mut broker, _) = start(json!({})).await;
    let bot = broker.client().await;
    let number = filled(&bot, vec![NewItem::new("1"), NewItem::new("2")]).await;
    bot.add("jobs", NewItem::new("3").defer(Span::hours(1))).await.unwrap();
    assert_eq!(seal(&bot, number).await, BatchState::Pending);
    let late = bot.add_to_batch("jobs", number, vec![NewItem::new("4")]).await;
    assert_eq!(late.unwrap_err().code(), Some(Code::WrongState));

    let held = bot.lock(Lock::new("jobs")).await.unwrap().items.remove(0);
    work(&bot, |_| Action::complete()).await;
    assert_eq!(
        (batch(&bot, number).await.state, reserve(&bot, None).await),
        (BatchState::InProcess, None)
    );
    bot.complete(held.token).await.unwrap();

    let tokens =
        join_all((0..8).map(|_| async { reserve(&broker.client().await, None).await })).await;
    let [token] = &Vec::from_iter(tokens.into_iter().flatten())[..] else {
        panic!("not one holder")
    };
    broker.restart().await;
    assert_eq!(
        (batch(&bot, number).await.state, reserve(&bot, None).await),
        (BatchState::Reserved, None)
    );
    assert_eq!(close(&bot, "0123456789abcdef").await, Err(Some(Code::LockLost)));
    assert_eq!(close(&bot, token).await, Ok(BatchState::Closed));
    assert_eq!(close(&bot, token).await, Ok(BatchState::Closed));
}

#[tokio::test]
async fn a_reservation_ends_with_its_lease_a_release_or_an_operators_word() {
    let (broker, client) = start(json!({})).await;
    let number = finished(&client).await;
    let lapsed = reserve(&client, None).await.unwrap();
    let extend = ExtendBatch {
        queue: "jobs".into(),
        batch: number,
        token: lapsed.clone(),
        lease: Some(Span(50)),
    };
    client.call(extend).await.unwrap();
    eventually("the lease ends", async || {
        batch(&client, number).await.state == BatchState::Finished
    })
    .await;

    let token = reserve(&client, None).await.unwrap();
    assert_eq!(close(&client, &lapsed).await, Err(Some(Code::LockLost)));
    client.call(ReleaseBatch { queue: "jobs".into(), batch: number, token }).await.unwrap();

    let token = reserve(&client, None).await.unwrap();
    admin(&broker, "batch set-state jobs 1 reserved").await.failed(3, "only a bot");
    let set = admin(&broker, "batch set-state jobs 1 finished --comment stuck --json")
        .await
        .succeeded()
        .json();
    assert_eq!(
        json!([set["state"], set["changed_by"], set["comment"]]),
        json!(["finished", "admin", "stuck"])
    );
    assert_eq!(close(&client, &token).await, Err(Some(Code::LockLost)));
}

#[tokio::test]
async fn a_retry_reopens_a_batch_and_voids_its_reservation() {
    let (broker, client) = start(json!({})).await;
    let number = finished(&client).await;
    let token = reserve(&client, None).await.unwrap();
    admin(&broker, "item retry jobs --batch 1 --yes").await.succeeded();
    assert_eq!(batch(&client, number).await.state, BatchState::InProcess);
    assert_eq!(close(&client, &token).await, Err(Some(Code::LockLost)));
    work(&client, |_| Action::complete()).await;
    assert_eq!(batch(&client, number).await.state, BatchState::Finished);
}

#[tokio::test]
async fn counts_equal_a_recount_after_every_kill() {
    let (mut broker, client) = start(json!({"backoff": "1ms", "backoff_max": "1ms"})).await;
    let item = |number: u64| match number % 50 {
        0 => NewItem::new("0").defer(Span::hours(1)),
        _ => NewItem::new("0"),
    };
    for _ in 0..2 {
        filled(&client, (0..700).map(item).collect()).await;
        client.add("jobs", item(1)).await.unwrap();
    }
    for _ in 0..4 {
        let locked = client.lock(Lock::new("jobs").max(330)).await.unwrap().items;
        let settle = |item: &botq_protocol::LockedItem| match item.id % 5 {
            0 => Action::Extend(None),
            1 => failure(&format!("no invoice {}", 10_000 + item.id)),
            2 => Action::Defer(Span(1).into()),
            _ => Action::complete(),
        };
        let items = locked.iter().map(|item| (item.token, settle(item))).collect();
        let (settled, ()) = tokio::join!(
            client.settle(botq_protocol::Settle { items, next: None }),
            broker.restart()
        );
        settled.unwrap();
        eventually("deferrals fall due", async || broker.queue("jobs").await.counts.deferred == 28)
            .await;
        for number in 1..=2 {
            let figures = GetBatchStatistics { queue: "jobs".into(), batch: number, period: None };
            let recount = client.call(figures).await.unwrap().counts;
            assert_eq!((batch(&client, number).await.counts, recount.total()), (recount, 700));
        }
    }
    let shown = admin(&broker, "batch show jobs 1 --json").await.succeeded().json();
    let (counts, figures) = (&shown["counts"], &shown["statistics"]);
    assert!(counts["failed"].as_u64() > Some(0));
    assert_eq!(figures["failures"][0]["reason"], "no invoice #");
    assert_eq!(figures["failures"][0]["count"], counts["failed"]);
    assert_eq!(figures["work"]["ok"]["count"], counts["completed"]);
    assert!(admin(&broker, "batch show jobs 1").await.succeeded().stdout.contains("no invoice #"));
}
