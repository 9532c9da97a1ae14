//! Reads fjall's files without changing them.
//!
//! On opening, fjall cuts a journal at the first bytes that it cannot parse, trusts its list of files
//! unchecked, and deletes whatever that list leaves out. So all of that is checked here first.

mod blame;
mod inspect;
mod journal;
mod manifest;
mod rows;

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

pub(crate) use blame::Blame;
use botq_engine::Fault;
pub(crate) use inspect::inspect;
pub(crate) use journal::{journal_bytes, journal_numbers, journal_path};
pub(crate) use rows::FileRows;

/// fjall's own settings, within the store folder.
const SETTINGS_TREE: &str = "keyspaces/0";
/// The one keyspace that botq makes.
const ROWS_TREE: &str = "keyspaces/1";

/// A file that is not as it was written.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, serde::Serialize)]
#[error("{file} {problem}")]
pub struct Damage {
    pub file: String,
    pub problem: String,
    /// This user may not read the file, which may well be sound.
    #[serde(skip)]
    pub(crate) is_denied: bool,
}

impl Damage {
    pub fn new(file: &Path, problem: impl Display) -> Self {
        let problem = format!("is damaged: it {problem}");
        Self { file: file.display().to_string(), problem, is_denied: false }
    }

    pub fn checksum(file: &Path) -> Self {
        Self::new(file, "does not match its checksum")
    }

    pub fn missing(file: &Path) -> Self {
        Self::unreadable(file, &ErrorKind::NotFound.into())
    }

    pub fn unreadable(file: &Path, error: &io::Error) -> Self {
        let problem = match error.kind() {
            ErrorKind::NotFound => "is missing".into(),
            _ => format!("cannot be read: {error}"),
        };
        let is_denied = error.kind() == ErrorKind::PermissionDenied;
        Self { file: file.display().to_string(), problem, is_denied }
    }
}

impl From<Damage> for Fault {
    fn from(damage: Damage) -> Self {
        Self(damage.to_string())
    }
}

/// The numbers of the files in `folder` that are named by a number and `suffix`, in order.
pub fn numbered_files(folder: &Path, suffix: &str) -> Result<Vec<u64>, Damage> {
    let names = std::fs::read_dir(folder).and_then(|entries| {
        entries.map(|entry| Ok(PathBuf::from(entry?.file_name()))).collect::<io::Result<Vec<_>>>()
    });
    let names = names.map_err(|error| Damage::unreadable(folder, &error))?;
    let number = |name: &PathBuf| name.to_str()?.strip_suffix(suffix)?.parse().ok();
    let mut numbers: Vec<u64> = names.iter().filter_map(number).collect();
    numbers.sort_unstable();
    Ok(numbers)
}
