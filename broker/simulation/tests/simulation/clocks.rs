//! Back-offs, and a wall clock that is set.

use botq_protocol::*;
use botq_simulation::Rig;

use crate::calls::*;

const HOUR: i64 = 3_600_000;

#[test]
fn back_off_stays_between_base_and_cap_for_ten_thousand_attempts() {
    let settings = Settings { attempts: 10_001, ..Settings::default() };
    let mut rig = Rig::new(settings.clone(), 0);
    rig.add(plain());
    for attempt in 1..=10_000 {
        let item = rig.lock(next()).remove(0);
        assert_eq!(item.attempt, attempt);
        let receipt = rig.act(item.token, Action::Fail(Failure::default())).unwrap();
        let delay = receipt.until.unwrap().since(rig.now.wall);
        let least = if attempt < 10 { settings.backoff } else { Span::minutes(45) };
        assert!((least..=settings.backoff_max).contains(&delay), "{delay} at attempt {attempt}");
        rig.pass(delay);
    }
}

#[test]
fn a_running_lease_keeps_its_length_when_the_clock_steps() {
    for step in [HOUR, -HOUR] {
        let mut rig = rig();
        rig.add(plain());
        rig.lock(next().lease(Span::minutes(10)));
        rig.pass(Span::minutes(4));
        rig.step_clock(step);
        rig.pass(Span(Span::minutes(6).0 - 1));
        assert_eq!(rig.queue.counts().locked, 1);
        rig.pass(Span(1));
        assert_eq!(rig.queue.counts().pending, 1);
    }
}

#[test]
fn ids_and_the_line_run_forwards_whatever_the_clock_does() {
    let mut rig = rig();
    for (step, id) in [0, HOUR, -HOUR, -HOUR, HOUR].into_iter().zip(1..) {
        rig.step_clock(step);
        assert_eq!(rig.add(plain()), id);
        rig.sync();
        rig.crash(Span(1));
    }
    assert!(rig.lock(next().max(9)).iter().map(|item| item.id).eq(1..=5));
}

#[test]
fn a_lease_that_ran_out_during_downtime_gets_a_minute() {
    let mut rig = rig();
    rig.add(plain());
    rig.lock(next());
    rig.sync();
    rig.crash(Span::hours(2));
    rig.pass(Span(59_999));
    assert_eq!(rig.queue.counts().locked, 1);
    rig.pass(Span(1));
    assert_eq!(rig.queue.counts().pending, 1);
}

#[test]
fn downtime_does_not_count_towards_max_hold() {
    let mut rig = rig();
    rig.add(plain());
    rig.lock(next());
    rig.sync();
    rig.crash(Span::days(3));
    rig.pass(Span::minutes(1));
    assert_eq!((rig.queue.counts().pending, rig.queue.counts().review), (1, 0));
}
