//! A queue outside the caller's roles shows nowhere.

use botq_protocol::admin::*;
use botq_protocol::*;
use serde_json::json;

use crate::raw::{Raw, hello, numbered};
use crate::scene::{Scene, grants, refused, rows};

#[tokio::test]
async fn a_hidden_queue_is_refused_just_as_a_missing_one() {
    let scene = Scene::start().await;
    let http = scene.http(&scene.token("own", &["admin:queue=mine", "admin:queue=secrets"]).await);
    for row in rows().iter().filter(|row| row.reach == Reach::Queue) {
        let ask = async |queue| {
            let (route, body) = row.call(queue, "x");
            let response = http.send(&route, body.to_string()).await;
            (response.status, response.body.replace(queue, "NAME"))
        };
        let missing = ask("secrex").await;
        assert!(missing.0 >= 400 && !missing.1.contains("secret"), "{}: {missing:?}", row.name);
        assert_eq!(ask("secret").await, missing, "{}", row.name);
    }
    let granted_but_missing = http.send("GET /v1/queues/secrets", "").await;
    granted_but_missing.assert_refused(404, "unknown_queue", "make it with");
    http.send("GET /v1/queues/mien", "").await.assert_refused(404, "unknown_queue", "\"mine\"?");
}

#[tokio::test]
async fn lists_counts_and_events_leave_it_out() {
    let scene = Scene::start().await;
    scene.broker.create_queue("a secret", json!({})).await;
    for queue in ["a secret", "mine", "secret"] {
        scene.admin.add_many(queue, vec![NewItem::new("1"), NewItem::new("2")]).await.unwrap();
    }
    let token = scene.token("own", &["admin:label=team"]).await;
    let (http, all) = (scene.http(&token), scene.http(scene.broker.admin_token()));
    let into_hidden = all.get("/v1/items?limit=1").await["next"].as_str().unwrap().to_owned();
    let from_cursor = json!({"cursor": into_hidden}).to_string();
    for (path, body) in
        [("queues", ""), ("items", ""), ("items", &from_cursor), ("events", ""), ("audit", "")]
    {
        let seen = http.send(&format!("GET /v1/{path}"), body).await.json().to_string();
        assert!(seen.contains("mine") && !seen.contains("secret"), "{path}: {seen}");
    }
    let own = scene.connect(&token).await;
    let status = own.call(GetStatus {}).await.unwrap();
    assert_eq!((status.queues, status.counts.total()), (1, 2));
    assert_eq!(own.call(CountAllItems::default()).await.unwrap().counts.total(), 2);
}

#[tokio::test]
async fn a_lock_token_is_of_no_use_outside_the_callers_queues() {
    let scene = Scene::start().await;
    scene.admin.add("secret", NewItem::new("1")).await.unwrap();
    let lock = scene.admin.lock(Lock::new("secret")).await.unwrap().items[0].token;
    let stranger = scene.client("stranger", &["bot:queue=mine"]).await;
    assert_eq!(
        refused(stranger.complete(lock).await, Code::LockLost),
        refused(stranger.complete(Token { queue: 99, ..lock }).await, Code::LockLost)
    );
    refused(stranger.lock(Lock::any(["mine", "secret"])).await, Code::UnknownQueue);
    let onlooker = scene.client("onlooker", &["bot:queue=mine", "viewer:queue=secret"]).await;
    refused(onlooker.complete(lock).await, Code::Forbidden);
    assert_eq!(scene.broker.queue("secret").await.counts.locked, 1);
    scene.client("holder", &["bot:queue=secret"]).await.complete(lock).await.unwrap();
}

#[tokio::test]
async fn a_download_is_for_its_caller_while_they_see_its_queue() {
    let scene = Scene::start().await;
    let owner = scene.client("owner", &["viewer"]).await;
    let export = ExportItems { queue: "secret".into(), ..Default::default() };
    let read = ReadDownload { download: owner.call(export).await.unwrap().download, part: 0 };
    owner.call(read.clone()).await.unwrap();
    refused(scene.client("other", &["viewer"]).await.call(read.clone()).await, Code::NotFound);
    let grants = Some(grants(&["viewer:queue=mine"]));
    scene
        .admin
        .call(UpdateToken { name: "owner".into(), grants, ..Default::default() })
        .await
        .unwrap();
    refused(owner.call(read).await, Code::NotFound);
}

#[tokio::test]
async fn a_kept_answer_goes_to_nobody_but_its_caller() {
    let scene = Scene::start().await;
    scene.admin.add_many("mine", vec![NewItem::new("1"); 4]).await.unwrap();
    let (one, other) = (scene.token("one", &["bot"]).await, scene.token("other", &["bot"]).await);
    let mut ids = Vec::new();
    for token in [&one, &other, &one] {
        let mut raw = Raw::open(&scene.broker).await;
        raw.ask(numbered(0), &hello(7, token)).await;
        let Reply::Locked(locked) = raw.ask(numbered(1), &Request::Lock(Lock::new("mine"))).await
        else {
            panic!("no lock");
        };
        let keyed = scene.http(token).with("Idempotency-Key: same");
        let by_http = keyed.post("/v1/queues/mine/lock", json!({})).await;
        ids.push(json!([locked.items[0].id, by_http["items"][0]["id"]]));
    }
    assert_eq!(json!(ids), json!([[1, 2], [3, 4], [1, 2]]));
}

#[tokio::test]
async fn giving_a_bots_name_does_not_open_its_runs() {
    let scene = Scene::start().await;
    let as_payroll = async |name, grant| {
        scene.http(&scene.token(name, &[grant]).await).with("Botq-Bot: payroll")
    };
    let owner = as_payroll("owner", "bot:queue=secret").await;
    let rival = as_payroll("rival", "bot:queue=mine").await;
    let onlooker = as_payroll("onlooker", "viewer:queue=mine").await;
    owner.post("/v1/runs", json!({})).await;
    scene.http(scene.broker.admin_token()).post("/v1/bots/payroll/runs", json!({})).await;
    assert_eq!(onlooker.get("/v1/runs").await["runs"], json!([]));
    owner.post("/v1/runs", json!({"run": 2})).await;
    for run in ["/v1/runs/1", "/v1/runs/2"] {
        owner.post(&format!("{run}/log"), json!({"lines": [{"text": "salaries"}]})).await;
        for other in [&rival, &onlooker] {
            assert_eq!(other.send(&format!("GET {run}/log"), "").await.status, 404);
        }
        assert_eq!(rival.send(&format!("POST {run}/end"), "").await.status, 404);
        owner.post(&format!("{run}/end"), json!({})).await;
        assert_eq!(owner.get(&format!("{run}/log")).await["lines"][0]["text"], "salaries");
    }
}

#[tokio::test]
async fn a_runs_events_are_for_those_who_see_all_of_its_queues() {
    let scene = Scene::start().await;
    let bot = scene.http(scene.broker.bot_token());
    bot.post("/v1/runs", json!({})).await;
    bot.post("/v1/lock", json!({"queues": ["mine", "secret"], "run": 1})).await;
    bot.post("/v1/runs/1/end", json!({"error": "item 7 of secret is overdrawn"})).await;
    let both = ["viewer:queue=mine", "viewer:queue=secret"];
    for (name, given, count) in [("one", &both[..1], 0), ("both", &both[..], 1)] {
        let page =
            scene.http(&scene.token(name, given).await).get("/v1/events?type=run_ended").await;
        assert_eq!(page["events"].as_array().unwrap().len(), count, "{name}");
    }
}
