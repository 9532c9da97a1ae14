//! The four CSV logs.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;

use botq_protocol::admin::*;
use botq_protocol::*;
use botq_tests::{Broker, Home, Setup, csv_rows, eventually, eventually_some, files_in};
use serde_json::{Value, json};

use crate::caller::Caller;
use crate::office::{Office, fail, ids, plain};

/// With these lines in `[logs]`, and the queue `q`.
async fn open(logs: &str, settings: Value) -> (Office, Home) {
    let files = Home::default();
    let config = files.write("botq.toml", format!("[logs]\n{logs}"));
    let broker = Setup::default().argument("--config").argument(config).start().await;
    broker.create_queue("q", settings).await;
    let api = Caller::new(&broker).token(broker.admin_token());
    (Office { admin: broker.admin().await, api, broker }, files)
}

async fn text(office: &Office, log: &str) -> Vec<u8> {
    let mut text = Vec::new();
    let rows = office.admin.export(ExportLog { log: log.into(), bom: false }, &mut text).await;
    assert_eq!(rows.unwrap(), csv_rows(&text).len() as u64);
    text
}

async fn rows(office: &Office, log: &str) -> Vec<Value> {
    csv_rows(&text(office, log).await)
}

async fn files(office: &Office, log: LogKind) -> Vec<LogFile> {
    office.admin.call(ListLogs { log: Some(log) }).await.unwrap().files
}

fn cells(row: &Value, columns: &str) -> String {
    let cells: Vec<_> = columns.split(' ').map(|name| row[name].as_str().unwrap()).collect();
    cells.join(" ")
}

fn number(row: &Value, column: &str) -> u64 {
    cells(row, column).parse().unwrap()
}

#[tokio::test]
async fn errors_are_logged_with_their_cause_and_none_of_the_users_text() {
    let settings = json!({"attempts": 2, "backoff": "1h", "stop_on_lost_locks": 1});
    let (office, _files) = open("", settings).await;
    for _ in 0..5 {
        office
            .add(NewItem::new("\"PRIVATE\"").key(format!("PRIVATE{}", rand::random::<u64>())))
            .await;
    }
    office.work(1, fail("PRIVATE")).await;
    let system = Failure { kind: FailureKind::System, reason: "PRIVATE".into() };
    let retry = office.work(2, Action::Fail(system)).await.until.unwrap();
    office.post("fail", json!({"ids": [3], "reason": "PRIVATE", "comment": "PRIVATE"})).await;
    office.work(4, Action::complete()).await;
    office.admin.lock(Lock::new("q").id(5).lease(Span(1))).await.unwrap();
    eventually("the stop", async || office.broker.queue("q").await.stopped.is_some()).await;

    let errors = rows(&office, "item_errors").await;
    let told = errors.iter().map(|row| cells(row, "queue item attempt cause state"));
    let meant = [
        "q 1 1 reported failed",
        "q 2 1 reported deferred",
        "q 3 0 fail failed",
        "q 5 1 expired pending",
    ];
    assert_eq!(told.collect::<Vec<_>>(), meant);
    assert_eq!(cells(&errors[0], "kind actor"), "business test-admin");
    assert_eq!(cells(&errors[1], "kind retry_at"), format!("system {retry}"));
    let stops = rows(&office, "queue_errors").await;
    let told: Vec<_> = stops.iter().map(|row| cells(row, "type queue code")).collect();
    assert_eq!(told, ["queue_stopped q stop_on_lost_locks"]);

    let token = CreateToken { name: "t".into(), ..Default::default() };
    let token = office.admin.call(token).await.unwrap().token;
    let audit = rows(&office, "audit").await;
    assert!(audit.iter().any(|row| cells(row, "operation outcome changed") == "item.fail ok 1"));
    assert!(audit.iter().any(|row| row["operation"] == "token.create"));
    for (name, bytes) in files_in(&office.broker.data().join("logs")) {
        let text = String::from_utf8(bytes).unwrap();
        assert!(!text.contains("PRIVATE") && !text.contains(&token), "{name:?}: {text}");
    }
}

