//! Totals over time, in a ring of points for each period.

use std::collections::BTreeMap;

use botq_protocol::admin::{Counts, CoursePoint, Period, Rates, Totals};
use botq_protocol::{Span, Time};
use serde::{Deserialize, Serialize};

const RATE_WINDOW: Span = Span::minutes(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Point {
    pub period: Period,
    /// Of the first thing that it counts.
    pub first: Time,
    pub totals: Totals,
    pub counts: Counts,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Course(BTreeMap<(Period, u32), Point>);

fn points_kept(period: Period) -> i64 {
    match period {
        Period::Minute => 60,
        Period::Hour => 48,
        Period::Day => 90,
    }
}

impl Course {
    /// Counts periods from 1970.
    #[inline]
    pub fn number(period: Period, time: Time) -> i64 {
        time.0.div_euclid(period.length().0 as i64)
    }

    /// Adds what happened from `first` to the end of that minute. Gives the points that changed.
    pub fn add(&mut self, first: Time, totals: Totals, counts: Counts) -> [Point; 3] {
        [Period::Minute, Period::Hour, Period::Day].map(|period| {
            let mut point = Point { period, first, totals, counts };
            if let Some(old) = self.0.get(&point.place())
                && old.number() == point.number()
            {
                point.first = old.first.min(first);
                point.totals += old.totals;
            }
            self.put(point);
            point
        })
    }

    pub fn put(&mut self, point: Point) {
        self.0.insert(point.place(), point);
    }

    fn points(&self, period: Period, now: Time) -> Vec<&Point> {
        let last = Self::number(period, now);
        let shown = last - points_kept(period) + 1..=last;
        let is_shown = |point: &&Point| point.period == period && shown.contains(&point.number());
        let mut points: Vec<_> = self.0.values().filter(is_shown).collect();
        points.sort_by_key(|point| point.first);
        points
    }

    pub fn report(&self, period: Period, now: Time) -> Vec<CoursePoint> {
        let points = self.points(period, now).into_iter().map(|point| CoursePoint {
            start: Time(point.number() * period.length().0 as i64),
            totals: point.totals,
            counts: point.counts,
        });
        points.collect()
    }

    pub fn rates(&self, now: Time) -> Rates {
        let mut points = self.points(Period::Minute, now);
        points.retain(|point| now.since(point.first) <= RATE_WINDOW);
        // Minutes before bots began to work say nothing about their pace.
        let rate = |count: fn(&Totals) -> u64, activity: fn(&Totals) -> u64| {
            let began = points.iter().find(|point| activity(&point.totals) > 0);
            let span = began.map_or(RATE_WINDOW, |point| now.since(point.first));
            let count =
                points.iter().map(|point| count(&point.totals)).fold(0, u64::saturating_add);
            count as f64 * 60.0 / span.max(Span::seconds(1)).as_seconds()
        };
        Rates {
            added: rate(|totals| totals.added, |totals| totals.added),
            completed: rate(|totals| totals.completed, |totals| totals.locks),
            failed: rate(|totals| totals.failed, |totals| totals.locks.max(totals.failed)),
        }
    }
}

impl Point {
    fn number(&self) -> i64 {
        Course::number(self.period, self.first)
    }

    /// In its period's ring.
    pub fn place(&self) -> (Period, u32) {
        (self.period, self.number().rem_euclid(points_kept(self.period)) as u32)
    }
}
