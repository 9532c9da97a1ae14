super::arguments! {
    /// Takes a snapshot of the whole broker, to be read part by part. The parts, joined, are the
    /// backup file. A snapshot that nobody reads for half a minute is released.
    pub struct StartBackup {}

    /// Parts are numbered from 0 and read in order. The latest can be read again.
    pub struct ReadBackup {
        pub backup: String,
        pub part: u64,
    }

    /// Releases the snapshot, if there still is one.
    pub struct EndBackup {
        pub backup: String,
    }
}

super::replies! {
    pub struct BackupInfo {
        pub backup: String,
    }

    pub struct BackupPart {
        pub data_base64: String,
        pub last: bool,
    }
}
