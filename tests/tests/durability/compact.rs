use std::fs;

use botq_protocol::{Lock, NewItem, Span};
use botq_tests::{Broker, Ledger, Setup, files_in, put_files};
use serde_json::json;

use crate::caller::Caller;
use crate::{admin, start};

const SECRET: &str = "the-text-that-must-go";

fn holds_secret(broker: &Broker) -> bool {
    files_in(broker.data()).values().any(|bytes| String::from_utf8_lossy(bytes).contains(SECRET))
}

#[tokio::test]
async fn what_was_deleted_is_in_no_file_afterwards() {
    let (mut broker, ledger) = start().await;
    broker.restart().await;
    broker.create_queue("private", json!({})).await;
    let client = broker.client().await;
    ledger.add(&client, 600, 100).await.unwrap();
    ledger.work(&client, 300, Span::ZERO).await.unwrap();
    let items = (0..3000).map(|n| NewItem::new(SECRET).key(format!("{SECRET}{n}")));
    client.add_many("private", items.collect::<Vec<_>>()).await.unwrap();
    admin(&broker, "compact --data data").await.failed(5, "stop it first");
    let read = |name| fs::read(broker.data().join(name)).unwrap();
    let (mark, length) = (read("mark"), read("store/0.jnl").len());
    admin(&broker, "queue delete private --force --yes").await.succeeded();
    broker.kill();

    // As if the broker had died after the deletion's commit, before it removed any of the items.
    let mut journal = fs::read(broker.data().join("store/0.jnl")).unwrap();
    let end_of = |text: &[u8], from: usize| {
        from + journal[from..].windows(text.len()).position(|it| it == text).unwrap() + text.len()
    };
    journal.truncate(end_of(b"FJL\x03", end_of(b"queue_deleted", length)));
    fs::write(broker.data().join("store/0.jnl"), journal).unwrap();
    fs::write(broker.data().join("mark"), mark).unwrap();
    assert!(holds_secret(&broker));

    let kept = admin(&broker, "compact --data data --json").await.succeeded().json();
    assert_eq!(kept["queues"], 1);
    assert!(!holds_secret(&broker));
    let token = broker.bot_token().to_owned();
    broker.restart().await;
    assert_eq!(broker.bot_token(), token);
    ledger.add(&client, 1, 100).await.unwrap();
    ledger.audit(&broker).await;
}

#[tokio::test]
async fn items_that_people_have_changed_are_sound_and_erased_text_goes() {
    let (mut broker, _) = start().await;
    let client = broker.client().await;
    let items = (1..=800).map(|id| NewItem::new(if id % 100 == 0 { SECRET } else { "1" }));
    client.add_many(Ledger::QUEUE, items.collect::<Vec<_>>()).await.unwrap();
    let locked = client.lock(Lock::new(Ledger::QUEUE).max(600)).await.unwrap().items;
    client.complete_many(locked.iter().map(|item| item.token).collect::<Vec<_>>()).await.unwrap();
    let api = Caller::new(&broker).token(broker.admin_token());
    for (verb, body) in [
        ("edit", json!({"ids": [1, 300, 700, 701], "data": 2})),
        ("cancel", json!({"ids": [702]})),
        ("delete", json!({"ids": [2, 200, 256, 702]})),
        ("erase", json!({"ids": [100, 300, 400, 500, 600, 700, 800]})),
    ] {
        api.post(&format!("/v1/queues/ledger/items/{verb}"), body).await;
    }
    let counts = json!(broker.queue(Ledger::QUEUE).await.counts);
    broker.kill();
    assert!(holds_secret(&broker));
    let salvaged = admin(&broker, "salvage new --data data --json").await.succeeded().json();
    assert_eq!((&salvaged["saved"]["counts"], &salvaged["losses"]), (&counts, &json!([])));
    for verb in ["verify", "compact"] {
        let run = admin(&broker, &format!("{verb} --data data --json")).await;
        assert_eq!(run.succeeded().json()["counts"], counts);
    }
    assert!(!holds_secret(&broker));
}

#[tokio::test]
async fn a_crash_at_any_step_of_the_swap_loses_nothing() {
    let (mut broker, ledger) = start().await;
    broker.restart().await;
    ledger.add(&broker.client().await, 10, 100).await.unwrap();
    broker.kill();
    let (data, old) = (broker.data().to_owned(), files_in(broker.data()));
    admin(&broker, "compact --data data").await.succeeded();
    broker.restart().await;
    broker.kill();
    let new = files_in(&data);

    for steps in 0..=6 {
        broker.kill();
        let mut files = old.clone();
        files.extend(
            new.iter().map(|(name, bytes)| (data.join("copy.partial").join(name), bytes.clone())),
        );
        put_files(&data, &files);
        let move_in = |name| fs::rename(data.join("copy.whole").join(name), data.join(name));
        for step in 0..steps {
            match step {
                0 => fs::rename(data.join("copy.partial"), data.join("copy.whole")),
                1 => fs::remove_file(data.join("store/0.jnl")),
                2 => fs::remove_dir_all(data.join("store")),
                _ => move_in(["store", "mark", "format"][step - 3]),
            }
            .unwrap();
        }
        broker.restart().await;
        assert_eq!(broker.queue(Ledger::QUEUE).await.counts.pending, 10, "after {steps} steps");
        assert!(!data.join("copy.partial").exists() && !data.join("copy.whole").exists());
    }
}

#[tokio::test]
async fn a_restore_that_was_cut_short_is_not_served_as_an_empty_broker() {
    let data = tempfile::tempdir().unwrap();
    fs::create_dir(data.path().join("copy.partial")).unwrap();
    let refusal = Setup::default().data(data.path()).try_start().await.err().expect("a refusal");
    refusal.failed(3, "was cut short");
}