#[tokio::test]
async fn a_name_never_becomes_a_formula_and_only_admins_get_at_the_files() {
    let (office, _files) = open("", json!({})).await;
    let name = "=cmd|' /c calc'!A1";
    let refused = CreateQueue { queue: name.into(), settings: Default::default() };
    office.admin.call(refused).await.unwrap_err();
    let written = text(&office, "audit").await;
    assert!(String::from_utf8_lossy(&written).contains(&format!(",\"'{name}\",")));

    let [file] = &files(&office, LogKind::Audit).await[..] else { panic!("not one file") };
    let path = office.broker.data().join("logs").join(&file.name);
    #[cfg(unix)]
    for (path, mode) in [(&*path, 0o600), (path.parent().unwrap(), 0o700)] {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, mode);
    }
    let route = format!("GET /v1/logs/{}/export", file.name);
    let bot = Caller::new(&office.broker).token(office.broker.bot_token());
    bot.send(&route, "").await.assert_refused(403, "forbidden", "admin");
    let reply = office.api.send(&route, "").await;
    assert!(reply.head.contains(&file.name.to_lowercase()) && reply.body.contains("queue.create"));
    let outside = office.api.send("GET /v1/logs/..%2Fadmin.token/export", "").await;
    outside.assert_refused(404, "not_found", "botq admin log list");

    let run = async |line: &str| office.broker.run(line.split(' ')).await.succeeded();
    assert_eq!(run("admin log list audit --json").await.json()["name"], file.name);
    run("admin log download audit --output audit.csv").await;
    let saved = office.broker.home().read("audit.csv");
    assert!(saved.strip_prefix('\u{feff}').unwrap().as_bytes().starts_with(&written));
    assert!(fs::read(path).unwrap().starts_with(&written));
}

#[tokio::test]
async fn kills_lose_and_double_no_row_and_no_count() {
    let (mut office, _files) = open("file_size = '16KiB'", json!({})).await;
    let folder = office.broker.data().join("logs");
    for round in 0..5 {
        office
            .run(600, |_| plain(), |id| if id % 3 == 0 { Action::complete() } else { fail("no") })
            .await;
        office.act(DropItems::default(), ids([600 * round + 1])).await;
        // Odd rounds are killed with their rows in the store alone.
        let newest =
            if round % 2 == 0 { files(&office, LogKind::ItemErrors).await } else { vec![] };
        office.broker.kill();
        for file in newest.iter().take(2) {
            // As a kill leaves it between the write of some rows and their commit.
            let path = folder.join(&file.name);
            let again = fs::read(&path).unwrap();
            let mut file = fs::File::options().append(true).open(path).unwrap();
            file.write_all(&again[again.len() - 300..again.len() - 9]).unwrap();
        }
        office.broker.restart().await;
    }
    let failed: Vec<_> =
        rows(&office, "item_errors").await.iter().map(|it| number(it, "item")).collect();
    assert_eq!(failed, (1..=3000).filter(|id| id % 3 != 0).collect::<Vec<_>>());
    let listed = files(&office, LogKind::ItemErrors).await;
    assert!(listed.len() > 5);
    for file in listed {
        let text = fs::read(folder.join(file.name)).unwrap();
        assert_eq!((text.len() as u64, csv_rows(&text).len() as u64), (file.bytes, file.rows));
    }
    let audit = rows(&office, "audit").await;
    assert!(audit.iter().map(|row| number(row, "id")).eq(1..=audit.len() as u64));
    assert_eq!(audit.iter().filter(|row| row["operation"] == "item.drop").count(), 5);
    let performance = rows(&office, "performance").await;
    for scope in ["queue", "total"] {
        let of_scope = || performance.iter().filter(|row| row["scope"] == scope);
        let sums = ["added", "completed", "failed"]
            .map(|column| of_scope().map(|row| number(row, column)).sum::<u64>());
        assert_eq!(sums, [3000, 1000, 2000]);
    }
}

#[tokio::test]
async fn files_rotate_by_size_and_time_and_the_oldest_go() {
    let (office, _files) = open("file_size = '32KiB'\nkeep_size = '100KiB'", json!({})).await;
    office.run(4000, |_| plain(), |_| fail("no")).await;
    let kept = files(&office, LogKind::ItemErrors).await;
    assert!(kept.len() > 2 && kept.iter().all(|file| file.bytes <= 32 * 1024), "{kept:?}");
    let on_disk = files_in(&office.broker.data().join("logs")).into_iter();
    let on_disk = on_disk.filter(|(name, _)| name.to_string_lossy().starts_with("item_errors"));
    assert!(on_disk.map(|(_, bytes)| bytes.len()).sum::<usize>() <= 100 * 1024);
    let ids: Vec<_> =
        rows(&office, "item_errors").await.iter().map(|it| number(it, "item")).collect();
    assert!(ids[0] > 1 && ids.iter().copied().eq(ids[0]..=4000));

    let (office, _files) = open("rotate_every = '1s'\nkeep = '1s'", json!({})).await;
    let mut seen = BTreeSet::new();
    eventually("a third file, with the first gone", async || {
        office.set(json!({"attempts": 4})).await;
        let now = files(&office, LogKind::Audit).await;
        seen.extend(now.iter().map(|file| file.name.clone()));
        seen.len() > 2 && !office.broker.data().join("logs").join(seen.first().unwrap()).exists()
    })
    .await;
}

