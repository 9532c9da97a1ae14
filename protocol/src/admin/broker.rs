use super::Counts;
use crate::Time;

super::arguments! {
    /// The broker's version and health, and totals over the queues that the caller may see.
    pub struct GetStatus {}
}

super::replies! {
    pub struct BrokerStatus {
        pub version: String,
        pub started: Time,
        /// Why the broker takes no writes, if it does not.
        pub fault: Option<String>,
        /// Why it refuses adds, while free disk is below the reserve.
        pub disk_full: Option<String>,
        pub queues: u64,
        /// Over all queues.
        pub counts: Counts,
        pub connections: u64,
        pub waiting_locks: u64,
        pub disk_bytes: u64,
        /// Synced writes since the data folder was made.
        pub commits: u64,
        /// How long commits have taken since the start.
        pub commit_micros: Percentiles,
    }

    #[derive(Copy, Default)]
    pub struct Percentiles {
        pub p50: u64,
        pub p99: u64,
        pub max: u64,
    }
}
