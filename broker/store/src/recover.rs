//! Start-up: rebuilds each queue from its summaries and its unfinished pages.

use std::ops::Range;
use std::sync::Arc;

use botq_engine::{Fault, Now, Profile, Progress, Queue};

use crate::key::{self, Table};
use crate::{Budget, Disk, Page, QueueStore, StoredQueue, row};

/// `seed` gives each queue its randomness; `cache` is the memory for pages that they share.
pub fn recover_queues(
    disk: &Arc<dyn Disk>,
    cache: &Budget,
    now: Now,
    mut seed: impl FnMut() -> [u8; 32],
) -> Result<Vec<StoredQueue>, Fault> {
    let recover = |row: Result<(_, _), Fault>| {
        let (key, value): (crate::Slice, crate::Slice) = row?;
        let (number, profile) = (key::number(&key, 0)?, row::from_json::<Profile>(&value)?);
        let progress = disk.get(&Table::Progress.key(&[number]))?;
        let progress: Progress =
            progress.map_or(Ok(Progress::default()), |value| row::from_compact(&value))?;
        let is_used = progress.last_id > 0;
        let has_batches = progress.last_batch > 0 || progress.last_import > 0;
        let has_parcels = progress.last_parcel > 0;
        let records = QueueStore::new(disk.clone(), number, progress.clone(), cache.clone());
        let mut queue = Queue::resume(number, profile, progress, records, seed());
        restore_answers(&**disk, &mut queue)?;
        if has_batches {
            crate::batches::restore(&**disk, &mut queue, now)?;
        }
        for row in
            has_parcels.then(|| disk.rows(Table::Parcel.range(&[number]))).into_iter().flatten()
        {
            queue.restore_parcel(&row::from_compact(&row?.1)?);
        }
        // A queue can have a source before it has an item.
        for row in disk.rows(Table::Sheet.range(&[number])) {
            queue.restore_sheet(row::from_compact(&row?.1)?)?;
        }
        if is_used {
            restore_pages(&**disk, &mut queue, now)?;
        }
        Ok(queue)
    };
    disk.rows(Table::Profile.range(&[])).map(recover).collect()
}

fn restore_answers(disk: &dyn Disk, queue: &mut StoredQueue) -> Result<(), Fault> {
    for row in disk.rows(Table::Answer.range(&[queue.number()])) {
        let (key, value) = row?;
        for answer in row::from_appended(&value)? {
            queue.restore_answer(key::number(&key, 1)?, answer);
        }
    }
    Ok(())
}

fn restore_pages(disk: &dyn Disk, queue: &mut StoredQueue, now: Now) -> Result<(), Fault> {
    let mut next_page = 0;
    for row in disk.rows(Table::Summary.range(&[queue.number()])) {
        let (key, value) = row?;
        let page = key::number(&key, 1)?;
        restore_unfinished(disk, queue, next_page..page, now)?;
        queue.restore_summary(page.into(), &row::from_compact(&value)?);
        next_page = page.saturating_add(1);
    }
    restore_unfinished(disk, queue, next_page..u32::MAX, now)
}

fn restore_unfinished(
    disk: &dyn Disk,
    queue: &mut StoredQueue,
    pages: Range<u32>,
    now: Now,
) -> Result<(), Fault> {
    if pages.is_empty() {
        return Ok(());
    }
    let number = queue.number();
    let keys = Table::Changes.key(&[number, pages.start])..Table::Changes.key(&[number, pages.end]);
    let mut rows = disk.rows(keys).peekable();
    while let Some(first) = rows.peek() {
        let page = key::number(&first.clone()?.0, 1)?;
        let of_page = std::iter::from_fn(|| {
            rows.next_if(|row| {
                row.as_ref().map_or(true, |(key, _)| key::number(key, 1) == Ok(page))
            })
        });
        queue.restore_page(
            page.into(),
            Page::from_rows(number, page.into(), of_page)?.items(),
            now,
        );
    }
    Ok(())
}
