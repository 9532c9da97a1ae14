//! Planting outages.
//!
//! A fault begins when work is due and lasts 2 to 24 hours. Its outage lasts until the first healthy
//! attempt after that, since nobody can tell any sooner that it is over.

use crate::dice::Dice;
use crate::subject::{Attempt, DAY, DAYS, LEARNING_DAYS, Subject};

/// Each such period has one fault, somewhere in its first three weeks.
const PERIOD_DAYS: usize = 28;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// Nothing is done.
    Silence,
    /// 5 to 25% of the work is done.
    Throughput,
    /// 50 to 100% of the attempts fail.
    Failures,
    /// Attempts take 4 to 10 times as long.
    WorkTime,
}

pub const FAULTS: [Fault; 4] =
    [Fault::Silence, Fault::Throughput, Fault::Failures, Fault::WorkTime];

pub struct Outage {
    pub fault: Fault,
    pub start: f64,
    pub end: f64,
}

pub fn plant(subject: &mut Subject, dice: &mut Dice) -> Vec<Outage> {
    let mut outages: Vec<Outage> = Vec::new();
    for first_day in (LEARNING_DAYS..DAYS - PERIOD_DAYS).step_by(PERIOD_DAYS) {
        let earliest = outages.last().map_or(0.0, |last| last.end).max(first_day as f64 * DAY);
        let period = earliest..(first_day + 21) as f64 * DAY;
        let onsets: Vec<_> = subject.onsets.iter().filter(|at| period.contains(at)).collect();
        if onsets.is_empty() {
            continue;
        }
        let start = *onsets[dice.below(onsets.len())];
        let mended = start + dice.even((120.0, DAY));
        let (fault, gravity) = (FAULTS[dice.below(FAULTS.len())], dice.even((0.0, 1.0)));
        let harm = |attempt: &mut Attempt| {
            match fault {
                _ if !(start..mended).contains(&attempt.at) => {}
                Fault::Silence => return false,
                Fault::Throughput => return dice.chance(0.25 - 0.2 * gravity),
                Fault::Failures => attempt.has_failed = dice.chance(0.5 + 0.5 * gravity),
                Fault::WorkTime => attempt.seconds *= 4.0 + 6.0 * gravity,
            }
            true
        };
        subject.attempts.retain_mut(harm);
        let healthy = subject.attempts.iter().find(|attempt| attempt.at >= mended);
        outages.push(Outage { fault, start, end: healthy.map_or(f64::MAX, |attempt| attempt.at) });
    }
    outages
}
