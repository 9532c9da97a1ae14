//! Replication of the store's commits through Raft.
//!
//! A [`Node`] keeps a store in step with its cluster. Whenever it is elected it gives out a
//! [`Term`], whose store the broker runs on as a single node would after a crash.

mod cluster;
mod folder;
mod lease;
mod log;
mod machine;
mod members;
mod network;
mod node;
mod replica;
mod status;
mod term;
mod types;
mod upkeep;

pub use cluster::Cluster;
pub use folder::{detach, for_member, has_log, refuse_member, verify_log};
pub use lease::Lease;
pub use members::peer_name;
pub use node::{Node, NodeOptions};
pub use status::{About, Leader, Member, Report, Status};
pub use term::Term;
pub use types::SharedFiles;

/// The parts that openraft's suite for storage tests.
pub mod storage {
    pub use crate::log::Log;
    pub use crate::machine::Machine;
    pub use crate::replica::Replica;
    pub use crate::types::Types;
}
