//! Each `restart` begins with `kill -9`.

use botq_client::Client;
use botq_protocol::admin::*;
use botq_protocol::{Added, NewItem, limits};
use botq_tests::{Broker, eventually, eventually_some};
use serde_json::json;
use tokio::io::AsyncWriteExt;

use crate::into;

const ROWS: u64 = 40_000;
/// A stage can end before the kill strikes; the trial is then repeated.
const TRIALS: u32 = 8;

fn file() -> String {
    let rows = (1..=ROWS).map(|row| format!("{row:06},some words to fill it\n"));
    ["id,note\n".into()].into_iter().chain(rows).collect()
}

async fn progress(client: &Client, queue: &str) -> Option<ImportInfo> {
    client.call(GetImport { queue: queue.into(), import: 1 }).await.ok()
}

/// Waits until the import is some way into `stage`, or past it.
async fn reach(client: &Client, queue: &str, stage: ImportState) {
    let has_reached = |info: ImportInfo| (info.state, info.percent) > (stage, Some(0));
    eventually("the stage", async || progress(client, queue).await.is_some_and(has_reached)).await;
}

async fn assert_whole(broker: &Broker, client: &Client, queue: &str) {
    assert_eq!(broker.queue(queue).await.counts.total(), ROWS);
    let batches = client
        .call(ListBatches { queue: queue.into(), ..Default::default() })
        .await
        .unwrap()
        .batches;
    assert_eq!(
        Vec::from_iter(batches.iter().map(|batch| (batch.sealed, batch.counts.pending))),
        [(true, ROWS)]
    );
    let mut lines = Vec::new();
    let export =
        ExportItems { queue: queue.into(), format: Some(FileFormat::Jsonl), ..Default::default() };
    client.export(export, &mut lines).await.unwrap();
    for (row, line) in (1..).zip(str::from_utf8(&lines).unwrap().lines()) {
        assert!(line.contains(&format!(r#""data":{{"id":"{row:06}""#)), "{row}: {line}");
    }
}

#[tokio::test]
async fn an_upload_goes_on_after_a_kill() {
    let mut broker = Broker::start().await;
    broker.create_queue("jobs", json!({})).await;
    let (client, file) = (broker.admin().await, file());
    let (mut sender, receiver) = tokio::io::duplex(2 * file.len());
    let feed = async {
        let (early, late) = file.as_bytes().split_at(limits::PART_BYTES + 5);
        sender.write_all(early).await.unwrap();
        let has_part = async || progress(&client, "jobs").await.is_some_and(|info| info.bytes > 0);
        eventually("a part has arrived", has_part).await;
        broker.restart().await;
        sender.write_all(late).await.unwrap();
        drop(sender);
    };
    let (info, ()) = tokio::join!(client.import(into("jobs"), receiver), feed);
    assert_eq!(info.unwrap().rows.added, ROWS);
    assert_whole(&broker, &client, "jobs").await;
}

/// Without keys, so that nothing but the cursor keeps a row from being added twice.
async fn kill_during(stage: ImportState) {
    let mut broker = Broker::start().await;
    broker.home().write("in.csv", file());
    for trial in 0..TRIALS {
        let queue = format!("jobs-{trial}");
        broker.create_queue(&queue, json!({})).await;
        let mut command =
            broker.spawn(["admin", "item", "import", &queue, "in.csv", "--no-key", "--json"]);
        reach(&broker.admin().await, &queue, stage).await;
        broker.restart().await;
        let client = broker.admin().await;
        let found = eventually_some("the import", async || progress(&client, &queue).await).await;
        assert_eq!(command.wait().await.succeeded().json()["added"], ROWS);
        assert_whole(&broker, &client, &queue).await;
        if found.state == stage {
            return;
        }
    }
    panic!("no kill struck while an import was {stage}");
}

#[tokio::test]
async fn a_check_starts_again_after_a_kill() {
    kill_during(ImportState::Checking).await;
}

#[tokio::test]
async fn a_load_rolls_forward_after_a_kill() {
    kill_during(ImportState::Loading).await;
}

#[tokio::test]
async fn a_key_taken_between_the_check_and_its_turn_leaves_out_that_row_alone() {
    let broker = Broker::start().await;
    let client = broker.admin().await;
    broker.home().write("in.csv", file());
    for trial in 0..TRIALS {
        let queue = format!("jobs-{trial}");
        broker.create_queue(&queue, json!({})).await;
        let mut command = broker.spawn(["admin", "item", "import", &queue, "in.csv", "--json"]);
        reach(&client, &queue, ImportState::Loading).await;
        let same = NewItem::new(r#"{"id":"039999","note":"some words to fill it"}"#).key("039999");
        let added = client.add_partial(&queue, vec![same, NewItem::new("0").key("040000")]).await;
        let run = command.wait().await;
        if let [Added::Added(_), Added::Added(_)] = added.unwrap()[..] {
            let report = run.failed(5, "while it was being loaded").json();
            let counts = json!([report["added"], report["duplicates"], report["rejected"]]);
            assert_eq!(counts, json!([ROWS - 2, 1, 1]));
            assert!(
                broker
                    .home()
                    .read("in.rejected.csv")
                    .ends_with("note\r\n040000,some words to fill it\r\n")
            );
            return;
        }
    }
    panic!("no add came while an import was loading");
}
