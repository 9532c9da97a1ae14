//! The model's promises, on an office that works on weekdays and on a queue that is fed at random.

use std::ops::Range;

use botq_monitor::{Activity, Change, Mark, Model, SLOT_SECONDS};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
const USUAL: Activity = Activity { attempts: 40, failures: 1, worked_millis: 400_000 };
const NOTHING: Activity = Activity { attempts: 0, failures: 0, worked_millis: 0 };

/// Day 0 is a Monday.
struct Office {
    model: Model,
    day: i64,
    holiday: Option<i64>,
}

impl Office {
    fn new() -> Self {
        Self { model: Model::new(0), day: 0, holiday: None }
    }

    fn settled() -> Self {
        let mut office = Self::new();
        assert_eq!(office.work(28, 9..17, USUAL), [""; 0]);
        office
    }

    /// Does so much in each slot of these hours, and tells what changed.
    fn work(&mut self, days: i64, hours: Range<i64>, pace: Activity) -> Vec<String> {
        let slots = (self.day * DAY..(self.day + days) * DAY).step_by(SLOT_SECONDS as usize);
        self.day += days;
        let observe = |start: i64| {
            let is_open = start / DAY % 7 < 5 && hours.contains(&(start % DAY / HOUR));
            let (now, done) = (start + SLOT_SECONDS, if is_open { pace } else { NOTHING });
            self.model.observe(now, done, self.holiday == Some(now / DAY)).map(tell)
        };
        slots.filter_map(observe).collect()
    }
}

/// Half of the slots have a burst, by day and by night. The model is packed between any two calls.
struct Feed {
    packed: Vec<u8>,
    now: i64,
    dice: StdRng,
}

impl Feed {
    fn settled() -> Self {
        let dice = StdRng::seed_from_u64(2);
        let mut feed = Self { packed: Model::new(0).to_bytes(), now: 0, dice };
        assert_told(feed.work(42 * 24, 1.0), &[]);
        feed
    }

    /// Does this share of the usual work, and tells what changed.
    fn work(&mut self, hours: i64, share: f64) -> Vec<String> {
        let mut model = Model::from_bytes(&self.packed).expect("it was packed here");
        let observe = |_| {
            self.now += SLOT_SECONDS;
            let burst = 2_f64.powf(self.dice.random_range(9.0..12.0)) * share;
            let attempts = if self.dice.random() { burst as u64 } else { 0 };
            model.observe(self.now, Activity { attempts, ..NOTHING }, false).map(tell)
        };
        let told = (0..hours * HOUR / SLOT_SECONDS).filter_map(observe).collect();
        self.packed = model.to_bytes();
        told
    }
}

fn tell(change: Change) -> String {
    match change {
        Change::Raised(cause) => cause.to_string(),
        change => format!("{change:?}"),
    }
}

#[track_caller]
fn assert_told(told: Vec<String>, expected: &[&str]) {
    let fits = told.iter().zip(expected).all(|(told, part)| told.contains(part));
    assert!(fits && told.len() == expected.len(), "{told:?}");
}

#[test]
fn it_raises_nothing_until_it_has_learned_for_three_weeks() {
    let mut office = Office::new();
    office.work(15, 9..17, USUAL);
    assert_eq!(office.model.seconds_to_learn(), 6 * DAY as u64);
    assert_told(office.work(1, 9..17, NOTHING), &[]);
    assert_told(office.work(6, 9..17, USUAL), &[]);
    assert_eq!(office.model.seconds_to_learn(), 0);
    assert_told(office.work(1, 9..17, NOTHING), &["no attempt has ended for"]);
}

#[test]
fn each_departure_is_raised_once_with_its_reason_and_cleared() {
    for (pace, reason) in [
        (NOTHING, "no attempt has ended for"),
        (Activity { attempts: 4, failures: 0, worked_millis: 40_000 }, "or more is usual"),
        (Activity { failures: 30, ..USUAL }, "30 of the last 40 attempts failed; usually 2.5% do"),
        (
            Activity { worked_millis: 2_000_000, ..USUAL },
            "took 50.0s on average; usually they take 10.0s",
        ),
    ] {
        let mut office = Office::settled();
        assert_told(office.work(3, 9..17, pace), &[reason]);
        assert_told(office.work(14, 9..17, USUAL), &["Recovered"]);
    }
}

#[test]
fn an_outage_of_months_is_not_learned() {
    for (pace, reason) in [(NOTHING, "no attempt"), (Activity { failures: 40, ..USUAL }, "failed")]
    {
        let mut office = Office::settled();
        assert_told(office.work(70, 9..17, pace), &[reason]);
        assert_told(office.work(1, 9..17, USUAL), &["Recovered"]);
        assert_told(office.work(1, 9..17, pace), &[reason]);
    }
}

#[test]
fn new_hours_raise_once_and_are_watched_from_then_on() {
    let mut office = Office::settled();
    assert_told(office.work(1, 12..20, USUAL), &["no attempt", "Recovered"]);
    assert_told(office.work(2, 12..20, USUAL), &[]);
    // No earlier week had work in the evening.
    assert_told(office.work(1, 12..17, USUAL), &["no attempt"]);
    assert_told(office.work(45, 12..20, USUAL), &["Recovered"]);
    assert_told(office.work(1, 12..20, NOTHING), &["no attempt"]);
}

