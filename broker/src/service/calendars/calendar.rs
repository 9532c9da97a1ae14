//! Working hours as stretches of real time.

use std::ops::{Range, RangeInclusive};

use botq_protocol::{Refusal, Span, Time, limits};
use jiff::civil::{Date, DateTime};
use jiff::tz::{AmbiguousOffset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::parse::{self, Shift};
use crate::service::views::time_zone;

/// How far ahead the next shift is looked for.
const HORIZON: Span = Span::days(800);

#[derive(Debug)]
pub struct Calendar {
    zone: TimeZone,
    /// By their start.
    shifts: Vec<Shift>,
    holidays: Vec<RangeInclusive<Date>>,
}

impl Calendar {
    pub fn new(zone: &str, hours: &[String], holidays: &[String]) -> Result<Self, Refusal> {
        Refusal::check_limit("the number of shifts", hours.len(), limits::SHIFTS)?;
        Refusal::check_limit("the number of holidays", holidays.len(), limits::HOLIDAYS)?;
        if hours.is_empty() {
            return Err(Refusal::invalid(
                "hours: give at least one shift, such as mon-fri 09:00-17:00",
            ));
        }
        let mut shifts = parse::each("hours", hours, parse::shift)?;
        shifts.sort_by_key(|shift| shift.minutes.start);
        let holidays = parse::each("holidays", holidays, parse::holiday)?;
        Ok(Self { zone: time_zone(zone)?, shifts, holidays })
    }

    pub fn is_working(&self, time: Time) -> bool {
        self.working_time(time, time + Span::millis(1)) > Span::ZERO
    }

    pub fn zone(&self) -> &TimeZone {
        &self.zone
    }

    /// Whether `time` is on a holiday, or in a night shift that would have started on one.
    pub fn is_holiday(&self, time: Time) -> bool {
        let Ok(instant) = Timestamp::from_millisecond(time.0) else { return false };
        let today = self.zone.to_datetime(instant).date();
        let is_off = |day: Date| self.holidays.iter().any(|holiday| holiday.contains(&day));
        let reaches = |day| self.shifts_on(day).any(|shift| shift.contains(&time));
        is_off(today) || today.yesterday().is_ok_and(|day| is_off(day) && reaches(day))
    }

    /// How much of the time between the two lies in working hours.
    pub fn working_time(&self, from: Time, to: Time) -> Span {
        Span(self.stretches(from, to).map(|stretch| stretch.end.since(stretch.start).0).sum())
    }

    /// When the work that goes on at `time` ends, looking up to a day ahead.
    pub fn working_until(&self, time: Time) -> Option<Time> {
        let join = |until, next: Range<Time>| if next.start == until { next.end } else { until };
        Some(self.stretches(time, time + Span::days(1)).fold(time, join)).filter(|&end| end > time)
    }

    /// The first working moment from `time` on.
    pub fn next_start(&self, time: Time) -> Option<Time> {
        self.stretches(time, time + HORIZON).next().map(|stretch| stretch.start)
    }

    /// In order, cut to fit, and without overlaps.
    fn stretches(&self, from: Time, to: Time) -> impl Iterator<Item = Range<Time>> {
        let day = |time: Time| {
            Some(self.zone.to_datetime(Timestamp::from_millisecond(time.0).ok()?).date())
        };
        // Yesterday's night shift may still be going on.
        let (first, last) =
            (day(from).and_then(|day| day.yesterday().ok()), day(to.min(Time::MAX)));
        let mut covered = from;
        std::iter::successors(first, |day| day.tomorrow().ok())
            .take_while(move |&day| Some(day) <= last)
            .filter(|day| !self.holidays.iter().any(|holiday| holiday.contains(day)))
            .flat_map(|day| self.shifts_on(day))
            .filter_map(move |shift| {
                let stretch = shift.start.max(covered)..shift.end.min(to);
                (!stretch.is_empty()).then(|| {
                    covered = stretch.end;
                    stretch
                })
            })
    }

    fn shifts_on(&self, day: Date) -> impl Iterator<Item = Range<Time>> {
        let at = move |minutes: u16| {
            let since_midnight = SignedDuration::from_mins(minutes.into());
            self.moment(DateTime::from(day).checked_add(since_midnight).ok()?)
        };
        let weekday = day.weekday().to_monday_zero_offset() as usize;
        let today = self.shifts.iter().filter(move |shift| shift.days[weekday]);
        today.filter_map(move |shift| Some(at(shift.minutes.start)?..at(shift.minutes.end)?))
    }

    /// When the clocks first show `clock`, or jump over it.
    fn moment(&self, clock: DateTime) -> Option<Time> {
        let readings = self.zone.to_ambiguous_timestamp(clock);
        let is_skipped = matches!(readings.offset(), AmbiguousOffset::Gap { .. });
        let mut moment = readings.earlier().ok()?;
        if is_skipped {
            moment = self.zone.following(moment).next()?.timestamp();
        }
        Some(Time(moment.as_millisecond()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn berlin(hours: &[&str], holidays: &[&str]) -> Result<Calendar, Refusal> {
        let owned = |texts: &[&str]| texts.iter().map(ToString::to_string).collect::<Vec<_>>();
        Calendar::new("Europe/Berlin", &owned(hours), &owned(holidays))
    }

    fn at(text: &str) -> Time {
        text.parse().unwrap()
    }

    #[test]
    fn working_time_is_real_time_on_the_days_when_the_clocks_change() {
        let spring = (at("2027-03-27T12:00Z"), at("2027-03-29T00:00Z"));
        let autumn = (at("2027-10-30T12:00Z"), at("2027-11-01T00:00Z"));
        for (shift, in_spring, in_autumn) in [
            ("sat 22:00-06:00", 420, 540),
            ("sun 00:00-24:00", 1380, 1500),
            ("sun 02:30-04:00", 60, 150),
            ("sun 01:00-02:30", 60, 90),
            ("sun 02:10-02:40", 0, 30),
            ("sun 09:00-17:00", 480, 480),
        ] {
            let calendar = berlin(&[shift], &[]).unwrap();
            let minutes = |(from, to)| calendar.working_time(from, to).0 / 60_000;
            assert_eq!((minutes(spring), minutes(autumn)), (in_spring, in_autumn), "{shift}");
        }
    }

    #[test]
    fn a_night_shift_belongs_to_the_day_on_which_it_starts() {
        let calendar = berlin(&["mon-fri 22:00-06:00"], &["2027-01-06..2027-01-07"]).unwrap();
        assert!(calendar.is_working(at("2027-01-06T05:59+01:00")));
        assert!(!calendar.is_working(at("2027-01-06T06:00+01:00")));
        assert!(!calendar.is_working(at("2027-01-08T03:00+01:00")));
        assert!(calendar.is_working(at("2027-01-09T03:00+01:00")));
        assert!(calendar.is_holiday(at("2027-01-08T03:00+01:00")));
        assert!(!calendar.is_holiday(at("2027-01-08T06:00+01:00")));
        let next = calendar.next_start(at("2027-01-06T12:00+01:00"));
        assert_eq!(next, Some(at("2027-01-08T22:00+01:00")));
    }

    #[test]
    fn shifts_that_touch_or_overlap_are_one() {
        let hours = ["Monday 12:00 – 18:00", "sun-mon 9:00-13:00", "mon, tue 18:00-19:30"];
        let (calendar, nine) = (berlin(&hours, &[]).unwrap(), at("2027-01-04T09:00+01:00"));
        assert_eq!(calendar.working_until(nine), Some(at("2027-01-04T19:30+01:00")));
        assert_eq!(calendar.working_time(nine, nine + Span::days(1)), Span::minutes(630));
        assert_eq!(calendar.working_until(Time(nine.0 - 1)), None);
    }

    #[test]
    fn a_refusal_gives_the_cause() {
        for (shift, holiday, cause) in [
            ("09:00-17:00", "2027-01-01", "days"),
            ("mon-fry 09:00-17:00", "2027-01-01", "\"fry\" is not a day"),
            ("mon 9-5", "2027-01-01", "\"9\" is not a time"),
            ("mon 09:00-25:00", "2027-01-01", "\"25:00\" is not a time"),
            ("mon 09:00-09:00", "2027-01-01", "starts when it ends"),
            ("mon 09:00-17:00", "2027-02-30", "is not a day"),
            ("mon 09:00-17:00", "2027-02-03..2027-02-01", "ends before"),
        ] {
            let message = berlin(&[shift], &[holiday]).unwrap_err().message;
            assert!(message.contains(cause), "{message}");
        }
    }
}
