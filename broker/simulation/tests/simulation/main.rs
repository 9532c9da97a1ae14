//! The engine and the stored format, with no broker around them.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod answers;
mod bounds;
mod calls;
mod clocks;
mod events;
mod golden;
mod operating;
mod seeds;
mod selecting;
mod tags;
