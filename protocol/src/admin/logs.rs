//! The rotating CSV logs, and the shipping of logs and backups to S3.

use super::Export;
use crate::Time;

crate::names! {
    pub enum LogKind { Audit, QueueErrors, ItemErrors, Performance }
}

super::arguments! {
    /// Lists the files of the logs, newest first, once they are up to date.
    pub struct ListLogs {
        /// All four if absent.
        pub log: Option<LogKind>,
    }

    /// Exports one file of a log, or all of its files as one table, oldest row first.
    pub struct ExportLog {
        /// `audit`, `queue_errors`, `item_errors`, `performance`, or the name of a file.
        pub log: String,
        /// Start with the byte-order mark that Excel needs.
        #[serde(default)]
        pub bom: bool,
    }

    /// Shows what waits to be shipped to S3, what went wrong, and the latest backups there.
    pub struct GetShipping {}

    /// Orders a backup to S3. The order is stored, and tried until it is carried out.
    pub struct ShipBackup {}

    /// Has all rows of the logs so far shipped now, and not only at the next turn.
    pub struct ShipLogs {}
}

impl Export for ExportLog {}

super::replies! {
    pub struct LogList {
        pub files: Vec<LogFile>,
        /// Why rows cannot be written just now. They wait in the store meanwhile.
        pub error: Option<String>,
    }

    pub struct LogFile {
        pub name: String,
        pub log: LogKind,
        pub started: Time,
        /// When its last row was written.
        pub written: Time,
        pub rows: u64,
        pub bytes: u64,
        /// How many of the bytes are in S3.
        pub shipped_bytes: u64,
    }

    #[derive(Default)]
    pub struct ShippingStatus {
        /// Such as `s3://bucket/prefix`. Null if nothing is shipped.
        pub url: Option<String>,
        pub ships_logs: bool,
        /// The files that have rows which are not in S3 yet.
        pub waiting_files: u64,
        pub waiting_bytes: u64,
        pub logs_error: Option<ShippingError>,
        /// The number of a backup that is ordered or due, and not in S3 yet.
        pub waiting_backup: Option<u64>,
        /// How much of it has been sent.
        pub sent_bytes: u64,
        pub backup_error: Option<ShippingError>,
        /// By the schedule.
        pub next_backup: Option<Time>,
        /// Newest first, and 100 at most.
        pub backups: Vec<ShippedBackup>,
    }

    pub struct ShippingError {
        /// When the first of the failures in a row came.
        pub since: Time,
        /// When the latest came.
        pub time: Time,
        pub tries: u64,
        /// S3's own code, such as `AccessDenied`, or `unreachable`, or `failed`.
        pub code: String,
        pub message: String,
    }

    pub struct ShippedBackup {
        pub number: u64,
        /// What `botq admin restore` takes.
        pub url: String,
        /// It holds all that was acknowledged before this time.
        pub time: Time,
        pub bytes: u64,
    }

    pub struct ShippingOrder {
        pub time: Time,
        /// For a backup: its number. Orders that come before it begins share one.
        pub backup: Option<u64>,
    }
}

impl LogFile {
    /// In a word: `no`, `partly` or `yes`.
    pub fn shipped(&self) -> &'static str {
        match self.shipped_bytes {
            0 => "no",
            bytes if bytes < self.bytes => "partly",
            _ => "yes",
        }
    }
}
