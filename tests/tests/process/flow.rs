//! Limits, due and expiry times, and schemas.

use botq_client::*;
use botq_tests::eventually;
use serde_json::json;

use crate::assert_shows;
use crate::scene::*;

#[tokio::test]
async fn a_freed_or_raised_limit_wakes_a_waiting_bot() {
    let scene = Scene::with(json!({"max_locked": 1})).await;
    scene.fill(plain(), 3).await;
    let first = scene.take().await;
    assert_eq!(scene.reason(lock()).await, Some(EmptyReason::Limited));
    let (second, _) = tokio::join!(scene.take(), async {
        scene.until_waiting(1).await;
        scene.end(&first, ()).await
    });
    let (third, _) = tokio::join!(scene.take(), async {
        scene.until_waiting(1).await;
        scene.ok("queue update work --set max_locked=2").await
    });
    assert_eq!([second.id, third.id], [2, 3]);
}

#[tokio::test]
async fn a_rate_holds_across_a_restart_and_frees_by_itself() {
    let mut scene = Scene::with(json!({"max_rate": "2/1h"})).await;
    scene.fill(plain(), 6).await;
    assert_eq!(scene.ids(lock().max(9)).await, [1, 2]);
    scene.broker.restart().await;
    assert_eq!(scene.reason(lock()).await, Some(EmptyReason::Limited));
    scene.ok("queue update work --set max_rate=1/200ms").await;
    assert_eq!(scene.drain(4).await, [3, 4, 5, 6]);
}

#[tokio::test]
async fn due_marks_an_item_late_and_expires_cancels_it_unworked() {
    let scene = Scene::new().await;
    scene.ok("item add work --data 1 --due 50ms").await;
    scene.ok("item add work --data 2 --expires 50ms").await;
    scene.ok("item add work --data 3 --due 1h --expires 1h").await;
    eventually("both are told", async || scene.events("item_late,item_expired").await.len() == 2)
        .await;
    assert_eq!(scene.events("item_late").await[0].subject, "1");
    assert_eq!(scene.listed("--late true").await, [1]);
    assert_shows(&scene.ok("item show work 1").await, "(late)");
    assert_shows(&scene.ok("item show work 2").await, "state cancelled (expired)");
    assert_eq!(scene.ids(lock().max(9)).await, [1, 3]);
}

#[tokio::test]
async fn a_schema_guards_every_way_in() {
    let scene = Scene::new().await;
    scene.ok(r#"queue update work --set schema={"properties":{"sum":{"type":"number"}}}"#).await;
    scene.cli(r#"queue update work --set schema={"type":"sum"}"#).await.failed(3, "setting schema");
    let misfit = r#"{"sum":"7"}"#;
    scene.cli(&format!("item add work --data {misfit}")).await.failed(3, "schema at /sum");
    scene.broker.home().write("rows.csv", "key,sum\na,7\n");
    scene.cli("item import work rows.csv").await.failed(3, "schema");

    scene.add(NewItem::new(r#"{"sum":7}"#)).await;
    assert!(!scene.cli(&format!("item edit work 1 --set-data {misfit}")).await.status.success());
    let update = Update { data: Some(misfit.into()), ..Update::default() };
    refused(scene.bot.update(scene.take().await.token, update).await, Code::Invalid, "schema");
    assert_eq!(scene.item(1).await.data.unwrap().get(), r#"{"sum":7}"#);
}
