//! Labels on items and queues.

use botq_client::admin::{CreateToken, Grant, Role};
use botq_client::*;

use crate::scene::*;

#[tokio::test]
async fn a_labelled_item_is_kept_from_other_bots_until_its_label_is_taken_away() {
    let mut scene = Scene::new().await;
    let run = async |scene: &Scene, line: &str| scene.broker.run(line.split(' ')).await.succeeded();
    run(&scene, "admin item add work --data 1 --key k --tag t --label hr").await;
    scene.add(plain().label("eu").defer(LONG)).await;
    scene.add(plain()).await;
    scene.broker.restart().await;

    assert_eq!(scene.ids(lock().max(5)).await, [3]);
    for narrowed in [lock(), lock().id(1), lock().key("k"), lock().tags("t"), lock().tags("-u")] {
        assert_eq!(scene.reason(narrowed).await, Some(EmptyReason::NoMatch));
    }
    assert_eq!(scene.item(2).await.label.as_deref(), Some("eu"));
    assert!(run(&scene, "admin item show work 1").await.stdout.contains("hr"));

    let edit = async {
        scene.until_waiting(1).await;
        run(&scene, "admin item edit work 1 --set-label=").await;
    };
    assert_eq!(tokio::join!(scene.take(), edit).0.id, 1);
}

#[tokio::test]
async fn a_bot_gets_the_items_of_its_labels_in_line_and_waits_past_one_that_lacks_them() {
    let scene = Scene::new().await;
    let grants = vec![Grant { role: Role::Bot, queue: None, label: None }];
    let labels = vec!["hr".into(), "eu".into()];
    let create = CreateToken { name: "clerk".into(), grants, labels, ..Default::default() };
    let token = scene.admin.call(create).await.unwrap().token;
    let clerk = Client::connect(scene.broker.config(Role::Bot).token(token)).await.unwrap();
    let take = async |lock| {
        Vec::from_iter(clerk.lock(lock).await.unwrap().items.iter().map(|item| item.id))
    };
    let urgent = plain().label("eu").priority(Priority::High);
    let items = vec![plain().label("hr"), plain().label("us"), plain(), urgent];
    scene.bot.add_many(QUEUE, items).await.unwrap();
    assert_eq!(take(lock().max(9)).await, [4, 1, 3]);

    let second_in_line = async {
        scene.until_waiting(1).await;
        take(lock().wait(LONG)).await
    };
    let add = async {
        scene.until_waiting(2).await;
        scene.add(plain().label("hr").defer(BRIEF)).await;
        scene.until_state(5, State::Locked).await;
        scene.add(plain()).await;
    };
    let (first, second, ()) = tokio::join!(scene.take(), second_in_line, add);
    assert_eq!((first.id, second), (6, vec![5]));
}

#[tokio::test]
async fn a_label_that_would_match_nothing_by_mistake_is_refused() {
    let scene = Scene::new().await;
    for label in ["", " hr", "hr,eu", "h\nr"] {
        refused(scene.bot.add(QUEUE, plain().label(label)).await, Code::Invalid, "be a label");
    }
}

#[tokio::test]
async fn a_queues_labels_are_typed_as_a_list() {
    let scene = Scene::new().await;
    for (typed, labels) in [("labels=hr, eu", &["hr", "eu"][..]), ("labels=", &[])] {
        scene.broker.run(["admin", "queue", "update", QUEUE, "--set", typed]).await.succeeded();
        assert_eq!(scene.info().await.settings.labels, labels);
    }
}