#[test]
fn shorter_hours_raise_twice() {
    let mut office = Office::settled();
    assert_told(office.work(2, 12..17, USUAL), &["no attempt", "Recovered"].repeat(2));
    assert_told(office.work(40, 12..17, USUAL), &[]);
}

#[test]
fn new_hours_on_some_weekdays_settle_too() {
    let mut office = Office::settled();
    for week in 0..10 {
        let told = [office.work(2, 12..20, USUAL), office.work(5, 9..17, USUAL)].concat();
        assert!(week < 4 || told.is_empty(), "week {week}: {told:?}");
    }
}

#[test]
fn work_that_is_missing_as_a_day_off_begins_waits_for_the_next_working_day() {
    let mut office = Office::new();
    assert_told(office.work(32, 16..24, USUAL), &[]);
    // On Friday it stops an hour early, which is not certain until after midnight.
    assert_told(office.work(1, 16..23, USUAL), &[]);
    assert_told(office.work(1, 0..0, NOTHING), &[]);
    // The last slot of Sunday ends on Monday.
    assert_told(office.work(1, 0..0, NOTHING), &["no attempt has ended for 49h;"]);
}

#[test]
fn a_trickle_does_not_end_a_silence() {
    let (mut office, trickle) = (Office::settled(), Activity { attempts: 1, ..NOTHING });
    assert_told(office.work(1, 9..17, NOTHING), &["no attempt"]);
    assert_told(office.work(1, 9..17, trickle), &[]);
    assert_told(office.work(1, 9..17, USUAL), &["Recovered"]);
    assert_told(office.work(1, 9..17, NOTHING), &["no attempt"]);
    assert_told(office.work(8, 9..17, trickle), &[]);
    assert_told(office.work(42, 9..17, trickle), &["Recovered"]);
}

#[test]
fn cuts_in_random_bursts_are_raised_once_and_cleared() {
    for (share, reason) in [(0.0, "no attempt"), (0.2, "is usual"), (0.01, "is usual")] {
        let mut feed = Feed::settled();
        assert_told(feed.work(5, share), &[reason]);
        assert_told(feed.work(72, share), &[]);
        assert_told(feed.work(7 * 24, 1.0), &["Recovered"]);
    }
}

#[test]
fn smaller_bursts_that_last_are_accepted_and_watched() {
    let mut feed = Feed::settled();
    assert_told(feed.work(21 * 24, 0.1), &["is usual", "Accepted"]);
    assert_told(feed.work(5, 0.01), &["is usual"]);
}

#[test]
fn a_lasting_slower_pace_is_accepted_after_eight_days() {
    let fewer = Activity { attempts: 8, failures: 0, worked_millis: 80_000 };
    for pace in [fewer, Activity { worked_millis: 2_000_000, ..USUAL }] {
        let mut office = Office::settled();
        assert_told(office.work(8, 9..17, pace), &["usual"]);
        assert_told(office.work(42, 9..17, pace), &["Accepted"]);
    }
}

#[test]
fn a_holiday_is_neither_raised_nor_learned() {
    let mut office = Office::settled();
    for _ in 0..3 {
        office.holiday = Some(office.day);
        assert_told(office.work(1, 9..17, NOTHING), &[]);
        assert_told(office.work(6, 9..17, USUAL), &[]);
    }
    assert_told(office.work(1, 9..17, NOTHING), &["no attempt"]);
}

#[test]
fn time_that_nobody_watched_is_not_blamed_on_the_subject() {
    for days in [1, 9, 400, -400] {
        let mut office = Office::settled();
        office.day += 700;
        office.work(7, 9..17, USUAL);
        office.day += days;
        assert_told(office.work(7, 9..17, USUAL), &[]);
        assert_told(office.work(7, 9..17, NOTHING), &["no attempt"]);
    }
}

#[test]
fn the_state_is_small_and_comes_back_whole() {
    let mut office = Office::settled();
    office.work(100, 9..17, USUAL);
    assert_told(office.work(1, 9..17, NOTHING), &["no attempt"]);
    let bytes = office.model.to_bytes();
    assert!(bytes.len() < 20_000, "{} bytes", bytes.len());
    assert_eq!(Model::from_bytes(&bytes), Some(office.model));
    assert_eq!(Model::from_bytes(&bytes[..100]), None);
}

#[test]
fn the_plot_sets_expected_beside_actual() {
    let mut office = Office::settled();
    office.work(1, 9..12, USUAL);
    let plot = office.model.plot();
    assert_eq!(plot.len(), 8 * 24);
    let at = |day, hour| {
        let hour = plot.iter().find(|it| it.local_seconds == day * DAY + hour * HOUR).unwrap();
        (hour.expected, hour.actual.map(|done| done.attempts), hour.mark)
    };
    assert_eq!(at(26, 10), (Some(0), Some(0), Mark::Usual));
    assert_eq!(at(28, 10), (Some(160), Some(160), Mark::Usual));
    assert_eq!(at(28, 14), (Some(160), Some(0), Mark::Outage));
    assert_eq!(at(29, 10), (Some(160), None, Mark::Usual));
}

#[test]
fn weeks_of_downtime_do_not_count_as_learning() {
    let mut office = Office::new();
    office.work(14, 9..17, USUAL);
    office.day += 21;
    office.work(1, 9..17, USUAL);
    assert_eq!(office.model.seconds_to_learn(), 6 * DAY as u64);
}
