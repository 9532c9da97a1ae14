//! Approval, manual work and sampling.

use botq_client::*;
use serde_json::json;

use crate::scene::*;
use crate::{assert_shows, bad};

#[tokio::test]
async fn an_approved_item_comes_again_until_an_edit_voids_the_approval() {
    let mut scene = Scene::new().await;
    scene.fill(plain(), 2).await;
    for _ in 0..2 {
        assert_eq!(scene.work(Outcome::ask_approval("it is large")).await, State::Review);
    }
    scene.broker.restart().await;
    assert_shows(&scene.ok("item list work --kind approval").await, "it is large");
    assert_eq!(scene.ok("item reject work 2 --reason no").await, "rejected 1 item: 2\n");
    assert_eq!(scene.item(2).await.state, State::Dropped);

    assert_eq!(scene.ok("item approve work 1").await, "approved 1 item: 1\n");
    let approved = scene.take().await;
    assert!(approved.attempt == 1 && approved.context.as_ref().unwrap().approval.is_some());
    scene.end(&approved, Outcome::Release).await;
    scene.ok("item edit work 1 --set-data 2").await;
    assert_eq!(scene.take().await.context.and_then(|context| context.approval), None);
}

#[tokio::test]
async fn an_unanswered_approval_ends_as_its_step_says() {
    let steps = json!(["a", {"name": "b", "on_approval_timeout": "drop"}]);
    let scene = Scene::with(json!({"steps": steps, "approval_timeout": "50ms"})).await;
    scene.add(plain()).await;
    scene.work(Outcome::ask_approval("please")).await;
    scene.until_state(1, State::Failed).await;
    scene.ok("item pass work 1").await;
    scene.work(Outcome::ask_approval("please")).await;
    scene.until_state(1, State::Dropped).await;
}

#[tokio::test]
async fn bots_and_people_hand_items_over_as_manual_work() {
    let scene = Scene::new().await;
    scene.fill(plain(), 2).await;
    scene.work(Outcome::manual("phone them")).await;
    scene.work(bad()).await;
    assert_eq!(scene.ok("item manual work 2 --reason write").await, "handed over 1 item: 2\n");
    assert_eq!(scene.listed("--kind manual").await, [1, 2]);
    assert_shows(&scene.ok("item show work 1").await, "review reason phone them");
    scene.ok("item resolve work 1").await;
    scene.ok("item drop work 2").await;
    assert!(scene.item(1).await.by_hand && scene.item(2).await.state == State::Dropped);
}

#[tokio::test]
async fn a_share_of_completions_is_sampled_and_verdicts_are_counted() {
    let scene = Scene::new().await;
    scene.ok("queue update work --set sample=20%").await;
    scene.fill(plain(), 1000).await;
    scene.drain(1000).await;
    let sampled = scene.listed("--kind sample").await;
    // Eight standard deviations either way.
    assert!((100..=300).contains(&sampled.len()), "{}", sampled.len());
    scene.ok(&format!("item verdict work {} --verdict right", sampled[0])).await;
    scene.ok(&format!("item verdict work {} --verdict wrong --reason typo", sampled[1])).await;
    assert_eq!(scene.standing(sampled[0]).await, "completed ok");
    assert_eq!(scene.item(sampled[1]).await.state, State::Failed);
    assert_eq!(scene.reason(lock()).await, Some(EmptyReason::Empty));
    assert_shows(
        &scene.ok("queue stats work").await,
        &format!("{} taken, 1 right, 1 wrong", sampled.len()),
    );
}

#[tokio::test]
async fn a_refusal_names_the_state_and_what_it_allows() {
    let scene = Scene::with(json!({"sample": "100%"})).await;
    scene.fill(plain(), 4).await;
    for outcome in [Outcome::ask_approval("please"), ().into(), Outcome::manual("yours")] {
        scene.work(outcome).await;
    }
    for (line, words) in [
        ("resolve work 1", "in review (approval), which allows approve, reject, cancel"),
        ("drop work 2", "in review (sample), which allows verdict, cancel"),
        ("approve work 3", "in review (manual), which allows retry, pass, resolve, drop, cancel"),
        ("reprocess work 4", "pending, which allows fail, defer, cancel"),
    ] {
        assert_shows(
            &scene.cli(&format!("item {line}")).await.failed(5, "none of these").stdout,
            words,
        );
    }
    scene.cli("item retry work 1").await.failed(5, "which allows approve");
    scene.ok("item cancel work 1 2 3").await;
    assert_eq!(scene.counts().await.cancelled, 3);
}
