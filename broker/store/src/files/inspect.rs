//! What is checked before every start: that no commit is missing, and no file.
//!
//! It reads all of the journals, which are bounded, but only the ends of blob files and of large
//! tables.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::journal::{
    Commit, JournalReader, first_position, has_bytes_after, journal_numbers, journal_path,
};
use super::manifest::Manifest;
use super::{Damage, FileRows, ROWS_TREE, SETTINGS_TREE};
use crate::folder::{Folder, MARK, STORE, cannot_open};
use crate::key::Table;
use crate::mark::{Mark, Position};
use crate::{Disk, OpenError, Slice, row};

/// Between a commit's look at the next sequence number and its taking one, only flushes and
/// compactions take any.
const MOST_SEQUENCES_SKIPPED: u64 = 256;

pub(crate) struct Inspection {
    pub damage: Vec<Damage>,
    /// The commits that were made, and are in no file any more.
    pub lost_commits: Vec<RangeInclusive<u64>>,
    /// The highest id that is known to have been given out.
    pub highest_id: u64,
    store_folder: PathBuf,
    /// What all of the store's commits carry.
    store: Option<u64>,
    manifest: Manifest,
    /// The last commit in the tables.
    flushed: u64,
    /// Each with the end of its last whole commit.
    journals: Vec<(PathBuf, u64)>,
}

/// Goes on past damage, so that it finds all.
pub(crate) fn inspect(folder: &Folder) -> Inspection {
    let store_folder = folder.join(STORE);
    let mut found = Inspection {
        damage: Vec::new(),
        lost_commits: Vec::new(),
        highest_id: 0,
        store_folder: store_folder.clone(),
        store: None,
        manifest: Manifest::default(),
        flushed: 0,
        journals: Vec::new(),
    };
    found.note(folder.check_format());
    let mark = found.note(Mark::read(&folder.join(MARK)));
    let journals = found.note(journal_numbers(&store_folder)).unwrap_or_default();
    found.check_settings();
    found.check_tables();
    let first = |&number| Some(first_position(&journal_path(&store_folder, number))?.store);
    let marked = mark.map(|mark| mark.position.store);
    found.store = found.store.or_else(|| journals.iter().find_map(first)).or(marked);
    let own_mark = mark.filter(|_| marked == found.store);
    if own_mark.is_none() {
        // If it could not be read, that has been noted and stands.
        found.note::<()>(Err(Damage::new(&folder.join(MARK), "belongs to another store")));
    }
    let mark = own_mark.unwrap_or_default();
    found.highest_id = found.highest_id.max(mark.position.highest_id);
    found.check_journals(&journals, mark);
    found
}

impl Inspection {
    fn note<T>(&mut self, outcome: Result<T, Damage>) -> Option<T> {
        let is_known = |damage: &Damage| self.damage.iter().any(|known| known.file == damage.file);
        match outcome {
            Err(damage) if !is_known(&damage) => self.damage.push(damage),
            other => return other.ok(),
        }
        None
    }

    /// If these are damaged, fjall can take all rows for orphans.
    fn check_settings(&mut self) {
        let version = self.store_folder.join("version");
        self.note(match std::fs::read(&version) {
            Ok(content) if content == b"FJL\x03" => Ok(()),
            Ok(_) => Err(Damage::new(&version, "names no known version")),
            Err(error) => Err(Damage::unreadable(&version, &error)),
        });
        let settings = self.note(Manifest::read(&self.store_folder.join(SETTINGS_TREE)));
        settings.iter().flat_map(Manifest::files).for_each(|file| _ = self.note(file.check_all()));
    }

    fn check_tables(&mut self) {
        let tree = self.store_folder.join(ROWS_TREE);
        let manifest = self.note(Manifest::read(&tree)).unwrap_or_else(|| Manifest::guess(&tree));
        manifest.blobs.iter().for_each(|file| _ = self.note(file.check_end()));
        let mut tables = FileRows::new(&tree);
        manifest.tables.iter().for_each(|file| _ = self.note(tables.add_table(file)));
        manifest.check_links().into_iter().for_each(|damage| _ = self.note::<()>(Err(damage)));
        let last = tables.get(&Table::Commit.key(&[]));
        match last.and_then(|row| row.map(|row| row::from_compact::<Position>(&row)).transpose()) {
            Ok(last) => {
                self.store = last.map(|last| last.store);
                let last = last.unwrap_or_default();
                (self.flushed, self.highest_id) =
                    (last.number, self.highest_id.max(last.highest_id));
            }
            Err(_) => manifest.tables.iter().for_each(|file| _ = self.note(file.check_all())),
        }
        self.manifest = manifest;
    }

