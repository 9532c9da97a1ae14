//! A batch and its file go when its items or their text do.

use botq_protocol::admin::{CloseBatch, ListBatches, ReserveBatch, UploadPart};
use botq_protocol::{Action, NewItem, limits};
use botq_tests::{Broker, eventually, files_in};
use serde_json::json;

use crate::{admin, batch, import, into, start, table, work};

const FILE: &str = "id,name\nA,Ann\nB,Bo\n";

#[tokio::test]
async fn retention_waits_until_a_batch_is_closed_or_deleted_and_takes_it_with_its_last_item() {
    let (mut broker, client) = start(json!({"keep_completed": "1ms"})).await;
    let rows: String = (0..600).map(|row| format!("{row},x\n")).collect();
    import(&broker, "in.csv", &format!("id,note\n{rows}"), "").await.succeeded();
    import(&broker, "second.csv", FILE, "").await.succeeded();
    let only_left = async |broker: &Broker, count| {
        eventually("the others go", async || broker.queue("jobs").await.counts.total() == count)
            .await;
    };
    // Once an item outside the batches has gone, retention has passed over theirs.
    client.add("jobs", NewItem::new("1")).await.unwrap();
    work(&client, |_| Action::complete()).await;
    only_left(&broker, 602).await;
    import(&broker, "second.csv", FILE, "").await.failed(5, "--again");
    admin(&broker, "batch delete jobs 2 --yes").await.succeeded();
    only_left(&broker, 600).await;

    let reserve = ReserveBatch { queue: "jobs".into(), batch: None, lease: None };
    let token = client.call(reserve).await.unwrap().token.unwrap();
    let report = admin(&broker, "batch export jobs 1").await.succeeded().stdout;
    assert_eq!(report.matches("completed").count(), 600);
    client.call(CloseBatch { queue: "jobs".into(), batch: 1, token }).await.unwrap();
    let list = ListBatches { queue: "jobs".into(), ..Default::default() };
    eventually("the batch goes", async || {
        client.call(list.clone()).await.unwrap().batches.is_empty()
    })
    .await;
    broker.restart().await;
    admin(&broker, "batch download jobs 1").await.failed(4, "no batch 1");
}

#[tokio::test]
async fn deleting_a_batch_keeps_its_items() {
    let (broker, client) = start(json!({})).await;
    import(&broker, "in.csv", FILE, "").await.succeeded();
    admin(&broker, "batch delete jobs 1 --yes").await.failed(5, "unfinished items (2)");
    work(&client, |_| Action::complete()).await;
    admin(&broker, "batch delete jobs 1").await.failed(2, "--yes");
    admin(&broker, "batch delete jobs 1 --yes").await.succeeded();
    admin(&broker, "batch show jobs 1").await.failed(4, "no batch 1");
    assert_eq!(broker.queue("jobs").await.counts.completed, 2);
}

#[tokio::test]
async fn erasing_an_item_deletes_every_file_that_held_it() {
    let (broker, client) = start(json!({})).await;
    import(&broker, "first.csv", FILE, "").await.succeeded();
    import(&broker, "second.csv", "id,name\nA,Ann\nC,Cy\n", "").await.succeeded();
    import(&broker, "third.csv", "id,name\nD,Di\n", "").await.succeeded();
    admin(&broker, "item erase jobs --key A --yes").await.succeeded();
    let has_file = async |number| batch(&client, number).await.has_file;
    assert_eq!([has_file(1).await, has_file(2).await, has_file(3).await], [false, false, true]);
    admin(&broker, "batch download jobs 1").await.failed(4, "erased");
    admin(&broker, "batch export jobs 1 -o out.csv").await.succeeded();
    let exported = broker.home().read("out.csv");
    assert!(
        table(&broker, "out.csv", 1).len() == 3
            && exported.contains("Bo")
            && !exported.contains("Ann")
    );
    import(&broker, "first.csv", FILE, "").await.failed(5, "--again");
}

#[tokio::test]
async fn erasing_spares_a_file_that_only_met_the_items_neighbours_and_tells_what_went() {
    let (broker, client) = start(json!({})).await;
    import(&broker, "first.csv", "id,name\nA,Ann\nB,Bo\nC,Cy\n", "").await.succeeded();
    import(&broker, "second.csv", "id,name\nA,Ann\nC,Cy\nD,Di\n", "").await.succeeded();
    admin(&broker, "item erase jobs --key A").await.failed(2, "files of batches 1, 2;");
    let told = admin(&broker, "item erase jobs --key B --yes").await.succeeded().stdout;
    assert!(told.contains("deleted the imported file of batch 1\n"), "{told}");
    assert!(batch(&client, 2).await.has_file);
    let note = admin(&broker, "batch export jobs 1").await.succeeded().stderr;
    assert!(note.contains("batch 1 is erased"), "{note}");
}

#[tokio::test]
async fn after_compacting_no_file_holds_an_erased_row_that_was_once_rejected_or_is_arriving() {
    let (mut broker, client) = start(json!({})).await;
    let first = "id,name\nA,Annabella\n,Qualtinger\n";
    import(&broker, "first.csv", first, "--partial").await.succeeded();
    import(&broker, "corrected.csv", "id,name\nX,Qualtinger\n", "").await.succeeded();
    import(&broker, "later.csv", "id,name\nB,Bo\n,Cy\n", "--partial").await.succeeded();
    let arriving = client.call(into("jobs")).await.unwrap().import;
    let upload = async |part, data: &[u8]| {
        let data_base64 = botq_protocol::json::base64(data);
        let upload = UploadPart { queue: "jobs".into(), import: arriving, part, data_base64 };
        client.call(upload).await.unwrap()
    };
    let mut part = b"id,name\nX,Qualtinger\n".to_vec();
    part.resize(limits::PART_BYTES, b'\n');
    upload(0, &part).await;

    let report = admin(&broker, "item erase jobs --key X --yes --json").await.succeeded().json();
    assert_eq!(report["deleted_batch_files"], json!([1, 2]));
    let refusal = upload(1, b"").await.refusal.unwrap();
    assert!(refusal.message.contains("import it again"), "{refusal}");

    broker.kill();
    let data = broker.data().to_owned();
    let holds =
        |text| files_in(&data).values().any(|it| String::from_utf8_lossy(it).contains(text));
    assert!(holds("Qualtinger"), "the search can find it");
    broker.run(["admin", "compact", "--data", data.to_str().unwrap()]).await.succeeded();
    assert!(!holds("Qualtinger") && holds("Annabella"));
}
