//! The data folder: its lock, its format, and the steps by which a store gets into it.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write as _};
use std::path::{Path, PathBuf};

use botq_engine::Fault;

use crate::Damage;

/// Rises whenever an older release would misread the folder or a backup of it.
pub(crate) const FORMAT: u32 = 1;
const FORMAT_PREFIX: &str = "botq data folder, format ";

const LOCK: &str = "lock";
const FORMAT_FILE: &str = "format";
pub(crate) const MARK: &str = "mark";
pub(crate) const STORE: &str = "store";
/// Present until a new store is complete, so that a half-made one is not taken for a damaged one.
const CREATING: &str = "creating";
/// A data folder within this one, that is being filled.
const PARTIAL_COPY: &str = "copy.partial";
/// The same once it is complete. From then on it replaces the store, whatever happens.
const WHOLE_COPY: &str = "copy.whole";

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("the data folder {} is in use by another broker; stop that one, or choose another folder", .0.display())]
    InUse(PathBuf),
    #[error("{} has format {found}, but this release of botq reads only format {FORMAT}; use the newer release that wrote it", path.display())]
    Newer { path: PathBuf, found: u32 },
    #[error(
        "{0}. Nothing was changed. Restore a backup, or copy what can be saved with `botq admin salvage`"
    )]
    Damaged(Damage),
    /// The folder or file is not fit for what was asked.
    #[error("{0}")]
    Unfit(String),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Fault(#[from] Fault),
}

impl From<Damage> for OpenError {
    fn from(damage: Damage) -> Self {
        if damage.is_denied { denied(Path::new(&damage.file)) } else { Self::Damaged(damage) }
    }
}

/// A data folder that no other process is changing.
pub(crate) struct Folder {
    path: PathBuf,
    _lock: Option<File>,
}

impl Folder {
    /// Makes the folder if there is none, and finishes or clears away what a crash cut short.
    pub fn lock(path: &Path) -> Result<Self, OpenError> {
        make_private(path)?;
        let lock = File::create(path.join(LOCK)).map_err(|error| cannot_open(path, error))?;
        lock.try_lock().map_err(|error| in_use(path, error))?;
        let folder = Self { path: path.into(), _lock: Some(lock) };
        folder.refuse_newer()?;
        if folder.has(WHOLE_COPY) {
            folder.move_copy_in()?;
        }
        if folder.has(PARTIAL_COPY) {
            if !folder.has(FORMAT_FILE) {
                return Err(OpenError::Unfit(format!(
                    "a restore or salvage into {} was cut short; delete the folder and run it again",
                    path.display()
                )));
            }
            folder.discard_copy()?;
        }
        Ok(folder)
    }

