//! Items of one group run one at a time, in order.

use botq_client::*;
use botq_tests::PATIENCE;
use serde_json::json;

use crate::bad;
use crate::scene::*;

#[tokio::test]
async fn imported_groups_keep_their_order_and_take_turns() {
    let mut scene = Scene::new().await;
    scene.broker.home().write("rows.csv", "key,account\n1,a\n2,a\n3,a\n4, b \n5,b\n6,\n");
    scene.ok("item import work rows.csv --group-column account").await;
    scene.ok("item add work --data 7 --group a --priority highest").await;
    scene.broker.restart().await;
    let heads = scene.bot.lock(lock().max(9)).await.unwrap().items;
    assert_eq!(Vec::from_iter(heads.iter().map(|item| item.id)), [1, 4, 6]);
    assert_eq!(scene.ids(lock().id(2)).await, [0; 0]);
    scene.bot.complete_many(heads.iter().map(|item| item.token)).await.unwrap();
    let mut order = Vec::new();
    for _ in 0..4 {
        order.extend(scene.drain(1).await);
    }
    assert_eq!(order, [2, 5, 3, 7]);
}

#[tokio::test]
async fn however_the_first_leaves_a_waiting_bot_gets_the_second() {
    let scene = Scene::with(json!({"attempts": 1})).await;
    for way in ["complete", "fail", "lease", "abort", "expire", "delete", "erase", "reject"] {
        let is_held = !["expire", "delete", "erase"].contains(&way);
        let head = match way {
            "expire" => plain().defer(LONG).expires(Span::seconds(1)),
            _ if is_held => plain(),
            _ => plain().defer(LONG),
        };
        let first = scene.add(head.group(way)).await;
        scene.fill(plain().group(way), 2).await;
        let held = if is_held { Some(scene.take().await) } else { None };
        let leave = async {
            if way == "expire" {
                return;
            }
            scene.until_waiting(1).await;
            match (way, &held) {
                ("complete", Some(item)) => _ = scene.end(item, ()).await,
                ("fail", Some(item)) => _ = scene.end(item, bad()).await,
                ("lease", Some(item)) => drop(scene.bot.extend(item.token, Some(BRIEF)).await),
                ("reject", Some(item)) => {
                    scene.end(item, Outcome::ask_approval("please")).await;
                    assert_eq!(scene.item(first + 1).await.state, State::Pending);
                    scene.ok(&format!("item reject work {first}")).await;
                }
                ("delete", _) => {
                    scene.ok(&format!("item cancel work {first}")).await;
                    scene.ok(&format!("item delete work {first} --yes")).await;
                }
                _ => drop(scene.ok(&format!("item {way} work {first} --yes")).await),
            }
        };
        let (locked, ()) = tokio::join!(scene.bot.lock(lock().max(9).wait(PATIENCE)), leave);
        let items = locked.unwrap().items;
        assert_eq!(Vec::from_iter(items.iter().map(|item| item.id)), [first + 1], "{way}");
        scene.end(&items[0], ()).await;
        assert_eq!(scene.drain(1).await, [first + 2], "{way}");
    }
}

#[tokio::test]
async fn a_retry_keeps_its_place_at_the_head_of_its_group() {
    let scene = Scene::with(json!({"backoff": "100ms"})).await;
    scene.fill(plain().group("g"), 2).await;
    assert_eq!(scene.work(Failed::system("later")).await, State::Deferred);
    assert_eq!(scene.drain(2).await, [1, 2]);
}