    fn check_journals(&mut self, numbers: &[u64], mark: Mark) {
        // With a table lost, the commits before the first journal are not known to be lost too.
        let mut are_tables_known = self.damage.is_empty();
        let mut last_commit = self.flushed;
        let mut previous: Option<(PathBuf, u64)> = None;
        let mut reader = JournalReader::new(self.store);
        for &number in numbers {
            let (path, mut end) = (journal_path(&self.store_folder, number), 0);
            let read = reader.read(&path, |commit| {
                let Position { number: commit_number, sequence, highest_id, .. } = commit.position;
                if commit.bytes.start != end {
                    self.note::<()>(Err(broken_at(&path, end)));
                }
                if commit_number > last_commit + 1 {
                    if end == 0 && commit.bytes.start == 0 {
                        if are_tables_known {
                            self.note::<()>(Err(self.blame_journal_before(number)));
                        }
                    } else {
                        self.note::<()>(Err(broken_at(&path, end)));
                    }
                    self.lost_commits.push(last_commit + 1..=commit_number - 1);
                }
                let outrun = previous.take().filter(|(_, earlier)| *earlier >= sequence);
                let wrong = outrun.map(|(file, _)| file);
                for file in wrong.iter().chain(checked_sequence(&commit).is_none().then_some(&path))
                {
                    self.note::<()>(Err(Damage::new(file, "has a changed sequence number")));
                }
                previous = checked_sequence(&commit).map(|sequence| (path.clone(), sequence));
                (last_commit, end) = (last_commit.max(commit_number), commit.bytes.end);
                (self.highest_id, are_tables_known) = (self.highest_id.max(highest_id), true);
            });
            self.note(read);
            self.journals.push((path, end));
        }
        let is_short = last_commit < mark.position.number;
        if is_short {
            self.lost_commits.push(last_commit + 1..=mark.position.number);
        }
        if numbers.last().is_none_or(|&newest| newest < mark.journal) {
            self.note::<()>(Err(Damage::missing(&journal_path(&self.store_folder, mark.journal))));
        } else if is_short || (1..mark.position.number).contains(&reader.last_commit) {
            // Even if the tables have them: journals go whole and oldest first, never by their end.
            self.blame_end(numbers, mark);
        }
        self.check_earlier_ends();
    }

    /// Only the last journal that was committed to can end in an unfinished commit.
    fn check_earlier_ends(&mut self) {
        let last_used = self.journals.iter().rposition(|(_, end)| *end > 0).unwrap_or(0);
        for index in 0..last_used {
            let (path, end) = self.journals[index].clone();
            if self.note(has_bytes_after(&path, end)) == Some(true) {
                self.note::<()>(Err(broken_at(&path, end)));
            }
        }
    }

    /// Commits are missing before the first in journal `number`.
    fn blame_journal_before(&self, number: u64) -> Damage {
        let before = journal_path(&self.store_folder, number.saturating_sub(1));
        match self.journals.last() {
            Some((path, end)) if *path == before => broken_at(path, *end),
            _ if number == 0 => broken_at(&before, 0),
            _ => Damage::missing(&before),
        }
    }

    /// The last commits are missing. They were in the marked journal, or in one next to it.
    fn blame_end(&mut self, numbers: &[u64], mark: Mark) {
        let newest = self.journals.last().cloned();
        let Some(((path, end), &number)) = newest.zip(numbers.last()) else { return };
        let mut damage = broken_at(&path, end);
        let other = if end == 0 && number > 0 { number - 1 } else { number + 1 };
        damage.problem += &format!(
            ", before commit {} that was acknowledged (or {other}.jnl is missing or cut)",
            mark.position.number
        );
        self.note::<()>(Err(damage));
    }

    /// A file that this user may not read is no reason to restore or salvage.
    pub fn require_access(&self) -> Result<(), OpenError> {
        let denied = self.damage.iter().find(|damage| damage.is_denied);
        denied.map_or(Ok(()), |damage| Err(damage.clone().into()))
    }

    /// Refuses damage, and trims the torn end of a commit that was never acknowledged.
    pub fn prepare_to_open(self) -> Result<(), OpenError> {
        self.require_access()?;
        if let Some(damage) = self.damage.into_iter().next() {
            return Err(damage.into());
        }
        for (path, end) in self.journals {
            let file = File::options().read(true).write(true).open(&path);
            let mut file = file.map_err(|error| cannot_open(&path, error))?;
            file.seek(SeekFrom::Start(end))?;
            // A new journal is filled with zeros.
            let mut next = [0];
            if file.read(&mut next)? > 0 {
                if next != [0] {
                    tracing::warn!(
                        "trimming an unfinished commit at the end of {}",
                        path.display()
                    );
                }
                file.set_len(end)?;
                file.sync_all()?;
            }
        }
        // It holds nothing, but fjall does not open without it.
        File::options().append(true).create(true).open(self.store_folder.join("lock"))?;
        Ok(())
    }

    /// Reads every table and blob file in full as well. Gives the rows as fjall would recover them,
    /// or as many of them as damage leaves.
    pub fn read_all(&mut self) -> FileRows {
        let manifest = std::mem::take(&mut self.manifest);
        let failures: Vec<_> = manifest.files().filter_map(|file| file.check_all().err()).collect();
        // A journal may still have what a damaged file has lost.
        let flushed = if failures.is_empty() { self.flushed } else { 0 };
        failures.into_iter().for_each(|damage| _ = self.note::<()>(Err(damage)));
        let mut rows = FileRows::new(&self.store_folder.join(ROWS_TREE));
        manifest.tables.iter().for_each(|file| _ = self.note(rows.add_table(file)));
        let mut reader = JournalReader::new(self.store);
        for (path, _) in self.journals.clone() {
            let read = reader.read(&path, |commit| {
                let sequence = checked_sequence(&commit).unwrap_or(commit.position.sequence);
                for (key, value) in commit.rows().filter(|_| commit.position.number > flushed) {
                    rows.add_row(key.into(), sequence, value.map(Slice::from));
                }
            });
            self.note(read);
        }
        rows
    }
}

fn checked_sequence(commit: &Commit) -> Option<u64> {
    let skipped = commit.sequence.checked_sub(commit.position.sequence)?;
    (skipped < MOST_SEQUENCES_SKIPPED).then_some(commit.sequence)
}

fn broken_at(journal: &Path, byte: u64) -> Damage {
    Damage::new(journal, format_args!("is cut or changed in the commit at byte {byte}"))
}
