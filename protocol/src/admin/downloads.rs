//! Exports and other files that the broker hands out, each read in parts.

use super::{FileFormat, Filter, Operation};

/// An operation whose reply names a file for `download.read`.
pub trait Export: Operation<Reply = Download> {}

impl Export for ExportItems {}
impl Export for ExportBatch {}
impl Export for ExportBatchFile {}
impl Export for ExportRejects {}

/// Exports all items that match, by id: from a list's `cursor` if given, and up to `limit`, which
/// beside a cursor is 100 if absent.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct ExportItems {
    pub queue: String,
    #[serde(flatten)]
    pub filter: Filter,
    /// `csv` if absent; also `tsv`, `xlsx` and `jsonl`.
    pub format: Option<FileFormat>,
    /// Start CSV or TSV with the byte-order mark that Excel needs.
    #[serde(default)]
    pub bom: bool,
    pub limit: Option<u32>,
    pub cursor: Option<String>,
}

super::arguments! {
    /// Exports a batch's table in its own order, with the outcomes. Without a file, its items.
    pub struct ExportBatch {
        pub queue: String,
        pub batch: u32,
        /// `csv` if absent; also `tsv`, `xlsx` and `jsonl`.
        pub format: Option<FileFormat>,
        /// Start CSV or TSV with the byte-order mark that Excel needs.
        #[serde(default)]
        pub bom: bool,
    }

    /// The file that was imported as this batch, byte for byte.
    pub struct ExportBatchFile {
        pub queue: String,
        pub batch: u32,
    }

    /// The rows that an import rejected, in the file's own columns, to be corrected and imported.
    pub struct ExportRejects {
        pub queue: String,
        pub import: u32,
    }

    /// The next part of a download, or the last one again. It must be asked for within a minute.
    pub struct ReadDownload {
        pub download: String,
        /// Counts from 0.
        pub part: u64,
    }
}

super::replies! {
    pub struct Download {
        pub download: String,
        pub format: FileFormat,
        /// What to call the file, if it has a name of its own.
        pub name: Option<String>,
    }

    pub struct DownloadPart {
        /// Empty while the broker is still gathering.
        pub data_base64: String,
        /// Written so far.
        pub rows: u64,
        pub is_last: bool,
    }
}

impl FileFormat {
    /// The format in which rows of such a file are written back.
    pub fn for_rejects(self) -> Self {
        if matches!(self, Self::Xls | Self::Ods) { Self::Xlsx } else { self }
    }
}
