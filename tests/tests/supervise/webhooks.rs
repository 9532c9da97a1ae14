use botq_protocol::Time;
use botq_protocol::admin::ActionState::{Cancelled, Done, Failed};
use botq_protocol::admin::*;
use botq_tests::{Home, Setup};
use serde_json::{Value, json};

use crate::receiver::Receiver;
use crate::scene::{Scene, assert_states};
use crate::smtp::{Smtp, tls};

fn hooks(receiver: &Receiver, paths: &[&str]) -> Value {
    paths.iter().map(|path| json!({"action": "webhook", "url": receiver.url(path)})).collect()
}

#[tokio::test]
async fn a_webhook_is_signed_with_a_secret_that_is_shown_once() {
    let (scene, receiver) = (Scene::start().await, Receiver::start(None).await);
    let secret = scene.on("r", hooks(&receiver, &["/a"])).await.new_secret.unwrap();
    assert_eq!(scene.on("r", hooks(&receiver, &["/a"])).await.new_secret, None);
    scene.emit("r", json!({"n": 1})).await;
    let delivery = receiver.wait_for("/a", 1).await.remove(0);
    assert!(delivery.is_signed_with(&secret) && !delivery.is_signed_with("another"));
    let sent: i64 = delivery.headers["botq-timestamp"].parse().unwrap();
    assert!((Time::now().0 / 1000 - sent).abs() < 600);
    assert_eq!(delivery.json()["event"], json!(scene.events("custom").await[0]));

    let given = "a secret of my own choice";
    let action = json!({"action": "webhook", "url": receiver.url("/b"), "body": {"text": "{n}!"}});
    let saved =
        scene.rule("r", json!({"event": "custom", "secret": given, "actions": [action]})).await;
    scene.emit("r", json!({"n": "\", \"x\": \""})).await;
    let delivery = receiver.wait_for("/b", 1).await.remove(0);
    assert!(saved.secret_changed && delivery.is_signed_with(given));
    assert_eq!(delivery.json(), json!({"text": "\", \"x\": \"!"}));

    let mut shown = json!(saved).to_string() + &scene.broker.log();
    for verb in
        ["rule show r", "rule list", "rule try r", "rule outcomes", "event list", "audit list"]
    {
        shown += &scene.run(&format!("{verb} --json")).await.succeeded().stdout;
    }
    assert!(!shown.contains(&secret) && !shown.contains(given), "{shown}");
}

#[tokio::test]
async fn a_webhook_is_retried_across_a_crash_under_one_id() {
    let (mut scene, receiver) = (Scene::start().await, Receiver::start(None).await);
    receiver.set("/a", 503);
    scene.on("r", hooks(&receiver, &["/a"])).await;
    scene.emit("r", json!({})).await;
    let waiting = scene.set_back("r").await;
    assert!(waiting.message.contains("503") && waiting.next_try.is_some(), "{waiting:?}");
    scene.broker.kill();
    receiver.set("/a", 204);
    scene.broker.restart().await;
    assert_states(&scene.settled("r", 1).await, &[Done]);
    let ids: Vec<_> =
        receiver.at("/a").iter().map(|it| it.headers["botq-delivery"].clone()).collect();
    assert!(ids.len() > 1 && ids.iter().all(|id| *id == ids[0]), "{ids:?}");
}

#[tokio::test]
async fn redirects_are_not_followed_and_little_of_a_reply_is_read() {
    let (scene, receiver) = (Scene::start().await, Receiver::start(None).await);
    receiver.set("/a", 307);
    receiver.set("/endless", 400);
    let outcomes = scene.fire("r", hooks(&receiver, &["/a", "/endless"])).await;
    assert_states(&outcomes, &[Failed, Failed]);
    assert!(outcomes[0].message.contains("redirects") && receiver.at("/moved").is_empty());
    assert!(
        outcomes[1].message.starts_with("400 Bad Request words") && outcomes[1].message.len() < 400
    );
}

#[tokio::test]
async fn a_silent_receiver_times_out_and_holds_up_nothing_else() {
    let (scene, receiver) = (Scene::start().await, Receiver::start(None).await);
    scene.on("r", hooks(&receiver, &["/silent", "/a"])).await;
    for _ in 0..20 {
        scene.emit("r", json!({})).await;
    }
    // One after the other, these would take longer than a test waits.
    receiver.wait_for("/a", 20).await;
    scene.catch_up().await;
    assert!(scene.set_back("r").await.message.contains("timed out"));
    scene.admin.call(SwitchRule { name: "r".into(), enabled: false }).await.unwrap();
    let outcomes = scene.settled("r", 40).await;
    assert_eq!(outcomes.iter().filter(|it| it.state == Cancelled).count(), 20);
}

#[tokio::test]
async fn https_needs_a_certificate_that_the_system_trusts() {
    let ((acceptor, certificate), home) = (tls(), Home::default());
    let (trusted, other) =
        (Receiver::start(Some(acceptor)).await, Receiver::start(Some(tls().0)).await);
    let setup = Setup::default().variable("SSL_CERT_FILE", home.write("roots.pem", certificate));
    let scene = Scene::with(setup, Smtp::start(false).await, |settings| settings).await;
    assert_states(&scene.fire("good", hooks(&trusted, &["/a"])).await, &[Done]);
    scene.on("bad", hooks(&other, &["/private-path"])).await;
    scene.emit("bad", json!({})).await;
    let outcome = json!(scene.set_back("bad").await).to_string();
    assert!(outcome.contains("certificate") && !outcome.contains("private-path"), "{outcome}");
}

#[tokio::test]
async fn more_silent_receivers_than_there_are_places_starve_no_other() {
    let (scene, receiver) = (Scene::start().await, Receiver::start(None).await);
    let rule = |paths| json!({"event": "custom", "actions": hooks(&receiver, paths)});
    for name in ["a", "b", "c"] {
        scene.rule(name, rule(&["/silent"; 12])).await;
    }
    scene.rule("z", rule(&["/z"])).await;
    for _ in 0..20 {
        scene.emit("it", json!({})).await;
    }
    receiver.wait_for("/z", 20).await;
}
