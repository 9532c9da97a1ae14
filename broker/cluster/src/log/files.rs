//! Changing the log's folder. Each step leaves it fit to be read after a crash.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::Path;

use botq_store::{OpenError, make_private, sync_folder};
use serde::Serialize;

use super::contents::{Contents, MARK, Place, STATE, State};
use super::record;
use crate::types::{Entry, LogId, Vote, size_of_entry};

pub struct Files {
    pub contents: Contents,
    /// The segment that takes the next entry.
    tail: Option<Tail>,
    mark: File,
    synced: u64,
    segment_bytes: u64,
}

struct Tail {
    segment: u64,
    file: File,
    bytes: u64,
}

impl Files {
    /// The folder is there whole or not at all.
    pub fn create(folder: &Path) -> io::Result<()> {
        let draft = folder.with_extension("partial");
        make_private(&draft)?;
        let state = State { id: rand::random(), seed: rand::random(), vote: None, purged: None };
        replace(&draft, STATE, &state)?;
        replace(&draft, MARK, &0_u64.to_le_bytes())?;
        fs::rename(draft, folder)?;
        sync_folder(&folder.join(".."))
    }

    pub fn open(contents: Contents, whole: u64, segment_bytes: u64) -> Result<Self, OpenError> {
        // Even with nothing to cut: what a killed process left may not have been synced.
        if let Some(&last) = contents.segments.last() {
            cut(&contents.path(last), whole)?;
        }
        sync_folder(&contents.folder)?;
        let mark = File::options().write(true).open(contents.folder.join(MARK))?;
        let mut files = Self { contents, tail: None, mark, synced: 0, segment_bytes };
        files.write_mark(files.contents.end())?;
        Ok(files)
    }

    /// The entry is not on disk before [`sync`](Self::sync).
    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        let index = entry.log_id.index;
        if self.tail.as_ref().is_some_and(|tail| tail.bytes >= self.segment_bytes) {
            self.sync()?;
            self.tail = None;
        }
        let tail = match &mut self.tail {
            Some(tail) => tail,
            none => {
                let file = File::create(self.contents.path(index))?;
                sync_folder(&self.contents.folder)?;
                self.contents.segments.insert(index);
                none.insert(Tail { segment: index, file, bytes: 0 })
            }
        };
        let mut record = Vec::with_capacity(size_of_entry(entry));
        record::write(&(self.synced, entry), self.contents.state.seed, &mut record);
        tail.file.write_all(&record)?;
        let place = Place { segment: tail.segment, offset: tail.bytes, bytes: record.len() as u64 };
        tail.bytes += place.bytes;
        self.contents.places.insert(index, place);
        Ok(())
    }

    pub fn sync(&mut self) -> io::Result<()> {
        self.tail.iter().try_for_each(|tail| tail.file.sync_data())?;
        self.write_mark(self.contents.end())
    }

    fn write_mark(&mut self, end: u64) -> io::Result<()> {
        let mut record = Vec::new();
        record::write(&end.to_le_bytes(), 0, &mut record);
        self.synced = end;
        self.mark.rewind()?;
        self.mark.write_all(&record)
    }

    pub fn save_vote(&mut self, vote: Vote) -> io::Result<()> {
        self.contents.state.vote = Some(vote);
        replace(&self.contents.folder, STATE, &self.contents.state)
    }

    /// Removes the entries from `index` on, the last first.
    pub fn truncate(&mut self, index: u64) -> io::Result<()> {
        let removed = self.contents.places.split_off(&index);
        let Some(first) = removed.values().next() else { return Ok(()) };
        self.tail = None;
        self.write_mark(self.contents.end())?;
        self.mark.sync_data()?;
        for segment in self.contents.segments.split_off(&(first.segment + 1)).into_iter().rev() {
            fs::remove_file(self.contents.path(segment))?;
            sync_folder(&self.contents.folder)?;
        }
        cut(&self.contents.path(first.segment), first.offset)
    }

    /// Removes the entries up to `last`, and each segment that has no others.
    pub fn purge(&mut self, last: LogId) -> io::Result<()> {
        let contents = &mut self.contents;
        contents.state.purged = Some(last);
        replace(&contents.folder, STATE, &contents.state)?;
        contents.places = contents.places.split_off(&(last.index + 1));
        // So that a quiet cluster's purged entries go too, with a later purge.
        self.tail.take_if(|tail| tail.segment <= last.index);
        let needed = contents.places.values().next().map_or(u64::MAX, |place| place.segment);
        let kept = contents.segments.split_off(&needed);
        let purged = std::mem::replace(&mut contents.segments, kept);
        purged.into_iter().try_for_each(|segment| fs::remove_file(contents.path(segment)))
    }
}

fn cut(segment: &Path, bytes: u64) -> io::Result<()> {
    let file = File::options().write(true).open(segment)?;
    file.set_len(bytes)?;
    file.sync_all()
}

fn replace(folder: &Path, name: &str, value: &impl Serialize) -> io::Result<()> {
    let (mut record, draft) = (Vec::new(), folder.join(name).with_extension("partial"));
    record::write(value, 0, &mut record);
    let mut file = File::create(&draft)?;
    file.write_all(&record)?;
    file.sync_all()?;
    fs::rename(draft, folder.join(name))?;
    sync_folder(folder)
}
