//! Why the model raised, in numbers and in words.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::history::Window;
use crate::{Activity, SLOT_SECONDS};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    Silence { slots: usize, expected: u64 },
    Throughput { slots: usize, attempts: u64, expected: u64 },
    FailureRate { seen: Activity, usual_share: f64 },
    WorkTime { seen: Activity, usual_seconds: f64 },
}

/// A departure, and the slots that show it.
pub struct Finding {
    pub cause: Cause,
    pub window: Window,
}

impl Cause {
    pub fn code(&self) -> &'static str {
        match self {
            Self::Silence { .. } => "silence",
            Self::Throughput { .. } => "throughput",
            Self::FailureRate { .. } => "failure_rate",
            Self::WorkTime { .. } => "work_time",
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Silence { slots, expected } => write!(
                to,
                "no attempt has ended for {}; at this time of the week about {expected} would have",
                length(slots)
            ),
            Self::Throughput { slots, attempts, expected } => write!(
                to,
                "only {attempts} attempts ended in the last {}; at this time of the week {expected} \
                 or more is usual",
                length(slots)
            ),
            Self::FailureRate { seen, usual_share } => write!(
                to,
                "{} of the last {} attempts failed; usually {:.1}% do",
                seen.failures,
                seen.attempts,
                usual_share * 100.0
            ),
            Self::WorkTime { seen, usual_seconds } => write!(
                to,
                "the last {} attempts took {:.1}s on average; usually they take {usual_seconds:.1}s",
                seen.attempts,
                seen.mean_seconds()
            ),
        }
    }
}

fn length(slots: usize) -> String {
    let minutes = slots as i64 * SLOT_SECONDS / 60;
    match (minutes / 60, minutes % 60) {
        (0, minutes) => format!("{minutes}m"),
        (hours, 0) => format!("{hours}h"),
        (hours, minutes) => format!("{hours}h{minutes}m"),
    }
}
