//! The statistics of any set of items, from their histories.

use std::collections::BTreeMap;

use botq_protocol::admin::{Counts, Period, Statistics, Totals};
use botq_protocol::{State, Time};

use super::{Course, Measures, Reasons, Tallies, seconds_to_clear};
use crate::{Change, Item};

#[derive(Default)]
pub struct Recount {
    figures: Statistics,
    measures: Measures,
    reasons: Reasons,
    tallies: Tallies,
    minutes: BTreeMap<i64, Minute>,
}

struct Minute {
    first: Time,
    totals: Totals,
    entered: Counts,
    left: Counts,
}

fn time_of(change: &Change) -> Option<Time> {
    match change {
        Change::Added(arrival) => Some(arrival.at),
        Change::Locked { at, .. } | Change::Ended { at, .. } => Some(*at),
        Change::TimedOut { at, .. } => Some(*at),
        Change::Acted(act) => Some(act.at),
        _ => None,
    }
}

impl Recount {
    pub fn note(&mut self, item: &Item, history: &[Change], now: Time) {
        let (figures, state) = (&mut self.figures, item.state_at(now));
        figures.counts[state] += 1;
        figures.held_seconds +=
            item.working_since().map_or(0.0, |since| now.since(since).as_seconds());
        if let Some(ready) = item.ready().filter(|_| state == State::Pending) {
            figures.oldest_pending_seconds =
                now.since(ready).as_seconds().max(figures.oldest_pending_seconds);
        }
        let mut then = None;
        for change in history {
            self.measures.observe(then.as_ref(), change);
            self.tallies.observe(then.as_ref(), change);
            let before = then.as_ref().map(Item::stored_state);
            Item::fold(&mut then, change.clone());
            let Some(at) = time_of(change) else { continue };
            change.failure().map(|failure| self.reasons.note(&failure, at));
            let (totals, entered, left) = Default::default();
            let minute = self.minutes.entry(Course::number(Period::Minute, at));
            let minute = minute.or_insert(Minute { first: at, totals, entered, left });
            minute.first = minute.first.min(at);
            minute.totals += std::mem::take(&mut self.measures.totals);
            before.into_iter().for_each(|state| minute.left[state] += 1);
            then.iter().for_each(|item| minute.entered[item.stored_state()] += 1);
        }
    }

    pub fn report(self, period: Period, now: Time) -> Statistics {
        let (mut course, mut totals) = (Course::default(), Totals::default());
        let (mut entered, mut left, mut counts) = <(Counts, Counts, Counts)>::default();
        for minute in self.minutes.into_values() {
            totals += minute.totals;
            entered += minute.entered;
            left += minute.left;
            // A clock that was set back can make an item leave a state before it entered.
            State::ALL
                .iter()
                .for_each(|&state| counts[state] = entered[state].saturating_sub(left[state]));
            course.add(minute.first, minute.totals, counts);
        }
        let (per_minute, failures) = (course.rates(now), self.reasons.report());
        let grouped: u64 = failures.iter().map(|group| group.count).sum();
        Statistics {
            totals,
            work: self.measures.work.report(),
            seconds_to_clear: seconds_to_clear(self.figures.counts, &per_minute),
            per_minute,
            failures,
            other_failures: totals.failures.saturating_sub(grouped),
            course: course.report(period, now),
            ..self.tallies.report(self.figures)
        }
    }
}
