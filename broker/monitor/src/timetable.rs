//! A schedule that moves as a whole.
//!
//! Each spell of work between two rests is timed against the earlier weeks. One that began and ended
//! late, or early, earns the next one that much slack. When spells in a row agree, the earlier weeks
//! are read as if they had kept the new hours, so nothing has to be learned again.

use serde::{Deserialize, Serialize};

use crate::habit::REACH;
use crate::history::{DAY, History, WEEK, Window, median};

/// In slots. Less is lost in the rounding.
const LEAST_OFFSET: f64 = 2.0;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Timetable {
    /// By how many slots each of the latest spells was late, or early if negative; all the same way.
    offsets: Vec<f64>,
    /// Slots since the rest before the first of them.
    age: usize,
}

impl Timetable {
    /// What to add to the subject's own `slack` while a move is suspected.
    pub fn doubt(&self, slack: usize) -> usize {
        let offset = self.offsets.last().map_or(0, |offset| offset.abs() as usize);
        if 2 * offset > slack { offset } else { 0 }
    }

    /// Call it as each slot ends.
    pub fn follow(&mut self, history: &mut History, slack: usize) {
        self.age += 1;
        let Some(spell) = ended_spell(history) else { return };
        let around = spell.start - REACH..history.end();
        let Some(offset) = offset(history, &spell, history.lags(spell.start)) else {
            return self.offsets.clear();
        };
        self.offsets.retain(|earlier| earlier * offset > 0.0);
        if self.offsets.is_empty() {
            // Hours that only some weekdays have taken up would move the rest every week.
            let is_as_last_week = spell_in(history, &around, WEEK).is_some()
                && self::offset(history, &spell, [WEEK].into_iter()).is_none();
            if is_as_last_week {
                return;
            }
            self.age = around.len();
        }
        self.offsets.push(offset);
        let count = self.offsets.len() as f64;
        let mean = self.offsets.iter().sum::<f64>() / count;
        let is_like_mean = (offset - mean).abs() <= slack as f64;
        if count >= 2.0 && is_like_mean && mean.abs() * count.sqrt() > slack as f64 {
            history.note_move(self.age, mean.round() as isize);
            self.offsets.clear();
        }
    }
}

/// The work of under a day that lies between two rests, just as the second has become one.
fn ended_spell(history: &History) -> Option<Window> {
    let is_active = |&position: &usize| history.slots[position].is_active();
    let end = history.end().checked_sub(REACH).filter(|&end| end > 0 && is_active(&(end - 1)))?;
    let is_rest = |start: usize| !(start..start + REACH).any(|position| is_active(&position));
    let mut starts = (end.saturating_sub(DAY).max(REACH)..end).rev().filter(is_active);
    let start = is_rest(end).then(|| starts.find(|start| is_rest(start - REACH)))??;
    Some(start..end)
}

/// From the first work to the last that lay `lag` before `around`, in the positions of `around`.
fn spell_in(history: &History, around: &Window, lag: usize) -> Option<Window> {
    let slots = history.slots.get(around.start.checked_sub(lag)?..around.end - lag)?;
    let first = slots.iter().position(|slot| slot.is_active())?;
    let last = slots.iter().rposition(|slot| slot.is_active())?;
    Some(around.start + first..around.start + last + 1)
}

/// How late the spell began, if it also ended that way.
fn offset(history: &History, spell: &Window, lags: impl Iterator<Item = usize>) -> Option<f64> {
    let around = spell.start - REACH..spell.end + REACH;
    let earlier: Vec<_> = lags.filter_map(|lag| spell_in(history, &around, lag)).collect();
    let start = median(earlier.iter().map(|then| spell.start as f64 - then.start as f64))?;
    let end = median(earlier.iter().map(|then| spell.end as f64 - then.end as f64))?;
    (start.abs() >= LEAST_OFFSET && end / start >= 0.25).then_some(start)
}
