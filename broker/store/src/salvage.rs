//! Copying what damage has left into a new data folder, and making it fit together again.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use botq_engine::{Batch, Change, Fault, Item, Profile, ids_of};
use botq_protocol::{Settings, Time};
use serde::Serialize;

use crate::copy::{Filler, replace_store};
use crate::disk::everything;
use crate::folder::{Folder, STORE};
use crate::key::{self, Table};
use crate::log::Log;
use crate::verify::{BatchCounts, Contents, count_batches, find_blobs, numbers, progress};
use crate::{Damage, Disk, OpenError, Page, Reader, Write, catalog, files, row};

/// After damage, ids go on this far above the highest known: the record of the very last ones can be
/// lost with them. It is a whole number of pages.
const ID_LEAP: u64 = 1_000_000_000;
/// Likewise for the numbers of queues, batches and imports.
const NUMBER_LEAP: u32 = 1_000_000;

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub damage: Vec<Damage>,
    /// Commits that were made and are gone, or whose rows may be partly gone.
    pub lost_commits: u64,
    /// Rows, and blocks of rows, that could not be read.
    pub unreadable: u64,
    /// A queue whose rows were all in what is lost leaves no trace, and so is not in `losses`.
    pub queues_may_be_missing: bool,
    /// The queues in which something is known to be lost.
    pub losses: Vec<Loss>,
    /// Where the ids of new items start in the saved queues, if they leap.
    pub next_id: Option<u64>,
    pub saved: Contents,
}

#[derive(Debug, Default, Serialize)]
pub struct Loss {
    pub queue: String,
    /// Its name and settings are lost, so it has new ones and is paused.
    pub renamed: bool,
    /// The first and last of each run of ids that has no item any more, deleted ones included.
    pub missing_ids: Vec<(u64, u64)>,
    /// Likewise for items whose page has lost changes, so that they may be in an earlier state.
    pub doubtful_ids: Vec<(u64, u64)>,
    /// If commits are lost, so are any items that they added after this one.
    pub last_known_id: u64,
}

/// Changes nothing in `data`. `new_data` must be empty or not exist.
pub fn salvage(data: &Path, new_data: &Path) -> Result<Report, OpenError> {
    let old = Folder::lock_to_read(data)?;
    let new = Folder::lock_empty(new_data)?;
    let mut found = files::inspect(&old);
    let rows = found.read_all();
    found.require_access()?;
    let store_folder = old.join(STORE);
    let queues_may_be_missing =
        found.damage.iter().any(|damage| Path::new(&damage.file).starts_with(&store_folder));
    let lost_commits = found.lost_commits.iter().map(|run| run.end() - run.start() + 1).sum();
    let mut report =
        Report { damage: found.damage, lost_commits, queues_may_be_missing, ..Report::default() };
    report.saved = replace_store(&new, |filler| {
        for row in rows.rows(everything()) {
            match row {
                Ok((key, value)) => filler.write(Write::put(key, value))?,
                Err(_) => report.unreadable += 1,
            }
        }
        filler.write(crate::replica::leave())?;
        filler.commit()?;
        Ok(Repair { disk: filler.store.disk(), filler }.all(&mut report, found.highest_id)?)
    })?;
    Ok(report)
}

/// Works on the copy, where all that is left can be read.
struct Repair<'a, 'store> {
    disk: Arc<dyn Disk>,
    filler: &'a mut Filler<'store>,
}

impl Repair<'_, '_> {
    fn all(&mut self, report: &mut Report, mut highest_id: u64) -> Result<(), Fault> {
        let queues = Table::OF_QUEUE.iter().flat_map(|&table| numbers(&*self.disk, table, &[]));
        let queues = queues.collect::<Result<BTreeSet<u32>, _>>()?;
        let (is_damaged, mut kept) = (!report.damage.is_empty(), Vec::new());
        for &queue in &queues {
            if self.disk.get(&Table::Purge.key(&[queue]))?.is_some() {
                continue;
            }
            let loss = self.queue(queue)?;
            highest_id = highest_id.max(loss.last_known_id);
            kept.push((queue, loss.last_known_id));
            let is_hit =
                loss.renamed || !loss.missing_ids.is_empty() || !loss.doubtful_ids.is_empty();
            if is_hit && is_damaged || report.lost_commits > 0 {
                report.losses.push(loss);
            }
        }
        let leap = if is_damaged { NUMBER_LEAP } else { 0 };
        let leapt = is_damaged.then(|| highest_id.next_multiple_of(ID_LEAP) + ID_LEAP);
        report.next_id = leapt.map(|last_id| last_id + 1);
        for (queue, last_known_id) in kept {
            let mut progress = progress(&*self.disk, queue)?;
            progress.last_id = leapt.unwrap_or(last_known_id);
            // A target would take the number of a lost follow-up for one that it has had.
            progress.last_parcel = progress.last_parcel.saturating_add(leapt.unwrap_or(0));
            progress.last_batch = progress.last_batch.saturating_add(leap);
            progress.last_import = progress.last_import.saturating_add(leap);
            self.filler
                .write(Write::put(Table::Progress.key(&[queue]), row::compact(&progress)))?;
        }
        let last_queue = catalog::last_queue(&*self.disk)?.max(queues.last().copied().unwrap_or(0));
        self.filler.write(catalog::put_last_queue(last_queue.saturating_add(leap)))
    }

