//! What a queue or bot usually does, by weekday and time of day, and whether it departs from that.
//!
//! The model keeps the last weeks in quarter hours, and compares the present with the same time in
//! earlier weeks. How far the two may differ is learned from how far they differed on ordinary days.
//! It knows no clock: times are seconds since 1970 as the subject's own wall clock shows them.

mod bursts;
mod cause;
mod habit;
mod history;
mod model;
mod plot;
mod quality;
mod silence;
mod spread;
mod throughput;
mod timetable;

pub use cause::Cause;
pub use history::{Activity, Mark};
pub use model::{Change, Model};
pub use plot::Hour;

/// The model's step. It judges as each one ends.
pub const SLOT_SECONDS: i64 = 15 * 60;
