//! Imports: a file is uploaded in parts, checked whole, and then loaded as a batch.

use super::{FileFormat, ImportOptions};
use crate::json::{self, Raw};
use crate::{Code, Priority, Refusal, Time};

crate::names! {
    pub enum ImportState {
        Uploading,
        Checking,
        /// The check has passed, and nothing can stop the rest.
        Loading,
        Done,
        /// Nothing was added.
        Refused,
    }

    /// What an import makes of a row.
    pub enum RowOutcome {
        Added,
        /// The queue has an item with its key and data.
        Duplicate,
        /// An earlier row of the file has its key and data.
        Repeated,
        Rejected,
    }
}

super::arguments! {
    /// Begins an import, whose file is then sent by `import.upload`.
    pub struct StartImport {
        pub queue: String,
        /// The file's name, for messages and for its batch.
        pub name: String,
        #[serde(default)]
        pub options: ImportOptions,
        /// Check the file, and add nothing.
        #[serde(default)]
        pub dry_run: bool,
        /// Load the good rows although some are bad.
        #[serde(default)]
        pub partial: bool,
        /// Load the file although it has been imported before.
        #[serde(default)]
        pub again: bool,
    }

    /// Sends the next part of the file. Each but the last has 512 KiB; a shorter one, even an
    /// empty one, ends the upload and starts the check.
    pub struct UploadPart {
        pub queue: String,
        pub import: u32,
        /// Counts from 0.
        pub part: u32,
        pub data_base64: String,
    }

    /// How far an import has come.
    pub struct GetImport {
        pub queue: String,
        pub import: u32,
    }

    /// Lists the rows that an ended import did not add, or in a dry run would not.
    pub struct ListImportRows {
        pub queue: String,
        pub import: u32,
        /// The `next` of the page before.
        pub cursor: Option<String>,
    }

    /// The items that the first ten rows of an ended import become, or in a dry run would.
    pub struct PreviewImport {
        pub queue: String,
        pub import: u32,
    }

    /// Deletes an import that has made no batch, and its file. Does nothing to any other.
    pub struct DiscardImport {
        pub queue: String,
        pub import: u32,
    }
}

super::replies! {
    pub struct ImportInfo {
        pub import: u32,
        pub name: String,
        pub state: ImportState,
        pub dry_run: bool,
        pub started: Time,
        pub started_by: String,
        /// Received so far.
        pub bytes: u64,
        /// Known once the file is checked.
        pub format: Option<FileFormat>,
        /// How much of the check or the load is done, in percent, where that is known.
        pub percent: Option<u8>,
        /// What became of the rows. Until they are loaded, what would.
        pub rows: RowCounts,
        /// Absent if nothing is added.
        pub batch: Option<u32>,
        /// What the broker decided by itself in reading the file. Show them to the user.
        pub notes: Vec<String>,
        pub refusal: Option<Refusal>,
    }

    #[derive(Copy, Default, PartialEq, Eq)]
    pub struct RowCounts {
        pub added: u64,
        /// Rows that the queue held already.
        pub duplicates: u64,
        pub repeated_in_file: u64,
        pub rejected: u64,
    }

    pub struct ImportRows {
        pub rows: Vec<ImportRow>,
        pub next: Option<String>,
    }

    pub struct ImportRow {
        /// As a spreadsheet numbers it, or the line of a JSON Lines file.
        pub row: u64,
        pub outcome: RowOutcome,
        /// The item that holds its key.
        pub id: Option<u64>,
        /// Why it is rejected: `conflict` if the queue holds its key with other data.
        pub code: Option<Code>,
        pub reason: String,
    }

    pub struct ImportPreview {
        /// Without the rows that cannot be read.
        pub rows: Vec<PreviewRow>,
    }

    pub struct PreviewRow {
        pub row: u64,
        pub key: Option<String>,
        pub priority: Priority,
        pub tags: Vec<String>,
        pub defer: Option<Time>,
        #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
        pub data: Option<Raw>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub data_base64: Option<String>,
    }

    pub struct Discarded {
        pub deleted: bool,
    }
}

impl ImportState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Refused)
    }
}

impl RowCounts {
    pub fn count(&mut self, outcome: RowOutcome) {
        *match outcome {
            RowOutcome::Added => &mut self.added,
            RowOutcome::Duplicate => &mut self.duplicates,
            RowOutcome::Repeated => &mut self.repeated_in_file,
            RowOutcome::Rejected => &mut self.rejected,
        } += 1;
    }

    pub fn total(&self) -> u64 {
        self.added + self.duplicates + self.repeated_in_file + self.rejected
    }
}