#[tokio::test]
async fn performance_has_rows_for_busy_queues_and_their_total_alone() {
    let (office, _files) = open("performance_every = '1s'", json!({})).await;
    for queue in ["other", "idle"] {
        office.broker.create_queue(queue, json!({})).await;
    }
    let sized = |bytes| NewItem::new(vec![b'1'; bytes]);
    office.admin.add_many("q", (1..=100).map(|it| sized(it * 10)).collect()).await.unwrap();
    office.admin.add("other", sized(5000)).await.unwrap();
    let token = office.lock(1).await.token;
    tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    let items = vec![(token, Action::complete())];
    office.admin.settle(Settle { items, next: None }).await.unwrap();

    let rows = eventually_some("the completion's row", async || {
        let rows = rows(&office, "performance").await;
        rows.iter().any(|row| row["completed"] == "1").then_some(rows)
    });
    let rows = rows.await;
    let adds = rows.iter().find(|row| row["queue"] == "q").unwrap();
    assert_eq!(cells(adds, "added size_mean size_p50 size_p90 size_max"), "100 505.0 511 959 1000");
    let [rate, seconds] =
        ["added_per_second", "seconds"].map(|it| cells(adds, it).parse::<f64>().unwrap());
    assert!((rate * seconds - 100.0).abs() < 0.1, "{adds}");
    let totals: Vec<_> = rows.iter().filter(|row| row["scope"] == "total").collect();
    assert_eq!(totals.iter().map(|row| number(row, "added")).sum::<u64>(), 101);
    assert!(totals.iter().any(|row| row["size_max"] == "5000"));
    assert!(totals.iter().any(|row| row["wait_p99_ms"] != ""));
    assert!(number(totals.last().unwrap(), "work_p50_ms") >= 49);
    assert!(rows.iter().all(|row| row["queue"] != "idle"));
    assert_eq!(rows.iter().filter(|row| row["queue"] == "other").count(), 1);
}

#[tokio::test]
async fn rows_wait_in_the_store_while_their_folder_cannot_be_written() {
    let office = Office::open(json!({})).await;
    let folder = office.broker.data().join("logs");
    files(&office, LogKind::Audit).await;
    fs::remove_dir_all(&folder).unwrap();
    fs::write(&folder, "in the way").unwrap();
    office.add_failed(plain()).await;
    office.broker.run(["admin", "log", "list"]).await.failed(8, "newer rows wait in the store");
    fs::remove_file(&folder).unwrap();
    assert_eq!(rows(&office, "item_errors").await.len(), 1);
}

#[tokio::test]
async fn bad_settings_are_refused_before_anything_is_made_and_show_no_key() {
    let keys = "access_key_id = 'KEY1'\nsecret_access_key = 'KEY2'";
    let shipping = |more: &str| format!("[shipping]\nurl = 's3://b'\n{keys}\n{more}");
    let local = "endpoint = 'http://127.0.0.1:9'";
    let home = Home::default();
    for (text, says) in [
        ("[logs]\nfile_size = 5".into(), "line 2, column 13: write a size in quotes"),
        ("[logs]\nkeep_size = '1MiB'".into(), "at least file_size"),
        ("[logs]\nrotate_every = '0s'".into(), "at least 1s"),
        (format!("[shipping]\nurl = 's3://b'\n{local}"), "there are no credentials"),
        (format!("[shipping]\nurl = 's3://KEY1:KEY2@b'\n{local}"), "s3://BUCKET"),
        (shipping("endpoint = 'http://s3.invalid'"), "allow_http"),
        (shipping("endpoint = 'https://KEY1:KEY2@127.0.0.1:9'"), "with no user"),
        (shipping(&format!("{local}\nsession_token = 'KEY 3'")), "copy it again"),
        (shipping(&format!("{local}\nbackups = 'nightly'")), "not a cron expression"),
        (shipping(&format!("{local}\nkeep_backups = 0")), "keep_backups must be from 1"),
    ] {
        home.write("botq.toml", text);
        let mut serve = home.command(
            "serve --config botq.toml --data data --listen 127.0.0.1:0 --http 127.0.0.1:0"
                .split(' '),
        );
        serve.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
        let run = botq_tests::Process::run(&mut serve).await.failed(3, says);
        assert!(!run.stderr.contains("KEY1") && !run.stderr.contains("KEY2"), "{run:?}");
        assert!(!home.path().join("data").exists());
    }
    let broker = Broker::start().await;
    broker.run(["admin", "shipping", "backup"]).await.failed(5, "[shipping]");
}
