use botq_protocol::State::*;
use botq_protocol::admin::*;
use botq_protocol::*;
use botq_tests::{PATIENCE, eventually};
use serde_json::json;

use crate::caller::Caller;
use crate::office::{Office, fail, ids, matching, plain};

#[tokio::test]
async fn each_action_applies_to_its_states_alone_and_outlives_a_crash() {
    let mut office = Office::open(json!({"on_expiry": "review"})).await;
    let open = [Pending, Deferred, Review];
    let finished = [Completed, Failed, Dropped, Cancelled];
    let all_to = |from: &[State], to| Vec::from_iter(from.iter().map(|&from| (from, Some(to))));
    let stay = |states: &[State]| Vec::from_iter(states.iter().map(|&state| (state, Some(state))));
    let table = [
        ("unlock", json!({}), all_to(&[Locked], Pending)),
        ("abort", json!({}), all_to(&[Locked], Failed)),
        ("fail", json!({"reason": "x"}), all_to(&[Pending, Deferred], Failed)),
        ("defer", json!({"until": "2d"}), all_to(&[Pending, Deferred], Deferred)),
        ("cancel", json!({}), all_to(&[Pending, Deferred, Review, Failed, Dropped], Cancelled)),
        ("retry", json!({}), all_to(&[Failed, Review], Pending)),
        ("resolve", json!({}), all_to(&[Failed, Dropped, Review], Completed)),
        ("drop", json!({}), all_to(&[Failed, Review], Dropped)),
        ("edit", json!({"status": "x"}), [stay(&open), stay(&finished)].concat()),
        ("delete", json!({}), finished.map(|state| (state, None)).to_vec()),
        ("erase", json!({}), [all_to(&open, Cancelled), stay(&finished)].concat()),
    ];
    let mut expected = Vec::new();
    for (verb, mut body, moves) in table {
        for &state in State::ALL {
            let id = office.add_in(state).await;
            let to = moves.iter().find(|(from, _)| *from == state).map(|(_, to)| *to);
            (body["ids"], body["comment"]) = (json!([id]), json!("because"));
            for dry_run in [true, false] {
                assert_eq!(office.item(id).await.state, state, "a dry {verb}");
                body["dry_run"] = dry_run.into();
                if verb == "retry" && to.is_none() {
                    let response =
                        office.api.send("POST /v1/queues/q/items/retry", body.to_string());
                    response.await.assert_refused(409, "wrong_state", "nothing was retried");
                    continue;
                }
                let report = office.post(verb, body.clone()).await;
                let reasons = Vec::from_iter(report.skips.iter().map(|skip| skip.reason));
                let wanted = to.map_or((0, vec![SkipReason::WrongState]), |_| (1, vec![]));
                assert_eq!((report.changed, reasons), wanted, "{verb} of {state}");
            }
            expected.push((id, verb, to.is_some(), to.unwrap_or(Some(state))));
        }
    }
    let counts = office.counts().await;
    office.broker.restart().await;
    assert_eq!(office.counts().await, counts);
    for (id, verb, has_acted, state) in expected {
        assert_eq!(office.has(id).await, state.is_some(), "{verb} of item {id}");
        if let Some(state) = state {
            let item = office.item(id).await;
            let last = item.history.last().unwrap();
            let said = (&*last.event, last.by.as_deref(), last.comment.as_deref());
            assert_eq!(item.state, state, "{verb} of item {id}");
            assert_eq!(said == (verb, Some("admin"), Some("because")), has_acted, "{item:?}");
        }
    }
}

#[tokio::test]
async fn an_unlocked_item_keeps_its_place_and_attempt_and_the_old_token_is_dead() {
    let office = Office::open(json!({"attempts": 1})).await;
    office.admin.add_many("q", vec![plain(), plain()]).await.unwrap();
    let old = office.lock(1).await;
    office.act(UnlockItems::default(), ids([1])).await;
    for answer in [office.admin.release(old.token).await, office.admin.complete(old.token).await] {
        assert_eq!(answer.unwrap_err().code(), Some(Code::LockLost));
    }
    let again = office.admin.lock(Lock::new("q")).await.unwrap().items.remove(0);
    assert_eq!((again.id, again.attempt), (1, 1));

    office.act(AbortItems { reason: Some("hung".into()), ..Default::default() }, ids([1])).await;
    let item = office.item(1).await;
    assert_eq!(
        (item.state, item.attempt, &*item.last_failure.unwrap().reason),
        (Failed, 1, "hung")
    );
}

