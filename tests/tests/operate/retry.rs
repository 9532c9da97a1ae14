use botq_protocol::admin::*;
use botq_protocol::*;
use botq_tests::eventually;
use serde_json::json;

use crate::office::{Office, fail, ids, matching, plain};

async fn refusal(office: &Office, selection: Selection) -> (Option<Code>, String) {
    let error = office.admin.call(RetryItems::default().on(selection)).await.unwrap_err();
    (error.code(), error.to_string())
}

#[tokio::test]
async fn a_retry_gives_one_more_attempt_past_the_limit() {
    let office = Office::open(json!({"attempts": 1})).await;
    office.add_failed(plain()).await;
    for attempt in 2..4 {
        office.act(RetryItems::default(), ids([1])).await;
        assert_eq!(office.work(1, Action::Fail(Failure::default())).await.state, State::Failed);
        assert_eq!(office.item(1).await.attempt, attempt);
    }
}

#[tokio::test]
async fn one_item_that_cannot_be_retried_stops_them_all() {
    let office = Office::open(json!({})).await;
    office.run(6000, |n| plain().key(n.to_string()), |_| fail("no")).await;
    let newer = office.add(plain().key("5999")).await;
    for dry_run in [true, false] {
        let (code, message) =
            refusal(&office, Selection { dry_run, ..matching("state", "failed") }).await;
        assert_eq!(code, Some(Code::Conflict));
        assert!(message.contains("item 6000: item 6001 holds the key"), "{message}");
    }
    assert_eq!(refusal(&office, ids([1, newer])).await.0, Some(Code::WrongState));
    assert_eq!(refusal(&office, ids([1, 7000])).await.0, Some(Code::NotFound));
    office.work(newer, fail("no")).await;
    assert_eq!(refusal(&office, ids([6000, newer])).await.0, Some(Code::Conflict));
    assert_eq!(office.counts().await.failed, 6001);

    office.act(CancelItems::default(), ids([newer])).await;
    assert_eq!(office.act(RetryItems::default(), matching("state", "failed")).await.changed, 6000);
    assert_eq!(office.counts().await.pending, 6000);
}

#[tokio::test]
async fn a_large_retry_that_has_begun_is_finished_after_a_crash_without_its_caller() {
    const ITEMS: u64 = 60_000;
    let mut office = Office::open(json!({})).await;
    office.run(ITEMS, |n| plain().key(n.to_string()), |_| fail("no")).await;
    let _unanswered = office.api.begin("POST /v1/queues/q/items/retry", r#"{"all": true}"#).await;
    eventually("it has begun", async || office.counts().await.pending > 0).await;
    let last_key = plain().key((ITEMS - 1).to_string());
    assert_eq!(office.admin.add("q", last_key).await.unwrap(), Added::Duplicate(ITEMS));
    office.work(1, fail("again")).await;
    office.broker.restart().await;
    eventually("all are retried", async || office.counts().await.pending == ITEMS - 1).await;
    let statistics = office.statistics().await;
    assert_eq!((statistics.counts.failed, statistics.totals.retried), (1, ITEMS));
}

#[tokio::test]
async fn a_retry_by_filter_skips_erased_items() {
    let office = Office::open(json!({})).await;
    office.run(3, |_| plain(), |_| fail("no")).await;
    office.act(EraseItems::default(), ids([2])).await;
    assert_eq!(refusal(&office, ids([1, 2])).await.0, Some(Code::WrongState));
    let report = office.act(RetryItems::default(), matching("state", "failed")).await;
    assert_eq!((report.changed_ids, report.skips[0].reason), (vec![1, 3], SkipReason::Erased));
    assert_eq!(office.counts().await.failed, 1);
}
