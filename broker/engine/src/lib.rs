//! The state machine of one queue: commands and the time go in, changes and replies come out.
//!
//! Nothing here reads a clock, touches a disk or draws unseeded randomness. Items live behind
//! [`Records`]; the engine itself holds only compact indexes of them.

mod answer_slots;
mod answers;
mod batch;
mod change;
mod feed;
mod filter;
mod flow;
pub mod history;
mod index;
mod item;
mod order;
mod parcel;
mod permit;
mod profile;
mod queue;
mod records;
mod redact;
mod schema;
mod sheet;
pub mod statistics;
mod tag_filter;
mod text;

use botq_protocol::{Refusal, Time};

pub use answers::{Answer, KeptAnswer, KeyedAnswer, Part, RequestId};
pub use batch::{Batch, BatchWrite, Candidate, Fate, Findings, Import, Verdict};
pub use change::{Act, Arrival, Change, Edit, Outcome, Place};
pub use feed::{
    Consignment, Decoded, Feed, Lacks, Provenance, RawRecord, Run, Seek, Sieve, TopicIdentity,
};
pub use filter::{Calendar, Criteria, Needle, Trail, parse_bounds, parse_offsets};
pub use flow::{
    Attachment, Done, FlowState, Link, Move, Origin, Parent, Passage, Reception, Stage, Timeout,
};
pub use index::{KeyHash, Originals, PageCounts, PageSummary, Ranking};
pub use item::{Hold, Item, Notes};
pub use order::{Job, Order, Particulars, Tally, data_digest};
pub use parcel::{Inbox, Parcel, Receptions, Shipment};
pub use permit::Permit;
pub use profile::{Burst, Profile, Progress, Stop};
pub use queue::{Ask, Barred, EventTypes, ItemError, Probe, Queue, Selector, Stretch, no_source};
pub use records::{Blob, BlobId, Fault, PAGE_ITEMS, Records, ids_of, page_of, slot_of};
pub use schema::check_settings;
pub use sheet::{RetryTerms, Sheet, StoredRetry};
pub use tag_filter::TagFilter;
pub use text::fold_case;

/// Both clocks. Leases run on the steady one, so that setting the time does not change their length.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Now {
    pub wall: Time,
    /// Milliseconds since any fixed moment of this process.
    pub steady: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The command was not carried out.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The command may be half done, so the queue must not be used or flushed again.
    #[error(transparent)]
    Fault(#[from] Fault),
}
