//! Single rights and fixed names, and that nobody can raise their own rights.

use botq_protocol::admin::*;
use botq_protocol::{Code, Lock, limits};
use futures_util::future::try_join_all;
use serde_json::json;

use crate::scene::{Scene, grants, refused};

fn with_right(name: &str, grant: &str, right: &str) -> CreateToken {
    let (grants, rights) = (grants(&[grant]), vec![right.into()]);
    CreateToken { name: name.into(), grants, rights, ..Default::default() }
}

#[tokio::test]
async fn a_right_allows_one_operation_where_the_token_has_a_role() {
    let scene = Scene::start().await;
    let tidy = scene.admin.call(with_right("tidy", "bot:queue=mine", "item.delete")).await.unwrap();
    let (tidy, all) = (scene.http(&tidy.token), r#"{"all": true}"#);
    tidy.send("POST /v1/queues/mine/items/delete", all).await.json();
    assert_eq!(tidy.send("POST /v1/queues/mine/items/erase", all).await.status, 403);
    assert_eq!(tidy.send("POST /v1/queues/secret/items/delete", all).await.status, 404);

    let maker = scene.admin.call(with_right("maker", "bot", "queue.create")).await.unwrap();
    let maker = scene.http(&maker.token);
    maker.post("/v1/queues/new", json!({"attempts": 1})).await;
    assert_eq!(maker.send("PUT /v1/queues/new", "").await.status, 403);
    assert_eq!(maker.send("POST /v1/queues/newer", r#"{"labels": ["team"]}"#).await.status, 403);

    for right in ["token.create", "user.reset", "backup.start", "audit.list", "rule.save", "x"] {
        refused(scene.admin.call(with_right("greedy", "bot", right)).await, Code::Invalid);
    }
}

#[tokio::test]
async fn a_queues_admin_can_change_all_of_it_but_its_labels() {
    let scene = Scene::start().await;
    let own = scene.http(&scene.token("own", &["admin:label=team"]).await);
    own.send("PUT /v1/queues/mine", r#"{"attempts": 9, "labels": ["team"]}"#).await.json();
    for (route, labels, status) in [
        ("PATCH /v1/queues/mine", json!(["team", "finance"]), 403),
        ("PATCH /v1/queues/mine", json!(null), 403),
        ("PATCH /v1/queues/secret", json!(["team"]), 404),
        ("PUT /v1/queues/secret", json!(["team"]), 403),
        ("PUT /v1/queues/new", json!(["team"]), 403),
    ] {
        let response = own.send(route, json!({"labels": labels}).to_string()).await;
        assert_eq!(response.status, status, "{route} {labels}: {response:?}");
    }
    assert_eq!(scene.broker.queue("mine").await.settings.labels, ["team"]);
}

#[tokio::test]
async fn an_editor_of_some_queues_changes_only_their_own_views() {
    let scene = Scene::start().await;
    let editor = scene.client("editor", &["editor:queue=mine"]).await;
    let filter = Filter::default().with("state", "failed".to_owned()).unwrap();
    let save = |name: &str| SaveView { name: name.into(), filter: filter.clone(), dry_run: false };
    let delete = |name: &str| DeleteView { name: name.into(), dry_run: false };
    scene.admin.call(save("common")).await.unwrap();
    refused(editor.call(save("common")).await, Code::Forbidden);
    refused(editor.call(delete("common")).await, Code::Forbidden);
    editor.call(save("own")).await.unwrap();
    editor.call(delete("own")).await.unwrap();
}

#[tokio::test]
async fn a_token_can_fix_its_bots_name() {
    let scene = Scene::start().await;
    let create =
        CreateToken { bot: Some("fixed".into()), ..with_right("t", "bot", "queue.create") };
    let bot = scene.connect(&scene.admin.call(create).await.unwrap().token).await;
    bot.lock(Lock::new("mine")).await.unwrap();
    assert_eq!(scene.broker.queue("mine").await.bots[0].name, "fixed");
    assert_eq!(scene.client("free", &["bot"]).await.call(WhoAmI {}).await.unwrap().bot, "asked");
}

#[tokio::test]
async fn the_owner_cannot_be_locked_out() {
    let scene = Scene::start().await;
    let revoke = RevokeToken { name: "admin".into(), dry_run: false };
    assert!(refused(scene.admin.call(revoke).await, Code::Invalid).contains("admin.token"));
    let (name, grants) = ("admin".into(), Some(grants(&["viewer"])));
    refused(
        scene.admin.call(UpdateToken { name, grants, ..Default::default() }).await,
        Code::Invalid,
    );
}

#[tokio::test]
async fn an_editor_cannot_fill_the_memory_with_views() {
    let scene = Scene::start().await;
    let editor = scene.client("editor", &["editor:queue=mine"]).await;
    let save = |name: usize, filter: &Filter| {
        editor.call(SaveView { name: name.to_string(), filter: filter.clone(), dry_run: false })
    };
    let with = |filter: Filter, name| filter.with(name, "\u{1}".repeat(6000)).unwrap();
    let large = ["reason", "text"].into_iter().fold(Filter::default(), with);
    assert!(refused(save(0, &large).await, Code::LimitExceeded).contains("view's size"));
    let small = Filter::default().with("state", "failed".to_owned()).unwrap();
    try_join_all((0..limits::VIEWS).map(|name| save(name, &small))).await.unwrap();
    refused(save(limits::VIEWS, &small).await, Code::LimitExceeded);
    save(0, &small).await.unwrap();
}
