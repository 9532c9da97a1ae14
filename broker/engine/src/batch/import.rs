//! An import's record, and the verdict on each of its rows.

use botq_protocol::admin::{
    FileFormat, ImportInfo, ImportOptions, ImportRow, RowCounts, RowOutcome,
};
use botq_protocol::{Code, NewItem};
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

const MET_BYTES: usize = 32 * 1024;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Import {
    pub info: ImportInfo,
    pub options: ImportOptions,
    pub partial: bool,
    pub again: bool,
    /// How many parts of the file and blocks of verdicts are stored.
    pub parts: u32,
    pub blocks: u32,
    /// The cursor from which loading goes on, and what became of the rows before it.
    pub loaded_blocks: u32,
    pub loaded: RowCounts,
    /// Checks begun since one last got as far as a row.
    pub fruitless_checks: u32,
    /// Tells a file that was imported before.
    pub digest: Option<[u8; 16]>,
    /// The other items that its rows met as duplicates or conflicts.
    pub met: RoaringTreemap,
    /// The queue's last id when the import started.
    pub last_id_before: u64,
    /// The file is deleted, or will be as soon as the import ends.
    pub is_erased: bool,
}

impl Import {
    /// The record is stored anew with every block, so a set too scattered becomes its range.
    pub(crate) fn bound_met(&mut self) {
        self.met.optimize();
        if let (MET_BYTES.., Some(first), Some(last)) =
            (self.met.serialized_size(), self.met.min(), self.met.max())
        {
            self.met.insert_range(first..=last);
            self.met.optimize();
        }
    }

    /// Whether the file may have the text of item `id`, which is of `batch`.
    pub(crate) fn may_hold(&self, id: u64, batch: Option<u32>) -> bool {
        // A rejected row may have been corrected and added since, under any key.
        let has_rejects = self.info.rows.rejected > 0 || self.loaded.rejected > 0;
        !self.is_erased
            && (self.info.batch.is_none()
                || self.info.batch == batch
                || self.met.contains(id)
                || has_rejects && id > self.last_id_before)
    }
}

/// What reading a file to its end has shown.
pub struct Findings {
    pub format: FileFormat,
    pub notes: Vec<String>,
    pub first_rejected: Option<ImportRow>,
}

/// A row's number, and its item unless its fate is known without asking the queue.
pub type Candidate = (u64, Result<NewItem, Fate>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub row: u64,
    pub fate: Fate,
}

/// Stored: add variants only at the end.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    /// It has passed the check, and is not loaded yet.
    New,
    Added(u64),
    Duplicate(u64),
    /// The item with this id has its key, with other data.
    Conflict(u64, String),
    /// The row with this number has its key and data.
    Repeated(u64),
    /// With a message that names the row.
    Bad(String),
}

impl Fate {
    pub fn outcome(&self) -> RowOutcome {
        match self {
            Self::New | Self::Added(_) => RowOutcome::Added,
            Self::Duplicate(_) => RowOutcome::Duplicate,
            Self::Repeated(_) => RowOutcome::Repeated,
            Self::Conflict(..) | Self::Bad(_) => RowOutcome::Rejected,
        }
    }

    /// The item that has the row's key.
    pub fn id(&self) -> Option<u64> {
        match *self {
            Self::Added(id) | Self::Duplicate(id) | Self::Conflict(id, _) => Some(id),
            Self::New | Self::Repeated(_) | Self::Bad(_) => None,
        }
    }
}

impl Verdict {
    pub fn describe(&self) -> ImportRow {
        let Self { row, ref fate } = *self;
        let (code, reason) = match fate {
            Fate::New | Fate::Added(_) => (None, String::new()),
            Fate::Duplicate(id) => {
                (None, format!("row {row} is in the queue already, as item {id}"))
            }
            Fate::Repeated(first) => (None, format!("row {row} repeats row {first}")),
            Fate::Conflict(id, key) => (
                Some(Code::Conflict),
                format!("row {row}: the key {key:?} is taken by item {id}, with different data"),
            ),
            Fate::Bad(message) => (Some(Code::Invalid), message.clone()),
        };
        ImportRow { row, outcome: fate.outcome(), id: fate.id(), code, reason }
    }
}
