//! Reports, signals and files.

use botq_client::*;

use crate::scene::*;
use crate::{assert_shows, bad};

#[tokio::test]
async fn what_a_handler_attaches_is_kept_shown_counted_and_fetched() {
    let mut scene = Scene::new().await;
    scene.add(plain()).await;
    let picture = Vec::from_iter((0..=255).cycle().take(100_000));
    let worker = scene.bot.worker(QUEUE).drain(true).shutdown(std::future::pending());
    let summary = worker.run(async |item| {
        item.report("pages", "3").await?;
        item.signal("slow", "the portal crawls").await?;
        item.file("screen.png", "before").await?;
        Ok(Outcome::from(bad()).file("screen.png", picture.clone()))
    });
    assert_eq!(summary.await.unwrap().failed, 1);
    scene.broker.restart().await;

    let shown = scene.ok("item show work 1").await;
    for words in
        ["pages 3", "1 screen.png 6", "2 screen.png 100000", "signal slow", "the portal crawls"]
    {
        assert_shows(&shown, words);
    }
    assert_shows(&scene.ok("queue stats work").await, "pages 1");
    assert_eq!(scene.events("item_signal").await[0].details["name"], "slow");
    assert_eq!(scene.ok("item file work 1 1").await, "before");
    scene.ok("item file work 1 screen.png -o got.png").await;
    assert!(std::fs::read(scene.broker.home().path().join("got.png")).unwrap() == picture);
    scene.cli("item file work 1 3").await.failed(4, "has no file");

    scene.ok("item erase work 1 --yes").await;
    assert!(!scene.cli("item file work 1 1").await.stdout.contains("before"));
    assert!(!scene.ok("item show work 1").await.contains("crawls"));
}
