//! Replication of the store's commits through Raft.
