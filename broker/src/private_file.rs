use std::io::Write;
use std::path::Path;

use anyhow::Context;

/// Replaces a file whole and durably, with one that only its owner can read.
pub fn write_private(path: &Path, text: &str) -> anyhow::Result<()> {
    let write = || {
        let folder = std::path::absolute(path)?.with_file_name("");
        // A temporary file is readable by its owner alone, and keeps that when it is renamed.
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        #[cfg(unix)]
        std::fs::File::open(folder)?.sync_all()?;
        std::io::Result::Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
