//! Filling slots, and raising and clearing as they end.

use serde::{Deserialize, Serialize};

use crate::bursts::Bursts;
use crate::history::{DAY, HOUR, History, Slot, WEEK};
use crate::quality::{self, Quality};
use crate::silence::{self, Silence};
use crate::throughput::{self, Throughput};
use crate::timetable::Timetable;
use crate::{Activity, Cause, Mark, SLOT_SECONDS};

const SLOTS_TO_LEARN: usize = 3 * WEEK;
const DAYS_TO_ACCEPT: usize = 8;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub(crate) history: History,
    /// The slot that is being filled, and its number since 1970.
    open: Slot,
    pub(crate) number: i64,
    silence: Silence,
    throughput: Throughput,
    bursts: Bursts,
    timetable: Timetable,
    quality: Quality,
    alarm: Option<Alarm>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Alarm {
    cause: Cause,
    /// Slots since it was raised.
    age: usize,
    /// Its age at the first attempt after a silence.
    first_heard: Option<usize>,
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
            bursts: Bursts::default(),
            timetable: Timetable::default(),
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
        let mut change = if done.attempts > 0 { self.end_silence() } else { None };
        // When the clocks go back, the open slot takes in the repeated hour.
        if ended > 0 {
            let slot = std::mem::take(&mut self.open);
            self.history.push(slot);
            self.timetable.follow(&mut self.history, self.silence.slack());
            change = change.or_else(|| self.judge());
            self.skip(ended as usize - 1);
            if number.div_euclid(DAY as i64) != self.number.div_euclid(DAY as i64) {
                self.end_day();
                self.bursts.begin_day(&self.history, slot_of_day(number));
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

    /// A trickle is the same outage still. One that lasts is the new pace.
    fn end_silence(&mut self) -> Option<Change> {
        let alarm = self.alarm.as_mut().filter(|it| matches!(it.cause, Cause::Silence { .. }))?;
        let heard_for = alarm.age - *alarm.first_heard.get_or_insert(alarm.age);
        if heard_for <= DAYS_TO_ACCEPT * DAY
            && silence::is_trickle(&self.history, self.open.activity.attempts)
        {
            return None;
        }
        self.alarm = None;
        Some(Change::Recovered)
    }

    fn skip(&mut self, slots: usize) {
        if slots > 0 {
            self.timetable = Timetable::default();
        }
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
        let (number, hour) = (self.number, slot_of_day(self.number) / HOUR);
        let is_muted = || is_learning || is_day_off(history, number + 1);
        let slack = self.silence.slack() + self.timetable.doubt(self.silence.slack());
        let is_random = self.bursts.is_random();
        // All are asked, since each learns from what it sees.
        let findings = [
            self.silence.judge(history, slack, || is_random || is_muted()),
            self.quality.judge(history),
            self.throughput.judge(history, slack).filter(|_| !is_random && !is_muted()),
            self.bursts.judge(history, hour).filter(|_| !is_muted()),
        ];
        let finding = findings.into_iter().flatten().next().filter(|_| !is_learning)?;
        self.history.mark(finding.window, Mark::Outage);
        self.alarm = Some(Alarm { cause: finding.cause, age: 0, first_heard: None });
        Some(Change::Raised(finding.cause))
    }

    fn judge_recovery(&mut self) -> Option<Change> {
        let hour = slot_of_day(self.number) / HOUR;
        let (alarm, history) = (self.alarm.as_mut()?, &mut self.history);
        alarm.age += 1;
        let are_bursts_back = self.bursts.has_recovered(history.slots.last()?, hour);
        history.slots.last().filter(|slot| slot.is_active())?;
        // Most of the way back, so that a measure near its limit does not flap.
        let is_back = |latest: f64, seen: f64, usual: f64| latest <= usual + (seen - usual) / 4.0;
        let latest = quality::latest(history);
        let has_recovered = match alarm.cause {
            Cause::Silence { .. } => false,
            Cause::Throughput { slots, expected, .. } => are_bursts_back
                .unwrap_or_else(|| throughput::has_recovered(history, slots, expected)),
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
        } else if is_pace && alarm.age > DAYS_TO_ACCEPT * DAY {
            history.mark(history.last(DAYS_TO_ACCEPT * DAY), Mark::Usual);
            self.bursts.accept(history, DAYS_TO_ACCEPT, slot_of_day(self.number + 1));
            Change::Accepted
        } else {
            return None;
        };
        self.alarm = None;
        Some(change)
    }
}

fn slot_of_day(number: i64) -> usize {
    number.rem_euclid(DAY as i64) as usize
}

/// Whether the day of the slot that now begins usually has no work. Nobody is called out on such a day
/// for work that is missing; if it still is on the next working day, that raises.
fn is_day_off(history: &History, number: i64) -> bool {
    let start = history.end().checked_sub(slot_of_day(number));
    start.is_some_and(|start| history.weekly(start..start + DAY) == Some(0))
}
