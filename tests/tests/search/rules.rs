//! Each filter, on items that real bots have worked.

use botq_protocol::FailureKind::{Business, System};
use botq_protocol::admin::{DeleteQueue, ListItems};
use botq_protocol::{Action, Completion, CompletionKind, NewItem, Priority, Span, Update};
use botq_tests::eventually;
use serde_json::json;

use crate::{Scene, fail, ids, list, plain, work};

#[tokio::test]
async fn each_filter_selects_by_its_rule() {
    let scene = Scene::with([
        NewItem::new(r#"{"name": "Ren\u00e9e"}"#).key("INV-1").tag("Urgent").tag("region:eu"),
        NewItem::new(r#"{"name": "ΟΔΟΣ"}"#).key("inv-1").priority(Priority::High).tag("5*"),
        NewItem::new("3").key("Müller-3").tag("region:us"),
        NewItem::new("4").defer(Span::hours(1)),
        NewItem::new(r#""draft""#),
        NewItem::new("6").priority(Priority::Low),
    ])
    .await;
    let (anna, boris) = (scene.bot("Anna-7").await, scene.bot("Борис").await);
    work(&anna, 1, fail(System, "Zeitüberschreitung")).await;
    let result = Some(r#"{"receipt": "R-99"}"#.into());
    let warning = Completion { kind: CompletionKind::Warning, result, code: None };
    work(&boris, 1, Action::Complete(warning)).await;
    work(&anna, 2, fail(Business, "No such customer")).await;
    work(&anna, 3, Action::complete()).await;
    let (status, data) = (Some("Étape 2".into()), Some(r#""final""#.into()));
    work(&boris, 5, Action::Update(Box::new(Update { status, data, ..Update::default() }))).await;

    let cases: [(_, &[u64]); _] = [
        (json!({}), &[1, 2, 3, 4, 5, 6]),
        (json!({"state": "completed"}), &[1, 3]),
        (json!({"state": "pending, Locked"}), &[5, 6]),
        (json!({"key": "INV-1"}), &[1]),
        (json!({"key": "INV"}), &[]),
        (json!({"id": 4}), &[4]),
        (json!({"id": "6,0,2,900,18446744073709551615"}), &[2, 6]),
        (json!({"priority": "high"}), &[2]),
        (json!({"kind": "warning"}), &[1]),
        (json!({"kind": "ok,business"}), &[2, 3]),
        (json!({"kind": "system"}), &[]),
        (json!({"key-contains": "nV-"}), &[1, 2]),
        (json!({"key-contains": "MÜLLER"}), &[3]),
        (json!({"status": "étape"}), &[5]),
        (json!({"bot": "БОР"}), &[1, 5]),
        (json!({"reason": "ÜBER"}), &[1]),
        (json!({"text": "RENÉE"}), &[1]),
        (json!({"text": "οδος"}), &[2]),
        (json!({"text": "r-99"}), &[1]),
        (json!({"text": "final"}), &[5]),
        (json!({"text": "draft"}), &[]),
        (json!({"tags": "region:??; -urgent"}), &[3]),
        (json!({"tags": "+5**"}), &[2]),
        (json!({"tags": "-*"}), &[4, 5, 6]),
        (json!({"attempt": 2}), &[1]),
        (json!({"attempt": ">0, <=1"}), &[2, 3, 5]),
        (json!({"worked": "<1:00:00", "attempt": 0}), &[4, 6]),
        (json!({"worked": ">1:00:00"}), &[]),
        (json!({"added": "last 2 days"}), &[1, 2, 3, 4, 5, 6]),
        (json!({"added": "<yesterday"}), &[]),
        (json!({"started": ">yesterday"}), &[1, 2, 3, 5]),
        (json!({"finished": "last 1 h"}), &[1, 2, 3]),
        (json!({"deferred": "next 90 mins"}), &[4]),
        (json!({"deferred": "next 10 mins"}), &[]),
        (json!({"state": "completed", "bot": "anna", "tags": "region:*"}), &[3]),
    ];
    for (filters, expected) in cases {
        scene.check(filters, expected).await;
    }
}

#[tokio::test]
async fn work_adds_up_while_an_item_is_held() {
    let scene = Scene::with(plain(2)).await;
    work(&scene.admin, 2, Action::Extend(None)).await;
    let has_worked = async || ids(&scene.rows(list(json!({"worked": ">0"}))).await) == [2];
    eventually("a second of work", has_worked).await;
}

#[tokio::test]
async fn an_item_that_has_fallen_due_is_pending_in_short_and_long_lines() {
    let deferred = |span| move |item: NewItem| item.defer(span);
    let scene = Scene::with(plain(300).map(deferred(Span::hours(1)))).await;
    let mut last = 300;
    for count in [2, 5000] {
        scene.add("q", plain(count).map(deferred(Span::millis(1)))).await;
        last += count as u64;
        let are_due = async || scene.broker.queue("q").await.counts.deferred == 300;
        eventually("the items to fall due", are_due).await;
        scene.check(json!({"state": "pending"}), &Vec::from_iter(301..=last)).await;
        scene.check(json!({"state": "deferred"}), &Vec::from_iter(1..=300)).await;
    }
}

#[tokio::test]
async fn a_bad_filter_or_a_missing_queue_is_refused() {
    let scene = Scene::with(plain(1)).await;
    let refusal = async |list: ListItems| scene.admin.call(list).await.unwrap_err().to_string();
    let bounds = refusal(list(json!({"attempt": ">2, <=x"}))).await;
    assert!(bounds.contains("attempt, at character 7"), "{bounds}");
    assert!(refusal(list(json!({"time_zone": "Mars/Base"}))).await.contains("Mars/Base"));
    let cursor = Some("17".into());
    assert!(refusal(ListItems { cursor, ..list(json!({})) }).await.contains("cursor"));
    let delete = DeleteQueue { queue: "q".into(), force: true, dry_run: false };
    scene.admin.call(delete).await.unwrap();
    assert!(refusal(list(json!({}))).await.contains("no queue"));
}

#[tokio::test]
async fn the_batch_filter_finds_a_batchs_items_even_once_it_is_deleted() {
    let scene = Scene::with(crate::plain(300)).await;
    for name in ["first.csv", "second.csv"] {
        scene.broker.home().write(name, format!("id\n{name}\nother\n"));
        crate::admin(&scene.broker, &format!("item import q {name}")).await.succeeded();
    }
    scene.check(json!({"batch": 2}), &[303, 304]).await;
    for command in ["item cancel q --batch 1 --yes", "batch delete q 1 --yes"] {
        crate::admin(&scene.broker, command).await.succeeded();
    }
    scene.check(json!({"batch": 1}), &[301, 302]).await;
    scene.check(json!({"batch": "1,2"}), &[301, 302, 303, 304]).await;
    for verb in ["list", "count", "export", "cancel --yes"] {
        let command = format!("item {verb} q --batch 2,99");
        crate::admin(&scene.broker, &command).await.failed(4, "no batch 99");
    }
    scene.broker.create_queue("without", json!({})).await;
    let everywhere = crate::admin(&scene.broker, "item count --all-queues --batch 2 --json").await;
    assert_eq!(everywhere.succeeded().json()["count"], 2);
}

#[tokio::test]
async fn a_field_of_the_data_is_searched_apart_from_the_others() {
    let data = [
        r#"{"sum": 2455.00, "customer": {"city": "Gr\u00e4z"}}"#,
        r#"{"sum": "Gräz", "customer.city": "Linz"}"#,
        "sum 2455.00 Gräz",
    ];
    let scene = Scene::with(data.map(NewItem::new)).await;
    scene.check(json!({"data-has": "customer.city=GRÄ"}), &[1]).await;
    scene.check(json!({"data-has": "sum = 55.00; customer.city=z"}), &[1]).await;
    scene.check(json!({"data-has": "customer.city=z"}), &[1, 2]).await;
    scene.check(json!({"data-has": "sum=linz"}), &[]).await;
}
