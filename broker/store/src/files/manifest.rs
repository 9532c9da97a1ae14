//! A tree's list of its tables and blob files, each with a checksum of the whole file.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use bytes::{Buf, TryGetError};
use xxhash_rust::xxh3::Xxh3Default;

use super::{Damage, numbered_files};

pub(super) const TABLES: &str = "tables";
pub(super) const BLOBS: &str = "blobs";
/// Ends each file: a magic word, a version, a kind of checksum, and the checksum, place and length of
/// the table of contents.
const TRAILER_BYTES: usize = 38;
/// A blob file's number, and three counts of what a table has in it.
const LINK_BYTES: usize = 32;
/// So much of the tables is read in full at a start.
const QUICK_CHECK_BYTES: u64 = 64 * 1024 * 1024;

#[derive(Default)]
pub(super) struct Manifest {
    pub tables: Vec<Listed>,
    pub blobs: Vec<Listed>,
}

pub(super) struct Listed {
    pub path: PathBuf,
    checksum: Option<u128>,
}

impl Manifest {
    pub fn read(tree: &Path) -> Result<Self, Damage> {
        let current = tree.join("current");
        let pointer = std::fs::read(&current).map_err(|why| Damage::unreadable(&current, &why))?;
        let pointer = <[u8; 25]>::try_from(pointer).ok().filter(|pointer| pointer[24] == 0);
        let pointer =
            pointer.ok_or_else(|| Damage::new(&current, "has the wrong length or form"))?;
        let mut pointer = &pointer[..];
        let path = tree.join(format!("v{}", pointer.get_u64_le()));
        let list = Listed { path, checksum: Some(pointer.get_u128_le()) };
        // Only the two can tell of each other, so either may be the damaged one.
        let suspect_both = |damage: Damage| Damage {
            problem: format!("{}, or {} is damaged", damage.problem, current.display()),
            ..damage
        };
        list.check_all().map_err(suspect_both)?;
        Self::parse(tree, &list.path).map_err(|why| Damage::unreadable(&list.path, &why))
    }

    fn parse(tree: &Path, list: &Path) -> io::Result<Self> {
        let section =
            |name| io::Result::Ok(section(list, name)?.ok_or(io::ErrorKind::InvalidData)?);
        let listed = |folder: &str, bytes: &mut &[u8]| {
            let path = tree.join(folder).join(bytes.try_get_u64_le()?.to_string());
            let _kind_of_checksum = bytes.try_get_u8()?;
            Ok::<_, TryGetError>(Listed { path, checksum: Some(bytes.try_get_u128_le()?) })
        };
        let mut manifest = Self::default();
        let levels = &mut &section(b"tables")?[..];
        for _level in 0..levels.try_get_u8()? {
            for _run in 0..levels.try_get_u8()? {
                for _table in 0..levels.try_get_u32_le()? {
                    manifest.tables.push(listed(TABLES, levels)?);
                    let _sequence_offset = levels.try_get_u64_le()?;
                }
            }
        }
        let blobs = &mut &section(b"blob_files")?[..];
        for _ in 0..blobs.try_get_u32_le()? {
            manifest.blobs.push(listed(BLOBS, blobs)?);
        }
        Ok(manifest)
    }

    /// For a tree whose list is lost: every table that is there.
    pub fn guess(tree: &Path) -> Self {
        let folder = tree.join(TABLES);
        let numbers = numbered_files(&folder, "").unwrap_or_default();
        let listed = |number: u64| Listed { path: folder.join(number.to_string()), checksum: None };
        Self { tables: numbers.into_iter().map(listed).collect(), blobs: Vec::new() }
    }

