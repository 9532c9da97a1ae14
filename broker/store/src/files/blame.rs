//! fjall's errors do not say which file they are about, so it is looked for.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use botq_engine::Fault;

use super::manifest::Manifest;
use super::{Damage, ROWS_TREE};

/// The caller waits meanwhile, and health has not failed yet.
const LONGEST_SEARCH: Duration = Duration::from_secs(10);

pub(crate) struct Blame {
    tree: PathBuf,
    culprit: OnceLock<Option<Damage>>,
}

impl Blame {
    pub fn new(store_folder: &Path) -> Self {
        Self { tree: store_folder.join(ROWS_TREE), culprit: OnceLock::new() }
    }

    pub fn fault(&self, error: fjall::Error) -> Fault {
        let unexplained = match error {
            // The journal is only ever written.
            fjall::Error::Io(error) => return Fault(error.to_string()),
            fjall::Error::Storage(fjall::LsmError::Io(error)) => match error.kind() {
                ErrorKind::StorageFull => return Fault(error.to_string()),
                _ => error.to_string(),
            },
            fjall::Error::Poisoned => "a flush or compaction failed; is the disk full?".into(),
            other => format!("{other:?}; `botq admin verify` checks every file"),
        };
        let culprit = self.culprit.get_or_init(|| self.search());
        culprit.clone().map_or(Fault(unexplained), Fault::from)
    }

    fn search(&self) -> Option<Damage> {
        let started = Instant::now();
        let manifest = Manifest::read(&self.tree).ok()?;
        // A compaction may have deleted the file meanwhile.
        let is_listed = |path: &Path| {
            Manifest::read(&self.tree).is_ok_and(|now| now.files().any(|file| file.path == path))
        };
        let mut files = manifest.files().take_while(|_| started.elapsed() < LONGEST_SEARCH);
        files.find_map(|file| file.check_all().err().filter(|_| is_listed(&file.path)))
    }
}
