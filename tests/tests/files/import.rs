use botq_protocol::admin::*;
use botq_protocol::{Code, NewItem, json, limits};
use serde_json::{Value, json};

use crate::{admin, import, into, start, table};

/// Against a queue that holds A and B: a duplicate, a conflict, a new row and its repeat, the same
/// key with other data, a row without a key, and another new row.
const MIXED: &str = "id;note\nA;x\nB;other\nC;x\nC;x\nC;other\n;nameless\nD;=1+1\n";
const EARLIER: &str = "id,note\nA,x\nB,x\n";

fn counts(report: &Value) -> [u64; 4] {
    ["added", "duplicates", "repeated_in_file", "rejected"]
        .map(|name| report[name].as_u64().unwrap())
}

#[tokio::test]
async fn a_dry_run_lists_duplicates_and_bad_rows_by_number_and_adds_nothing() {
    let (broker, _) = start(json!({})).await;
    import(&broker, "earlier.csv", EARLIER, "").await.succeeded();
    let report = import(&broker, "in.csv", MIXED, "--dry-run").await.failed(5, "row 3").json();
    assert_eq!(counts(&report), [2, 1, 1, 3]);
    let rows = report["rows"].as_array().unwrap().iter();
    let rows: Value = rows.map(|row| json!([row["row"], row["outcome"], row["id"]])).collect();
    let expected = json!([
        [2, "duplicate", 1],
        [3, "rejected", 2],
        [5, "repeated", null],
        [6, "rejected", null],
        [7, "rejected", null]
    ]);
    assert_eq!(rows, expected);
    let told = admin(&broker, "item import jobs in.csv --dry-run --partial").await.succeeded();
    assert!(told.stdout.contains("row 5 repeats row 4\n") && told.stdout.contains("would add 2"));
    assert!(told.stderr.contains("the key is the first column"));
    assert_eq!(broker.queue("jobs").await.counts.total(), 2);
    assert_eq!(admin(&broker, "batch list jobs --json").await.json_lines().len(), 1);
}

#[tokio::test]
async fn a_partial_import_loads_the_good_rows_and_writes_the_rest_to_a_file() {
    let (broker, _) = start(json!({})).await;
    import(&broker, "earlier.csv", EARLIER, "").await.succeeded();
    broker.home().write("in.rejected.csv", "somebody's corrections");
    let report = import(&broker, "in.csv", MIXED, "--partial").await.succeeded().json();
    assert_eq!(
        (counts(&report), &report["rejects_file"]),
        ([2, 1, 1, 3], &json!("in.rejected-2.csv"))
    );
    let rejects = broker.home().read("in.rejected-2.csv");
    assert_eq!(rejects, "\u{feff}id,note\r\nB,other\r\nC,other\r\n,nameless\r\n");

    admin(&broker, "batch export jobs 2 -o out.csv").await.succeeded();
    let rows: Vec<_> = table(&broker, "out.csv", 5).iter().map(|row| row.join("|")).collect();
    let expected = [
        "id|note|import|item|state",
        "A|x|duplicate|1|",
        "B|other|rejected|2|",
        "C|x|added|3|pending",
        "C|x|repeated||",
        "C|other|rejected||",
        "|nameless|rejected||",
        "D|=1+1|added|4|pending",
    ];
    assert_eq!(rows, expected);
    assert!(broker.home().read("out.csv").contains("D,\"'=1+1\",added"));
    assert!(table(&broker, "out.csv", 7)[6][6].contains("the key is empty"));
}

