//! Thousands of connections.

use std::time::{Duration, Instant};

use botq_client::admin::{GetStatus, Role};
use botq_client::*;
use botq_tests::eventually;
use futures_util::future::join_all;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::raw::{Raw, frame, numbered};
use crate::scene::*;

fn allow_many_sockets() {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();
}

fn sockets(pid: u32) -> usize {
    let targets = std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap();
    let targets = targets.filter_map(|entry| entry.ok()?.path().read_link().ok());
    targets.filter(|target| target.to_string_lossy().starts_with("socket:")).count()
}

/// In clock ticks, by user and system together.
fn processor_time(pid: u32) -> u64 {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
    fields.skip(11).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
}

#[tokio::test]
async fn a_thousand_waiting_bots_that_die_leave_nothing_behind() {
    allow_many_sockets();
    let scene = Scene::new().await;
    let pid = scene.broker.pid();
    let before = sockets(pid);
    let bots = join_all((0..1000).map(async |client| {
        let mut bot = Raw::signed_in(&scene.broker, client).await;
        bot.send(&frame(numbered(1), &Request::Lock(lock().wait(LONG)))).await;
        bot
    }));
    let bots = bots.await;
    scene.until_waiting(1000).await;
    drop(bots);

    scene.until_waiting(0).await;
    eventually("the sockets are closed", async || sockets(pid) <= before).await;
    eventually("the broker idles", async || {
        let before = processor_time(pid);
        tokio::time::sleep(Duration::from_millis(300)).await;
        processor_time(pid) == before
    })
    .await;
    scene.add(plain()).await;
    assert_eq!(scene.take().await.attempt, 1);
}

#[tokio::test]
async fn two_thousand_clients_come_back_spread_out_after_a_restart() {
    allow_many_sockets();
    let mut scene = Scene::new().await;
    let config = scene.broker.config(Role::Bot).reconnect_delay(Duration::from_secs(2));
    let clients = join_all((0..2000).map(|_| Client::connect(config.clone()))).await;
    scene.broker.restart().await;

    let returns = join_all(clients.into_iter().map(async |client| {
        client.unwrap().add(QUEUE, plain()).await.unwrap();
        Instant::now()
    }));
    let watch = async {
        loop {
            assert_eq!(scene.admin.call(GetStatus {}).await.unwrap().fault, None);
            tokio::time::sleep(BRIEF.into()).await;
        }
    };
    let mut returns = tokio::select! {
        returns = returns => returns,
        () = watch => unreachable!(),
    };
    returns.sort_unstable();
    assert!(returns[1999] - returns[0] > Duration::from_millis(200), "they came all at once");
    assert_eq!(scene.counts().await.pending, 2000);
}
