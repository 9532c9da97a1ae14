//! Two nodes take turns as leader, with one bucket.

use botq_tests::{Home, Port, Setup, csv_rows, eventually};

use crate::scene::{Scene, contents, keys};
use crate::seaweed::Seaweed;

#[tokio::test]
async fn leaders_in_turn_ship_each_row_once_and_share_their_backups() {
    let s3 = Seaweed::start().await;
    let endpoint = format!("http://{}", s3.address());
    let mut scene = Scene::start(&endpoint, &(keys() + "keep_backups = 2")).await;
    let (files, ports) = (Home::default(), [Port::reserve(), Port::reserve()]);
    let secret = files.write("secret", "0123456789abcdef".repeat(2));
    let node = |port: &Port| {
        let setup = Setup::default().argument("--config").argument(&scene.config);
        let setup = setup.argument(format!("--peer={}", port.address));
        setup.argument("--cluster-secret").argument(&secret)
    };
    let (first, second) = (node(&ports[0]), node(&ports[1]).argument("--join"));
    scene.broker.setup = first;
    scene.broker.restart().await;
    let _second = second.start().await;
    scene.run(&format!("cluster add {}", ports[1].address)).await.succeeded();

    for turn in 1..=3 {
        scene.fill(400, 16).await;
        scene.run("shipping backup").await.succeeded();
        // The rows are in the leader's file, and their turn to be shipped is minutes away.
        scene.run("log list").await.succeeded();
        scene.run("cluster hand-over").await.succeeded();
        eventually("the former leader's rows are there", async || {
            let objects = s3.objects("site/logs/item_errors").await;
            let rows = objects.values().flat_map(|text| csv_rows(text));
            let ids = rows.map(|row| row["item"].as_str().unwrap().parse::<u64>().unwrap());
            ids.eq((1..200 * turn).step_by(2))
        })
        .await;
    }
    scene.until("retention", |status| status.backups.len() == 2).await;
    assert_eq!(s3.names("site/backups").await.len(), 2);
    scene.run("restore s3://bucket/site --config CONFIG --data new").await.succeeded();
    assert!(contents(&scene.broker_on("new").await).await == contents(&scene.broker).await);
}
