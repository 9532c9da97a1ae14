//! Monitors with set limits, and saving and seeing monitors.

use botq_client::Client;
use botq_protocol::admin::{
    DeleteMonitor, GetMonitor, ListMonitors, Monitor, MonitorState, Role, SaveMonitor,
};
use botq_protocol::{Code, Lock, Span, Time};
use botq_tests::{PATIENCE, eventually};
use serde_json::{Value, json};

use crate::fleet::{Fleet, assert_details, refused};

pub async fn save(client: &Client, name: &str, monitor: Value) -> botq_client::Result<Monitor> {
    let monitor = serde_json::from_value(monitor).unwrap();
    client.call(SaveMonitor { name: name.into(), monitor, dry_run: false }).await
}

pub async fn show(fleet: &Fleet, name: &str) -> Monitor {
    fleet.admin.call(GetMonitor { name: name.into() }).await.unwrap().summary
}

pub fn switch(bot: &str, silence: &str) -> Value {
    json!({"kind": "dead_mans_switch", "bot": bot, "silence": silence})
}

/// Returns once a new switch has tripped, so the other monitors have had that long to raise.
pub async fn let_pass(fleet: &Fleet, span: &str) {
    save(&fleet.admin, "timer", switch("nobody", span)).await.unwrap();
    eventually("the timer trips", async || show(fleet, "timer").await.raised.is_some()).await;
    fleet.admin.call(DeleteMonitor { name: "timer".into(), dry_run: false }).await.unwrap();
}

/// The monitor's events, each as `raised` or `cleared` and its code.
pub async fn story(fleet: &Fleet, name: &str) -> Vec<String> {
    let events = fleet.events("monitor_raised,monitor_cleared").await.into_iter();
    let line = |kind: String, code: &Value| format!("{} {}", &kind[8..], code.as_str().unwrap());
    let own = events.filter(|event| event.subject == name);
    own.map(|event| line(event.kind.to_string(), &event.details["code"])).collect()
}

#[tokio::test]
async fn a_silent_bot_is_raised_once_across_a_crash_and_cleared_by_an_empty_lock() {
    let mut fleet = Fleet::start("").await;
    let bot = fleet.bot("billing").await;
    bot.lock(Lock::new("jobs")).await.unwrap();
    let line = "monitor save alive --kind dead_mans_switch --bot billing --queue jobs --silence 1s";
    assert_eq!(fleet.json(line).await["state"], "ok");
    let raised = fleet.event("monitor_raised", 1).await;
    assert_details(
        &raised,
        json!({"code": "silent", "bot": "billing", "kind": "dead_mans_switch"}),
    );
    assert_eq!((&*raised.subject, raised.queue.as_deref()), ("alive", Some("jobs")));

    fleet.broker.restart().await;
    let_pass(&fleet, "1s").await;
    assert_eq!(story(&fleet, "alive").await, ["raised silent"]);
    for command in ["monitor list", "monitor show alive"] {
        let shown = fleet.command(command).await.succeeded().stdout;
        assert!(shown.contains("bot billing has been silent for"), "{shown}");
    }

    bot.lock(Lock::new("jobs")).await.unwrap();
    eventually("a second outage", async || story(&fleet, "alive").await.len() == 3).await;
    assert_eq!(fleet.json("monitor delete alive --yes").await["deleted"], true);
    let twice = ["raised silent", "cleared silent"].repeat(2);
    assert_eq!(story(&fleet, "alive").await, twice);
}

#[tokio::test]
async fn a_bot_that_waits_in_a_lock_or_is_outside_its_hours_is_not_silent() {
    let fleet = Fleet::start("").await;
    let waiter = fleet.bot("waiter").await;
    let _waiting = tokio::spawn(async move { waiter.lock(Lock::new("jobs").wait(PATIENCE)).await });
    fleet.until_waiting(1).await;
    fleet.broker.create_queue("more", json!({})).await;
    let roamer = fleet.bot("roamer").await;
    let both = Lock { queues: vec!["jobs".into(), "more".into()], ..Lock::new("jobs") };
    let _roaming = tokio::spawn(async move { roamer.lock(both.wait(PATIENCE)).await });
    eventually("it waits", async || !fleet.broker.queue("more").await.bots.is_empty()).await;
    // The first of January 1970 was a Thursday; this is three days from today.
    let day = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"]
        [(Time::now().0 / 86_400_000 % 7) as usize];
    fleet.json(&format!("calendar save rare --time-zone UTC --hours {day}~09:00-17:00")).await;
    let update = json!({"bot": "resting", "calendar": "rare"});
    let update: botq_protocol::admin::UpdateBot = serde_json::from_value(update).unwrap();
    fleet.admin.call(update).await.unwrap();
    for bot in ["waiter", "roamer", "resting", "gone"] {
        save(&fleet.admin, bot, switch(bot, "1s")).await.unwrap();
    }
    let_pass(&fleet, "2s").await;
    for (bot, told) in [("waiter", 0), ("roamer", 0), ("resting", 0), ("gone", 1)] {
        assert_eq!(story(&fleet, bot).await.len(), told, "{bot}");
    }
}