#[tokio::test]
async fn json_lines_are_rejected_and_exported_as_they_were_written() {
    let (broker, _) = start(json!({})).await;
    let lines = "{\"id\": 1, \"net\": 2.50}\n{oops\n{\"id\": 2, \"late\": [1]}\n";
    import(&broker, "in.jsonl", lines, "--partial --rejects bad").await.succeeded();
    assert_eq!(broker.home().read("bad"), "{oops\n");
    let lines = admin(&broker, "batch export jobs 1 --json").await.succeeded();
    assert!(
        lines
            .stdout
            .starts_with(r#"{"row":1,"import":"added","id":1,"data":{"id": 1, "net": 2.50}"#)
    );
    assert_eq!(lines.json_lines()[1]["data"], "{oops");
    assert_eq!(lines.json_lines()[2]["item"]["state"], "pending");
    admin(&broker, "batch export jobs 1 -o out.tsv").await.succeeded();
    let rows: Vec<_> = table(&broker, "out.tsv", 5).iter().map(|row| row.join("|")).collect();
    assert_eq!(
        rows,
        ["id|net|data|late|import", "1|2.50|||added", "||{oops||rejected", "2|||[1]|added"]
    );
}

#[tokio::test]
async fn a_known_file_needs_again_even_under_another_name_or_without_keys() {
    let (mut broker, _) = start(json!({})).await;
    import(&broker, "in.csv", EARLIER, "--no-key").await.succeeded();
    broker.restart().await;
    import(&broker, "copy.csv", EARLIER, "--no-key").await.failed(5, "--again");
    let report = import(&broker, "copy.csv", EARLIER, "--no-key --again").await.succeeded().json();
    assert_eq!((counts(&report), &report["batch"]), ([2, 0, 0, 0], &json!(2)));
}

#[tokio::test]
async fn keys_may_repeat_where_the_queue_allows_it() {
    let (broker, _) = start(json!({"unique": "never"})).await;
    let report = import(&broker, "in.csv", "id,note\nA,x\nA,x\nA,y\n", "").await.succeeded().json();
    assert_eq!(counts(&report), [3, 0, 0, 0]);
}

#[tokio::test]
async fn deferrals_are_read_in_the_zone_of_whoever_imports() {
    let (broker, client) = start(json!({})).await;
    broker.home().write("in.csv", "id,when\nA,2090-01-09 12:00\n");
    let mut command =
        broker.command("admin item import jobs in.csv --defer-column when".split(' '));
    botq_tests::Process::spawn(command.env("TZ", "JST-9")).wait().await.succeeded();
    let item = client.call(GetItem { queue: "jobs".into(), id: 1 }).await.unwrap();
    assert_eq!(item.deferred_until, "2090-01-09T03:00:00Z".parse().ok());
}

#[tokio::test]
async fn two_imports_of_one_file_at_once_add_it_once() {
    let (broker, client) = start(json!({"unique": "never"})).await;
    let send = || client.import(into("jobs"), EARLIER.as_bytes());
    let (one, other) = tokio::join!(send(), send());
    assert_eq!(one.and(other).unwrap_err().code(), Some(Code::Conflict));
    assert_eq!(broker.queue("jobs").await.counts.total(), 2);
}

#[tokio::test]
async fn parts_must_come_in_order_and_a_repeated_one_must_be_the_same() {
    let (broker, client) = start(json!({})).await;
    let import = client.call(into("jobs")).await.unwrap().import;
    let send = async |part, data: &[u8]| {
        let upload =
            UploadPart { queue: "jobs".into(), import, part, data_base64: json::base64(data) };
        client
            .call(upload)
            .await
            .map(|info| info.bytes as usize)
            .map_err(|error| error.code().unwrap())
    };
    let first = format!("id,note\nA,{}", "x".repeat(limits::PART_BYTES - 10));
    assert_eq!(send(1, b"x").await, Err(Code::Invalid));
    assert_eq!(send(0, format!("{first}x").as_bytes()).await, Err(Code::LimitExceeded));
    assert_eq!(send(0, first.as_bytes()).await, Ok(limits::PART_BYTES));
    assert_eq!(send(0, first.as_bytes()).await, Ok(limits::PART_BYTES));
    assert_eq!(send(0, first.replace('A', "B").as_bytes()).await, Err(Code::Conflict));
    assert_eq!(broker.queue("jobs").await.counts.total(), 0);
    assert_eq!(send(1, b"").await, Ok(limits::PART_BYTES));
    botq_tests::eventually("it lands", async || broker.queue("jobs").await.counts.total() == 1)
        .await;
    let late = client.add_to_batch("jobs", 1, vec![NewItem::new("1")]).await;
    assert_eq!(late.unwrap_err().code(), Some(Code::WrongState));
}

#[tokio::test]
async fn rejects_go_neither_over_the_input_nor_under_another_formats_name() {
    let (broker, _) = start(json!({})).await;
    for (name, why) in [("./in.csv", "the file to import"), ("bad.xlsx", "such as bad.csv")] {
        let flags = format!("--partial --rejects {name}");
        import(&broker, "in.csv", MIXED, &flags).await.failed(2, why);
    }
    assert_eq!(broker.home().read("in.csv"), MIXED);
    assert_eq!(broker.queue("jobs").await.counts.total(), 0);
    let report = import(&broker, "in", MIXED, "--partial --rejects bad.xlsx").await.succeeded();
    assert_eq!(report.json()["rejects_file"], "bad.rejected.csv");
}
