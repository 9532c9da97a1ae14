use std::collections::BTreeSet;
use std::time::Duration;

use botq::cron::Schedule;
use botq_protocol::admin::Event;
use botq_protocol::{Span, Time};
use jiff::tz::TimeZone;
use serde_json::json;

use crate::scene::Scene;

/// The ticks of the 24 hours from `start`, which must be the same read forwards and backwards.
fn ticks(expression: &str, zone: &str, start: &str) -> Vec<Time> {
    let schedule = Schedule::new(expression, TimeZone::get(zone).unwrap()).unwrap();
    let start: Time = start.parse().unwrap();
    let end = start + Span::days(1);
    let forwards = std::iter::successors(schedule.next_after(start), |&it| schedule.next_after(it));
    let forwards: Vec<_> = forwards.take_while(|&tick| tick <= end).collect();
    // The broker looks from wherever it happens to wake.
    for minutes in 0..24 * 60 {
        let now = start + Span::minutes(minutes) + Span::millis(7);
        let past = forwards.iter().copied().rev().filter(|&tick| tick <= now);
        let backwards = schedule.back_from(now).take_while(|&tick| tick > start);
        assert!(backwards.take(3).eq(past.take(3)), "{expression} at {now}");
        let next = forwards.iter().copied().find(|&tick| tick > now);
        assert!(next.is_none() || schedule.next_after(now) == next, "{expression} at {now}");
    }
    forwards
}

#[test]
fn daily_schedules_tick_once_and_intervals_keep_their_pace_when_the_clocks_change() {
    for (zone, start, at_half_past_one, at_half_past_two) in [
        ("Europe/Berlin", "2027-03-27T12:00:00Z", "00:30", "01:00"),
        ("Europe/Berlin", "2027-10-30T12:00:00Z", "23:30", "00:30"),
        ("America/New_York", "2027-03-13T18:00:00Z", "06:30", "07:00"),
        ("America/New_York", "2027-11-06T18:00:00Z", "05:30", "07:30"),
    ] {
        let in_utc = |expression| -> Vec<String> {
            ticks(expression, zone, start)
                .iter()
                .map(|tick| tick.to_string()[11..16].into())
                .collect()
        };
        assert_eq!(in_utc("30 1 * * *"), [at_half_past_one], "{start}");
        assert_eq!(in_utc("30 2 * * *"), [at_half_past_two], "{start}");
        assert_eq!(in_utc("30 1,2 * * *"), [at_half_past_one, at_half_past_two], "{start}");
        let half_hourly = ticks("*/30 * * * *", zone, start);
        assert_eq!(half_hourly.len(), 48);
        assert!(half_hourly.windows(2).all(|pair| pair[1].since(pair[0]) == Span::minutes(30)));
    }
}

fn tick(event: &Event) -> Time {
    event.details["tick"].as_str().unwrap().parse().unwrap()
}

async fn every_second(scene: &Scene, missed: &str) {
    scene.broker.create_queue(missed, json!({"unique": "never"})).await;
    let actions = json!([{"action": "add_item", "queue": missed, "data": "{tick}"}]);
    scene
        .rule(missed, json!({"schedule": "* * * * * *", "missed": missed, "actions": actions}))
        .await;
}

#[tokio::test]
async fn ticks_missed_while_down_follow_the_policy() {
    let mut scene = Scene::start().await;
    for missed in ["skip", "once", "all"] {
        every_second(&scene, missed).await;
    }
    scene.settled("all", 1).await;
    scene.broker.kill();
    let down = Time::now();
    tokio::time::sleep(Duration::from_millis(3100)).await;
    scene.broker.restart().await;
    scene.catch_up().await;
    let events = scene.events("schedule").await;
    let missed = |rule: &str| -> Vec<_> {
        let of_rule = events.iter().filter(|it| it.subject == rule && it.details["missed"] == true);
        of_rule.map(tick).filter(|&tick| tick > down).collect()
    };
    let all = missed("all");
    assert!(all.len() >= 3 && all.windows(2).all(|pair| pair[1].0 - pair[0].0 == 1000), "{all:?}");
    assert_eq!((&missed("once")[..], missed("skip")), (&all[all.len() - 1..], vec![]));
}

#[tokio::test]
async fn ten_restarts_neither_repeat_a_tick_nor_lose_one() {
    let mut scene = Scene::start().await;
    every_second(&scene, "all").await;
    for restarts in 0..10 {
        scene.wait_for("schedule", restarts / 3 + 1).await;
        scene.broker.restart().await;
    }
    let ticks: Vec<_> = scene.events("schedule").await.iter().map(tick).collect();
    assert!(ticks.windows(2).all(|pair| pair[1].0 - pair[0].0 == 1000), "{ticks:?}");
    scene.catch_up().await;
    let items = scene.data("all").await;
    let distinct: BTreeSet<_> = items.iter().map(ToString::to_string).collect();
    assert!(items.len() >= ticks.len() && distinct.len() == items.len(), "{items:?}");
}
