//! The files of the logs: appending, rotation and retention.
//!
//! The store says how long each file is. Rows are synced to the file first, and its new length is
//! then committed with the cursor of their source. What a crash leaves beyond that length is cut
//! off, and written again.

use std::sync::Arc;

use anyhow::Result;
use botq_engine::Fault;
use botq_protocol::admin::{LogFile, LogKind};
use botq_protocol::{Refusal, Time};
use botq_store::{Store, Write};
use serde::{Deserialize, Serialize};

use super::folder::Folder;
use super::{LogOptions, rows};
use crate::Options;
use crate::bucket::unique_stamp;
use crate::service::shelf::Shelf;

/// Records of files that are on another node of a cluster, or were removed by hand, for each log.
const ABSENT_KEPT: usize = 1000;

#[derive(Clone, Serialize, Deserialize)]
struct Record {
    /// Orders the files, whatever the clock does.
    number: u64,
    file: LogFile,
}

pub struct Files {
    records: Shelf<Record>,
    pub(in crate::service) folder: Folder,
    pub options: LogOptions,
    are_shipped: bool,
}

impl Files {
    pub fn open(store: &Store, options: &Options) -> Result<Self, Fault> {
        Ok(Self {
            records: Shelf::open("log file", store)?,
            folder: Folder::new(&options.data),
            options: options.logs,
            are_shipped: options.shipping.as_ref().is_some_and(|shipping| shipping.logs),
        })
    }

    /// Oldest first.
    fn records(&self) -> Vec<Arc<Record>> {
        let mut records = self.records.all();
        records.sort_by_key(|record| record.number);
        records
    }

    /// Those that are here and whole, oldest first.
    pub async fn list(&self) -> Vec<LogFile> {
        let records = self.records();
        // A folder that cannot be read fails the writing too, which tells of it.
        let lengths = self.folder.lengths().await.unwrap_or_default();
        let is_whole = |file: &&LogFile| lengths.get(&file.name) >= Some(&file.bytes);
        let files = records.iter().map(|record| &record.file);
        files.filter(|file| file.bytes > 0).filter(is_whole).cloned().collect()
    }

    pub(super) async fn repair(&self) -> Result<()> {
        let lengths = self.folder.lengths().await?;
        for record in self.records() {
            let LogFile { name, bytes, .. } = &record.file;
            if lengths.get(name) > Some(bytes) {
                self.folder.write(name, *bytes, Vec::new()).await?;
            }
        }
        Ok(())
    }

    /// The rows count only together with `writes`.
    pub(super) async fn append(&self, rows: rows::Rows, writes: Vec<Write>) -> Result<()> {
        let rows::Rows { log, count, mut text } = rows;
        let name = self.file_for(log, text.len() as u64).await?;
        let mut turn = self.records.turn().await;
        let mut record = Record::clone(&*self.records.require(&name)?);
        let file = &mut record.file;
        let kept = file.bytes;
        if kept == 0 {
            text.splice(..0, rows::header(log));
        }
        (file.bytes, file.rows) = (kept + text.len() as u64, file.rows + count);
        file.written = Time::now();
        self.folder.write(&name, kept, text).await?;
        turn.put(&name, record);
        turn.writes.extend(writes);
        turn.commit().await?;
        let files = self.records.all().into_iter().filter(|record| record.file.log == log);
        if files.map(|record| record.file.bytes).sum::<u64>() > self.options.keep_size.as_u64() {
            self.sweep().await?;
        }
        Ok(())
    }

    /// The log's newest file if it can take `more` bytes, or else a new one.
    async fn file_for(&self, log: LogKind, more: u64) -> Result<String> {
        let (records, now) = (self.records(), Time::now());
        let period = |time: Time| time.0.div_euclid(self.options.rotate_every.0 as i64);
        if let Some(file) = records.iter().map(|record| &record.file).rfind(|file| file.log == log)
            && file.bytes > 0
            && file.bytes + more <= self.options.file_size.as_u64()
            && period(file.started) == period(now)
            && self.folder.length(&file.name).await >= Some(file.bytes)
        {
            return Ok(file.name.clone());
        }
        let name = format!("{log}-{}.csv", unique_stamp(now));
        let number = records.last().map_or(1, |last| last.number + 1);
        let (started, written) = (now, now);
        let file = LogFile {
            name: name.clone(),
            log,
            started,
            written,
            rows: 0,
            bytes: 0,
            shipped_bytes: 0,
        };
        // It is on record before it has rows, so that a repair knows of it.
        self.folder.create(&name).await?;
        let mut turn = self.records.turn().await;
        turn.put(&name, Record { number, file });
        turn.commit().await?;
        Ok(name)
    }

    /// Deletes the files that are empty, too old, or beyond the size of their log.
    pub(super) async fn sweep(&self) -> Result<()> {
        let (lengths, now) = (self.folder.lengths().await?, Time::now());
        let (records, mut gone) = (self.records(), Vec::new());
        for &log in LogKind::ALL {
            let (mut bytes, mut absent) = (0, 0);
            for file in records.iter().rev().map(|it| &it.file).filter(|file| file.log == log) {
                if !lengths.contains_key(&file.name) {
                    absent += 1;
                    gone.extend((absent > ABSENT_KEPT).then_some(&file.name));
                    continue;
                }
                let is_beyond = bytes > 0 && bytes + file.bytes > self.options.keep_size.as_u64();
                let is_waiting = self.are_shipped && file.shipped_bytes < file.bytes;
                let is_old = now.since(file.written) > self.options.keep;
                bytes += file.bytes;
                if is_beyond && is_waiting {
                    tracing::warn!("{} goes unshipped: its log has reached keep_size", file.name);
                }
                if is_beyond || is_old && !is_waiting || file.bytes == 0 {
                    self.folder.delete(&file.name).await?;
                    gone.push(&file.name);
                }
            }
        }
        if !gone.is_empty() {
            let mut turn = self.records.turn().await;
            gone.into_iter().for_each(|name| turn.delete(name));
            turn.commit().await?;
        }
        Ok(())
    }

    /// Notes that S3 has `file` as it was listed.
    pub async fn note_shipped(&self, file: &LogFile) -> Result<(), Refusal> {
        let mut turn = self.records.turn().await;
        let Some(record) = self.records.get(&file.name) else { return Ok(()) };
        let mut record = Record::clone(&record);
        record.file.shipped_bytes = file.bytes;
        turn.put(&file.name, record);
        turn.commit().await
    }
}
