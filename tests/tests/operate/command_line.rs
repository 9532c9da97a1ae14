use botq_protocol::{Priority, State};
use botq_tests::Finished;
use serde_json::json;

use crate::office::{Office, plain};

/// Runs `botq admin` with arguments that hold no spaces.
async fn admin(office: &Office, arguments: &str) -> Finished {
    office.broker.run(["admin"].into_iter().chain(arguments.split(' '))).await
}

#[tokio::test]
async fn bulk_actions_and_deletes_need_a_yes_and_say_what_they_did() {
    let office = Office::open(json!({})).await;
    office.admin.add_many("q", vec![plain().tag("a"); 3]).await.unwrap();
    admin(&office, "item cancel q --yes").await.failed(3, "no items are selected");
    admin(&office, "item cancel q --tags a")
        .await
        .failed(2, "cancel 3 items of queue q; add --yes");
    let dry = admin(&office, "item cancel q --tags a --dry-run").await.succeeded();
    assert_eq!(dry.stdout, "would cancel 3 items: 1, 2, 3\n");

    let failed =
        admin(&office, "item fail q 1,2 --reason closed --comment asked").await.succeeded();
    assert_eq!(failed.stdout, "failed 2 items: 1, 2\n");
    let shown = admin(&office, "item show q 1").await.succeeded().stdout;
    assert!(shown.contains("closed") && shown.contains("asked"), "{shown}");
    admin(&office, "item retry q --all --yes").await.failed(5, "--state failed");
    admin(&office, "item retry q --id 1 --reason closed").await.succeeded();
    admin(&office, "item unlock q 1").await.failed(5, "applies to none");
    admin(&office, "item unlock q 9").await.failed(4, "applies to none");
    admin(&office, "item delete q 2").await.failed(2, "add --yes");
    let deleted = admin(&office, "item delete q 2 3 --yes").await.succeeded().stdout;
    assert_eq!(
        deleted,
        "deleted 1 item: 2\nskipped 1 item (wrong_state)\n  item 3: it is pending, which allows fail, defer, cancel, edit, erase\n"
    );
}

#[tokio::test]
async fn every_verb_takes_its_own_flags() {
    let office = Office::open(json!({})).await;
    office.add(plain().tag("a")).await;
    office.lock(1).await;
    for arguments in [
        "abort q 1 --reason hung",
        "retry q 1",
        "defer q 1 --until 2h",
        "fail q 1 --reason no --last-reason hung",
        "drop q 1",
        r#"edit q 1 --set-key k --set-priority low --set-tag= --data {"a":"x","b":1.50}"#,
        "resolve q 1 --result 7",
        "erase q 1 --field a --yes",
    ] {
        let report = admin(&office, &format!("item {arguments} --json")).await.succeeded().json();
        assert_eq!(report["changed_ids"], json!([1]), "{arguments}");
    }
    let item = office.item(1).await;
    assert_eq!((item.state, item.by_hand, item.priority), (State::Completed, true, Priority::Low));
    assert_eq!((item.key.as_deref(), item.tags.len()), (Some("k"), 0));
    assert_eq!((item.data.unwrap().get(), item.result.unwrap().get()), (r#"{"b":1.50}"#, "7"));

    let figures = admin(&office, "queue stats q --period hour").await.succeeded().stdout;
    println!("{figures}");
    for part in ["1 completed by hand", "aborted", "hung", "MEAN WORK"] {
        assert!(figures.contains(part), "{part} in {figures}");
    }
    admin(&office, "queue update q --set keep_completed=30d").await.succeeded();
    let queue = admin(&office, "queue show q --json").await.json();
    assert_eq!(queue["keep_completed"], "30d");
}
