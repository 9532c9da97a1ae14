//! Labels on items and queues, as seen by a bot that holds none.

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
