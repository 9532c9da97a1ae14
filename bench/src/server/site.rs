//! The scratch folder that all servers of a comparison share, and what they preload.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use botq_protocol::Span;
use tempfile::TempDir;

pub struct Site {
    pub(super) folder: TempDir,
    pub(super) preload: Option<PathBuf>,
}

impl Site {
    pub fn prepare(parent: Option<&Path>, fsync_delay: Option<Span>) -> Result<Self> {
        // Unlike /tmp, /var/tmp is by custom never in memory.
        let parent = parent.or(Some(Path::new("/var/tmp")).filter(|path| path.is_dir()));
        let parent = parent.map_or_else(std::env::temp_dir, Path::to_path_buf);
        let folder = parent
            .canonicalize()
            .and_then(|parent| TempDir::with_prefix_in("botq-bench-", parent))
            .with_context(|| format!("cannot make a folder in {parent:?}; give --scratch DIR"))?;
        if is_in_memory(folder.path()) {
            eprintln!("{parent:?} is in memory, where fsync is free; give --scratch on a disk");
        }
        let preload = fsync_delay.map(|delay| compile_delay(folder.path(), delay)).transpose()?;
        Ok(Self { folder, preload })
    }
}

fn is_in_memory(path: &Path) -> bool {
    let mounts = std::fs::read_to_string("/proc/mounts").unwrap_or_default();
    let points_and_kinds = mounts.lines().filter_map(|line| {
        let mut words = line.split(' ');
        words.nth(1).zip(words.next()).filter(|(point, _)| path.starts_with(point))
    });
    matches!(points_and_kinds.max_by_key(|(point, _)| point.len()), Some((_, "tmpfs" | "ramfs")))
}

fn compile_delay(folder: &Path, delay: Span) -> Result<PathBuf> {
    ensure!(cfg!(target_os = "linux"), "--fsync-delay works on Linux only");
    let (source, library) = (folder.join("slow_fsync.c"), folder.join("slow_fsync.so"));
    std::fs::write(&source, include_str!("slow_fsync.c"))?;
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-O2", &format!("-DDELAY_MS={}L", delay.0), "-o"]);
    super::run(compiler.arg(&library).arg(source)).context("--fsync-delay needs a C compiler")?;
    Ok(library)
}
