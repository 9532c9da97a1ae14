//! The three logs that are copies of what the store lists in order.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::Result;
use botq_engine::{Fault, ItemError};
use botq_protocol::admin::LogKind;
use botq_store::{Chronicle, Disk, Documents};

use super::rows::Rows;
use crate::actors::commit;
use crate::service::Service;

/// By log: the last id that it has dealt with.
const CURSORS: Documents<u64> = Documents::new("log cursor");
const SOURCES: [(LogKind, Chronicle); 3] = [
    (LogKind::Audit, Chronicle::Audit),
    (LogKind::QueueErrors, Chronicle::Events),
    (LogKind::ItemErrors, Chronicle::ItemErrors),
];
/// A step holds a reader's turn, so it is short.
const ENTRIES_PER_STEP: u64 = 2000;
const BYTES_PER_STEP: u64 = 1024 * 1024;
/// Events that are no errors are not worth a commit until a restart would reread this many.
const UNSTORED_ENTRIES: u64 = 10_000;

#[derive(Clone, Copy, Default)]
struct Cursor {
    read: u64,
    stored: u64,
}

/// In the order of [`SOURCES`].
pub struct Cursors([Cursor; 3]);

impl Cursors {
    pub fn open(disk: &dyn Disk) -> Result<Self, Fault> {
        let mut cursors = [Cursor::default(); 3];
        for (cursor, (log, chronicle)) in cursors.iter_mut().zip(SOURCES) {
            // A salvage can have lost entries that the cursor had passed.
            let read = CURSORS.get(disk, log.into())?.unwrap_or(0).min(chronicle.last_id(disk)?);
            *cursor = Cursor { read, stored: read };
        }
        Ok(Self(cursors))
    }
}

/// Adds the rows of the next entries beyond `after`, and gives their ids.
fn gather(
    disk: &dyn Disk,
    chronicle: Chronicle,
    after: u64,
    most_bytes: usize,
    rows: &mut Rows,
) -> Result<Range<u64>, Fault> {
    let kept = chronicle.kept(disk)?;
    let start = kept.start.max(after + 1);
    let ids = start..kept.end.min(start + ENTRIES_PER_STEP);
    if chronicle == Chronicle::ItemErrors {
        for entry in chronicle.read_compact::<(String, Vec<ItemError>)>(disk, ids.clone()) {
            let (id, (queue, errors)) = entry?;
            errors.into_iter().for_each(|error| rows.item_error(&queue, error));
            if rows.text.len() >= most_bytes {
                return Ok(start..id + 1);
            }
        }
        return Ok(ids);
    }
    for event in chronicle.read(disk, ids.clone()) {
        let event = event?;
        if chronicle == Chronicle::Audit {
            rows.audit(&event)
        } else {
            rows.queue_error(&event)
        }
        if rows.text.len() >= most_bytes {
            return Ok(start..event.id + 1);
        }
    }
    Ok(ids)
}

impl Service {
    /// Up to where each is now, so that a steady stream cannot keep a round from ending.
    pub(super) async fn copy_chronicles(&self, Cursors(cursors): &mut Cursors) -> Result<()> {
        for (cursor, (log, chronicle)) in cursors.iter_mut().zip(SOURCES) {
            let last = chronicle.last_id(&*self.store.disk())?;
            while cursor.read < last {
                self.copy_step(cursor, log, chronicle).await?;
            }
            if chronicle == Chronicle::Events {
                self.logs.last_event_read.store(cursor.read, Ordering::Relaxed);
            }
        }
        Ok(())
    }

    async fn copy_step(
        &self,
        cursor: &mut Cursor,
        log: LogKind,
        chronicle: Chronicle,
    ) -> Result<()> {
        let most_bytes = BYTES_PER_STEP.min(self.logs.files.options.file_size.as_u64() / 4);
        let (after, mut rows) = (cursor.read, Rows::new(log));
        let read = move |disk: Arc<dyn Disk>| {
            Ok((gather(&*disk, chronicle, after, most_bytes as usize, &mut rows)?, rows))
        };
        let (ids, rows) = self.read(read).await?;
        cursor.read = ids.end - 1;
        let mut writes = vec![CURSORS.put(log.into(), &cursor.read)];
        if chronicle == Chronicle::ItemErrors {
            writes.extend(chronicle.trim(ids));
        }
        if rows.count > 0 {
            self.logs.files.append(rows, writes).await?;
        } else if cursor.read >= cursor.stored + UNSTORED_ENTRIES {
            commit(self.store.committer(), writes).await?;
        } else {
            return Ok(());
        }
        cursor.stored = cursor.read;
        Ok(())
    }
}
