//! The audit trail.

use botq_protocol::admin::*;
use botq_protocol::{Lock, NewItem};
use botq_tests::eventually;
use serde_json::{Value, json};

use crate::caller::Response;
use crate::scene::{PASSWORD, Scene, session};

async fn trail(scene: &Scene, list: ListAudit) -> Vec<AuditEntry> {
    let (mut entries, mut cursor) = (Vec::new(), None);
    loop {
        let page = scene.admin.call(ListAudit { cursor, ..list.clone() }).await.expect("the trail");
        entries.extend(page.entries);
        cursor = page.next;
        if cursor.is_none() {
            return entries;
        }
    }
}

#[tokio::test]
async fn it_tells_who_did_what_and_leaves_out_reading_and_bots_work() {
    let scene = Scene::start().await;
    let ann = scene.http(&scene.user("ann", &["editor:queue=mine"]).await);
    let bot = scene.broker.client().await;
    ann.post("/v1/queues/mine/items", json!({"items": [{"data": 1}, {"data": 2}]})).await;
    bot.add("mine", NewItem::new("3")).await.unwrap();
    bot.lock(Lock::new("mine").id(3)).await.unwrap();
    bot.call(OpenBatch { queue: "mine".into(), name: "b".into() }).await.unwrap();
    ann.get("/v1/queues/mine/items").await;
    ann.post("/v1/queues/mine/items/cancel", json!({"ids": [1], "dry_run": true})).await;
    ann.post("/v1/queues/mine/items/cancel", json!({"ids": [1, 2]})).await;
    assert_eq!(ann.send("DELETE /v1/queues/mine", "").await.status, 403);

    let all = trail(&scene, ListAudit { limit: Some(2), ..Default::default() }).await;
    let brief =
        |it: &AuditEntry| format!("{} {} {} {}", it.actor_kind, it.actor, it.operation, it.outcome);
    let expected = [
        "user ann queue.delete forbidden",
        "user ann item.cancel ok",
        "user ann item.add ok",
        "user ann me.password ok",
        "token admin user.create ok",
        "token admin queue.create ok",
        "token admin queue.create ok",
    ];
    assert_eq!(all.iter().map(brief).collect::<Vec<_>>(), expected);
    assert_eq!((all[1].changed, &all[1].arguments["ids"]), (Some(2), &json!([1, 2])));
    assert_eq!(all[6].arguments["labels"], json!(["team"]));
    assert_eq!(scene.events("admin_call").await.len(), 6);

    let admin = scene.http(scene.broker.admin_token());
    for (query, count) in [
        ("actor=ann&operation=item".into(), 2),
        ("operation=queue.create&queue=secret".into(), 1),
        ("outcome=forbidden".into(), 1),
        (format!("until={}", all[6].time), 0),
        (format!("since={}", all[6].time), 7),
    ] {
        let page = admin.get(&format!("/v1/audit?{query}")).await;
        assert_eq!(page["entries"].as_array().unwrap().len(), count, "{query}");
    }
}

#[tokio::test]
async fn it_holds_no_secret_and_nothing_of_an_item() {
    let scene = Scene::start().await;
    let (token, first) = (scene.token("t", &["bot"]).await, scene.user("ann", &["admin"]).await);
    let change = json!({"password": PASSWORD, "new_password": "private password"}).to_string();
    let second = session(&scene.http(&first).send("POST /v1/me/password", change).await);
    let ann = scene.http(&second);
    ann.post("/v1/queues/mine/items", json!({"items": [{"data": "private", "key": "private"}]}))
        .await;
    let edit = json!({"ids": [1], "data": 987654321, "status": "private", "tags": ["private"]});
    ann.post("/v1/queues/mine/items/edit", edit).await;
    ann.post("/v1/queues/mine/items/fail", json!({"ids": [1], "reason": "private"})).await;
    ann.post("/v1/queues/mine/export", json!({"key": "private"})).await;
    let erase = json!({"filter": {"key": "private"}, "comment": "private"});
    ann.post("/v1/queues/mine/items/erase", erase).await;

    let entries = trail(&scene, ListAudit::default()).await;
    assert_eq!((&*entries[0].operation, entries[0].changed), ("item.erase", Some(1)));
    assert_eq!(entries[0].arguments["filter"], "(given)");
    let text = json!([entries, scene.events("admin_call,sign_in").await]).to_string();
    for private in ["private", "987654321", PASSWORD, &token, &first, &second, "botql_"] {
        assert!(!text.contains(private), "{private} in {text}");
    }
}

#[tokio::test]
async fn a_change_that_a_crash_cuts_short_has_its_entry() {
    let mut scene = Scene::start().await;
    for _ in 0..10 {
        scene.admin.add_many("mine", vec![NewItem::new("1"); 10_000]).await.unwrap();
    }
    let admin = scene.http(scene.broker.admin_token());
    let _cancelling = admin.begin("POST /v1/queues/mine/items/cancel", r#"{"all": true}"#).await;
    let get = GetQueue { queue: "mine".into() };
    let has_begun = async || scene.admin.call(get.clone()).await.unwrap().counts.cancelled > 0;
    eventually("some are cancelled", has_begun).await;
    for _ in 0..2 {
        scene.broker.restart().await;
        let is_whole = scene.broker.queue("mine").await.counts.pending == 0;
        let list = ListAudit { operation: Some("item.cancel".into()), ..Default::default() };
        let entries = trail(&scene, list).await;
        assert_eq!(entries.len(), 1);
        assert!(entries[0].outcome == "unknown" || is_whole, "{entries:?}");
    }
}

#[tokio::test]
async fn a_bot_that_repeats_a_forbidden_call_leaves_a_bounded_trail() {
    let scene = Scene::start().await;
    let bot = scene.http(scene.broker.bot_token());
    let padding = (0..20).map(|field| (field.to_string(), json!("x".repeat(1000))));
    let padding = Value::from_iter(padding).to_string();
    for _ in 0..150 {
        let Response { status, .. } = bot.send("PUT /v1/queues/mine", &padding).await;
        assert_eq!(status, 403);
    }
    let entries =
        trail(&scene, ListAudit { actor: Some("bot".into()), ..Default::default() }).await;
    assert!((100..110).contains(&entries.len()), "{}", entries.len());
    assert!(json!(entries[0]).to_string().len() < 1000, "{:?}", entries[0]);
}

#[tokio::test]
async fn it_tells_what_a_switch_or_a_monitor_was_set_to() {
    let scene = Scene::start().await;
    let admin = scene.http(scene.broker.admin_token());
    admin.post("/v1/work", json!({"to": "disable"})).await;
    let monitor = json!({"monitor": {"kind": "backlog", "queue": "mine", "unattended": "5m"}});
    admin.send("PUT /v1/monitors/late", monitor.to_string()).await.json();
    let entries = trail(&scene, ListAudit::default()).await;
    assert_eq!(entries[0].arguments["monitor"]["unattended"], "5m");
    assert_eq!(entries[1].arguments["to"], "disable");
}
