//! With nothing going wrong.

use botq_protocol::admin::*;
use botq_tests::{Process, csv_rows, eventually};

use crate::scene::{Scene, contents, keys};
use crate::seaweed::{KEY_ID, SECRET, Seaweed};

#[tokio::test]
async fn a_backup_in_s3_restores_to_the_same_counts_and_items_and_a_cut_one_is_refused() {
    let s3 = Seaweed::start().await;
    let endpoint = format!("http://{}", s3.address());
    let scene = Scene::start(&endpoint, &keys()).await;
    scene.run("verify s3://bucket/site --config CONFIG").await.failed(4, "there is no backup");
    scene.run("shipping backup").await.succeeded();
    scene.fill(2000, 10_000).await;
    let shipped = scene.run("shipping backup --json").await.succeeded().json();
    let (url, before) = (shipped["url"].as_str().unwrap(), contents(&scene.broker).await);
    assert_eq!((before.0.pending, before.0.failed, before.1.len()), (1000, 500, 2000));
    let object = s3.get(url.strip_prefix("s3://bucket/").unwrap()).await;
    assert!(shipped["bytes"] == object.len() && object.len() > 20_000_000, "{shipped}");
    scene.fill(10, 16).await;

    scene.run(&format!("restore {url} --config CONFIG --data named")).await.succeeded();
    assert!(contents(&scene.broker_on("named").await).await == before);
    let mut newest = scene.broker.command("admin verify s3://bucket/site/ --json".split(' '));
    newest.env_remove("AWS_ENDPOINT_URL_S3").env_remove("AWS_SESSION_TOKEN");
    newest.env("AWS_ACCESS_KEY_ID", KEY_ID).env("AWS_SECRET_ACCESS_KEY", SECRET);
    let verified = Process::run(newest.env("AWS_ENDPOINT_URL", &endpoint)).await.succeeded();
    assert!(verified.stderr.contains(url) && verified.json()["counts"]["pending"] == 1000);

    s3.put("cut.botq", &object[..3_000_000]).await;
    let cut = scene.run("restore s3://bucket/cut.botq --config CONFIG --data cut").await;
    cut.failed(8, "s3://bucket/cut.botq is damaged: it is cut short");
}

#[tokio::test]
async fn the_schedule_ships_backups_and_retention_deletes_only_the_brokers_own() {
    let s3 = Seaweed::start().await;
    let endpoint = format!("http://{}", s3.address());
    let other = Scene::start(&endpoint, &keys()).await;
    let foreign = other.run("shipping backup --json").await.succeeded().json()["url"].clone();
    let kept = format!("{}keep_backups = 2\n", keys());
    let mut scene = Scene::start(&endpoint, &format!("{kept}backups = '* * * * * *'")).await;
    let status =
        scene.until("four", |it| it.backups.first().is_some_and(|it| it.number >= 4)).await;
    assert!(status.next_backup.is_some());

    scene.restart_with(&endpoint, &kept).await;
    let status =
        scene.until("rest", |it| it.waiting_backup.is_none() && it.backups.len() == 2).await;
    let urls = status.backups.iter().rev().map(|backup| &*backup.url);
    let names = foreign.as_str().into_iter().chain(urls).map(|url| url.rsplit('/').next().unwrap());
    assert_eq!(s3.names("site/backups").await, names.collect::<Vec<_>>());
}

#[tokio::test]
async fn logs_arrive_whole_and_two_brokers_share_a_prefix() {
    let s3 = Seaweed::start().await;
    let endpoint = format!("http://{}", s3.address());
    let often = format!("{}logs_every = '1s'\n[logs]\nfile_size = '32KiB'", keys());
    let scenes = [Scene::start(&endpoint, &keys()).await, Scene::start(&endpoint, &often).await];
    for round in 1..=2 {
        for scene in &scenes {
            scene.fill(4000, 16).await;
        }
        scenes[0].run("shipping logs").await.succeeded();
        eventually("all rows are there", async || {
            let objects = s3.objects("site/logs/item_errors").await;
            objects.values().map(|text| csv_rows(text).len()).sum::<usize>() == round * 2000
        })
        .await;
    }
    for scene in &scenes {
        let list = ListLogs { log: Some(LogKind::ItemErrors) };
        for file in scene.admin.call(list).await.unwrap().files {
            let local = std::fs::read(scene.broker.data().join("logs").join(&file.name)).unwrap();
            assert!(s3.get(&format!("site/logs/item_errors/{}", file.name)).await == local);
        }
    }
    assert_eq!(s3.names("site/logs/audit").await.len(), 2);
}