    /// A table's links to blob files have no checksum of their own, and a compaction aborts the
    /// process at a wrong one. Small tables are checked in full, and the others if their links look odd.
    pub fn check_links(&self) -> Vec<Damage> {
        let number = |file: &Listed| file.path.file_name()?.to_str()?.parse().ok();
        let blobs: HashSet<u64> = self.blobs.iter().filter_map(number).collect();
        let size = |table: &Listed| table.path.metadata().map_or(0, |file| file.len());
        let mut tables: Vec<_> = self.tables.iter().map(|table| (size(table), table)).collect();
        tables.sort_by_key(|(size, _)| *size);
        let mut total = 0;
        let check = |(size, table): (u64, &Listed)| {
            total += size;
            table.check_end()?;
            if !has_likely_links(&table.path, &blobs) {
                let odd = |_| Damage::new(&table.path, "has changed links to blob files");
                return table.check_all().map_err(odd);
            }
            if total <= QUICK_CHECK_BYTES { table.check_all() } else { Ok(()) }
        };
        tables.into_iter().map(check).filter_map(Result::err).collect()
    }

    pub fn files(&self) -> impl Iterator<Item = &Listed> {
        self.tables.iter().chain(&self.blobs)
    }
}

impl Listed {
    /// Reads the whole file.
    pub fn check_all(&self) -> Result<(), Damage> {
        let found = File::open(&self.path).and_then(checksum);
        let found = found.map_err(|error| Damage::unreadable(&self.path, &error))?;
        match self.checksum {
            Some(expected) if expected != found => Err(Damage::checksum(&self.path)),
            _ => Ok(()),
        }
    }

    /// Finds a missing or cut file at once, and vouches for the part that fjall parses unchecked.
    pub fn check_end(&self) -> Result<(), Damage> {
        match File::open(&self.path).and_then(has_whole_end) {
            Ok(true) => Ok(()),
            Ok(false) => Err(Damage::new(&self.path, "is cut short, or changed at its end")),
            Err(error) => Err(Damage::unreadable(&self.path, &error)),
        }
    }
}

fn section(file: &Path, name: &[u8]) -> io::Result<Option<Vec<u8>>> {
    let contents = sfa::Reader::new(file).map_err(io::Error::other)?;
    let Some(entry) = contents.toc().section(name) else { return Ok(None) };
    let mut bytes = Vec::new();
    entry.reader(file)?.read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

/// As many as they say, each to another of `blobs`.
fn has_likely_links(table: &Path, blobs: &HashSet<u64>) -> bool {
    let Ok(section) = section(table, b"linked_blob_files") else { return false };
    let Some(mut links) = section.as_deref() else { return true };
    let count = links.try_get_u32_le().map(|count| count as usize);
    let numbers = links.chunks_exact(LINK_BYTES).map(|mut link| link.get_u64_le());
    let numbers: HashSet<_> = numbers.collect();
    count == Ok(numbers.len())
        && links.len() == numbers.len() * LINK_BYTES
        && numbers.is_subset(blobs)
}

fn has_whole_end(mut file: File) -> io::Result<bool> {
    let Some(end) = file.metadata()?.len().checked_sub(TRAILER_BYTES as u64) else {
        return Ok(false);
    };
    let mut trailer = [0; TRAILER_BYTES];
    file.seek(SeekFrom::Start(end))?;
    file.read_exact(&mut trailer)?;
    let Some(mut trailer) = trailer.strip_prefix(b"SFA!\x01\x00") else { return Ok(false) };
    let (expected, start) = (trailer.get_u128_le(), trailer.get_u64_le());
    if start.checked_add(trailer.get_u64_le()) != Some(end) {
        return Ok(false);
    }
    file.seek(SeekFrom::Start(start))?;
    Ok(checksum(file.take(end - start))? == expected)
}

fn checksum(bytes: impl Read) -> io::Result<u128> {
    let (mut bytes, mut hasher) = (BufReader::with_capacity(64 * 1024, bytes), Xxh3Default::new());
    loop {
        let more = io::BufRead::fill_buf(&mut bytes)?;
        if more.is_empty() {
            return Ok(hasher.digest128());
        }
        hasher.update(more);
        let length = more.len();
        io::BufRead::consume(&mut bytes, length);
    }
}
