//! One commit: a synced fjall batch, and then the mark.

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use botq_engine::Fault;
use fjall::PersistMode;

use crate::chronicle::number_appended;
use crate::committer::Medium;
use crate::disk::Fjall;
use crate::key::Table;
use crate::mark::Mark;
use crate::runway::Runway;
use crate::space::Gauge;
use crate::{Disk, Space, Write, files, row, sync_folder};

/// Between looks at the free space and the journals. A timer alone could miss a small disk filling.
const BYTES_PER_LOOK: usize = 1024 * 1024;
/// Larger commits gain less from a [`Runway`] than it costs to write.
const SMALL_COMMIT_BYTES: usize = 128 * 1024;

pub(crate) type Listener = OnceLock<Box<dyn Fn() + Send + Sync>>;

pub(crate) struct Writer {
    pub database: fjall::Database,
    pub latest: Fjall,
    pub store_folder: PathBuf,
    pub gauge: Arc<Gauge>,
    pub mark: Mark,
    pub mark_file: File,
    pub runway: Runway,
    pub bytes_since_look: usize,
    pub commits_since_look: usize,
    pub on_event: Arc<Listener>,
}

impl Writer {
    pub fn look_around(&mut self) {
        (self.bytes_since_look, self.commits_since_look) = (0, 0);
        self.gauge.set_stored(self.latest.keyspace.disk_space());
        self.gauge.measure();
        if let Ok(&[.., newest]) = files::journal_numbers(&self.store_folder).as_deref() {
            self.runway.note_newest(newest);
            if newest != self.mark.journal && self.sync_journal(newest).is_ok() {
                self.mark.journal = newest;
            }
        }
    }

    /// fjall may be in the midst of making it, and the mark must name none that a power loss undoes.
    fn sync_journal(&self, number: u64) -> std::io::Result<()> {
        let journal = files::journal_path(&self.store_folder, number);
        File::options().write(true).open(journal)?.sync_all()?;
        sync_folder(&self.store_folder)
    }
}

impl Medium for Writer {
    fn commits(&self) -> u64 {
        self.mark.position.number
    }

    fn write_synced(&mut self, writes: &mut Vec<Write>) -> Result<(), Fault> {
        let has_events = number_appended(writes, &self.latest)?;
        let position = &mut self.mark.position;
        for write in writes.iter() {
            self.bytes_since_look += write.size();
            if let ([table, ..], Some(value)) = (&*write.key, &write.value)
                && *table == Table::Progress as u8
            {
                // It is the first field, and the others are not worth decoding.
                let last_id = row::from_compact::<u64>(value)?;
                position.highest_id = position.highest_id.max(last_id);
            }
        }
        position.number += 1;
        self.commits_since_look += 1;
        position.sequence = self.database.seqno();
        writes.push(Write::put(Table::Commit.key(&[]), row::compact(position)));
        // All of a batch has one sequence number, so only a key's last write may go in.
        writes.reverse();
        writes.sort_by(|one, other| one.key.cmp(&other.key));
        writes.dedup_by(|one, other| one.key == other.key);

        self.runway.note_commit(writes.len(), writes.iter().map(Write::size).sum());
        let mut batch = self.database.batch().durability(Some(PersistMode::SyncData));
        let mut has_deleted = false;
        for Write { key, value } in writes.drain(..) {
            has_deleted |= value.is_none();
            match value {
                Some(value) => batch.insert(&self.latest.keyspace, key, value),
                None => batch.remove(&self.latest.keyspace, key),
            }
        }
        batch.commit().map_err(|error| self.latest.blame.fault(error))?;
        if has_deleted {
            self.gauge.note_deletion();
        }
        if has_events && let Some(listener) = self.on_event.get() {
            listener();
        }
        Ok(())
    }

    fn write_mark(&mut self) -> Result<(), Fault> {
        if self.bytes_since_look >= BYTES_PER_LOOK {
            let are_small = self.bytes_since_look <= self.commits_since_look * SMALL_COMMIT_BYTES;
            self.look_around();
            let Space { free, reserve } = self.gauge.read();
            if are_small && free > reserve {
                // A journal adds its own bytes to each row. Without a runway, commits are only slower.
                _ = self.runway.extend(&self.store_folder, BYTES_PER_LOOK as u64 * 3 / 2);
            }
        }
        self.mark
            .write(&self.mark_file)
            .map_err(|why| Fault(format!("cannot write the mark: {why}")))
    }

    fn sync_mark(&mut self) -> std::io::Result<()> {
        self.look_around();
        self.mark.write(&self.mark_file)?;
        self.mark_file.sync_all()
    }

    fn snapshot(&self) -> Arc<dyn Disk> {
        Arc::new(Fjall { snapshot: Some(self.database.snapshot()), ..self.latest.clone() })
    }
}
