//! Silence where the earlier weeks had work.
//!
//! Work starts a little late and ends a little early all the time. So some slack is cut off both
//! ends of a silence, and only what remains must have been busy in the earlier weeks.

use serde::{Deserialize, Serialize};

use crate::cause::{Cause, Finding};
use crate::history::{HOUR, History, Window, median};
use crate::spread::{Limit, Spread};

/// In slots.
const SLACK: Limit = Limit { least: 2.0, base: 1.3, margin: 2.0, caution: 16.0 };
/// So many attempts in an hour are no trickle, however busy the subject is.
const PLENTY: u64 = 10;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Silence {
    /// The slack that the day's silences needed.
    pub spread: Spread,
}

impl Silence {
    /// By how many slots the subject may be early or late.
    pub fn slack(&self) -> usize {
        self.spread.limit(&SLACK).round() as usize
    }

    pub fn judge(
        &mut self,
        history: &History,
        slack: usize,
        is_muted: impl Fn() -> bool,
    ) -> Option<Finding> {
        let end = history.end();
        let is_missed = |silence: &Window, slack| {
            let core = silence.start + slack..silence.end.saturating_sub(slack);
            if core.is_empty() || history.weekly(core.clone()) <= Some(0) {
                return false;
            }
            let core = core.start + history.head_start(silence.start)..core.end;
            !core.is_empty() && history.expected(core) > Some(0)
        };
        if history.slots.last()?.is_active() {
            let ended = silence_before(history, end - 1);
            if history.weekly(ended.start..end).is_some() {
                let slacks: Vec<_> = (0..ended.len()).collect();
                self.spread.note(slacks.partition_point(|&slack| is_missed(&ended, slack)) as f64);
            }
            return None;
        }
        let window = silence_before(history, end);
        if !is_missed(&window, slack) || is_muted() {
            return None;
        }
        // Counted as a near miss, so that the slack grows if such days become common.
        self.spread.note(self.slack() as f64);
        let expected = history.weekly(window.clone())?;
        Some(Finding { cause: Cause::Silence { slots: window.len(), expected }, window })
    }
}

/// Whether the last hour, with the `open` slot's attempts, had far less than an hour with work has.
pub fn is_trickle(history: &History, open: u64) -> bool {
    let attempts = history.total(history.last(HOUR)).attempts.saturating_add(open);
    let hours = (HOUR..history.end()).step_by(HOUR).map(|end| history.usual_total(end - HOUR..end));
    let hours = hours.filter(|hour| hour.attempts > 0).map(|hour| hour.attempts as f64);
    attempts < PLENTY && median(hours).is_some_and(|usual| (attempts as f64) < 0.75 * usual)
}

/// It starts anew after excused time, into which the missing work may have fallen.
fn silence_before(history: &History, end: usize) -> Window {
    let before = history.slots[..end].iter().rposition(|slot| slot.is_active() || !slot.is_usual());
    before.map_or(0, |position| position + 1)..end
}
