//! Giving the journal its disk blocks before commits need them.
//!
//! fjall's journal is a sparse file, so a commit that reaches a new block also waits for the file
//! system to record that block. This doubles the time that a commit takes.

use std::io;
use std::path::Path;

/// More than a journal adds to a row (21 bytes) or to a commit (26).
const FRAMING_BYTES: u64 = 32;
/// Beyond any journal's end.
const UNKNOWN: u64 = u64::MAX / 2;

/// Knows a place in the newest journal that its entries have not passed.
pub(crate) struct Runway {
    journal: Option<u64>,
    end: u64,
    /// Written to that journal or a later one.
    unplaced: u64,
}

impl Runway {
    /// fjall cuts the journal of a used store to its entries, so there the next is the first to gain.
    pub fn new(is_store_used: bool) -> Self {
        Self { journal: None, end: 0, unplaced: if is_store_used { UNKNOWN } else { 64 * 1024 } }
    }

    pub fn note_commit(&mut self, rows: usize, bytes: usize) {
        self.unplaced += bytes as u64 + (rows as u64 + 1) * FRAMING_BYTES;
    }

    /// Only between commits.
    pub fn note_newest(&mut self, journal: u64) {
        let before = if self.journal.replace(journal) == Some(journal) { self.end } else { 0 };
        self.end = before + std::mem::take(&mut self.unplaced);
    }

    /// Allocates what the next `bytes` will take, and changes no content. Only between commits.
    pub fn extend(&self, store_folder: &Path, bytes: u64) -> io::Result<()> {
        match self.journal.filter(|_| self.unplaced == 0) {
            Some(number) => {
                fill(&crate::files::journal_path(store_folder, number), self.end, bytes)
            }
            None => Ok(()),
        }
    }
}

/// Starts at the first hole, and so writes on entries only if both `end` and the file system are wrong.
#[cfg(target_os = "linux")]
fn fill(journal: &Path, end: u64, bytes: u64) -> io::Result<()> {
    use std::os::unix::fs::FileExt;

    static ZEROS: [u8; 256 * 1024] = [0; _];
    let file = std::fs::File::options().write(true).open(journal)?;
    let until = file.metadata()?.len().min((end + bytes).next_multiple_of(ZEROS.len() as u64));
    if end < until {
        let hole = rustix::fs::seek(&file, rustix::fs::SeekFrom::Hole(end))?;
        for at in (hole..until).step_by(ZEROS.len()) {
            file.write_all_at(&ZEROS[..ZEROS.len().min((until - at) as usize)], at)?;
        }
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn fill(_: &Path, _: u64, _: u64) -> io::Result<()> {
    Ok(())
}
