//! Checking all of a stopped store: its files against their checksums, and its rows against each other.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use botq_engine::{
    Batch, Change, Fault, KeptAnswer, PageSummary, Parcel, Profile, Progress, Sheet, ids_of,
};
use botq_protocol::admin::Counts;
use serde::Serialize;

use crate::folder::Folder;
use crate::key::{self, Table};
use crate::{Damage, Disk, OpenError, Page, Reader, catalog, files, replica, row};

/// What a sound store holds.
#[derive(Debug, Default, Serialize)]
pub struct Contents {
    pub queues: u64,
    /// By stored state, in which an item stays deferred until it is locked.
    pub counts: Counts,
    /// Of the rows of a cluster's member. Replicas that have applied the same commits have the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

/// Changes nothing in `data`.
pub fn folder(data: &Path) -> Result<Result<Contents, Vec<Damage>>, OpenError> {
    let folder = Folder::lock_to_read(data)?;
    let mut inspection = files::inspect(&folder);
    let rows: Arc<dyn Disk> = Arc::new(inspection.read_all());
    inspection.require_access()?;
    if !inspection.damage.is_empty() {
        return Ok(Err(inspection.damage));
    }
    let digest = replica::standing(&*rows)?.map(|_| replica::digest(&*rows)).transpose()?;
    Ok(Ok(Contents { digest, ..structure(&rows)? }))
}

/// Every page folds, every summary equals a recount, and every item has its data.
pub fn structure(disk: &Arc<dyn Disk>) -> Result<Contents, Fault> {
    let (mut contents, last_queue) = (Contents::default(), catalog::last_queue(&**disk)?);
    for row in disk.rows(Table::Profile.range(&[])) {
        let (key, value) = row?;
        let (queue, profile) = (key::number(&key, 0)?, row::from_json::<Profile>(&value)?);
        let in_queue = |fault| Fault(format!("in the queue {:?}, {fault}", profile.name));
        require(queue <= last_queue, "its number is still to be given out")
            .and_then(|()| check_queue(disk, queue, &mut contents.counts))
            .map_err(in_queue)?;
        contents.queues += 1;
    }
    for table in [Table::Progress, Table::Changes] {
        for queue in numbers(&**disk, table, &[]) {
            let queue = queue?;
            let has = |table: Table| disk.get(&table.key(&[queue])).map(|row| row.is_some());
            let is_known = has(Table::Profile)? || has(Table::Purge)?;
            require(is_known, format_args!("queue {queue} has items but no settings"))?;
        }
    }
    Ok(contents)
}

fn check_queue(disk: &Arc<dyn Disk>, queue: u32, counts: &mut Counts) -> Result<(), Fault> {
    let Progress { last_id, last_parcel, .. } = progress(&**disk, queue)?;
    for row in disk.rows(Table::Sheet.range(&[queue])) {
        row::from_compact::<Sheet>(&row?.1)?;
    }
    for row in disk.rows(Table::Parcel.range(&[queue])) {
        let Parcel { number, .. } = row::from_compact(&row?.1)?;
        require(number <= last_parcel, format_args!("follow-up {number} is still to be made"))?;
    }
    for row in disk.rows(Table::Answer.range(&[queue])) {
        row::from_appended::<KeptAnswer>(&row?.1)?;
    }
    let (mut reader, mut summaries) = (Reader::new(disk.clone(), queue), 0);
    let mut batches = BatchCounts::new();
    for number in numbers(&**disk, Table::Changes, &[queue]) {
        let number = number?;
        let page = reader.page(number.into())?;
        for ((id, item), history) in ids_of(number.into()).zip(page.items()).zip(page.histories()?)
        {
            let Some(item) = item else { continue };
            require(id <= last_id, format_args!("the id {id} is still to be given out"))?;
            find_blobs(&mut reader, id, &history)?;
            counts[item.stored_state()] += 1;
        }
        count_batches(&page, &mut batches);
        let stored = disk.get(&Table::Summary.key(&[queue, number]))?;
        let stored = stored.map(|row| row::from_compact::<PageSummary>(&row)).transpose()?;
        let recount = page.is_finished().then(|| PageSummary::of(page.items()));
        require(stored == recount, format_args!("page {number} differs from its summary"))?;
        summaries += usize::from(stored.is_some());
    }
    for row in disk.rows(Table::Batch.range(&[queue])) {
        let (key, value) = row?;
        let (number, batch) = (key::number(&key, 1)?, row::from_compact::<Batch>(&value)?);
        let recount = batches.remove(&number).unwrap_or_default();
        require(batch.counts == recount, format_args!("batch {number} differs from its counts"))?;
    }
    let all = disk.keys(Table::Summary.range(&[queue])).count();
    require(summaries == all, "a summary has no page")
}

pub(crate) type BatchCounts = BTreeMap<u32, Counts>;

pub(crate) fn count_batches(page: &Page, batches: &mut BatchCounts) {
    for item in page.items().iter().flatten() {
        if let Some(batch) = item.batch {
            batches.entry(batch).or_default()[item.stored_state()] += 1;
        }
    }
}

pub(crate) fn progress(disk: &dyn Disk, queue: u32) -> Result<Progress, Fault> {
    let row = disk.get(&Table::Progress.key(&[queue]))?;
    row.map_or(Ok(Progress::default()), |row| row::from_compact(&row))
}

/// Finds all data, results and files that an item has had.
pub(crate) fn find_blobs(reader: &mut Reader, id: u64, history: &[Change]) -> Result<(), Fault> {
    history.iter().flat_map(Change::blobs).try_for_each(|blob| reader.with_data(id, blob, |_| ()))
}

/// The different numbers that follow `prefix` in the table's keys, in order.
pub(crate) fn numbers(
    disk: &dyn Disk,
    table: Table,
    prefix: &[u32],
) -> impl Iterator<Item = Result<u32, Fault>> {
    let mut next = Some(0_u32);
    std::iter::from_fn(move || {
        let start = table.key(&[prefix, &[next.take()?]].concat());
        let key = disk.keys(start..table.range(prefix).end).next()?;
        let number = key.and_then(|key| key::number(&key, prefix.len()));
        Some(number.inspect(|number| next = number.checked_add(1)))
    })
}

fn require(holds: bool, otherwise: impl std::fmt::Display) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Fault(otherwise.to_string())) }
}
