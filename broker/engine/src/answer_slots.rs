//! The numbered rows in which a queue's answers are stored.

use std::ops::Range;

use hashbrown::HashMap;

use crate::{KeptAnswer, Records};

/// The answers of one flush share a slot. Once all of them are confirmed it is free for later ones,
/// which overwrite it on disk. That spares a row and a delete for each request; a stale answer that
/// returns after a restart is never asked for.
#[derive(Default)]
pub(crate) struct Slots {
    /// How many answers are still wanted in each slot that has any.
    wanted: HashMap<u32, u32>,
    /// The slot last filled, if others may join it.
    shared: Option<u32>,
    free: Vec<u32>,
    /// The slots that were empty at start-up. None of these ranges is empty.
    gaps: Vec<Range<u32>>,
    end: u32,
}

impl Slots {
    /// Notes a slot that is in use at start-up. They must come in ascending order.
    pub fn restore(&mut self, slot: u32) {
        self.gaps.extend(Some(self.end..slot).filter(|gap| !gap.is_empty()));
        self.end = slot.saturating_add(1);
    }

    pub fn store(&mut self, answer: &KeptAnswer, records: &mut impl Records) -> u32 {
        let joined = self.shared.filter(|_| records.join_answer(answer));
        let slot = joined.unwrap_or_else(|| self.store_alone(None, answer, records));
        *self.shared.insert(slot)
    }

    /// For an answer that a later one will replace, in the `earlier` one's slot.
    pub fn store_alone(
        &mut self,
        earlier: Option<u32>,
        answer: &KeptAnswer,
        records: &mut impl Records,
    ) -> u32 {
        let slot = earlier.or_else(|| self.free.pop()).unwrap_or_else(|| self.unused());
        records.put_answer(slot, Some(answer));
        self.shared = None;
        slot
    }

    pub fn enter(&mut self, slot: u32) {
        *self.wanted.entry(slot).or_default() += 1;
    }

    /// True if that frees the slot.
    pub fn leave(&mut self, slot: u32) -> bool {
        let wanted = self.wanted.entry(slot).or_insert(1);
        *wanted -= 1;
        if *wanted > 0 {
            return false;
        }
        self.wanted.remove(&slot);
        self.shared.take_if(|shared| *shared == slot);
        self.free.push(slot);
        true
    }

    fn unused(&mut self) -> u32 {
        let slot = self.gaps.last_mut().and_then(Range::next).unwrap_or_else(|| {
            self.end += 1;
            self.end - 1
        });
        self.gaps.pop_if(|gap| Range::is_empty(gap));
        slot
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_between_restored_answers_are_used_again_without_being_listed() {
        let restored = |used: [u32; 2]| {
            let mut slots = Slots::default();
            used.into_iter().for_each(|slot| slots.restore(slot));
            [(); 4].map(|()| slots.unused())
        };
        assert_eq!(restored([1, 4]), [2, 3, 0, 5]);
        assert_eq!(restored([0, u32::MAX]), [1, 2, 3, 4]);
    }
}
