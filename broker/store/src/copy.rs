//! Filling a fresh store with rows, which then takes a data folder's place in one step.

use std::path::Path;
use std::sync::Arc;

use botq_engine::Fault;

use crate::backup::Backup;
use crate::disk::everything;
use crate::folder::Folder;
use crate::verify::{self, Contents};
use crate::{OpenError, Store, StoreOptions, Write, catalog, replica};

const COMMIT_BYTES: usize = 8 * 1024 * 1024;
/// Roughly what a row takes in memory besides its bytes.
const ROW_BYTES: usize = 64;

/// Gathers writes into large commits.
pub(crate) struct Filler<'a> {
    pub store: &'a Store,
    writes: Vec<Write>,
    bytes: usize,
}

impl Filler<'_> {
    pub fn write(&mut self, write: Write) -> Result<(), Fault> {
        self.bytes += ROW_BYTES + write.size();
        self.writes.push(write);
        if self.bytes >= COMMIT_BYTES { self.commit() } else { Ok(()) }
    }

    /// Makes all that was written readable.
    pub fn commit(&mut self) -> Result<(), Fault> {
        self.bytes = 0;
        self.store.committer().commit_and_wait(std::mem::take(&mut self.writes))
    }
}

/// Gives `folder` the store that `fill` writes, if its structure is sound; else changes nothing.
/// `fill` must close the folder's old store.
pub(crate) fn replace_store(
    folder: &Folder,
    fill: impl FnOnce(&mut Filler) -> Result<(), OpenError>,
) -> Result<Contents, OpenError> {
    let build = || {
        let copy = Arc::new(Folder::lock(&folder.copy_path())?);
        let store = Store::open_locked(copy, &StoreOptions::default())?;
        let mut filler = Filler { store: &store, writes: Vec::new(), bytes: 0 };
        fill(&mut filler)?;
        filler.commit()?;
        Ok(verify::structure(&store.disk())?)
    };
    let built = build();
    if built.is_ok() { folder.adopt_copy() } else { folder.discard_copy() }?;
    built
}

/// `data` must be empty or not exist.
pub fn restore(mut backup: Backup, data: &Path) -> Result<Contents, OpenError> {
    replace_store(&Folder::lock_empty(data)?, |filler| {
        loop {
            let rows = backup.next_rows().map_err(Fault::from)?;
            if rows.is_empty() {
                return Ok(filler.write(replica::leave())?);
            }
            rows.into_iter().try_for_each(|(key, value)| filler.write(Write::put(key, value)))?;
        }
    })
}

/// Leaves no deleted row in any file of the data folder.
pub fn compact(data: &Path) -> Result<Contents, OpenError> {
    let folder = Arc::new(Folder::lock_existing(data)?);
    let old = Store::open_locked(folder.clone(), &StoreOptions::default())?;
    replace_store(&folder, move |filler| {
        let disk = old.disk();
        // A replica's rows change through its cluster alone.
        let is_replica = replica::standing(&*disk)?.is_some();
        for purge in catalog::unfinished_purges(&*disk)?.into_iter().filter(|_| !is_replica) {
            let mut rest = Some(purge);
            while let Some(purge) = rest {
                let writes;
                (writes, rest) = purge.step(&*disk)?;
                old.committer().commit_and_wait(writes)?;
            }
        }
        for row in disk.rows(everything()) {
            let (key, value) = row?;
            filler.write(Write::put(key, value))?;
        }
        Ok(())
    })
}
