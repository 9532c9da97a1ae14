//! A change of rights reaches open connections and waiting locks.

use botq_client::Client;
use botq_protocol::admin::*;
use botq_protocol::*;
use botq_tests::{PATIENCE, eventually};
use serde_json::json;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::caller::Response;
use crate::scene::{Scene, grants, refused};

fn wait_on(client: &Client, queues: &[&str]) -> JoinHandle<botq_client::Result<Locked>> {
    let (client, lock) = (client.clone(), Lock::any(queues.iter().copied()).wait(limits::WAIT));
    tokio::spawn(async move { client.lock(lock).await })
}

async fn ended<T>(waiting: JoinHandle<T>) -> T {
    timeout(PATIENCE, waiting).await.expect("the end of the wait").expect("no panic")
}

async fn in_line(scene: &Scene, count: u64) {
    let are_waiting = async || scene.broker.queue("mine").await.waiting_locks == count;
    eventually("the locks wait", are_waiting).await;
}

#[tokio::test]
async fn revoking_a_token_ends_its_waiting_locks_and_no_others() {
    let scene = Scene::start().await;
    let token = scene.token("leaked", &["bot"]).await;
    let (client, good) = (scene.connect(&token).await, scene.broker.client().await);
    let (on_several, on_one) = (wait_on(&client, &["mine", "secret"]), wait_on(&client, &["mine"]));
    let by_http = scene.http(&token).begin("POST /v1/queues/mine/lock", r#"{"wait": "10m"}"#).await;
    let following = "GET /v1/events?type=custom&wait=10m";
    let following = scene.http(&token).begin(following, "").await;
    let innocent = wait_on(&good, &["mine"]);
    in_line(&scene, 3).await;

    scene.admin.call(RevokeToken { name: "leaked".into(), dry_run: false }).await.unwrap();
    refused(ended(on_one).await, Code::Unauthenticated);
    refused(ended(on_several).await, Code::Unauthenticated);
    Response::read(by_http).await.assert_refused(401, "unauthenticated", "revoked");
    assert_eq!(Response::read(following).await.status, 401);
    scene.admin.add("mine", NewItem::new("1")).await.unwrap();
    assert_eq!(ended(innocent).await.unwrap().items.len(), 1);

    scene.token("leaked", &["admin"]).await;
    refused(client.add("mine", NewItem::new("2")).await, Code::Unauthenticated);
    refused(client.call(WhoAmI {}).await, Code::Unauthenticated);
}

#[tokio::test]
async fn a_narrowed_grant_or_a_lost_queue_label_ends_a_wait() {
    let scene = Scene::start().await;
    let narrowed = wait_on(&scene.client("narrowed", &["bot"]).await, &["mine"]);
    let by_label = wait_on(&scene.client("by-label", &["bot:label=team"]).await, &["mine"]);
    in_line(&scene, 2).await;
    let (name, grants) = ("narrowed".into(), Some(grants(&["viewer"])));
    scene.admin.call(UpdateToken { name, grants, ..Default::default() }).await.unwrap();
    refused(ended(narrowed).await, Code::Forbidden);
    in_line(&scene, 1).await;
    let admin = scene.http(scene.broker.admin_token());
    admin.send("PATCH /v1/queues/mine", json!({"labels": []}).to_string()).await.json();
    refused(ended(by_label).await, Code::UnknownQueue);
}

#[tokio::test]
async fn a_wait_ends_when_its_token_expires() {
    let scene = Scene::start().await;
    let (grants, expires) = (grants(&["bot"]), Some(Span::seconds(2).into()));
    let create = CreateToken { name: "brief".into(), grants, expires, ..Default::default() };
    let http = scene.http(&scene.admin.call(create).await.unwrap().token);
    let response = http.send("POST /v1/queues/mine/lock", r#"{"wait": "10m"}"#).await;
    response.assert_refused(401, "unauthenticated", "expired");
}

#[tokio::test]
async fn a_labelled_item_goes_to_a_waiting_bot_once_it_holds_the_label() {
    let scene = Scene::start().await;
    scene.admin.add_many("mine", vec![NewItem::new("1").label("sap"); 2]).await.unwrap();
    let bot = scene.client("clerk", &["bot"]).await;
    let hold = async |labels: &[&str]| {
        let labels = Some(labels.iter().map(ToString::to_string).collect());
        let update = UpdateToken { name: "clerk".into(), labels, ..Default::default() };
        scene.admin.call(update).await.unwrap()
    };
    let waiting = wait_on(&bot, &["mine"]);
    in_line(&scene, 1).await;
    hold(&["sap"]).await;
    assert_eq!(ended(waiting).await.unwrap().items[0].id, 1);
    hold(&[]).await;
    assert!(bot.lock(Lock::new("mine").id(2)).await.unwrap().items.is_empty());
}

#[tokio::test]
async fn a_denied_call_is_no_sign_of_life() {
    let scene = Scene::start().await;
    let heard = async || {
        let bots = scene.admin.call(ListBots::default()).await.unwrap().bots;
        bots.into_iter().map(|bot| bot.last_heard).collect::<Vec<_>>()
    };
    let viewer = scene.client("viewer", &["viewer"]).await;
    refused(viewer.lock(Lock::new("mine")).await, Code::Forbidden);
    assert_eq!(heard().await, []);

    let bot = scene.client("leaked", &["bot"]).await;
    bot.lock(Lock::new("mine")).await.unwrap();
    let before = heard().await;
    scene.admin.call(RevokeToken { name: "leaked".into(), dry_run: false }).await.unwrap();
    eventually("time has passed", async || before[0] < Some(Time::now())).await;
    refused(bot.lock(Lock::new("mine")).await, Code::Unauthenticated);
    refused(bot.call(GetStatus {}).await, Code::Unauthenticated);
    assert_eq!(heard().await, before);
}
