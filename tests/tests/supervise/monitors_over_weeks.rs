//! Monitors in a broker whose wall clock is moved on.
#![cfg(target_os = "linux")]

use std::process::Command;

use botq_client::Client;
use botq_protocol::admin::{GetMonitor, MonitorState};
use botq_protocol::{Action, Failure, FailureKind, Lock, Settle, Time};
use botq_tests::{Setup, eventually};
use serde_json::json;
use tempfile::TempDir;

use crate::fleet::Fleet;
use crate::monitors::{let_pass, save, show, story, switch};

const QUARTER: i64 = 15 * 60;
const WEEK: i64 = 7 * 86_400;
const LEARNED: [&str; 2] = ["of-queue", "of-bot"];

struct Clock {
    folder: TempDir,
    /// The start of the next hour, in seconds.
    origin: i64,
}

impl Clock {
    async fn start() -> (Self, Fleet) {
        let folder = TempDir::with_prefix("botq-clock-").unwrap();
        let [source, shim, link] =
            ["shim.c", "shim.so", "link"].map(|name| folder.path().join(name));
        std::fs::write(&source, include_str!("set_clock.c")).unwrap();
        let built =
            Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&shim, &source]).status();
        assert!(built.unwrap().success());
        let clock = Self { folder, origin: (Time::now().0 / 3_600_000 + 1) * 3600 };
        clock.set(0);
        let broker = Setup::default().variable("LD_PRELOAD", shim).variable("CLOCK_LINK", link);
        let broker = broker.start().await;
        broker.create_queue("jobs", json!({})).await;
        (clock, Fleet { admin: broker.admin().await, broker })
    }

    /// To so many seconds after the origin.
    fn set(&self, seconds: i64) -> Time {
        let (wanted, [next, link]) =
            (self.origin + seconds, ["next", "link"].map(|name| self.folder.path().join(name)));
        std::os::unix::fs::symlink((wanted - Time::now().0 / 1000).to_string(), &next).unwrap();
        std::fs::rename(next, link).unwrap();
        Time(wanted * 1000)
    }

    /// Returns once the models have taken in what was done before.
    async fn pass_to(&self, fleet: &Fleet, seconds: i64) {
        let then = self.set(seconds);
        for name in LEARNED {
            eventually("a slot ends", async || show(fleet, name).await.learned_until >= Some(then))
                .await;
        }
    }
}

async fn work(fleet: &Fleet, bot: &Client, action: Action) {
    fleet.add(40).await;
    let items = bot.lock(Lock::new("jobs").max(40)).await.unwrap().items;
    let items = items.iter().map(|item| (item.token, action.clone())).collect();
    bot.settle(Settle { items, next: None }).await.unwrap();
}

/// Both monitors, raised in their fourth week.
async fn learn_and_raise() -> (Clock, Fleet, Client) {
    let (clock, mut fleet) = Clock::start().await;
    let bot = fleet.bot("clerk").await;
    fleet.json("monitor save of-queue --kind learned --queue jobs --time-zone Asia/Tokyo").await;
    fleet.json("monitor save of-bot --kind learned --bot clerk --time-zone UTC").await;
    let shown = fleet.command("monitor show of-queue").await.succeeded().stdout;
    assert!(shown.contains("learning; 21d 0h to go"), "{shown}");
    let_pass(&fleet, "1s").await;

    // The slot after a leap is excused, and the one after that is watched.
    let failure = Action::Fail(Failure { kind: FailureKind::Business, reason: "no".into() });
    for week in 0..4 {
        clock.pass_to(&fleet, week * WEEK + QUARTER).await;
        clock.pass_to(&fleet, week * WEEK + 2 * QUARTER).await;
        work(&fleet, &bot, if week < 3 { Action::complete() } else { failure.clone() }).await;
        clock.pass_to(&fleet, week * WEEK + 3 * QUARTER).await;
        if week == 1 {
            fleet.broker.restart().await;
            assert_eq!(show(&fleet, "of-bot").await.state, MonitorState::Learning);
        }
    }
    for name in LEARNED {
        let message = show(&fleet, name).await.raised.unwrap().message;
        assert!(
            message.contains("40 of the last 40 attempts failed; usually 0.0% do"),
            "{message}"
        );
    }
    (clock, fleet, bot)
}

#[tokio::test]
async fn a_learned_monitor_clears_when_its_queue_is_deleted() {
    let (_clock, fleet, _bot) = learn_and_raise().await;
    fleet.json("queue delete jobs --force --yes").await;
    let_pass(&fleet, "1s").await;
    assert_eq!(show(&fleet, "of-queue").await.state, MonitorState::NoQueue);
    assert_eq!(story(&fleet, "of-queue").await, ["raised failure_rate", "cleared failure_rate"]);
    assert_eq!(show(&fleet, "of-bot").await.state, MonitorState::Raised);
}

#[tokio::test]
async fn a_learned_monitor_learns_raises_and_clears_across_crashes() {
    let (clock, mut fleet, bot) = learn_and_raise().await;
    fleet.broker.restart().await;
    clock.pass_to(&fleet, 3 * WEEK + 4 * QUARTER).await;
    for name in LEARNED {
        let detail = fleet.admin.call(GetMonitor { name: name.into() }).await.unwrap();
        assert_eq!(detail.summary.state, MonitorState::Raised);
        let start = Time((clock.origin + 3 * WEEK) * 1000);
        let hour = detail.series.iter().find(|hour| hour.start == start).unwrap();
        assert_eq!((hour.expected, hour.actual, hour.failures), (Some(40), Some(40), Some(40)));
        assert!(hour.outage);
    }
    work(&fleet, &bot, Action::complete()).await;
    clock.pass_to(&fleet, 3 * WEEK + 5 * QUARTER).await;
    for name in LEARNED {
        assert_eq!(story(&fleet, name).await, ["raised failure_rate", "cleared failure_rate"]);
    }
}

#[tokio::test]
async fn the_brokers_downtime_is_not_held_against_a_bot() {
    let (clock, mut fleet) = Clock::start().await;
    let hourly =
        json!({"kind": "schedule", "bot": "clerk", "schedule": "30 * * * *", "grace": "1m"});
    save(&fleet.admin, "hourly", hourly).await.unwrap();
    save(&fleet.admin, "alive", switch("clerk", "10m")).await.unwrap();
    let_pass(&fleet, "1s").await;
    fleet.broker.kill();
    clock.set(WEEK);
    fleet.broker.restart().await;
    let_pass(&fleet, "1s").await;
    for name in ["hourly", "alive"] {
        assert_eq!(story(&fleet, name).await, [""; 0]);
    }
}
