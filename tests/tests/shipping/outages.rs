//! S3 or the broker goes away midway.

use botq_protocol::admin::*;
use botq_tests::{csv_rows, eventually};

use crate::relay::Relay;
use crate::scene::{MEBIBYTE, Scene, contents, keys};
use crate::seaweed::Seaweed;

/// Orders a backup, and breaks the line in its second part.
async fn break_midway(scene: &Scene, relay: &Relay, s3: &Seaweed) {
    let whole = s3.names("site/backups").await;
    relay.allow(12 * MEBIBYTE);
    scene.run("shipping backup --no-wait").await.succeeded();
    let is_stuck = |it: &ShippingStatus| it.backup_error.is_some() && it.sent_bytes > 0;
    let status = scene.until("the second part fails", is_stuck).await;
    assert_eq!((status.sent_bytes, &*status.backup_error.unwrap().code), (8 << 20, "unreachable"));
    assert_eq!((s3.names("site/backups").await, s3.unfinished_uploads().await), (whole, 1));
}

#[tokio::test]
async fn a_backup_outlasts_an_outage_and_a_kill_and_is_never_there_in_part() {
    let mut s3 = Seaweed::start().await;
    let relay = Relay::start(s3.address(), None).await;
    let mut scene = Scene::start(&relay.endpoint, &format!("{}logs = false", keys())).await;
    scene.fill(2000, 10_000).await;
    let is_done = |it: &ShippingStatus| it.waiting_backup.is_none() && it.backup_error.is_none();

    break_midway(&scene, &relay, &s3).await;
    s3.restart().await;
    relay.allow(i64::MAX);
    let first = scene.until("it goes on", is_done).await.backups.remove(0);
    assert_eq!(scene.events("backup_started").await.len(), 1, "the first part was sent in vain");
    scene.run(&format!("verify {} --config CONFIG", first.url)).await.succeeded();

    scene.fill(100, 16).await;
    break_midway(&scene, &relay, &s3).await;
    scene.broker.kill();
    relay.allow(i64::MAX);
    scene.broker.restart().await;
    assert_eq!(scene.until("it begins anew", is_done).await.backups.len(), 2);
    assert_eq!((s3.names("site/backups").await.len(), s3.unfinished_uploads().await), (2, 0));

    relay.allow(12 * MEBIBYTE);
    let mend = async {
        eventually("the restore is cut off", async || relay.is_broken()).await;
        relay.allow(i64::MAX);
    };
    tokio::join!(scene.run("restore s3://bucket/site --config CONFIG --data new"), mend)
        .0
        .succeeded();
    assert!(contents(&scene.broker_on("new").await).await == contents(&scene.broker).await);
}

#[tokio::test]
async fn logs_outlast_an_outage_and_a_kill_and_the_admins_are_told_once() {
    let mut s3 = Seaweed::start().await;
    let more = "logs_every = '1s'\nalert_after = '0s'\n[logs]\nfile_size = '32KiB'\nkeep = '1s'";
    let mut scene = Scene::start(&format!("http://{}", s3.address()), &(keys() + more)).await;
    scene.fill(4000, 16).await;
    scene.run("shipping logs").await.succeeded();

    s3.kill();
    scene.fill(4000, 16).await;
    scene.run("shipping logs").await.failed(1, "cannot reach S3");
    scene.fill(4000, 16).await;
    scene.broker.restart().await;
    let status =
        scene.until("it fails", |it| it.logs_error.is_some() && it.waiting_files > 3).await;
    assert!(status.waiting_bytes > 50_000, "{status:?}");
    assert!(scene.run("shipping status").await.stdout.contains("cannot reach S3"));

    s3.restart().await;
    scene.until("it resumes", |it| it.logs_error.is_none()).await;
    scene.run("shipping logs").await.succeeded();
    let rows = s3.objects("site/logs/item_errors").await.into_values().flat_map(|it| csv_rows(&it));
    let mut ids: Vec<u64> =
        rows.map(|row| row["item"].as_str().unwrap().parse().unwrap()).collect();
    ids.sort_unstable();
    assert_eq!(ids, (1..6000).step_by(2).collect::<Vec<_>>());
    eventually("both alerts", async || {
        let alerts = scene.admin.call(ListAlerts::default()).await.unwrap().alerts;
        let kinds = alerts.iter().map(|alert| alert.kind);
        kinds.eq([AlertKind::ShippingResumed, AlertKind::ShippingFailed])
    })
    .await;
}
