//! Giving the journal its disk blocks before commits need them.
//!
//! fjall's journal is a sparse file, so a commit that reaches a new block also waits for the file
//! system to record that block. This doubles the time that a commit of a few kilobytes takes.

use std::io;
use std::path::Path;

/// Allocates up to `bytes` from the journal's first hole on, and changes none of its content. No
/// commit may be under way.
#[cfg(target_os = "linux")]
pub(crate) fn extend(journal: &Path, bytes: usize) -> io::Result<()> {
    use std::os::unix::fs::FileExt;

    let file = std::fs::File::options().read(true).write(true).open(journal)?;
    let hole = rustix::fs::seek(&file, rustix::fs::SeekFrom::Hole(0))?;
    // What was read goes back, not zeros: some file systems have taken fresh data for a hole.
    let mut content = vec![0; bytes];
    let length = file.read_at(&mut content, hole)?;
    file.write_all_at(&content[..length], hole)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn extend(_: &Path, _: usize) -> io::Result<()> {
    Ok(())
}
