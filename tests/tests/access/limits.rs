//! Failed sign-ins are limited, and hold up nobody else.

use botq_protocol::Code;
use botq_protocol::admin::WhoAmI;
use futures_util::future::join_all;
use serde_json::json;

use crate::scene::{PASSWORD, Scene};

#[tokio::test]
async fn guessing_at_a_password_is_cut_off_whether_or_not_the_user_exists() {
    let scene = Scene::start().await;
    scene.user("ann", &["viewer"]).await;
    scene.user("bob", &["viewer"]).await;
    for name in ["ann", "nobody"] {
        let guesses = join_all((0..14).map(|_| scene.sign_in(name, "a wrong guess"))).await;
        let count = |status| guesses.iter().filter(|guess| guess.status == status).count();
        assert_eq!((count(401), count(429)), (10, 4), "{name}");
    }
    scene.sign_in("ann", PASSWORD).await.assert_refused(429, "too_many_attempts", "try again in");
    for _ in 0..11 {
        scene.sign_in("bob", PASSWORD).await.json();
    }
    let failures = scene.events("sign_in_failed").await;
    assert_eq!(failures.iter().filter(|event| event.subject == "ann").count(), 10);
    assert!(!json!(failures).to_string().contains("nobody"));
}

#[tokio::test]
async fn a_flood_of_bad_tokens_is_cut_off_but_good_ones_from_its_address_get_in() {
    let scene = Scene::start().await;
    let bad = scene.http("botq_wrong");
    let mut refusals = 0;
    while bad.send("GET /v1/me", "").await.status == 401 {
        refusals += 1;
        assert!(refusals < 2000, "no limit");
    }
    assert!(refusals >= 200, "{refusals}");
    let mut codes = Vec::new();
    for _ in 0..20 {
        codes.push(scene.try_connect("botq_wrong").await.unwrap_err().code());
    }
    assert!(codes.contains(&Some(Code::TooManyAttempts)), "{codes:?}");
    scene.http(scene.broker.bot_token()).get("/v1/me").await;
    scene.broker.client().await.call(WhoAmI {}).await.unwrap();
    let stored = scene.events("sign_in_failed").await.len();
    assert!((50..60).contains(&stored), "{stored}");
}

#[tokio::test]
async fn a_request_before_sign_in_is_small_and_no_form() {
    let scene = Scene::start().await;
    scene.sign_in("ann", &"x".repeat(5000)).await.assert_refused(400, "invalid", "4096");
    scene.sign_in("ann", &"x".repeat(2000)).await.assert_refused(400, "limit_exceeded", "1024");
    let form = scene.http("").with("Content-Type: text/plain");
    let response = form.send("POST /v1/sessions", r#"{"name": "a", "password": "b"}"#).await;
    response.assert_refused(400, "invalid", "application/json");
}
