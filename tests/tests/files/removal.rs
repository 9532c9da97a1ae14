//! A batch and its file go when its items or their text do.

use botq_protocol::Action;
use botq_protocol::admin::ListBatches;
use botq_tests::eventually;
use serde_json::json;

use crate::{admin, batch, import, start, table, work};

const FILE: &str = "id,name\nA,Ann\nB,Bo\n";

#[tokio::test]
async fn retention_takes_the_batch_with_its_last_item() {
    let (mut broker, client) = start(json!({"keep_completed": "1ms"})).await;
    let rows: String = (0..600).map(|row| format!("{row},x\n")).collect();
    import(&broker, "in.csv", &format!("id,note\n{rows}"), "").await.succeeded();
    work(&client, |_| Action::complete()).await;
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
