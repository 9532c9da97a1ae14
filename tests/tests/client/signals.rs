//! A worker with no shutdown of its own obeys signals, so it is tested in a process of its own.
#![cfg(unix)]

use std::env;
use std::process::Command;

use botq_client::{Client, Error};
use botq_tests::{Process, eventually};

use crate::scene::{QUEUE, Scene};

const CHILD: &str = "SIGNALS_TEST_CHILD";

/// Completes items at once, but holds an endless one for as long as it can.
async fn be_a_worker() {
    let client = Client::from_env().await.unwrap();
    let run = client.worker(QUEUE).run(async |item| {
        if item.data == "endless" {
            item.checkpoint("started").await?;
            item.lost().await;
        }
        Ok(())
    });
    match run.await {
        Err(Error::Interrupted) => println!("interrupted"),
        summary => println!("completed {}", summary.unwrap().completed),
    }
}

fn spawn_worker(scene: &Scene) -> Process {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([
        "--exact",
        "signals::one_signal_stops_it_and_a_second_cuts_it_short",
        "--nocapture",
    ]);
    command.env("BOTQ_URL", scene.broker.url()).env("BOTQ_TOKEN", scene.broker.bot_token());
    Process::spawn(command.env("BOTQ_BOT", " named in the environment ").env(CHILD, "1"))
}

#[tokio::test]
async fn one_signal_stops_it_and_a_second_cuts_it_short() {
    if env::var_os(CHILD).is_some() {
        return be_a_worker().await;
    }
    let scene = Scene::new().await;
    scene.add(["quick"]).await;
    let mut worker = spawn_worker(&scene);
    eventually("it has worked", async || scene.counts().await.completed == 1).await;
    worker.terminate();
    assert!(worker.wait().await.succeeded().stdout.contains("completed 1"));
    assert_eq!(scene.item(1).await.bot.as_deref(), Some("named in the environment"));

    scene.add(["endless"]).await;
    let mut worker = spawn_worker(&scene);
    eventually("it has started", async || scene.item(2).await.status.is_some()).await;
    // Signals that arrive together count as one, so they are sent until it has heard two.
    eventually("it gives up", async || {
        worker.terminate();
        !worker.is_running()
    })
    .await;
    assert!(worker.wait().await.succeeded().stdout.contains("interrupted"));
}