    /// Writes nothing, so it serves for evidence and for read-only media.
    pub fn lock_to_read(path: &Path) -> Result<Self, OpenError> {
        let lock = match File::open(path.join(LOCK)) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(denied(path)),
            other => other.ok(),
        };
        lock.iter().try_for_each(File::try_lock_shared).map_err(|error| in_use(path, error))?;
        let folder = Self { path: path.into(), _lock: lock };
        folder.refuse_newer()?;
        if folder.has(WHOLE_COPY) {
            return Err(OpenError::Unfit(format!(
                "a compaction or restore of {} was cut short; `botq admin compact` or a start of the \
                 broker finishes it",
                path.display()
            )));
        }
        if folder.is_new() {
            return Err(no_store(path));
        }
        Ok(folder)
    }

    /// Like [`Self::lock`], where there must be a store already, of this user's.
    pub fn lock_existing(path: &Path) -> Result<Self, OpenError> {
        #[cfg(unix)]
        require_owner(&path.join(STORE))?;
        if ![FORMAT_FILE, STORE, WHOLE_COPY].iter().any(|name| path.join(name).exists()) {
            return Err(no_store(path));
        }
        Self::lock(path)
    }

    /// Like [`Self::lock`], where there must be nothing yet.
    pub fn lock_empty(path: &Path) -> Result<Self, OpenError> {
        // The root of a new file system has `lost+found`, and an attempt that failed leaves the lock.
        let mut entries = fs::read_dir(path).into_iter().flatten().flatten();
        if entries.any(|entry| entry.file_name() != LOCK && entry.file_name() != "lost+found") {
            let message = format!("{} is not empty; name a new or empty folder", path.display());
            return Err(OpenError::Unfit(message));
        }
        Self::lock(path)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    fn has(&self, name: &str) -> bool {
        self.join(name).exists()
    }

    pub fn is_new(&self) -> bool {
        self.has(CREATING) || ![FORMAT_FILE, MARK, STORE].iter().any(|name| self.has(name))
    }

    fn format(&self) -> Result<u32, Damage> {
        let file = self.join(FORMAT_FILE);
        let text = fs::read_to_string(&file).map_err(|error| Damage::unreadable(&file, &error))?;
        let format = text.trim_end().strip_prefix(FORMAT_PREFIX).and_then(|rest| rest.parse().ok());
        format.filter(|&format| format > 0).ok_or_else(|| Damage::new(&file, "names no format"))
    }

    fn refuse_newer(&self) -> Result<(), OpenError> {
        match self.format() {
            Ok(found) if found > FORMAT => {
                Err(OpenError::Newer { path: self.join(FORMAT_FILE), found })
            }
            _ => Ok(()),
        }
    }

    pub fn check_format(&self) -> Result<(), Damage> {
        self.format().map(drop)
    }

    /// `create` fills the empty store folder. After a crash in it the folder is still new.
    pub fn create<T>(&self, create: impl FnOnce() -> Result<T, OpenError>) -> Result<T, OpenError> {
        File::create(self.join(CREATING))?.sync_all()?;
        sync_folder(&self.path)?;
        remove_folder(&self.join(STORE))?;
        // The data folder may have been there, open to all; the items in it must not be.
        make_private(&self.join(STORE))?;
        let created = create()?;
        let mut format = File::create(self.join(FORMAT_FILE))?;
        writeln!(format, "{FORMAT_PREFIX}{FORMAT}")?;
        format.sync_all()?;
        sync_folder(&self.path)?;
        fs::remove_file(self.join(CREATING))?;
        sync_folder(&self.path)?;
        Ok(created)
    }

    /// Where to build the store that is to replace this folder's.
    pub fn copy_path(&self) -> PathBuf {
        self.join(PARTIAL_COPY)
    }

    pub fn discard_copy(&self) -> io::Result<()> {
        remove_folder(&self.copy_path())
    }

    /// Both stores must be closed.
    pub fn adopt_copy(&self) -> io::Result<()> {
        fs::rename(self.copy_path(), self.join(WHOLE_COPY))?;
        sync_folder(&self.path)?;
        self.move_copy_in()
    }

    /// Can be cut short anywhere, and run again.
    fn move_copy_in(&self) -> io::Result<()> {
        let copy = self.join(WHOLE_COPY);
        if copy.join(STORE).exists() {
            remove_folder(&self.join(STORE))?;
        }
        for name in [STORE, MARK, FORMAT_FILE].into_iter().filter(|name| copy.join(name).exists()) {
            fs::rename(copy.join(name), self.join(name))?;
            sync_folder(&self.path)?;
            sync_folder(&copy)?;
        }
        remove_folder(&copy)?;
        sync_folder(&self.path)
    }
}

fn no_store(path: &Path) -> OpenError {
    let message = format!("{} is not a data folder of botq", path.display());
    io::Error::new(ErrorKind::NotFound, message).into()
}

fn denied(path: &Path) -> OpenError {
    let message = format!(
        "permission to use {} is denied; run botq as the user who owns the data folder, or give \
         this user all of its files (`chown -R`)",
        path.display()
    );
    io::Error::new(ErrorKind::PermissionDenied, message).into()
}

pub(crate) fn cannot_open(path: &Path, error: io::Error) -> OpenError {
    if error.kind() == ErrorKind::PermissionDenied { denied(path) } else { error.into() }
}

/// Files that another user writes, even root, would be closed to the broker.
#[cfg(unix)]
fn require_owner(store: &Path) -> Result<(), OpenError> {
    match fs::metadata(store).map(|store| std::os::unix::fs::MetadataExt::uid(&store)) {
        Ok(owner) if owner != rustix::process::geteuid().as_raw() => {
            Err(OpenError::Unfit(format!(
                "{} belongs to user {owner}; run this as that user (`sudo -u '#{owner}'`), or the \
             broker could not read the new files",
                store.display()
            )))
        }
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Err(denied(store)),
        _ => Ok(()),
    }
}

fn in_use(path: &Path, error: TryLockError) -> OpenError {
    match error {
        TryLockError::WouldBlock => OpenError::InUse(path.into()),
        TryLockError::Error(error) => error.into(),
    }
}

/// A folder whose own entry is not synced can vanish in a power loss, with all that is in it.
pub fn make_private(folder: &Path) -> io::Result<()> {
    let folder = std::path::absolute(folder)?;
    let missing = folder.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&folder)?;
    folder.ancestors().skip(1).take(missing).try_for_each(sync_folder)
}

fn remove_folder(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

/// Makes the names in `folder` durable. Windows has no call for that.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
