//! The first connection, and the last.

use std::time::Duration;

use botq_client::*;
use botq_tests::PATIENCE;

use crate::scene::{LONG_WAIT, QUEUE, Scene, soon};

#[tokio::test]
async fn a_missing_broker_is_an_error_unless_the_client_is_patient() {
    let mut scene = Scene::new().await;
    scene.broker.kill();
    let error = soon(Client::connect(scene.config())).await.unwrap_err();
    assert!(matches!(&error, Error::Unreachable(why) if why.contains(&scene.broker.url())));

    let patient = Client::connect(scene.config().connect_patience(PATIENCE));
    let (client, ()) = tokio::join!(patient, scene.broker.restart());
    assert_eq!(client.unwrap().add(QUEUE, NewItem::new("1")).await, Ok(Added::Added(1)));
}

#[tokio::test]
async fn a_wrong_token_is_not_tried_again() {
    let scene = Scene::new().await;
    let config = scene.config().token("wrong").connect_patience(10 * PATIENCE);
    let error = soon(Client::connect(config)).await.unwrap_err();
    assert_eq!(error.code(), Some(Code::Unauthenticated));
}

#[tokio::test]
async fn the_http_port_is_named_as_the_wrong_one() {
    let scene = Scene::new().await;
    let config = scene.config().url(format!("botq://{}", scene.broker.http_address()));
    let error = soon(Client::connect(config)).await.unwrap_err();
    assert!(error.to_string().contains("check the port"), "{error}");
}

#[tokio::test]
async fn a_token_that_stops_working_ends_the_client() {
    let mut scene = Scene::new().await;
    let client = scene.client.clone();
    let waiting = tokio::spawn(async move { client.lock(Lock::new(QUEUE).wait(LONG_WAIT)).await });
    scene.until_waiting(1).await;
    scene.broker.kill();
    std::fs::remove_dir_all(scene.broker.data()).unwrap();
    scene.broker.restart().await;

    assert!(soon(waiting).await.unwrap().unwrap_err().may_have_taken_effect());
    let later = soon(scene.client.add(QUEUE, NewItem::new("1"))).await;
    assert_eq!(later.unwrap_err().code(), Some(Code::Unauthenticated));
}

#[tokio::test]
async fn past_its_patience_a_call_says_whether_it_was_sent() {
    let mut scene = Scene::new().await;
    let config = scene.config().outage_patience(Duration::from_millis(200));
    let (proxy, client) = scene.proxied(config).await;
    proxy.mute();
    let (sent, ()) = tokio::join!(soon(client.add(QUEUE, NewItem::new("sent"))), async {
        proxy.swallowed().await;
        scene.broker.kill();
    });
    assert!(matches!(&sent, Err(error @ Error::Unanswered(_)) if error.may_have_taken_effect()));
    let unsent = soon(client.add(QUEUE, NewItem::new("unsent"))).await;
    assert!(
        matches!(&unsent, Err(error @ Error::Unreachable(_)) if !error.may_have_taken_effect())
    );

    scene.broker.restart().await;
    let add = async || client.add(QUEUE, NewItem::new("later").key("later")).await.ok();
    assert_eq!(botq_tests::eventually_some("the client is back", add).await.id(), Some(2));
}

#[tokio::test]
async fn closing_ends_waits_and_finishes_other_calls() {
    let scene = Scene::new().await;
    let client = &scene.client;
    let (locked, added) = soon(async {
        tokio::join!(client.lock(Lock::new(QUEUE).key("none").wait(LONG_WAIT)), async {
            scene.until_waiting(1).await;
            tokio::join!(biased; client.add(QUEUE, NewItem::new("1")), client.close()).0
        })
    })
    .await;
    assert_eq!((locked.unwrap().items, added), (vec![], Ok(Added::Added(1))));
    assert_eq!(client.add(QUEUE, NewItem::new("2")).await, Err(Error::Closed));
}
