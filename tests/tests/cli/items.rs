use std::io::{BufRead, BufReader};
use std::process::Stdio;

use botq_protocol::{NewItem, Span};
use serde_json::json;

use crate::{admin, broker_with_items, broker_with_jobs, item};

#[tokio::test]
async fn an_item_is_added_with_all_its_options() {
    let broker = broker_with_jobs(json!({})).await;
    let add = "item add jobs --data [1] --key k --tag a --tag b --header h=x=y --priority HIGH \
               --status new --defer 2h --json";
    assert_eq!(admin(&broker, add).await.succeeded().json(), json!({"id": 1, "outcome": "added"}));
    assert_eq!(admin(&broker, add).await.json(), json!({"id": 1, "outcome": "duplicate"}));
    admin(&broker, "item add jobs --data [2] --key k").await.failed(5, "key");

    let shown = admin(&broker, "item show jobs 1 --json").await.succeeded().json();
    let expected = json!({"data": [1], "key": "k", "tags": ["a", "b"], "headers": {"h": "x=y"},
        "priority": "high", "status": "new", "state": "deferred"});
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(&shown[name], value);
    }
    admin(&broker, "item show jobs 2").await.failed(4, "2");
}

#[tokio::test]
async fn data_must_be_json_unless_it_comes_from_a_file() {
    let broker = broker_with_jobs(json!({})).await;
    admin(&broker, "item add jobs --data {a:1}").await.failed(2, "--data-file");
    admin(&broker, "item add jobs --data 1 --priority top").await.failed(2, "highest");
    admin(&broker, "item add jobs --data-file missing").await.failed(4, "missing");
    admin(&broker, "item add jobs --data-file /dev/zero").await.failed(3, "8388608");

    broker.home().write("picture", b"\xff\0\n");
    admin(&broker, "item add jobs --data-file picture").await.succeeded();
    assert_eq!(item(&broker, 1).await.data_bytes().unwrap(), &b"\xff\0\n"[..]);
    assert!(admin(&broker, "item show jobs 1").await.stdout.contains("3 bytes that are not text"));
}

#[tokio::test]
async fn lists_filter_and_follow_every_page() {
    let numbered = |number: u64| {
        let item = NewItem::new(number.to_string()).tag(["even", "odd"][number as usize % 2]);
        if number > 2400 { item.defer(Span::hours(1)) } else { item }
    };
    let broker = broker_with_items((1..=2500).map(numbered)).await;
    let ids = async |filters: &str| -> Vec<u64> {
        let list = admin(&broker, &format!("item list jobs {filters}--json")).await.succeeded();
        list.json_lines().iter().map(|item| item["id"].as_u64().unwrap()).collect()
    };
    assert_eq!(ids("").await, Vec::from_iter(1..=2500));
    assert_eq!(ids("--limit 1001 ").await, Vec::from_iter(1..=1001));
    assert_eq!(
        ids("--state deferred --tags -even ").await,
        Vec::from_iter((2401..2500).step_by(2))
    );
    assert!(ids("--state failed ").await.is_empty());
    assert_eq!(admin(&broker, "item list jobs").await.stdout.lines().count(), 2501);
}

#[tokio::test]
async fn json_keeps_one_line_and_exact_numbers() {
    let data = "{\r\n\"account\": 12345678901234567890123,\n\"amount\": 2455.00\n}";
    let broker = broker_with_items([NewItem::new(data)]).await;
    for command in ["item list jobs --json", "item show jobs 1 --json"] {
        let line = admin(&broker, command).await.succeeded().stdout;
        assert_eq!(line.lines().count(), 1);
        assert!(
            line.contains(r#"{"account": 12345678901234567890123,"amount": 2455.00}"#),
            "{line}"
        );
    }
}

#[tokio::test]
async fn control_characters_never_reach_the_terminal() {
    let text = "a\x1b[2J\u{9b}\r\u{202e}z";
    let broker = broker_with_items([NewItem::new(text).key(text).header("h", text)]).await;
    let describe = format!("queue update jobs --set description={text}");
    let conflict = format!("item add jobs --data 1 --key {text}");
    let commands = [&describe, &conflict, "queue show jobs", "item list jobs", "item show jobs 1"];
    for command in commands.into_iter().flat_map(|plain| [plain.into(), format!("{plain} --json")])
    {
        let run = admin(&broker, &command).await;
        let printed = run.stdout + &run.stderr;
        assert!(!printed.contains(['\x1b', '\u{9b}', '\r', '\u{202e}']), "{printed:?}");
    }
    let table = admin(&broker, "item list jobs").await.stdout;
    assert!(table.contains(r"a\u{1b}[2J\u{9b}\r\u{202e}z"), "{table}");
    assert_eq!(admin(&broker, "item show jobs 1 --json").await.json()["key"], text);
}

#[tokio::test]
async fn a_reader_that_leaves_early_is_no_error() {
    let broker = broker_with_items((0..3000).map(|_| NewItem::new("1"))).await;
    let mut command = broker.command(["admin", "item", "list", "jobs", "--json"]);
    let mut list = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(list.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let run = list.wait_with_output().unwrap();
    assert!(run.status.success() && run.stderr.is_empty(), "{run:?}");
}
