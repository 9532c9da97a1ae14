//! fjall's journals. Each batch in one is a commit, whose first row is its [`Position`].

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use bytes::Buf;
use xxhash_rust::xxh3::xxh3_64;

use super::{Damage, numbered_files};
use crate::mark::Position;
use crate::row;

const START: u8 = 1;
const ROW: u8 = 2;
const END: u8 = 3;
/// The tag, the number of rows and the sequence number. The checksum covers only the rows.
const START_BYTES: usize = 13;
/// The tag, the kind, the compression, the keyspace, the key's length and twice the value's.
const ROW_HEAD_BYTES: usize = 21;
/// The tag, the checksum and a magic word.
const END_BYTES: usize = 13;
const MAGIC: &[u8] = b"FJL\x03";
/// How the first row of every commit begins: a value in keyspace 1, with a key of one byte.
const FIRST_ROW: [u8; 13] = [ROW, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1, 0];
const WINDOW_BYTES: usize = 256 * 1024;

pub(crate) fn journal_numbers(store_folder: &Path) -> Result<Vec<u64>, Damage> {
    numbered_files(store_folder, ".jnl")
}

pub(crate) fn journal_path(store_folder: &Path, number: u64) -> PathBuf {
    store_folder.join(format!("{number}.jnl"))
}

pub(crate) fn journal_bytes(store_folder: &Path) -> Result<u64, Damage> {
    let size = |number| journal_path(store_folder, number).metadata().map_or(0, |file| file.len());
    Ok(journal_numbers(store_folder)?.into_iter().map(size).sum())
}

pub(super) struct Commit<'a> {
    pub position: Position,
    /// As the journal has it, unchecked.
    pub sequence: u64,
    /// Where it starts and ends in the file.
    pub bytes: std::ops::Range<u64>,
    rows: &'a [u8],
}

impl<'a> Commit<'a> {
    /// Each key, with its value unless it is deleted.
    pub fn rows(&self) -> impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)> + use<'a> {
        split_rows(self.rows)
    }
}

fn split_rows(mut rest: &[u8]) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
    std::iter::from_fn(move || {
        let (head, key, value);
        (head, rest) = rest.split_first_chunk()?;
        let (key_bytes, value_bytes) = lengths(head)?;
        (key, rest) = rest.split_at_checked(key_bytes)?;
        (value, rest) = rest.split_at_checked(value_bytes)?;
        Some((key, (head[1] == 0).then_some(value)))
    })
}

fn lengths(head: &[u8; ROW_HEAD_BYTES]) -> Option<(usize, usize)> {
    let mut lengths = &head[11..];
    let (key, value, stored) = (lengths.get_u16_le(), lengths.get_u32_le(), lengths.get_u32_le());
    (head[0] == ROW && value == stored).then_some((key.into(), value as usize))
}

/// Reads one store's journals, oldest first.
pub(super) struct JournalReader {
    /// If nothing else tells it, the first commit does.
    store: Option<u64>,
    /// The number of the last commit shown, or 0.
    pub last_commit: u64,
}

impl JournalReader {
    pub fn new(store: Option<u64>) -> Self {
        Self { store, last_commit: 0 }
    }

    /// Shows each whole commit in the file, also those that follow damage.
    pub fn read(&mut self, path: &Path, mut visit: impl FnMut(Commit)) -> Result<(), Damage> {
        let unreadable = |error| Damage::unreadable(path, &error);
        let file = File::open(path).map_err(unreadable)?;
        let mut file = BufReader::with_capacity(WINDOW_BYTES, file);
        let (mut start, mut end_of_shown, mut rows) = (0, 0, Vec::new());
        loop {
            match read_commit(&mut file, start, &mut rows) {
                Ok(Some(commit)) => {
                    let Position { store, number, .. } = commit.position;
                    let is_ours = *self.store.get_or_insert(store) == store;
                    let follows_damage = start != end_of_shown;
                    if !is_ours && !follows_damage {
                        return Err(Damage::new(path, "holds a commit of another store"));
                    }
                    start = commit.bytes.end;
                    // Within a broken commit, an item's data can be a journal, even this one.
                    if is_ours && (!follows_damage || number > self.last_commit) {
                        (self.last_commit, end_of_shown) = (number, start);
                        visit(commit);
                    }
                }
                Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => {
                    return Err(unreadable(error));
                }
                _ => match seek_commit(&mut file, start + 1).map_err(unreadable)? {
                    Some(next) => start = next,
                    None => return Ok(()),
                },
            }
        }
    }
}

/// That of the commit at the very start, which cannot be an item's data.
pub(super) fn first_position(path: &Path) -> Option<Position> {
    let mut file = BufReader::new(File::open(path).ok()?);
    Some(read_commit(&mut file, 0, &mut Vec::new()).ok()??.position)
}

/// Whether more than the zeros that a new journal is filled with follows `end`.
pub(super) fn has_bytes_after(path: &Path, end: u64) -> Result<bool, Damage> {
    let read = || {
        let mut file = BufReader::new(File::open(path)?);
        file.seek(SeekFrom::Start(end))?;
        file.bytes().find(|byte| !matches!(byte, Ok(0))).transpose()
    };
    Ok(read().map_err(|error| Damage::unreadable(path, &error))?.is_some())
}

fn read_commit<'a>(
    file: &mut impl Read,
    start: u64,
    rows: &'a mut Vec<u8>,
) -> io::Result<Option<Commit<'a>>> {
    let mut head = [0; START_BYTES];
    file.read_exact(&mut head)?;
    let Some(mut head) = head.strip_prefix(&[START]) else { return Ok(None) };
    rows.clear();
    for _ in 0..head.get_u32_le() {
        let mut row_head = [0; ROW_HEAD_BYTES];
        file.read_exact(&mut row_head)?;
        let Some((key, value)) = lengths(&row_head) else { return Ok(None) };
        rows.extend_from_slice(&row_head);
        // Memory follows what is there, not what a damaged length claims.
        file.by_ref().take(key as u64 + value as u64).read_to_end(rows)?;
    }
    let mut end = [0; END_BYTES];
    file.read_exact(&mut end)?;
    if end[0] != END || end[1..9] != xxh3_64(rows).to_le_bytes() || end[9..] != *MAGIC {
        return Ok(None);
    }
    let rows = &rows[..];
    let position = split_rows(rows).next().and_then(|(_, value)| row::from_compact(value?).ok());
    let bytes = start..start + (START_BYTES + rows.len() + END_BYTES) as u64;
    Ok(position.map(|position| Commit { position, sequence: head.get_u64_le(), bytes, rows }))
}

/// Moves to the first place from `from` on where a commit may start.
fn seek_commit(file: &mut BufReader<File>, from: u64) -> io::Result<Option<u64>> {
    let (mut from, mut window) = (from, Vec::with_capacity(WINDOW_BYTES));
    loop {
        window.clear();
        file.seek(SeekFrom::Start(from + START_BYTES as u64))?;
        file.by_ref().take(WINDOW_BYTES as u64).read_to_end(&mut window)?;
        if let Some(found) = memchr::memmem::find(&window, &FIRST_ROW) {
            return file.seek(SeekFrom::Start(from + found as u64)).map(Some);
        }
        if window.len() < WINDOW_BYTES {
            return Ok(None);
        }
        from += (WINDOW_BYTES - FIRST_ROW.len()) as u64;
    }
}
