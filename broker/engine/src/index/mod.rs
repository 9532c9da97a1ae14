//! What a queue keeps in memory about its items. All of it is rebuilt from their changes at start-up.

mod census;
mod flow;
mod groups;
mod keys;
mod leases;
mod line;
mod ranking;
mod tags;
mod track;
mod view;
mod waiting;

pub(crate) use census::Census;
pub use census::{PageCounts, PageSummary};
pub(crate) use flow::FlowIndex;
pub use flow::Originals;
pub use keys::KeyHash;
pub(crate) use keys::Keys;
pub(crate) use leases::{Lease, Leases};
pub use ranking::Ranking;
pub(crate) use track::{Reach, Track};
pub(crate) use view::View;
pub(crate) use waiting::{TagMatch, Waiting};
