//! Work that comes at random around the clock.
//!
//! The same time last week says little about such a subject, and its ordinary gaps are long. So all
//! earlier days are pooled into the chance that a slot has work, and of how much. Each slot then adds
//! to or takes from the odds that the work has been cut, as in Page's cumulative sum test.

use std::array::from_fn;
use std::iter::successors;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::cause::{Cause, Finding};
use crate::history::{DAY, HOUR, History, Slot, WEEK, median};

/// The logarithm of the odds at which to raise.
const ODDS_TO_RAISE: f32 = 8.1;
/// Added, times the chance of work: a busy subject has more tries at looking ill, and shows a real cut
/// soon anyway.
const ODDS_FOR_BUSY: f32 = 4.0;
const ODDS_TO_CLEAR: f32 = 5.0;
/// The cuts that are weighed against health, in halvings: to a quarter, to an eighth, to far
/// less and to nothing.
const CUTS: [Range<usize>; 4] = [2..3, 3..4, 4..14, 60..61];
/// Sizes of a slot's work: none, 1, 2 to 3, 4 to 7 and so on.
const SIZES: usize = 32;
/// The share of slots that may be anything, so that no single one decides.
const ODD_SLOTS: f32 = 0.003;
/// The chance of work is taken from this far either side of the time of day.
const NEARBY: usize = 3 * HOUR;
/// A subject with a lower chance at some hour has a time of rest.
const LEAST_CHANCE: f32 = 0.02;
/// Nearer to certainty, there are too few idle slots to measure it by.
const MOST_CHANCE: f32 = 0.9;
/// With more, the clock or the last hour tells what to expect.
const MOST_CORRELATION: f64 = 0.3;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Bursts {
    /// Absent unless the work comes at random.
    today: Option<Profile>,
    cuts: [Evidence; CUTS.len()],
    recovery: Evidence,
    /// Since a lower pace was accepted: only these are learned from.
    days_at_new_pace: Option<usize>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Profile {
    /// That an idle slot is followed by work, by the hour. Counting all slots would take a burst
    /// that spills over for two.
    chances: [f32; DAY / HOUR],
    /// What becomes of such a slot: in health, and after each of the cuts.
    healthy: [f32; SIZES],
    cut: [[f32; SIZES]; CUTS.len()],
    /// The attempts of the middle one of them.
    typical: f32,
}

/// The latest stretch of slots that speaks most for something.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Evidence {
    log_odds: f32,
    slots: usize,
    expected: f32,
}

impl Evidence {
    fn add(&mut self, log_odds: f32, expected: f32) {
        let (log_odds, expected) = (self.log_odds + log_odds, self.expected + expected);
        let grown = Self { log_odds, slots: self.slots + 1, expected };
        *self = if log_odds > 0.0 { grown } else { Self::default() };
    }
}

impl Bursts {
    pub fn is_random(&self) -> bool {
        self.today.is_some()
    }

    /// `gone` slots of the day are in the history already.
    pub fn begin_day(&mut self, history: &History, gone: usize) {
        self.days_at_new_pace = self.days_at_new_pace.map(|days| days + 1);
        let known = self.days_at_new_pace.map_or(history.end(), |days| (days - 1) * DAY);
        self.today = Profile::learn(&history.slots[history.last(known)], gone);
        if self.today.is_none() {
            self.cuts = Default::default();
        }
    }

    /// The pace of so many last days is the usual one from now on.
    pub fn accept(&mut self, history: &History, days: usize, gone: usize) {
        self.days_at_new_pace = Some(days);
        self.begin_day(history, gone);
    }

    /// Weighs the slot that has ended, in this hour of the day.
    pub fn judge(&mut self, history: &History, hour: usize) -> Option<Finding> {
        let (profile, slot) = (self.today.as_ref()?, history.slots.last()?);
        self.recovery = Evidence::default();
        if !slot.is_usual() {
            self.cuts = Default::default();
            return None;
        }
        for (cut, evidence) in self.cuts.iter_mut().enumerate() {
            let expected = profile.chances[hour] * profile.typical;
            evidence.add(profile.log_odds(cut, slot, hour), expected);
        }
        let best =
            *self.cuts.iter().max_by(|one, other| one.log_odds.total_cmp(&other.log_odds))?;
        let chance = profile.chances.iter().sum::<f32>() / profile.chances.len() as f32;
        if best.log_odds < ODDS_TO_RAISE + ODDS_FOR_BUSY * chance {
            return None;
        }
        let window = history.last(best.slots);
        let (slots, expected) = (window.len(), best.expected.round() as u64);
        let cause = match history.total(window.clone()).attempts {
            0 => Cause::Silence { slots, expected },
            attempts if attempts <= expected / 2 => Cause::Throughput { slots, attempts, expected },
            _ => return None,
        };
        self.cuts = Default::default();
        Some(Finding { cause, window })
    }

    /// Weighs a slot of an outage the other way round.
    pub fn has_recovered(&mut self, slot: &Slot, hour: usize) -> Option<bool> {
        self.cuts = Default::default();
        self.recovery.add(-self.today.as_ref()?.log_odds(0, slot, hour), 0.0);
        Some(self.recovery.log_odds > ODDS_TO_CLEAR)
    }
}

