//! Filling slots, and raising and clearing as they end.

use serde::{Deserialize, Serialize};

use crate::history::{DAY, History, Slot, WEEK};
use crate::quality::{self, Quality};
use crate::silence::Silence;
use crate::throughput::{self, Throughput};
use crate::{Activity, Cause, Mark, SLOT_SECONDS};

const SLOTS_TO_LEARN: usize = 3 * WEEK;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub(crate) history: History,
    /// The slot that is being filled, and its number since 1970.
    open: Slot,
    pub(crate) number: i64,
    silence: Silence,
    throughput: Throughput,
    quality: Quality,
    alarm: Option<Alarm>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Alarm {
    cause: Cause,
    /// Slots since it was raised.
    age: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Change {
    Raised(Cause),
    Recovered,
    /// Work has gone on for a week at its new pace, which counts as usual from now on.
    Accepted,
}

impl Model {
    pub fn new(local_seconds: i64) -> Self {
        Self {
            history: History::default(),
            open: Slot::default(),
            number: local_seconds.div_euclid(SLOT_SECONDS),
            silence: Silence::default(),
            throughput: Throughput::default(),
            quality: Quality::default(),
            alarm: None,
        }
    }

    /// A few bytes for each slot.
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("every part has a known length")
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }

    /// How much longer it has to watch before it may raise.
    pub fn seconds_to_learn(&self) -> u64 {
        SLOTS_TO_LEARN.saturating_sub(self.history.end()) as u64 * SLOT_SECONDS as u64
    }

    pub fn raised(&self) -> Option<Cause> {
        self.alarm.map(|alarm| alarm.cause)
    }

    /// Ends the alarm without a recovery.
    pub fn dismiss(&mut self) {
        self.alarm = None;
    }

    /// No work is owed for the slot that is being filled.
    pub fn excuse(&mut self) {
        self.open.mark = Mark::Excused;
    }

    /// Takes what was done since the last call; call it at least once a slot. `is_excused` says that
    /// no work is owed for that time: it is a holiday, or nobody was watching.
    pub fn observe(
        &mut self,
        local_seconds: i64,
        done: Activity,
        is_excused: bool,
    ) -> Option<Change> {
        let number = local_seconds.div_euclid(SLOT_SECONDS);
        let mut ended = number - self.number;
        if ended < -(DAY as i64) {
            // The clock was set far back. Going on to the same time of the week keeps what was learned.
            ended = ended.rem_euclid(WEEK as i64);
            self.number = number - ended;
        }
        let is_excused = is_excused || ended > 1;
        self.open.activity = self.open.activity + done;
        if is_excused {
            self.excuse();
        }
        let is_heard = done.attempts > 0;
        let mut change = None;
        if self
            .alarm
            .take_if(|alarm| is_heard && matches!(alarm.cause, Cause::Silence { .. }))
            .is_some()
        {
            change = Some(Change::Recovered);
        }
        // When the clocks go back, the open slot takes in the repeated hour.
        if ended > 0 {
            let slot = std::mem::take(&mut self.open);
            self.history.push(slot);
            change = change.or_else(|| self.judge());
            self.skip(ended as usize - 1);
            if number.div_euclid(DAY as i64) != self.number.div_euclid(DAY as i64) {
                self.end_day();
            }
            self.number = number;
            self.open.mark = match self.alarm {
                _ if is_excused => Mark::Excused,
                Some(_) => Mark::Outage,
                None => Mark::Usual,
            };
        }
        change
    }

    fn skip(&mut self, slots: usize) {
        // Whole weeks teach nothing, and the history would take all but one out again.
        let whole_weeks = if self.seconds_to_learn() > 0 { 0 } else { WEEK };
        for _ in 0..slots.min(whole_weeks + slots % WEEK) {
            self.history.push(Slot { mark: Mark::Excused, ..Slot::default() });
        }
    }

    fn end_day(&mut self) {
        let Quality { failures, work_time } = &mut self.quality;
        let spreads = [&mut self.silence.spread, failures, work_time];
        spreads.into_iter().chain(&mut self.throughput.spreads).for_each(|spread| spread.end_day());
    }

    fn judge(&mut self) -> Option<Change> {
        if self.alarm.is_some() {
            return self.judge_recovery();
        }
        let (history, is_learning) = (&self.history, self.seconds_to_learn() > 0);
        let is_day_off = self.is_day_off();
        // All are asked, since each learns from what it sees.
        let findings = [
            self.silence.judge(history, is_learning || is_day_off),
            self.quality.judge(history),
            self.throughput.judge(history, self.silence.slack()).filter(|_| !is_day_off),
        ];
        let finding = findings.into_iter().flatten().next().filter(|_| !is_learning)?;
        self.history.mark(finding.window, Mark::Outage);
        self.alarm = Some(Alarm { cause: finding.cause, age: 0 });
        Some(Change::Raised(finding.cause))
    }

    /// Whether the day of the slot that now begins usually has no work. Nobody is called out on such
    /// a day for work that is missing; if it still is on the next working day, that raises.
    fn is_day_off(&self) -> bool {
        let gone = (self.number + 1).rem_euclid(DAY as i64) as usize;
        let start = self.history.end().checked_sub(gone);
        start.is_some_and(|start| self.history.weekly(start..start + DAY) == Some(0))
    }

    fn judge_recovery(&mut self) -> Option<Change> {
        let (alarm, history) = (self.alarm.as_mut()?, &mut self.history);
        alarm.age += 1;
        history.slots.last().filter(|slot| slot.is_active())?;
        // Most of the way back, so that a measure near its limit does not flap.
        let is_back = |latest: f64, seen: f64, usual: f64| latest <= usual + (seen - usual) / 4.0;
        let latest = quality::latest(history);
        let has_recovered = match alarm.cause {
            Cause::Silence { .. } => true,
            Cause::Throughput { slots, expected, .. } => {
                throughput::has_recovered(history, slots, expected)
            }
            Cause::FailureRate { seen, usual_share } => {
                is_back(latest.failure_share(), seen.failure_share(), usual_share)
            }
            Cause::WorkTime { seen, usual_seconds } => {
                is_back(latest.mean_seconds(), seen.mean_seconds(), usual_seconds)
            }
        };
        let is_pace = matches!(alarm.cause, Cause::Throughput { .. } | Cause::WorkTime { .. });
        let change = if has_recovered {
            Change::Recovered
        } else if is_pace && alarm.age > WEEK + DAY {
            history.mark(history.last(WEEK + DAY), Mark::Usual);
            Change::Accepted
        } else {
            return None;
        };
        self.alarm = None;
        Some(change)
    }
}
