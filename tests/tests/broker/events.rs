//! The events that queues, batches, imports and exports leave by themselves.

use botq_client::admin::{CloseBatch, Event, ReserveBatch};
use botq_tests::eventually;
use serde_json::json;

use crate::scene::*;

fn types(events: &[Event]) -> String {
    Vec::from_iter(events.iter().map(|event| event.kind.to_string())).join(",")
}

async fn admin(scene: &Scene, line: &str) {
    scene.broker.run(["admin"].into_iter().chain(line.split(' '))).await.succeeded();
}

#[tokio::test]
async fn each_change_to_a_queue_leaves_one_event_and_a_repeat_none() {
    let mut scene = Scene::new().await;
    let update = "queue update work --set attempts=5";
    let (pause, resume) = ("queue pause work", "queue resume work");
    for line in [update, update, pause, pause, resume, resume, "queue pause work --until 50ms"] {
        admin(&scene, line).await;
    }
    eventually("time resumes it", async || scene.events("queue_resumed").await.len() == 2).await;
    scene.fill(plain(), 2).await;
    scene.drain(2).await;
    admin(&scene, "queue delete work --yes").await;
    scene.broker.restart().await;

    let life = "queue_created,queue_updated,queue_paused,queue_resumed,queue_paused,queue_resumed,\
                queue_drained,queue_deleted";
    let events = scene.events(&format!("{life},item_added,item_completed")).await;
    assert_eq!(types(&events), life);
    assert_eq!(events[1].details["settings"], json!({"attempts": 5}));
    let by_itself =
        Vec::from_iter((0..events.len()).filter(|&index| events[index].actor == "botq"));
    assert_eq!(by_itself, [5, 6]);
}

#[tokio::test]
async fn a_file_leaves_events_from_its_import_to_its_report() {
    let scene = Scene::new().await;
    scene.broker.home().write("rows.csv", "name,sum\na,1\nb,2\n");
    admin(&scene, "item import work rows.csv --dry-run").await;
    admin(&scene, "item import work rows.csv").await;
    scene.drain(2).await;
    let reserve = ReserveBatch { queue: QUEUE.into(), ..Default::default() };
    let token = scene.bot.call(reserve).await.unwrap().token.unwrap();
    admin(&scene, "batch export work 1 -o report.csv").await;
    scene.bot.call(CloseBatch { queue: QUEUE.into(), batch: 1, token }).await.unwrap();

    let life =
        "batch_opened,batch_sealed,import_finished,batch_finished,export_finished,batch_closed";
    let events = scene.events(life).await;
    assert_eq!(types(&events), life);
    let figure = |index: usize, name: &str| events[index].details[name].as_u64().unwrap();
    assert_eq!([figure(2, "added"), figure(3, "completed"), figure(4, "rows")], [2; 3]);
}