    fn queue(&mut self, queue: u32) -> Result<Loss, Fault> {
        let (disk, mut loss) = (self.disk.clone(), Loss::default());
        let profile_key = Table::Profile.key(&[queue]);
        match disk.get(&profile_key)? {
            Some(profile) => loss.queue = row::from_json::<Profile>(&profile)?.name,
            None => {
                (loss.queue, loss.renamed) = (format!("salvaged-{queue}"), true);
                let name = loss.queue.clone();
                let profile =
                    Profile::new(name, Settings::default(), "salvage".into(), Time::now());
                let profile = Profile { paused: true, ..profile };
                self.filler.write(Write::put(profile_key, row::json(&profile)))?;
            }
        }
        let tables = [Table::Summary, Table::Changes, Table::Pack];
        let prefix = [queue];
        let pages = tables.into_iter().flat_map(|table| numbers(&*disk, table, &prefix));
        let (mut last_saved, mut last_id) = (0, progress(&*disk, queue)?.last_id);
        let mut batches = BatchCounts::new();
        for number in pages.collect::<Result<BTreeSet<u32>, _>>()? {
            let (page, is_doubtful) = self.page(queue, number, &mut last_id)?;
            count_batches(&page, &mut batches);
            for (id, _) in
                ids_of(number.into()).zip(page.items()).filter(|(_, item)| item.is_some())
            {
                add_run(&mut loss.missing_ids, last_saved + 1, id - 1);
                last_saved = id;
                if is_doubtful {
                    add_run(&mut loss.doubtful_ids, id, id);
                }
            }
        }
        for row in disk.rows(Table::Batch.range(&prefix)) {
            let (key, value) = row?;
            let counts = batches.remove(&key::number(&key, 1)?).unwrap_or_default();
            let batch = Batch { counts, ..row::from_compact(&value)? };
            self.filler.write(Write::put(key, row::compact(&batch)))?;
        }
        loss.last_known_id = last_id;
        add_run(&mut loss.missing_ids, last_saved + 1, last_id);
        Ok(loss)
    }

    /// Writes the page afresh, with the changes that still fit and the items that still have their
    /// data. True with it if changes are known to be lost. Raises `last_id` to any id that it meets.
    fn page(&mut self, queue: u32, number: u32, last_id: &mut u64) -> Result<(Page, bool), Fault> {
        let (mut log, mut is_doubtful) = (Log::default(), false);
        for (expected, row) in (0..).zip(self.disk.rows(Table::Changes.range(&[queue, number]))) {
            let (key, value) = row?;
            is_doubtful |= key::number(&key, 2)? != expected;
            log.push_row(&value)?;
            self.filler.write(Write::delete(key))?;
        }
        let mut page = Page::empty(queue, number.into());
        let first_id = ids_of(number.into()).start;
        for entry in log.entries() {
            let entry = entry?;
            let change = entry.change()?;
            for slot in entry.slots {
                *last_id = (*last_id).max(first_id + slot as u64);
                let mut item = page.items().get(slot).cloned().flatten();
                if Item::fold(&mut item, change.clone()).is_some() {
                    page.record(slot, change.clone())?;
                } else {
                    is_doubtful = true;
                }
            }
        }
        let (mut reader, mut packs) = (Reader::new(self.disk.clone(), queue), BTreeSet::new());
        for (slot, history) in page.histories()?.iter().enumerate() {
            if find_blobs(&mut reader, first_id + slot as u64, history).is_err() {
                page.record(slot, Change::Deleted)?;
                continue;
            }
            let blobs = history.iter().flat_map(Change::blobs);
            packs.extend(blobs.map(|blob| key::pack(queue, number.into(), blob)));
        }
        // No erasure would ever find the data of an item that is gone.
        for key in self.disk.keys(Table::Pack.range(&[queue, number])) {
            let key = key?;
            if !packs.contains(&key) {
                self.filler.write(Write::delete(key))?;
            }
        }
        let summary_key = Table::Summary.key(&[queue, number]);
        is_doubtful |= self.disk.get(&summary_key)?.is_some() && !page.is_finished();
        let mut writes = vec![Write::delete(summary_key)];
        page.seal(&mut writes)?;
        writes.into_iter().try_for_each(|write| self.filler.write(write))?;
        Ok((page, is_doubtful))
    }
}

fn add_run(runs: &mut Vec<(u64, u64)>, first: u64, last: u64) {
    match runs.last_mut() {
        _ if first > last => {}
        Some((_, end)) if *end + 1 == first => *end = last,
        _ => runs.push((first, last)),
    }
}
