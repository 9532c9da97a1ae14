//! The rows that belong to no queue's engine: queue numbers and deletions.

use botq_engine::Fault;

use crate::key::{self, Table};
use crate::{Disk, Slice, Write, row};

const DELETES_PER_STEP: usize = 4000;

/// Queue numbers are never reused, so that a token or a row cannot outlive its queue into another.
pub fn last_queue(disk: &dyn Disk) -> Result<u32, Fault> {
    disk.get(&Table::LastQueue.key(&[]))?.map_or(Ok(0), |value| row::from_compact(&value))
}

pub fn put_last_queue(queue: u32) -> Write {
    Write::put(Table::LastQueue.key(&[]), row::compact(&queue))
}

pub fn has_queue(disk: &dyn Disk, queue: u32) -> Result<bool, Fault> {
    Ok(disk.get(&Table::Profile.key(&[queue]))?.is_some())
}

/// Makes the deletion certain. The queue's other rows are left to a [`Purge`].
pub fn delete_queue(queue: u32) -> [Write; 2] {
    [
        Write::delete(Table::Profile.key(&[queue])),
        Write::put(Table::Purge.key(&[queue]), row::compact(&())),
    ]
}

/// The purges that a stop cut short.
pub fn unfinished_purges(disk: &dyn Disk) -> Result<Vec<Purge>, Fault> {
    disk.keys(Table::Purge.range(&[])).map(|key| key::number(&key?, 0).map(Purge::new)).collect()
}

/// Removes a deleted queue's rows in bounded steps.
pub struct Purge {
    queue: u32,
    tables: &'static [Table],
    next_key: Option<Slice>,
}

impl Purge {
    pub fn new(queue: u32) -> Self {
        Self { queue, tables: Table::OF_QUEUE, next_key: None }
    }

    /// The next writes to commit, and what is left to do after them.
    pub fn step(mut self, disk: &dyn Disk) -> Result<(Vec<Write>, Option<Self>), Fault> {
        let mut writes = Vec::new();
        while let [table, later @ ..] = self.tables {
            let all = table.range(&[self.queue]);
            for key in disk.keys(self.next_key.take().unwrap_or(all.start)..all.end) {
                if writes.len() == DELETES_PER_STEP {
                    return Ok((writes, Some(Self { next_key: Some(key?), ..self })));
                }
                writes.push(Write::delete(key?));
            }
            self.tables = later;
        }
        writes.push(Write::delete(Table::Purge.key(&[self.queue])));
        Ok((writes, None))
    }
}
