//! The monitors that are compared. Each turns a subject into the times at which it raises.

use botq_monitor::{Activity, Change, Model, SLOT_SECONDS};

use crate::subject::{DAY, DAYS, LEARNING_DAYS, Subject};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Watcher {
    Learned,
    /// A dead man's switch of so many hours.
    Switch(f64),
    /// One that is set a quarter above the subject's longest silence in the learning weeks.
    FittedSwitch,
}

impl Watcher {
    pub fn raises(self, subject: &Subject, has_calendar: bool) -> Vec<f64> {
        match self {
            Self::Learned => learned(subject, has_calendar),
            Self::Switch(hours) => switch(subject, has_calendar, Some(hours * 60.0)),
            Self::FittedSwitch => switch(subject, has_calendar, None),
        }
    }
}

fn learned(subject: &Subject, has_calendar: bool) -> Vec<f64> {
    let (mut model, mut raises) = (Model::new(0), Vec::new());
    let mut attempts = subject.attempts.iter().peekable();
    for now in (SLOT_SECONDS..DAYS as i64 * 86_400).step_by(SLOT_SECONDS as usize) {
        let (minute, mut done) = (now as f64 / 60.0, Activity::default());
        while let Some(attempt) = attempts.next_if(|attempt| attempt.at < minute) {
            done.attempts += 1;
            done.failures += u64::from(attempt.has_failed);
            done.worked_millis += (attempt.seconds * 1000.0) as u64;
        }
        let is_holiday = has_calendar && subject.holidays[(minute / DAY) as usize];
        if let Some(Change::Raised(_)) = model.observe(now, done, is_holiday) {
            raises.push(minute);
        }
    }
    raises
}

/// With a calendar, it counts only the subject's working days, and an office's hours.
fn switch(subject: &Subject, has_calendar: bool, minutes: Option<f64>) -> Vec<f64> {
    let (mut silence, mut longest, mut raises) = (0.0_f64, 0.0_f64, Vec::new());
    let (mut attempts, mut is_raised) = (subject.attempts.iter().peekable(), false);
    for minute in 0..DAYS * DAY as usize {
        let (day, minute) = (minute / DAY as usize, minute as f64);
        let (opens, closes) = subject.hours[day];
        if !has_calendar || subject.works_on(day) && (opens..closes).contains(&(minute % DAY)) {
            silence += 1.0;
        }
        while attempts.next_if(|attempt| attempt.at < minute).is_some() {
            (silence, is_raised) = (0.0, false);
        }
        if day < LEARNING_DAYS {
            longest = longest.max(silence);
        } else if !is_raised && silence > minutes.unwrap_or(longest * 1.25) {
            is_raised = true;
            raises.push(minute);
        }
    }
    raises
}
