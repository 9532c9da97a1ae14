//! Silence where the earlier weeks had work.
//!
//! Work starts a little late and ends a little early all the time. So some slack is cut off both
//! ends of a silence, and only what remains must have been busy in the earlier weeks.

use serde::{Deserialize, Serialize};

use crate::cause::{Cause, Finding};
use crate::history::{History, Window};
use crate::spread::{Limit, Spread};

/// In slots.
const SLACK: Limit = Limit { least: 2.0, base: 1.0, margin: 1.5, caution: 16.0 };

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

    pub fn judge(&mut self, history: &History, is_muted: bool) -> Option<Finding> {
        let (end, slack) = (history.end(), self.slack());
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
        if is_muted || !is_missed(&window, slack) {
            return None;
        }
        // Counted as a near miss, so that the slack grows if such days become common.
        self.spread.note(slack as f64);
        let expected = history.weekly(window.clone())?;
        Some(Finding { cause: Cause::Silence { slots: window.len(), expected }, window })
    }
}

/// It starts anew after excused time, into which the missing work may have fallen.
fn silence_before(history: &History, end: usize) -> Window {
    let before = history.slots[..end].iter().rposition(|slot| slot.is_active() || !slot.is_usual());
    before.map_or(0, |position| position + 1)..end
}
