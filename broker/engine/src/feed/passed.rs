//! The latest records that a filter has passed over: a ring of blocks, each stored as a sheet.
//!
//! It holds none of their text, so an erasure has nothing to do here.

use botq_protocol::admin::PassedOver;
use botq_protocol::limits;

use crate::{Records, Sheet};

const BLOCK: u64 = 250;
/// One more than the limit needs, since the oldest is emptied all at once.
const BLOCKS: u64 = limits::PASSED_OVER / BLOCK + 1;
const _: () = assert!(BLOCKS <= u64::BITS as u64);

#[derive(Default)]
pub(crate) struct Passed {
    blocks: Vec<Vec<PassedOver>>,
    /// A bit for each block that is to be stored.
    changed: u64,
}

impl Passed {
    /// `number` counts the source's passed-over records from 0.
    pub fn push(&mut self, number: u64, record: PassedOver) {
        let place = number / BLOCK % BLOCKS;
        let block = self.block(place as usize);
        block.truncate((number % BLOCK) as usize);
        block.push(record);
        self.changed |= 1 << place;
    }

    pub fn block(&mut self, place: usize) -> &mut Vec<PassedOver> {
        self.blocks.resize_with(self.blocks.len().max(place + 1), Vec::new);
        &mut self.blocks[place]
    }

    pub fn clear(&mut self) {
        self.blocks.fill(Vec::new());
        self.changed = (1 << self.blocks.len()) - 1;
    }

    pub fn save(&mut self, slot: u32, records: &mut impl Records) {
        let changed = std::mem::take(&mut self.changed);
        for (place, block) in (0..).zip(&self.blocks).filter(|(place, _)| changed >> place & 1 == 1)
        {
            records.put_sheet(&Sheet::PassedOver(slot, place, block.clone()));
        }
    }

    /// Newest first, with their numbers: those below `before`, of `total` in all.
    pub fn latest(&self, total: u64, before: u64) -> impl Iterator<Item = (u64, PassedOver)> {
        let numbers = total.saturating_sub(limits::PASSED_OVER)..before.min(total);
        numbers.rev().filter_map(|number| {
            let block = self.blocks.get((number / BLOCK % BLOCKS) as usize)?;
            Some((number, *block.get((number % BLOCK) as usize)?))
        })
    }
}
