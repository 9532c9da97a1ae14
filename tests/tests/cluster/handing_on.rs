//! What a new leader takes over from the old one, and what the old one may no longer do.

use std::collections::BTreeSet;
use std::time::Duration;

use botq_client::admin::*;
use botq_client::*;
use botq_tests::{PATIENCE, eventually, eventually_some};
use futures_util::future::join_all;
use serde_json::json;

use crate::cluster::{Cluster, QUEUE};
use crate::soon;

#[tokio::test]
async fn forty_locks_are_completed_or_expire_under_a_new_leader_and_the_log_still_shrinks() {
    let mut cluster = Cluster::start().await;
    let client = cluster.client().await;
    client.add_many(QUEUE, vec![NewItem::new("1"); 41]).await.unwrap();
    let lock =
        async |max, lease| client.lock(Lock::new(QUEUE).max(max).lease(lease)).await.unwrap();
    let [leader, ..] = cluster.roles().await;
    let (kept, held_throughout) = (lock(20, Span::hours(1)).await, lock(1, Span::hours(1)).await);
    let left = lock(20, Span::seconds(4)).await;
    cluster.nodes[leader].kill();

    let tokens = |locked: &Locked| locked.items.iter().map(|item| item.token).collect::<Vec<_>>();
    for receipt in soon(client.complete_many(tokens(&kept))).await.unwrap() {
        assert_eq!(receipt.unwrap().state, State::Completed);
    }
    let mut returned = BTreeSet::new();
    while returned.len() < 20 {
        let locked = client.lock(Lock::new(QUEUE).max(40).wait(PATIENCE)).await.unwrap();
        assert!(!locked.items.is_empty() && locked.items.iter().all(|item| item.attempt == 2));
        returned.extend(locked.items.iter().map(|item| item.id));
    }
    assert_eq!(returned, left.items.iter().map(|item| item.id).collect());
    for receipt in client.complete_many(tokens(&left)).await.unwrap() {
        assert_eq!(receipt.unwrap_err().code, Code::LockLost);
    }

    cluster.nodes[leader].start().await;
    for _ in 0..40 {
        client.add(QUEUE, NewItem::new(vec![b'x'; 200_000])).await.unwrap();
    }
    eventually("every log is far shorter than what has passed through it", async || {
        let members = client.call(GetCluster {}).await.unwrap().members;
        members.iter().all(|it| it.report.as_ref().is_some_and(|it| it.log_bytes < 2_000_000))
    })
    .await;
    client.complete(held_throughout.items[0].token).await.unwrap();
    cluster.assert_identical().await;
}

#[tokio::test]
async fn a_call_whose_reply_was_lost_with_its_leader_gets_its_first_answer_from_the_next() {
    let mut cluster = Cluster::start().await;
    let (adder, locker) = (cluster.client().await, cluster.client().await);
    adder.add_many(QUEUE, vec![NewItem::new("first"), NewItem::new("second")]).await.unwrap();
    let [leader, follower, _] = cluster.roles().await;
    cluster.nodes[leader].host.mute_towards(&cluster.clients);
    let adding = tokio::spawn(async move { adder.add(QUEUE, NewItem::new("third")).await });
    let locking = tokio::spawn(async move { locker.lock(Lock::new(QUEUE)).await });
    eventually("both have taken effect", async || {
        let counts = &cluster.api(follower, "/v1/queues/ledger").await.json()["counts"];
        counts["pending"] == 2 && counts["locked"] == 1
    })
    .await;
    cluster.nodes[leader].kill();

    assert_eq!(soon(adding).await.unwrap(), Ok(Added::Added(3)));
    let item = soon(locking).await.unwrap().unwrap().items.remove(0);
    assert_eq!((item.id, item.attempt), (1, 1));
    cluster.client().await.complete(item.token).await.unwrap();
    let counts = cluster.counts().await;
    assert_eq!((counts.total(), counts.pending, counts.completed), (3, 2, 1));
}

