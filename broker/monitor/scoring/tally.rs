//! Judging raises.
//!
//! The first raise during an outage catches it. Every other raise is a false alarm: a second one in
//! the same outage, one that comes after it is over, and one for a holiday or a changed schedule.

use crate::outage::{Fault, Outage};
use crate::subject::{DAY, Pattern, SCORED_DAYS, Subject, is_weekend};

const MONTHS: f64 = SCORED_DAYS as f64 / 30.44;

/// How one watcher did on one subject.
pub struct Tally {
    pub pattern: Pattern,
    /// With the minutes until each was caught.
    pub outages: Vec<(Fault, Option<f64>)>,
    pub false_alarms: usize,
    pub on_idle_weekends: usize,
}

pub struct Summary {
    pub outages: usize,
    pub caught: f64,
    /// The median and the 90th percentile, in minutes.
    pub delays: Option<[f64; 2]>,
    pub false_a_month: f64,
    /// Subjects with more than one false alarm a month.
    pub noisy_subjects: usize,
    pub worst_a_month: f64,
    pub on_idle_weekends: usize,
}

impl Tally {
    pub fn new(
        pattern: Pattern,
        subject: &Subject,
        outages: &[Outage],
        mut raises: Vec<f64>,
    ) -> Self {
        let catch = |outage: &Outage| {
            let first = raises.iter().position(|at| (outage.start..outage.end).contains(at));
            (outage.fault, first.map(|first| raises.remove(first) - outage.start))
        };
        let outages = outages.iter().map(catch).collect();
        let is_idle = |at: &&f64| subject.rests_on_weekends && is_weekend((**at / DAY) as usize);
        let on_idle_weekends = raises.iter().filter(is_idle).count();
        Self { pattern, outages, false_alarms: raises.len(), on_idle_weekends }
    }
}

impl Summary {
    /// `fault` narrows the outages to one kind.
    pub fn of<'a>(tallies: impl IntoIterator<Item = &'a Tally>, fault: Option<Fault>) -> Self {
        let tallies: Vec<_> = tallies.into_iter().collect();
        let outages = tallies.iter().flat_map(|tally| &tally.outages);
        let outages = outages.filter(|(kind, _)| fault.is_none_or(|fault| fault == *kind));
        let mut delays: Vec<_> = outages.clone().filter_map(|(_, delay)| *delay).collect();
        delays.sort_by(f64::total_cmp);
        let rates = || tallies.iter().map(|tally| tally.false_alarms as f64 / MONTHS);
        let outages = outages.count();
        Self {
            outages,
            caught: delays.len() as f64 / outages as f64,
            delays: (!delays.is_empty()).then(|| [5, 9].map(|at| delays[delays.len() * at / 10])),
            false_a_month: rates().sum::<f64>() / tallies.len() as f64,
            noisy_subjects: rates().filter(|&rate| rate > 1.0).count(),
            worst_a_month: rates().fold(0.0, f64::max),
            on_idle_weekends: tallies.iter().map(|tally| tally.on_idle_weekends).sum(),
        }
    }
}
