use botq_protocol::admin::*;
use botq_protocol::{Code, NewItem};
use serde_json::json;

use crate::{admin, start, table};

#[tokio::test]
async fn matches_are_exported_with_a_column_for_every_field() {
    let (broker, client) = start(json!({})).await;
    let items = vec![
        NewItem::new("{\"id\": \"007\",\n \"net\": 2455.00}").key("=cmd").tag("keep"),
        NewItem::new(r#"{"left": "out"}"#),
        NewItem::new(r#"{"late": "@SUM(A1)"}"#).tag("keep"),
        NewItem::new(&b"\xff"[..]).tag("keep"),
    ];
    client.add_many("jobs", items).await.unwrap();
    let expected = [
        "botq_id|key|id|net|late|data|state",
        "1|=cmd|007|2455.00|||pending",
        "3||||@SUM(A1)||pending",
        "4|||||base64:/w==|pending",
    ];
    for name in ["out.csv", "out.xlsx"] {
        admin(&broker, &format!("item export jobs --tags keep -o {name}")).await.succeeded();
        assert_eq!(
            Vec::from_iter(table(&broker, name, 7).iter().map(|row| row.join("|"))),
            expected
        );
    }
    let piped = admin(&broker, "item export jobs --tags keep").await.succeeded().stdout;
    assert!(
        piped.starts_with("botq_id,") && piped.contains(",\"'=cmd\",") && piped.contains("\"'@SUM")
    );
    assert_eq!(broker.home().read("out.csv"), format!("\u{feff}{piped}"));
    let lines = admin(&broker, "item export jobs --json").await.succeeded().json_lines();
    assert_eq!(lines, admin(&broker, "item list jobs --json").await.json_lines());
}

#[tokio::test]
async fn one_page_or_all_matches() {
    let (broker, client) = start(json!({})).await;
    let items = (0..9000).map(|number| NewItem::new(format!(r#"{{"n": "{number:0200}"}}"#)));
    client.add_many("jobs", items.collect()).await.unwrap();
    admin(&broker, "item export jobs -o all.csv").await.succeeded();
    let ids = |name| {
        Vec::from_iter(
            table(&broker, name, 1)[1..].iter().map(|row| row[0].parse::<u64>().unwrap()),
        )
    };
    assert_eq!(ids("all.csv"), Vec::from_iter(1..=9000));
    let list = ListItems { queue: "jobs".into(), limit: Some(3), ..ListItems::default() };
    let next = client.call(list).await.unwrap().next.unwrap();
    admin(&broker, &format!("item export jobs --limit 3 --cursor {next} -o page.csv"))
        .await
        .succeeded();
    assert_eq!(ids("page.csv"), [4, 5, 6]);
}

#[tokio::test]
async fn a_failed_export_leaves_the_old_file_as_it_was() {
    let (broker, client) = start(json!({})).await;
    client.add("jobs", NewItem::json(&json!({"note": "x".repeat(40_000)})).unwrap()).await.unwrap();
    broker.home().write("out.xlsx", "old");
    admin(&broker, "item export jobs -o out.xlsx").await.failed(3, "Excel's limit");
    admin(&broker, "item export jobs -o out.xlsx --state lost").await.failed(3, "lost");
    admin(&broker, "item export jobs -o out.ods").await.failed(3, "choose csv");
    admin(&broker, "item export jobs -o out.txt").await.failed(2, "--format");
    assert_eq!(broker.home().read("out.xlsx"), "old");
}

#[tokio::test]
async fn a_part_can_be_read_again_but_not_skipped_or_read_after_a_restart() {
    let (mut broker, client) = start(json!({})).await;
    client.add("jobs", NewItem::new("1")).await.unwrap();
    let export =
        ExportItems { queue: "jobs".into(), format: Some(FileFormat::Jsonl), ..Default::default() };
    let download = client.call(export).await.unwrap().download;
    let read = async |part| {
        let answer = client.call(ReadDownload { download: download.clone(), part }).await;
        answer.map(|part| part.data_base64).map_err(|error| error.code().unwrap())
    };
    let first = read(0).await.unwrap();
    assert!(!first.is_empty());
    assert_eq!((read(0).await, read(2).await), (Ok(first), Err(Code::Invalid)));
    broker.restart().await;
    assert_eq!(read(1).await, Err(Code::NotFound));
}

#[tokio::test]
async fn a_limit_is_reached_even_past_the_size_of_a_page() {
    let (broker, client) = start(json!({})).await;
    let item = NewItem::new(format!("\"{}\"", "x".repeat(6 << 20)));
    for _ in 0..7 {
        client.add("jobs", item.clone()).await.unwrap();
    }
    let told = admin(&broker, "item export jobs --limit 6 -o out.jsonl --json").await;
    assert_eq!(told.succeeded().json()["rows"], 6);
    assert_eq!(broker.home().read("out.jsonl").lines().count(), 6);
}
