use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use botq_protocol::Span;
use botq_tests::{Ledger, Load, Setup, eventually, files_in};
use serde_json::json;

use crate::caller::Caller;
use crate::{admin, start};

#[tokio::test]
async fn a_backup_under_load_has_all_that_was_acknowledged_before_it() {
    let (broker, ledger) = start().await;
    let ledger = Arc::new(ledger);
    ledger.add(&broker.client().await, 500, 10_000).await.unwrap();
    let mut load = Load::start(&broker, &ledger).await;
    load.run_for(100).await;
    let before = broker.queue(Ledger::QUEUE).await.counts;
    admin(&broker, "backup saved").await.succeeded();
    load.stop().await;
    let mode = broker.home().path().join("saved").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);

    let checked = admin(&broker, "verify saved --json").await.succeeded().json();
    admin(&broker, "restore saved --data restored").await.succeeded();
    let restored = Setup::default().data(broker.home().path().join("restored")).start().await;
    let counts = restored.queue(Ledger::QUEUE).await.counts;
    assert!(counts.total() >= before.total() && counts.completed >= before.completed);
    assert_eq!(checked["counts"], json!(counts));
}

#[tokio::test]
async fn parts_read_over_http_are_of_one_moment_and_can_be_read_again() {
    let (broker, ledger) = start().await;
    let client = broker.client().await;
    ledger.add(&client, 300, 10_000).await.unwrap();
    ledger.work(&client, 100, Span::ZERO).await.unwrap();
    let api = Caller::new(&broker).token(broker.admin_token());
    let backup = api.post("/v1/backups", json!({})).await;
    let path = format!("/v1/backups/{}", backup["backup"].as_str().unwrap());
    admin(&broker, "queue delete ledger --force --yes").await.succeeded();

    let mut file = Vec::new();
    for number in 0.. {
        let part = api.get(&format!("{path}/parts/{number}")).await;
        assert_eq!(part, api.get(&format!("{path}/parts/{number}")).await);
        file.extend(BASE64_STANDARD.decode(part["data_base64"].as_str().unwrap()).unwrap());
        if part["last"] == true {
            break;
        }
    }
    api.send(&format!("GET {path}/parts/0"), "").await.assert_refused(400, "invalid", "neither");
    api.send(&format!("DELETE {path}"), "").await.json();
    api.send(&format!("GET {path}/parts/0"), "").await.assert_refused(404, "not_found", "another");
    let bot = Caller::new(&broker).token(broker.bot_token());
    bot.send("POST /v1/backups", "").await.assert_refused(403, "forbidden", "admin");

    broker.home().write("saved", file);
    admin(&broker, "restore saved --data restored").await.succeeded();
    ledger.audit(&Setup::default().data(broker.home().path().join("restored")).start().await).await;
}

#[tokio::test]
async fn damaged_backups_and_folders_that_hold_something_are_refused() {
    let (broker, ledger) = start().await;
    ledger.add(&broker.client().await, 200, 10_000).await.unwrap();
    admin(&broker, "backup saved").await.succeeded();
    admin(&broker, "backup saved").await.failed(5, "--force");
    admin(&broker, "backup saved --force").await.succeeded();
    admin(&broker, "restore saved --data data").await.failed(3, "is not empty");
    admin(&broker, "verify data").await.failed(5, "stop it first");
    admin(&broker, "restore nothing --data new").await.failed(4, "nothing");

    let whole = std::fs::read(broker.home().path().join("saved")).unwrap();
    let changed = |at: usize, to: u8| [&whole[..at], &[to], &whole[at + 1..]].concat();
    let middle = whole.len() / 2;
    for (bytes, code, message) in [
        (whole[..middle].to_vec(), 8, "bad is damaged: it is cut short"),
        (whole[..whole.len() - 12].to_vec(), 8, "bad is damaged: it is cut short"),
        (changed(middle, !whole[middle]), 8, "bad is damaged: it does not match"),
        ([&whole[..], b"\n"].concat(), 8, "bad is damaged"),
        (changed(20, b'2'), 3, "has format 2"),
        (Vec::new(), 3, "bad is not a backup"),
    ] {
        broker.home().write("bad", bytes);
        admin(&broker, "verify bad").await.failed(code, message);
        admin(&broker, "restore bad --data new").await.failed(code, message);
        assert!(files_in(&broker.home().path().join("new")).values().all(Vec::is_empty));
    }
    admin(&broker, "restore saved --data new").await.succeeded();
}

#[tokio::test]
async fn a_backup_that_is_killed_leaves_no_half_file_under_its_name() {
    let (broker, ledger) = start().await;
    ledger.add(&broker.client().await, 1000, 10_000).await.unwrap();
    let folder = broker.home().path().join("backups");
    std::fs::create_dir(&folder).unwrap();
    let mut backup = broker.spawn(["admin", "backup", "backups/saved"]);
    let has_bytes = |entry: std::fs::DirEntry| entry.metadata().is_ok_and(|file| file.len() > 0);
    eventually("it writes", async || folder.read_dir().unwrap().flatten().any(has_bytes)).await;
    backup.kill();
    let verified = admin(&broker, "verify backups/saved").await;
    assert_eq!(verified.status.success(), folder.join("saved").exists(), "{verified:#?}");
}
