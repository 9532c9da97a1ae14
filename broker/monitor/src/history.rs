//! The last weeks in slots, and what they lead one to expect of a stretch of time.

use std::ops::{Add, Range};

use serde::{Deserialize, Serialize};

pub const HOUR: usize = 4;
pub const DAY: usize = 24 * HOUR;
pub const WEEK: usize = 7 * DAY;
const WEEKS_COMPARED: usize = 5;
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
    moves: Vec<Move>,
}

/// From this position on, the whole schedule is so many slots later.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Move {
    from: usize,
    later: isize,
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
            self.forget(fortnight.start..fortnight.start + WEEK);
        }
        if self.end() >= SLOTS_KEPT + DAY {
            self.forget(0..DAY);
        }
    }

    fn forget(&mut self, window: Window) {
        for Move { from, .. } in &mut self.moves {
            *from -= from.saturating_sub(window.start).min(window.len());
        }
        self.moves.retain(|it| it.from > 0);
        self.slots.drain(window);
    }

    pub fn note_move(&mut self, slots_ago: usize, later: isize) {
        self.moves.push(Move { from: self.end().saturating_sub(slots_ago), later });
    }

    /// How far back the same point of the schedule lies in each of the earlier weeks.
    pub fn lags(&self, position: usize) -> impl Iterator<Item = usize> {
        (1..=WEEKS_COMPARED).map(move |weeks| {
            let since = |it: &&Move| it.from <= position && position < it.from + weeks * WEEK;
            let later = self.moves.iter().filter(since).map(|it| it.later).sum();
            (weeks * WEEK).saturating_add_signed(later)
        })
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
        // A move may lie between the two ends.
        self.lags(window.start).zip(self.lags(window.end)).filter_map(
            move |(start_lag, end_lag)| {
                let (start, end) =
                    (window.start.checked_sub(start_lag), window.end.checked_sub(end_lag)?);
                let then = start.unwrap_or(0).min(end).min(self.end())..end.min(self.end());
                let done = self.usual_total(then.clone());
                let is_whole = || start.is_some() && end <= self.end() && self.is_usual(then);
                (done.attempts > 0 || is_whole()).then_some(done)
            },
        )
    }

    /// The attempts of the middle one of the earlier weeks.
    pub fn weekly(&self, window: Window) -> Option<u64> {
        // The model's commonest question, so it allocates nothing.
        let mut weeks = [0; WEEKS_COMPARED];
        let known = self.earlier_weeks(window).zip(&mut weeks);
        let known = known.map(|(done, week)| *week = done.attempts).count();
        weeks[..known].sort_unstable();
        Some(weeks[known.checked_sub(1)? / 2])
    }
}

/// Of an even number, the lower of the two in the middle.
pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_unstable_by(f64::total_cmp);
    values.get(values.len().checked_sub(1)? / 2).copied()
}