#[tokio::test]
async fn a_leader_that_was_cut_off_or_paused_answers_nothing_from_its_old_state() {
    let mut cluster = Cluster::start().await;
    // From an actor, from a snapshot, from the directory and from the accounts in memory.
    let readings = [
        ("queue.show", json!({"queue": QUEUE})),
        ("item.list", json!({"queue": QUEUE})),
        ("queue.list", json!({})),
        ("token.list", json!({})),
    ];
    for (is_paused, news) in [(false, "after-the-cut"), (true, "after-the-pause")] {
        let [leader, ..] = cluster.roles().await;
        // An idle client does not look for another leader.
        let stale = join_all([(); 5].map(|()| cluster.client())).await;
        cluster.cut_from_peers(leader);
        if is_paused {
            cluster.nodes[leader].pause();
        }
        let fresh = cluster.until_succeeded(leader).await;
        let update = json!({"queue": QUEUE, "labels": [news]}).to_string();
        let (update, add, token) = tokio::join!(
            fresh.call_json("queue.update", update),
            fresh.add(QUEUE, NewItem::new("1").key(news)),
            fresh.call(CreateToken { name: news.into(), ..Default::default() })
        );
        update.and(add).and(token).unwrap();

        let reading = readings
            .iter()
            .zip(&stale)
            .map(|((name, arguments), client)| client.call_json(name, arguments.to_string()));
        let locking = stale[4].lock(Lock::new(QUEUE).key(news));
        let (answers, locked, ()) = tokio::join!(soon(join_all(reading)), soon(locking), async {
            // The calls are in its sockets by then, and are the first thing that it sees.
            tokio::time::sleep(Duration::from_millis(100)).await;
            cluster.nodes[leader].resume();
        });
        for (answer, (name, _)) in answers.into_iter().zip(&readings) {
            assert!(answer.unwrap().contains(news), "{name} is stale {news}");
        }
        assert_eq!(locked.unwrap().items.len(), 1, "a lock is stale {news}");
        cluster.heal();
        cluster.until_whole().await;
    }
    cluster.assert_identical().await;
}

#[tokio::test]
async fn each_tick_of_a_schedule_adds_one_item_although_its_leader_is_cut_off() {
    let cluster = Cluster::start().await;
    let client = cluster.client().await;
    let settings = json!({"queue": QUEUE, "unique": "never"});
    client.call_json("queue.update", settings.to_string()).await.unwrap();
    let actions = json!([{"action": "add_item", "queue": QUEUE, "data": "{tick}"}]);
    let rule = json!({"schedule": "* * * * * *", "missed": "all", "actions": actions});
    let rule = serde_json::from_value(rule).unwrap();
    client.call(SaveRule { name: "tick".into(), rule, dry_run: false }).await.unwrap();
    let more_ticks = async |more| {
        let goal = cluster.counts().await.total() + more;
        eventually("it ticks on", async || cluster.counts().await.total() >= goal).await;
    };
    more_ticks(1).await;
    let [leader, ..] = cluster.roles().await;
    cluster.cut_from_peers(leader);
    cluster.until_succeeded(leader).await;
    more_ticks(1).await;
    cluster.heal();
    cluster.until_whole().await;
    cluster.hand_over(leader).await;
    more_ticks(2).await;

    let items = client.lock(Lock::new(QUEUE).max(1000)).await.unwrap().items;
    let tick = |item: &LockedItem| serde_json::from_slice::<Time>(&item.data).unwrap().0;
    let ticks: Vec<_> = items.iter().map(tick).collect();
    assert!(ticks.len() >= 4 && ticks.windows(2).all(|it| it[1] - it[0] == 1000), "{ticks:?}");
    cluster.assert_identical().await;
}

#[tokio::test]
async fn a_waiting_bot_that_knows_one_address_leaves_a_paused_leader() {
    let mut cluster = Cluster::start().await;
    let [leader, ..] = cluster.roles().await;
    let config = cluster.config().url(cluster.nodes[leader].url());
    let bot = Client::connect(config).await.unwrap().patient();
    let wait = Lock::new(QUEUE).wait(Span::minutes(10));
    let waiting = tokio::spawn(async move { bot.lock(wait).await });
    eventually_some("it waits", async || {
        (cluster.call(GetQueue { queue: QUEUE.into() }).await.waiting_locks == 1).then_some(())
    })
    .await;
    cluster.nodes[leader].pause();
    cluster.client().await.add(QUEUE, NewItem::new("1")).await.unwrap();
    assert_eq!(soon(waiting).await.unwrap().unwrap().items.len(), 1);
}
