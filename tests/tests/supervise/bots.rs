//! Signs of life, and all that keeps a bot from locking.

use botq_client::Client;
use botq_protocol::admin::{GetBot, Hindrance, ListBots, OkToRun, Role};
use botq_protocol::{Code, EmptyReason, Lock, NewItem, Span, Time};
use serde_json::json;

use crate::fleet::{Fleet, refused};

async fn reason(bot: &Client) -> Option<EmptyReason> {
    bot.lock(Lock::new("jobs")).await.unwrap().reason
}

fn wait_for_item(bot: &Client) -> tokio::task::JoinHandle<u64> {
    let (bot, lock) = (bot.clone(), Lock::new("jobs").wait(Span::minutes(1)));
    tokio::spawn(async move { bot.lock(lock).await.unwrap().items[0].id })
}

#[tokio::test]
async fn an_empty_lock_is_a_sign_of_life_but_not_progress_and_both_outlive_a_restart() {
    let mut fleet = Fleet::start("").await;
    let (ada, admin) = (fleet.bot("ada").await, fleet.admin.clone());
    let show = async || admin.call(GetBot { bot: "ada".into() }).await.unwrap();
    assert_eq!(reason(&ada).await, Some(EmptyReason::Empty));
    let idle = show().await;
    assert!(idle.last_heard.is_some() && idle.last_progress.is_none(), "{idle:?}");

    fleet.add(1).await;
    ada.complete(ada.lock(Lock::new("jobs")).await.unwrap().items[0].token).await.unwrap();
    let busy = show().await;
    assert!(busy.last_progress >= idle.last_heard, "{busy:?}");
    fleet.broker.terminate().await;
    fleet.broker.restart().await;
    let after = show().await;
    assert_eq!((after.last_heard, after.last_progress), (busy.last_heard, busy.last_progress));
    let listed = fleet.json("bot list").await;
    assert_eq!((&listed["name"], &listed["queues"]), (&json!("ada"), &json!(["jobs"])));
    fleet.json("bot delete ada --yes").await;
    fleet.command("bot show ada").await.failed(4, "there is no bot");
}

#[tokio::test]
async fn a_waiting_lock_is_passed_over_while_its_bot_is_disabled() {
    let fleet = Fleet::start("").await;
    let (ada, bob) = (fleet.bot("ada").await, fleet.bot("bob").await);
    let first_in_line = wait_for_item(&ada);
    fleet.until_waiting(1).await;
    let second_in_line = wait_for_item(&bob);
    fleet.until_waiting(2).await;
    fleet.json("bot disable ada").await;
    fleet.add(2).await;
    assert_eq!(second_in_line.await.unwrap(), 1);
    let short = ada.lock(Lock::new("jobs").wait(Span::millis(20))).await.unwrap();
    assert_eq!(short.reason, Some(EmptyReason::Disabled));
    assert_eq!(fleet.broker.queue("jobs").await.counts.pending, 1);
    fleet.json("bot enable ada").await;
    assert_eq!(first_in_line.await.unwrap(), 2);
}

#[tokio::test]
async fn the_switch_for_all_work_survives_a_crash_and_a_resent_toggle() {
    let mut fleet = Fleet::start("").await;
    let ada = fleet.bot("ada").await;
    fleet.add(2).await;
    let held = ada.lock(Lock::new("jobs")).await.unwrap().items[0].token;
    for _sending in 0..2 {
        assert_eq!(
            fleet.http("POST /v1/work", "once", json!({"to": "toggle"})).await["enabled"],
            false
        );
        fleet.broker.restart().await;
    }
    assert_eq!(
        fleet.http("POST /v1/work", "once", json!({"to": "enable"})).await["code"],
        "conflict"
    );
    assert_eq!(reason(&fleet.bot("new").await).await, Some(EmptyReason::Disabled));
    assert_eq!(ada.ok_to_run(None).await.unwrap().reason, Some(Hindrance::WorkDisabled));
    ada.complete(held).await.unwrap();

    let waiting = wait_for_item(&ada);
    fleet.until_waiting(1).await;
    assert_eq!(fleet.json("work toggle").await["enabled"], true);
    assert_eq!(waiting.await.unwrap(), 2);
    fleet.json("work enable").await;
    assert_eq!(fleet.event("work_disabled", 1).await.actor, "admin");
    fleet.event("work_enabled", 1).await;
}

#[tokio::test]
async fn a_bot_works_only_in_its_calendars_hours() {
    let mut fleet = Fleet::start("").await;
    let day = |time: Time| time.to_string()[..10].to_string();
    let (today, tomorrow) = (day(Time::now()), day(Time::now() + Span::days(1)));
    let always = "calendar save office --time-zone UTC --hours mon-sun~00:00-24:00";
    fleet.json(&format!("{always} --holiday {today}..{tomorrow}")).await;
    fleet.command("bot update ada --calendar ofice").await.failed(4, "there is no calendar");
    fleet.json("bot update ada --calendar office").await;
    fleet.broker.restart().await;
    fleet.add(1).await;
    let ada = fleet.bot("ada").await;
    assert_eq!(reason(&ada).await, Some(EmptyReason::Disabled));
    let advice = ada.ok_to_run(Some("jobs")).await.unwrap();
    let reopening = format!("{tomorrow}T00:00:00Z").parse::<Time>().unwrap() + Span::days(1);
    assert_eq!(
        (advice.reason, advice.not_before),
        (Some(Hindrance::OutsideHours), Some(reopening))
    );

    let waiting = wait_for_item(&ada);
    fleet.until_waiting(1).await;
    fleet.json(always).await;
    assert_eq!(waiting.await.unwrap(), 1);

    fleet.command("calendar delete office --yes").await.failed(5, "the bot \"ada\" has");
    fleet.json("bot update ada --no-calendar").await;
    fleet.json("calendar delete office --yes").await;
    fleet.command(&always.replace("UTC", "Mars/Olympus")).await.failed(3, "is not a time zone");
    fleet.command(&always.replace("sun", "son")).await.failed(3, "\"son\" is not a day");
}

#[tokio::test]
async fn ok_to_run_looks_at_the_queue() {
    let fleet = Fleet::start("").await;
    let ask = "bot ok-to-run ada --queue jobs";
    fleet.command(ask).await.failed(5, "empty");
    fleet.add(1).await;
    fleet.command(ask).await.succeeded();
    fleet.json("queue pause jobs").await;
    fleet.command(ask).await.failed(5, "paused");
}

#[tokio::test]
async fn a_caller_sees_only_the_bots_and_queues_within_its_roles() {
    let fleet = Fleet::start("").await;
    fleet.broker.create_queue("payroll", json!({})).await;
    fleet.bot("both").await.lock(Lock::any(["jobs", "payroll"])).await.unwrap();
    fleet.bot("secret").await.add("payroll", NewItem::new("1")).await.unwrap();
    let viewer = fleet.holder(Role::Viewer, Some("jobs"), "viewer", "viewer").await;
    let bots = viewer.call(ListBots::default()).await.unwrap().bots;
    let seen: Vec<_> = bots.iter().map(|bot| (&*bot.name, bot.queues.join(","))).collect();
    assert_eq!(seen, [("both", "jobs".into())]);
    refused(viewer.call(GetBot { bot: "secret".into() }).await, Code::NotFound, "no bot");
    let ask = OkToRun { bot: Some("secret".into()), queue: None };
    refused(viewer.call(ask).await, Code::NotFound, "no bot");
    refused(viewer.ok_to_run(Some("payroll")).await, Code::UnknownQueue, "no queue");
}
