//! `max_locked` and `max_rate`.

use std::ops::RangeInclusive;

use botq_protocol::{Span, Time};

use super::Model;

/// A queue may go on counting a lock for this part of the rate's span after the span has passed.
const SLACK_PARTS: u64 = 64;

#[derive(Clone, Default)]
pub(super) struct Limits {
    recent: Vec<Handout>,
    slack: Span,
    /// Whether they surely let nothing out, when that was last asked.
    were_reached: bool,
}

#[derive(Clone)]
struct Handout {
    at: Time,
    items: usize,
    must_count: bool,
}

impl Model {
    /// How many items the limits let out now: at least, and at most.
    pub(super) fn room(&self) -> RangeInclusive<usize> {
        let left = |most: Option<u32>, used: usize| {
            most.map_or(usize::MAX, |most| (most as usize).saturating_sub(used))
        };
        let locked = self.settings.max_locked.map_or(0, |_| self.counts().locked as usize);
        let room = |all: bool| {
            let counted = self.limits.recent.iter().filter(|handout| all || handout.must_count);
            let (rate, used) = (self.settings.max_rate, counted.map(|it| it.items).sum());
            left(rate.map(|rate| rate.count), used).min(left(self.settings.max_locked, locked))
        };
        room(true)..=room(false)
    }

    pub(super) fn count_handout(&mut self, items: usize) {
        self.limits.recent.push(Handout { at: self.now.wall, items, must_count: true });
        self.forget_old_handouts();
    }

    /// After a crash, a queue may count locks again that it had forgotten by a clock that has since
    /// been set back. That errs on the safe side, for one span.
    pub fn doubt_rate(&mut self) {
        self.limits.recent.push(Handout { at: self.now.wall, items: 1 << 20, must_count: false });
    }

    pub(super) fn forget_old_handouts(&mut self) {
        let (Limits { recent, slack, .. }, now) = (&mut self.limits, self.now.wall);
        let Some(rate) = self.settings.max_rate else { return recent.clear() };
        *slack = Span(slack.0.max(rate.per.0 / SLACK_PARTS));
        recent.retain_mut(|handout| {
            handout.at = handout.at.min(now);
            handout.must_count &= handout.at + rate.per > now;
            handout.at + rate.per + *slack > now
        });
    }

    /// If the rate is used up, the latest time at which it must let an item out again.
    pub(super) fn rate_frees_by(&self) -> Option<Time> {
        let (rate, recent) = (self.settings.max_rate?, &self.limits.recent);
        let used: usize = recent.iter().filter(|it| it.must_count).map(|it| it.items).sum();
        let last = recent.last().filter(|_| used >= rate.count as usize)?;
        Some(last.at + rate.per + self.limits.slack)
    }

    /// Whether there is room now, where there was none when this was last asked.
    pub(super) fn has_limit_lifted(&mut self) -> bool {
        let room = self.room();
        std::mem::replace(&mut self.limits.were_reached, *room.end() == 0) && *room.start() > 0
    }
}