#[tokio::test]
async fn unlock_retry_and_deferring_to_now_wake_a_waiting_bot() {
    let office = Office::open(json!({"on_expiry": "review"})).await;
    let bot = office.broker.client().await;
    for (state, verb, mut body) in [
        (Locked, "unlock", json!({})),
        (Failed, "retry", json!({})),
        (Deferred, "defer", json!({"until": "0s"})),
    ] {
        let id = office.add_in(state).await;
        body["ids"] = json!([id]);
        let (locked, ()) = tokio::join!(bot.lock(Lock::new("q").wait(PATIENCE)), async {
            eventually("it waits", async || office.broker.queue("q").await.waiting_locks == 1)
                .await;
            office.post(verb, body).await;
        });
        assert_eq!(locked.unwrap().items[0].id, id, "{verb}");
    }
}

#[tokio::test]
async fn an_edit_reaches_bots_and_the_key_index_and_keeps_the_original() {
    let office = Office::open(json!({"attempts": 1, "backoff": "0s"})).await;
    office.add(plain()).await;
    office.add(NewItem::new(r#"{"sum": 1}"#).key("old").tag("a").header("h", "v")).await;
    let edit = r#"{"ids": [2], "key": "new", "status": "s", "priority": "high", "tags": ["b"],
        "data": {"sum": 2.50}, "result": null, "attempts_left": 2}"#;
    office.api.send("POST /v1/queues/q/items/edit", edit).await.json();

    let item = office.item(2).await;
    assert_eq!(item.original_data.unwrap().get(), r#"{"sum": 1}"#);
    assert_eq!(item.result.unwrap().get(), "null");
    assert_eq!(office.add(plain().key("old")).await, 3);
    let taken = office.admin.add("q", plain().key("new")).await;
    assert_eq!(taken.unwrap_err().code(), Some(Code::Conflict));
    assert!(office.admin.lock(Lock::new("q").tags("a")).await.unwrap().items.is_empty());
    let first = office.admin.lock(Lock::new("q")).await.unwrap().items.remove(0);
    assert_eq!((first.id, &first.data[..], first.headers.len()), (2, &br#"{"sum": 2.50}"#[..], 1));
    assert_eq!((first.status.as_deref(), &first.tags[..]), (Some("s"), &["b".to_string()][..]));
    assert_eq!(office.admin.fail(first.token, Failure::default()).await.unwrap().state, Pending);
    assert_eq!(office.work(2, Action::Fail(Failure::default())).await.state, Failed);
}

#[tokio::test]
async fn no_action_takes_a_key_that_another_item_holds() {
    let office = Office::open(json!({})).await;
    for _ in 0..2 {
        office.add_failed(plain().key("k")).await;
    }
    office.add(plain().key("k")).await;
    office.add(plain().key("other")).await;
    for (verb, body) in [
        ("resolve", json!({"ids": [1]})),
        ("drop", json!({"ids": [1]})),
        ("edit", json!({"ids": [4], "key": "k"})),
    ] {
        let skip = office.post(verb, body).await.skips.remove(0);
        let said = (skip.reason, &*skip.examples[0].message);
        assert_eq!(said, (SkipReason::Conflict, "item 3 holds the key"), "{verb}");
    }
    office.act(CancelItems::default(), ids([3])).await;
    for dry_run in [true, false] {
        let report = office.post("drop", json!({"ids": [1, 2], "dry_run": dry_run})).await;
        assert_eq!((report.changed_ids, report.skips[0].reason), (vec![1], SkipReason::Conflict));
    }
    assert_eq!(office.add(plain().key("k")).await, 1);
    office.act(DeleteItems::default(), ids([1, 4])).await;
    assert_eq!(office.add(plain().key("k")).await, 5);
    assert_eq!(office.act(DeleteItems::default(), ids([2, 3])).await.changed, 2);
    assert_eq!(office.add(plain().key("k")).await, 5, "its neighbours' key is its key too");
}

#[tokio::test]
async fn a_bad_or_empty_request_is_refused_and_changes_nothing() {
    let office = Office::open(json!({})).await;
    office.admin.add_many("q", vec![plain(), plain()]).await.unwrap();
    for (verb, body, says) in [
        ("cancel", json!({}), "no items are selected"),
        ("cancel", json!({"filter": {"time_zone": "UTC"}}), "no items are selected"),
        ("cancel", json!({"ids": [], "filter": {"state": "pending"}}), "`ids` is empty"),
        ("cancel", json!({"ids": null, "filter": {"state": "pending"}}), "ids: invalid type: null"),
        ("cancel", json!({"filter": {"state": "pending", "key": null}}), "key: it is null"),
        ("cancel", json!({"filter": {"key": ""}}), "it is empty"),
        ("cancel", json!({"filter": {"stat": "failed"}, "all": true}), "stat"),
        ("cancel", json!({"state": "failed", "all": true}), "state"),
        ("fail", json!({"all": true}), "needs a reason"),
        ("defer", json!({"all": true}), "until"),
        ("edit", json!({"all": true}), "nothing to change"),
        ("edit", json!({"ids": [1, 2], "key": "k"}), "one item at a time"),
        ("edit", json!({"all": true, "attempts_left": 0}), "at least 1"),
        ("erase", json!({"all": true, "fields": []}), "name each field"),
    ] {
        let route = format!("POST /v1/queues/q/items/{verb}");
        office.api.send(&route, body.to_string()).await.assert_refused(400, "invalid", says);
    }
    let bot = Caller::new(&office.broker).token(office.broker.bot_token());
    for (verb, role) in [("cancel", "editor"), ("drop", "editor"), ("erase", "admin")] {
        let route = format!("POST /v1/queues/q/items/{verb}");
        bot.send(&route, r#"{"all": true}"#).await.assert_refused(403, "forbidden", role);
    }
    assert_eq!(office.item(1).await.history.len(), 1);
}

#[tokio::test]
async fn a_large_selection_is_reported_in_bounded_form() {
    let office = Office::open(json!({})).await;
    let end = |id| if id % 3 == 0 { Action::complete() } else { fail("no") };
    office.run(9000, |n| plain().tag(if n < 6000 { "old" } else { "new" }), end).await;
    let report = office.act(DropItems::default(), matching("tags", "old")).await;
    assert_eq!((report.changed, report.changed_ids.len(), report.skipped), (4000, 100, 2000));
    assert_eq!((report.skips[0].count, report.skips[0].examples.len()), (2000, 10));
    let counts = office.counts().await;
    assert_eq!((counts.dropped, counts.failed), (4000, 2000));

    let narrowed = Selection { ids: Some(vec![9999, 1, 8999, 1]), ..matching("tags", "new") };
    let report = office.act(DropItems::default(), narrowed).await;
    let reasons = Vec::from_iter(report.skips.iter().map(|skip| skip.reason));
    assert_eq!(report.changed_ids, [8999]);
    assert_eq!(reasons, [SkipReason::NotFound, SkipReason::NoMatch]);
}

#[tokio::test]
async fn an_action_that_is_sent_again_acts_once() {
    let mut office = Office::open(json!({})).await;
    office.add(plain()).await;
    office.lock(1).await;
    let once = office.api.with("Idempotency-Key: once");
    let first = once.post("/v1/queues/q/items/unlock", json!({"all": true})).await;
    office.lock(1).await;
    office.broker.restart().await;
    assert_eq!(once.post("/v1/queues/q/items/unlock", json!({"all": true})).await, first);
    assert_eq!(office.item(1).await.state, Locked);
}

#[tokio::test]
async fn an_action_cut_short_by_a_crash_goes_on_when_the_client_sends_it_again() {
    const ITEMS: u64 = 40_000;
    let mut office = Office::open(json!({})).await;
    office.run(ITEMS, |_| plain(), |_| fail("no")).await;
    let drop_all = DropItems::default().on(Selection { all: true, ..ids([]) });
    let operator = office.broker.admin().await;
    let call = tokio::spawn(async move { operator.call(drop_all).await });
    eventually("it has begun", async || office.counts().await.dropped > 0).await;
    office.broker.restart().await;
    let report = call.await.unwrap().unwrap();
    assert_eq!((report.changed, report.skipped, office.counts().await.dropped), (ITEMS, 0, ITEMS));
}