#[tokio::test]
async fn a_missed_tick_is_raised_once_however_many_follow() {
    let fleet = Fleet::start("").await;
    let due = |cron| json!({"kind": "schedule", "bot": "nightly", "schedule": cron, "grace": "1s"});
    save(&fleet.admin, "often", due("* * * * * *")).await.unwrap();
    save(&fleet.admin, "leap-day", due("0 0 29 2 *")).await.unwrap();
    fleet.event("monitor_raised", 1).await;
    let_pass(&fleet, "2s").await;
    assert_eq!(story(&fleet, "often").await, ["raised missed_schedule"]);
    assert_eq!(story(&fleet, "leap-day").await, [""; 0]);

    let bot = fleet.bot("nightly").await;
    let _waiting = tokio::spawn(async move { bot.lock(Lock::new("jobs").wait(PATIENCE)).await });
    eventually("it clears", async || show(&fleet, "often").await.state == MonitorState::Ok).await;
    let_pass(&fleet, "3s").await;
    assert_eq!(story(&fleet, "often").await, ["raised missed_schedule", "cleared missed_schedule"]);
}

#[tokio::test]
async fn a_backlog_is_raised_for_its_age_and_for_having_no_bot() {
    let fleet = Fleet::start("").await;
    fleet.json("monitor save old --kind backlog --queue jobs --oldest-pending 1s").await;
    fleet.json("monitor save alone --kind backlog --queue jobs --unattended 1s").await;
    let_pass(&fleet, "1s").await;
    assert_eq!(fleet.events("monitor_raised").await.len(), 1);
    fleet.add(2).await;
    fleet.event("monitor_raised", 3).await;

    let bot = fleet.bot("clerk").await;
    bot.lock(Lock::new("jobs").lease(Span::minutes(5))).await.unwrap();
    fleet.event("monitor_cleared", 2).await;
    assert_eq!(story(&fleet, "alone").await, ["raised unattended", "cleared unattended"]);
    assert!(show(&fleet, "old").await.raised.unwrap().message.contains("2 pending items"));
    bot.lock(Lock::new("jobs")).await.unwrap();
    fleet.event("monitor_cleared", 3).await;
    assert_eq!(story(&fleet, "old").await, ["raised oldest_pending", "cleared oldest_pending"]);

    fleet.json("queue delete jobs --force --yes").await;
    assert_eq!(show(&fleet, "old").await.state, MonitorState::NoQueue);
}

#[tokio::test]
async fn bad_settings_are_refused_with_the_cause() {
    let fleet = Fleet::start("").await;
    let due = |cron| json!({"kind": "schedule", "bot": "b", "schedule": cron, "grace": "5m"});
    for (monitor, cause) in [
        (json!({"kind": "dead_mans_switch", "bot": "b"}), "needs silence"),
        (json!({"kind": "backlog", "queue": "jobs"}), "needs oldest_pending or unattended"),
        (json!({"kind": "learned"}), "needs queue or bot"),
        (json!({"kind": "learned", "queue": "jobs", "grace": "1m"}), "has no grace"),
        (json!({"kind": "learned", "queue": "jobs", "time_zone": "Mars"}), "not a time zone"),
        (switch("b", "500ms"), "silence: 500ms is not between 1s and"),
        (switch(" b", "1m"), "cannot be a bot name"),
        (due("at six"), "is not a cron expression"),
        (due("0 0 31 2 *"), "never comes"),
    ] {
        refused(save(&fleet.admin, "m", monitor).await, Code::Invalid, cause);
    }
    let misspelt = json!({"kind": "learned", "queue": "job"});
    refused(save(&fleet.admin, "m", misspelt).await, Code::UnknownQueue, "did you mean \"jobs\"");
    let by_hours = json!({"kind": "learned", "queue": "jobs", "calendar": "office"});
    refused(save(&fleet.admin, "m", by_hours.clone()).await, Code::NotFound, "no calendar");
    fleet.json("monitor save m --kind learned --queue jobs --dry-run").await;
    assert!(fleet.admin.call(ListMonitors::default()).await.unwrap().monitors.is_empty());

    fleet.json("calendar save office --time-zone UTC --hours mon~09:00-17:00").await;
    save(&fleet.admin, "m", by_hours).await.unwrap();
    let deletion = fleet.command("calendar delete office --yes").await;
    assert!(deletion.stderr.contains("the monitor \"m\" has this calendar"), "{}", deletion.stderr);
}

#[tokio::test]
async fn callers_see_and_change_only_the_monitors_of_their_queues() {
    let fleet = Fleet::start("").await;
    fleet.broker.create_queue("wages", json!({})).await;
    let learned = |queue| json!({"kind": "learned", "queue": queue});
    save(&fleet.admin, "hidden", learned("wages")).await.unwrap();
    save(&fleet.admin, "bots", switch("b", "1h")).await.unwrap();
    let admin = fleet.holder(Role::Admin, Some("jobs"), "owner", "owner").await;
    let viewer = fleet.holder(Role::Viewer, Some("jobs"), "guest", "guest").await;
    save(&admin, "own", learned("jobs")).await.unwrap();

    let delete = |name: &str| DeleteMonitor { name: name.into(), dry_run: false };
    for client in [&admin, &viewer] {
        let seen = client.call(ListMonitors::default()).await.unwrap().monitors;
        assert_eq!(seen.iter().map(|monitor| &*monitor.name).collect::<Vec<_>>(), ["own"]);
        refused(
            client.call(GetMonitor { name: "hidden".into() }).await,
            Code::NotFound,
            "no monitor",
        );
    }
    refused(viewer.call(delete("own")).await, Code::Forbidden, "admin");
    refused(admin.call(delete("hidden")).await, Code::NotFound, "no monitor");
    refused(save(&admin, "hidden", learned("jobs")).await, Code::Conflict, "is taken");
    refused(save(&admin, "other", learned("wages")).await, Code::UnknownQueue, "no queue");
    let of_bot = json!({"kind": "learned", "queue": "jobs", "bot": "b"});
    refused(save(&admin, "other", of_bot).await, Code::Forbidden, "the whole broker");
    admin.call(delete("own")).await.unwrap();
}
