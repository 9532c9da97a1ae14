//! The last weeks in slots, and what they lead one to expect of a stretch of time.

use std::ops::{Add, Range};

use serde::{Deserialize, Serialize};

pub const HOUR: usize = 4;
pub const DAY: usize = 24 * HOUR;
pub const WEEK: usize = 7 * DAY;
pub const WEEKS_COMPARED: usize = 5;
const SLOTS_KEPT: usize = (WEEKS_COMPARED + 1) * WEEK;

/// The attempts that ended in some stretch of time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Activity {
    pub attempts: u64,
    pub failures: u64,
    pub worked_millis: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Mark {
    /// The only kind that is learned from.
    #[default]
    Usual,
    /// A holiday, or the broker was down.
    Excused,
    Outage,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    pub activity: Activity,
    pub mark: Mark,
}

/// Positions in a [`History`].
pub type Window = Range<usize>;

/// Oldest first, without gaps.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    pub slots: Vec<Slot>,
}

impl Activity {
    pub fn failure_share(self) -> f64 {
        self.failures.min(self.attempts) as f64 / self.attempts.max(1) as f64
    }

    pub fn mean_seconds(self) -> f64 {
        self.worked_millis as f64 / 1000.0 / self.attempts.max(1) as f64
    }
}

impl Add for Activity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            attempts: self.attempts.saturating_add(other.attempts),
            failures: self.failures.saturating_add(other.failures),
            worked_millis: self.worked_millis.saturating_add(other.worked_millis),
        }
    }
}

impl Slot {
    pub fn is_active(&self) -> bool {
        self.activity.attempts > 0
    }

    pub fn is_usual(&self) -> bool {
        self.mark == Mark::Usual
    }
}

impl History {
    pub fn end(&self) -> usize {
        self.slots.len()
    }

    pub fn last(&self, slots: usize) -> Window {
        self.end().saturating_sub(slots)..self.end()
    }

    pub fn push(&mut self, slot: Slot) {
        self.slots.push(slot);
        // However long an outage lasts, it must not push out what was learned. Taking out a whole
        // week keeps the weekdays in line.
        let fortnight = self.last(2 * WEEK);
        if fortnight.len() == 2 * WEEK && !self.slots[fortnight.clone()].iter().any(Slot::is_usual)
        {
            self.slots.drain(fortnight.start..fortnight.start + WEEK);
        }
        if self.end() >= SLOTS_KEPT + DAY {
            self.slots.drain(..DAY);
        }
    }

    /// Excused slots stay so.
    pub fn mark(&mut self, window: Window, mark: Mark) {
        let slots = self.slots[window].iter_mut().filter(|slot| slot.mark != Mark::Excused);
        slots.for_each(|slot| slot.mark = mark);
    }

    pub fn total(&self, window: Window) -> Activity {
        self.slots[window].iter().fold(Activity::default(), |sum, slot| sum + slot.activity)
    }

    pub fn usual_total(&self, window: Window) -> Activity {
        let slots = self.slots[window].iter().filter(|slot| slot.is_usual());
        slots.fold(Activity::default(), |sum, slot| sum + slot.activity)
    }

    pub fn is_usual(&self, window: Window) -> bool {
        self.slots[window].iter().all(Slot::is_usual)
    }

    /// What was done at the same time in earlier weeks. A week that shows nothing only because it
    /// was excused or an outage has no say.
    pub fn earlier_weeks(&self, window: Window) -> impl Iterator<Item = Activity> {
        (1..=WEEKS_COMPARED).filter_map(move |weeks| {
            let lag = weeks * WEEK;
            let end = window.end.checked_sub(lag)?.min(self.end());
            let then = window.start.saturating_sub(lag).min(end)..end;
            let done = self.usual_total(then.clone());
            let is_whole = || then.len() == window.len() && self.is_usual(then);
            (done.attempts > 0 || is_whole()).then_some(done)
        })
    }

    /// The attempts of the middle one of the earlier weeks.
    pub fn weekly(&self, window: Window) -> Option<u64> {
        median(self.earlier_weeks(window).map(|done| done.attempts as f64)).map(|done| done as u64)
    }
}

/// Of an even number, the lower of the two in the middle.
pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    quantile(values, 0.5)
}

pub fn quantile(values: impl Iterator<Item = f64>, share: f64) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    let rank = (values.len() as f64 * share).ceil() as usize;
    values.get(rank.saturating_sub(1)).copied()
}
