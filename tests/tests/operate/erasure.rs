use botq_protocol::admin::*;
use botq_protocol::*;
use botq_tests::files_in;
use serde_json::json;

use crate::office::{Office, fail, ids, plain};

/// Gives item 2 the text `secret` in every place that has text, between neighbours that share its rows.
async fn spread(office: &Office, secret: &str) {
    let data = |n: u32| format!(r#"{{"sum": {n}.50, "who": {{"name": "{secret}"}}}}"#);
    let item = NewItem { status: Some(secret.into()), ..NewItem::new(data(1)) };
    let item = item.key(secret).tag(secret).tag("eu").header("from", secret);
    let neighbour = || NewItem::new(r#""neighbour""#);
    office.admin.add_many("q", vec![neighbour(), item, neighbour()]).await.unwrap();

    let first = office.lock(2).await.token;
    let update = Update {
        data: Some(data(2).into()),
        status: Some(format!("at {secret}")),
        ..Default::default()
    };
    office.admin.update(first, update).await.unwrap();
    office
        .act(UnlockItems::default(), Selection { comment: Some(secret.into()), ..ids([2]) })
        .await;
    let (result, code) =
        (Some(format!(r#"{{"paid": "to {secret}"}}"#).into()), Some(secret.into()));
    let completion = Completion { result, code, ..Completion::default() };
    office.admin.complete_with(first, completion.clone()).await.unwrap_err();
    office.work(2, fail(&format!("no account for {secret}"))).await;
    office.post("edit", json!({"ids": [2], "key": format!("{secret}-2"), "result": secret})).await;
    office.act(RetryItems::default(), ids([2])).await;
    office.work(2, Action::Complete(completion)).await;
}

/// All that the broker tells of the item and its queue.
async fn told(office: &Office) -> String {
    json!([office.item(2).await, office.statistics().await]).to_string()
}

#[tokio::test]
async fn erasing_takes_all_text_and_leaves_the_totals_and_the_neighbours() {
    let mut office = Office::open(json!({})).await;
    spread(&office, "Xaver").await;
    assert!(told(&office).await.matches("Xaver").count() > 10);
    let (before, entries) = (office.statistics().await, office.item(2).await.history.len());

    office.act(EraseItems::default(), ids([2])).await;
    for _ in 0..2 {
        assert!(!told(&office).await.contains("Xaver"), "{}", told(&office).await);
        let (item, after) = (office.item(2).await, office.statistics().await);
        assert!(item.erased && item.tags.is_empty() && item.headers.is_empty(), "{item:?}");
        assert_eq!(
            (item.state, item.attempt, item.history.len()),
            (State::Completed, 2, entries + 1)
        );
        assert_eq!(
            (after.counts, after.totals),
            (before.counts, Totals { erased: 1, ..before.totals })
        );
        assert_eq!(office.item(3).await.data_bytes().unwrap(), r#""neighbour""#);
        office.broker.restart().await;
    }
    assert_eq!(office.add(plain().key("Xaver-2")).await, 4);
}

#[tokio::test]
async fn erasing_a_field_takes_its_value_from_everywhere_and_leaves_the_other_fields() {
    let office = Office::open(json!({})).await;
    spread(&office, "Xaver").await;
    let report = office.post("erase", json!({"all": true, "fields": ["who.name"]})).await;
    assert_eq!((report.changed_ids, report.skips[0].reason), (vec![2], SkipReason::NoSuchField));

    assert!(!told(&office).await.contains("Xaver"), "{}", told(&office).await);
    let item = office.item(2).await;
    assert_eq!(item.data.unwrap().get(), r#"{"sum":2.50,"who":{}}"#);
    assert_eq!(item.original_data.unwrap().get(), r#"{"sum":1.50,"who":{}}"#);
    assert_eq!(item.result.unwrap().get(), r#"{"paid":"to [erased]"}"#);
    assert_eq!(item.last_failure.unwrap().reason, "no account for [erased]");
    assert_eq!((item.key, item.tags, office.counts().await.pending), (None, vec!["eu".into()], 2));
}

#[tokio::test]
async fn after_compacting_no_file_holds_the_erased_text() {
    for fields in [json!(null), json!(["who"])] {
        let mut office = Office::open(json!({})).await;
        spread(&office, "Xaver-Qualtinger").await;
        office.post("erase", json!({"ids": [2], "fields": fields})).await;
        office.broker.kill();
        let data = office.broker.data().to_owned();
        let holds =
            |text| files_in(&data).values().any(|it| String::from_utf8_lossy(it).contains(text));
        assert!(holds("Qualtinger"), "the search can find it");
        for verb in ["compact", "verify"] {
            office.broker.run(["admin", verb, "--data", data.to_str().unwrap()]).await.succeeded();
        }
        assert!(!holds("Qualtinger") && holds("neighbour"), "{fields}");
    }
}

#[tokio::test]
async fn an_erased_item_is_not_retried_until_it_has_data_again() {
    let office = Office::open(json!({})).await;
    office.add_failed(plain()).await;
    office.act(EraseItems::default(), ids([1])).await;
    let refused = office.api.send("POST /v1/queues/q/items/retry", r#"{"ids": [1]}"#).await;
    refused.assert_refused(409, "wrong_state", "its data is erased");
    office.post("edit", json!({"ids": [1], "data": 7})).await;
    assert_eq!(office.act(RetryItems::default(), ids([1])).await.changed, 1);
}
