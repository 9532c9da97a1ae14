use botq_client::{Client, Config};
use botq_protocol::admin::*;
use botq_protocol::{Code, Span};
use botq_tests::{Setup, eventually};
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::scene::Scene;
use crate::smtp::Smtp;

/// The subjects on all pages.
async fn subjects(client: &Client, filters: Value) -> Vec<String> {
    let (mut list, mut all) = (serde_json::from_value::<ListEvents>(filters).unwrap(), Vec::new());
    loop {
        let page = client.call(list.clone()).await.unwrap();
        all.extend(page.events.into_iter().map(|event| event.subject));
        list.cursor = page.next;
        if list.cursor.is_none() {
            return all;
        }
    }
}

#[tokio::test]
async fn events_are_filtered_and_paged_from_either_end() {
    let scene = Scene::start().await;
    for (name, city) in [("a", "Köln"), ("b", "Bonn"), ("c", "KÖLN")] {
        scene.emit(name, json!({"city": city})).await;
    }
    let first = scene.events("custom").await[0].id.to_string();
    for (filters, expected) in [
        (json!({"type": "custom", "limit": 2}), "a b c"),
        (json!({"type": "custom", "limit": 1, "newest_first": true}), "c b a"),
        (json!({"type": "custom", "cursor": first}), "b c"),
        (json!({"type": "broker_started, Queue_Created"}), "broker q"),
        (
            json!({"type": "queue_created", "queue": "q", "actor": "admin", "time": "last 1 hour"}),
            "q",
        ),
        (json!({"text": "köln"}), "a c"),
        (json!({"subject": "b"}), "b"),
        (json!({"time": "<2020-01-01"}), ""),
    ] {
        assert_eq!(subjects(&scene.admin, filters.clone()).await.join(" "), expected, "{filters}");
    }
    for (filters, cause) in [
        (json!({"type": "costum"}), "not one of"),
        (json!({"cursor": "x"}), "cursor"),
        (json!({"queue": ""}), "empty"),
        (json!({"time": "soon"}), "time, at character 1"),
        (json!({"wait": "1h"}), "above the limit"),
        (json!({"wait": "1s", "newest_first": true}), "oldest first"),
    ] {
        let list: ListEvents = serde_json::from_value(filters).unwrap();
        let refusal = scene.admin.call(list).await.unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[tokio::test]
async fn a_list_waits_for_an_event_that_matches() {
    let scene = Scene::start().await;
    let wanted = |wait| ListEvents { subject: Some("late".into()), wait, ..Default::default() };
    assert!(scene.admin.call(wanted(Some(Span::millis(20)))).await.unwrap().events.is_empty());
    let emit = async {
        scene.emit("other", json!({})).await;
        scene.emit("late", json!({})).await;
    };
    let (page, ()) = tokio::join!(scene.admin.call(wanted(Some(Span::minutes(1)))), emit);
    assert_eq!(page.unwrap().events.len(), 1);
}

#[tokio::test]
async fn a_caller_sees_and_writes_events_of_their_own_queues_alone() {
    let scene = Scene::start().await;
    scene.broker.create_queue("secret", json!({})).await;
    let grants = vec!["bot:queue=q".parse().unwrap()];
    let token = scene.admin.call(CreateToken { name: "t".into(), grants, ..Default::default() });
    let config = Config::new(scene.broker.url()).token(token.await.unwrap().token).bot("scanner");
    let bot = Client::connect(config).await.unwrap();
    let emit = |queue: Option<&str>| {
        bot.call(EmitEvent {
            name: "done".into(),
            queue: queue.map(Into::into),
            ..Default::default()
        })
    };
    emit(Some("q")).await.unwrap();
    assert_eq!(emit(Some("secret")).await.unwrap_err().code(), Some(Code::UnknownQueue));
    assert_eq!(emit(None).await.unwrap_err().code(), Some(Code::Forbidden));
    let command = bot.call(SendCommand { name: "go".into(), ..Default::default() });
    assert_eq!(command.await.unwrap_err().code(), Some(Code::Forbidden));
    assert_eq!(subjects(&bot, json!({})).await, ["q", "done"]);
    assert_eq!(scene.events("custom").await[0].actor, "scanner");
}

#[tokio::test]
async fn events_that_are_sent_again_across_a_crash_are_written_once() {
    let mut scene = Scene::start().await;
    let bot = scene.broker.client().await;
    let emit = |number| bot.call(EmitEvent { name: format!("n{number}"), ..Default::default() });
    let crash = async {
        for count in [20, 100] {
            scene.wait_for("custom", count).await;
            scene.broker.restart().await;
        }
    };
    let (replies, ()) = tokio::join!(join_all((0..300).map(emit)), crash);
    assert!(replies.iter().all(Result::is_ok));
    assert_eq!(scene.events("custom").await.len(), 300);
}

#[tokio::test]
async fn retention_deletes_the_oldest_events_but_none_that_rules_have_not_read() {
    let setup = Setup::default().argument("--max-events=5");
    let mut scene = Scene::with(setup, Smtp::start(false).await, |settings| settings).await;
    let count = json!([{"action": "add_item", "queue": "q"}]);
    scene.broker.create_queue("bulk", json!({})).await;
    let conditions = json!({"queue": "bulk", "subject": "*000"});
    scene
        .rule("r", json!({"event": "item_added", "conditions": conditions, "actions": count}))
        .await;
    scene.admin.add_many("bulk", vec![Default::default(); 10_000]).await.unwrap();
    // The next start trims before the rules have had time to read all that.
    scene.broker.restart().await;
    assert_eq!(scene.settled("r", 10).await.len(), 10);
    let from_start = ListEvents { cursor: Some("0".into()), ..Default::default() };
    eventually("five are left", async || {
        let page = scene.admin.call(from_start.clone()).await.unwrap();
        page.events.len() == 5 && page.missed == page.latest - 5
    })
    .await;

    scene.broker.setup.arguments[0] = "--keep-events=1ms".into();
    scene.broker.restart().await;
    eventually("none is left", async || subjects(&scene.admin, json!({})).await.is_empty()).await;
}
