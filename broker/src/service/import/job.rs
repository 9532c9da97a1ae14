//! Checks and loads one file, on a thread of its own. The queue's actor gets one block of rows at
//! a time, between the calls of bots, while the next is being read.

use std::io::BufRead;
use std::sync::Arc;

use botq_engine::{Candidate, Error, Fate, Findings, Import, Now};
use botq_protocol::admin::ImportState;
use botq_protocol::{Refusal, Unique, limits};
use botq_store::StoredQueue;
use botq_store::batches::StoredFile;
use botq_tables::{Reader, Row, unreadable};
use tokio::runtime::Handle;
use xxhash_rust::xxh3::Xxh3;

use super::repeats::Repeats;
use super::{fewer_rows, read_rows, read_verdicts};
use crate::actors::{Awaited, QueueHandle, stopping};
use crate::service::Service;

const BLOCK_ROWS: usize = 2048;
const BLOCK_BYTES: usize = 1024 * 1024;
/// Roughly, for an item's key and first change.
const BYTES_BESIDE_DATA: u64 = 64;

pub struct Job {
    pub service: Arc<Service>,
    pub queue: QueueHandle,
    pub number: u32,
}

fn wait<T>(answer: Awaited<T>) -> Result<T, Refusal> {
    Handle::current().block_on(answer)
}

impl Job {
    /// Does whatever the import's record says is left to do.
    pub fn run(self) -> Result<(), Refusal> {
        loop {
            let found = self.ask(|queue, number, _| Ok(queue.import(number).ok().cloned()))?;
            let Some(import) = wait(found)? else { return Ok(()) };
            let file = self.service.file(&self.queue, &import);
            match import.info.state {
                ImportState::Checking => {
                    let findings = self.check(&import, &file).and_then(|(findings, bytes)| {
                        // Nothing stops a load, so the room for its items must be there now.
                        let room = if import.info.dry_run { 0 } else { bytes };
                        self.service.check_disk_for(room).map(|()| findings)
                    });
                    let end = move |queue: &mut StoredQueue, number, now| {
                        // It may have been discarded meanwhile, which the next round finds.
                        Ok(queue.end_check(number, findings, now).ok())
                    };
                    wait(self.ask(end)?)?;
                }
                ImportState::Loading => self.load(&import, &file)?,
                _ => return Ok(()),
            }
        }
    }

    /// Once the broker is stopping nothing is asked, so that a stop is never taken for a verdict.
    fn ask<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut StoredQueue, u32, Now) -> Result<T, Error> + Send + 'static,
    ) -> Result<Awaited<T>, Refusal> {
        if self.service.stop.is_cancelled() {
            return Err(stopping());
        }
        let number = self.number;
        Ok(self.queue.ask(move |actor, now| command(&mut actor.queue, number, now)))
    }

    /// And about the bytes that the items will take.
    fn check(&self, import: &Import, file: &StoredFile) -> Result<(Findings, u64), Refusal> {
        let digest = digest(import, file.clone())?;
        let begin = || {
            wait(self.ask(move |queue, number, now| {
                queue.begin_check(number, digest, now)?;
                Ok(queue.profile().settings.unique)
            })?)
        };
        let mut repeats = match begin()? {
            Unique::Never => Repeats::Allowed,
            _ => Repeats::Gathering(Vec::new()),
        };
        let findings = self.check_rows(import, read_rows(file, import)?, &mut repeats)?;
        let Some(mut repeats) = repeats.again() else { return Ok(findings) };
        begin()?;
        self.check_rows(import, read_rows(file, import)?, &mut repeats)
    }

    fn check_rows(
        &self,
        import: &Import,
        mut reader: Reader,
        repeats: &mut Repeats,
    ) -> Result<(Findings, u64), Refusal> {
        let (mut first_rejected, mut asked, mut count, mut bytes) = (None, None, 0, 0);
        for block in 0.. {
            let rows = next_block(&mut reader, repeats)?;
            if let Some(answer) = asked.take() {
                first_rejected = first_rejected.or(wait(answer)?);
            }
            if rows.is_empty() {
                break;
            }
            count += rows.len() as u64;
            let items = rows.iter().filter_map(|(_, item)| item.as_ref().ok());
            bytes += items.map(|item| item.data.len() as u64 + BYTES_BESIDE_DATA).sum::<u64>();
            Refusal::check_limit("the number of rows read so far", count, limits::FILE_ROWS)?;
            let percent = reader.progress().percent();
            asked = Some(self.ask(move |queue, number, now| {
                queue.check_rows(number, block, rows, percent, now)
            })?);
        }
        let key = reader.columns().first().filter(|_| import.options.has_default_key());
        let key = key.map(|first| format!("the key is the first column, {first:.100?}"));
        let notes = key.into_iter().chain(reader.notes()).collect();
        Ok((Findings { format: reader.format(), notes, first_rejected }, bytes))
    }

    /// Reads past the blocks that are loaded, and hands on the others with the check's verdicts.
    fn load(&self, import: &Import, file: &StoredFile) -> Result<(), Refusal> {
        let (mut reader, mut asked) = (read_rows(file, import)?, None);
        for block in 0..import.blocks {
            let verdicts = read_verdicts(file, block)?;
            let mut rows = Vec::with_capacity(verdicts.len());
            for verdict in verdicts {
                let row = reader.next().ok_or_else(fewer_rows)??;
                rows.push(match verdict.fate {
                    Fate::New => candidate(row),
                    fate => (verdict.row, Err(fate)),
                });
            }
            asked.take().map_or(Ok(()), wait)?;
            if block >= import.loaded_blocks {
                asked =
                    Some(self.ask(move |queue, number, now| {
                        queue.load_rows(number, block, rows, now)
                    })?);
            }
        }
        asked.map_or(Ok(()), wait)
    }
}

fn candidate(row: Row) -> Candidate {
    (row.number, row.item.map_err(|error| Fate::Bad(error.to_string())))
}

fn next_block(reader: &mut Reader, repeats: &mut Repeats) -> Result<Vec<Candidate>, Refusal> {
    let (mut rows, mut bytes) = (Vec::new(), 0);
    while rows.len() < BLOCK_ROWS && bytes < BLOCK_BYTES {
        let Some(row) = reader.next().transpose()? else { break };
        bytes += row.item.as_ref().map_or(row.cells.bytes(), |item| item.data.len());
        let (number, item) = candidate(row);
        rows.push((
            number,
            item.and_then(|item| repeats.judge(number, &item).map_or(Ok(item), Err)),
        ));
    }
    Ok(rows)
}

/// Another sheet of a workbook counts as another file.
fn digest(import: &Import, mut file: StoredFile) -> Result<[u8; 16], Refusal> {
    let mut hash = Xxh3::new();
    while let part @ [_, ..] = file.fill_buf().map_err(unreadable)? {
        hash.update(part);
        let bytes = part.len();
        file.consume(bytes);
    }
    hash.update(import.options.sheet.as_deref().unwrap_or_default().as_bytes());
    Ok(hash.digest128().to_le_bytes())
}