impl Profile {
    fn learn(known: &[Slot], gone: usize) -> Option<Self> {
        // Each usual slot, with the one before it and its place in a week that begins today.
        let today = (known.len() % WEEK + WEEK - gone) % WEEK;
        let slots = known.windows(2).zip(WEEK - today + 1..);
        let slots = slots.map(|(pair, place)| (&pair[0], &pair[1], place % WEEK));
        let slots = slots.filter(|(_, slot, _)| slot.is_usual());
        let mut weekdays = [Count::default(); WEEK / DAY];
        slots.clone().for_each(|(_, slot, place)| weekdays[place / DAY].add(slot));
        // A quiet weekend is compared with weekends.
        let is_alike =
            weekdays.map(|day| (0.5..2.0).contains(&(day.share() / weekdays[0].share())));
        let slots = slots.filter(|(.., place)| is_alike[place / DAY]);
        let mut hours = [Count::default(); DAY / HOUR];
        let after_idle = slots.clone().filter(|(before, ..)| !before.is_active());
        after_idle.for_each(|(_, slot, place)| hours[place % DAY / HOUR].add(slot));
        let chances = from_fn(|hour| {
            let nearby = hour + hours.len() - NEARBY / HOUR..=hour + hours.len() + NEARBY / HOUR;
            let nearby = nearby.map(|hour| hours[hour % hours.len()]);
            // With no idle slot to go by, work is as likely as can be.
            nearby.fold(Count { active: 1, all: 1 }, Count::with).share().min(MOST_CHANCE)
        });
        let is_unforeseen = |lag| correlation(known, lag) < MOST_CORRELATION;
        if !(chances.iter().all(|&chance| chance >= LEAST_CHANCE)
            && [HOUR, DAY, WEEK].into_iter().all(is_unforeseen))
        {
            return None;
        }
        let active: Vec<_> =
            slots.map(|(_, slot, _)| slot).filter(|slot| slot.is_active()).collect();
        let mut healthy = [0.0; SIZES];
        active.iter().for_each(|slot| healthy[size(slot)] += 1.0 / active.len() as f32);
        let cut = CUTS.map(|halvings| {
            let all = successors(Some(healthy), |&sizes| Some(halved(sizes)));
            let all: Vec<_> = all.take(halvings.end).skip(halvings.start).collect();
            from_fn(|size| all.iter().map(|sizes| sizes[size]).sum::<f32>() / all.len() as f32)
        });
        let typical = median(active.iter().map(|slot| slot.activity.attempts as f64))? as f32;
        Some(Self { chances, healthy, cut, typical })
    }

    /// How much likelier the slot is after the cut than in health.
    fn log_odds(&self, cut: usize, slot: &Slot, hour: usize) -> f32 {
        let (chance, size) = (self.chances[hour], size(slot));
        let idle = if size == 0 { 1.0 - chance } else { 0.0 };
        let likelihood = |sizes: &[f32; SIZES]| idle + chance * (sizes[size] + ODD_SLOTS);
        (likelihood(&self.cut[cut]) / likelihood(&self.healthy)).ln()
    }
}

#[derive(Clone, Copy, Default)]
struct Count {
    active: u16,
    all: u16,
}

impl Count {
    fn add(&mut self, slot: &Slot) {
        self.active += u16::from(slot.is_active());
        self.all += 1;
    }

    fn with(self, other: Self) -> Self {
        Self { active: self.active + other.active, all: self.all + other.all }
    }

    fn share(self) -> f32 {
        f32::from(self.active) / f32::from(self.all.max(1))
    }
}

fn size(slot: &Slot) -> usize {
    slot.activity.attempts.checked_ilog2().map_or(0, |log| log as usize + 1).min(SIZES - 1)
}

/// Each size becomes the next smaller one, but a single attempt stays half of the time.
fn halved(sizes: [f32; SIZES]) -> [f32; SIZES] {
    from_fn(|size| match size {
        0 => sizes[0] + sizes[1] / 2.0,
        1 => sizes[2] + sizes[1] / 2.0,
        _ => sizes.get(size + 1).copied().unwrap_or(0.0),
    })
}

/// Between the sizes of slots that are `lag` apart. A steady flow, whose sizes hardly
/// differ, counts as foreseen in full.
fn correlation(slots: &[Slot], lag: usize) -> f64 {
    let pairs = slots.iter().zip(slots.iter().skip(lag));
    let pairs = pairs.filter(|(one, other)| one.is_usual() && other.is_usual());
    let (mut count, mut sum, mut squares, mut products) = (0, 0, 0, 0);
    for (one, other) in pairs.map(|(one, other)| (size(one) as i64, size(other) as i64)) {
        count += 2;
        sum += one + other;
        squares += one * one + other * other;
        products += 2 * one * other;
    }
    let mean = |total: i64| total as f64 / count as f64;
    let variance = mean(squares) - mean(sum).powi(2);
    let is_steady = variance < 0.5 && mean(sum) > 3.0;
    if variance > 0.0 && !is_steady { (mean(products) - mean(sum).powi(2)) / variance } else { 1.0 }
}
