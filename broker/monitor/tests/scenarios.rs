//! The model's promises, each on an office that works from 9 to 17 on weekdays.

use std::ops::Range;

use botq_monitor::{Activity, Change, Mark, Model, SLOT_SECONDS};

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
            Some(match self.model.observe(now, done, self.holiday == Some(now / DAY))? {
                Change::Raised(cause) => cause.to_string(),
                change => format!("{change:?}"),
            })
        };
        slots.filter_map(observe).collect()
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
fn new_hours_raise_twice_and_are_watched_from_then_on() {
    let mut office = Office::settled();
    assert_told(
        office.work(2, 12..20, USUAL),
        &["no attempt", "Recovered", "no attempt", "Recovered"],
    );
    assert_told(office.work(7, 12..20, USUAL), &[]);
    assert_told(office.work(1, 12..20, NOTHING), &["no attempt"]);
    assert_told(office.work(39, 12..20, USUAL), &["Recovered"]);
    assert_told(office.work(1, 12..17, USUAL), &["no attempt"]);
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
