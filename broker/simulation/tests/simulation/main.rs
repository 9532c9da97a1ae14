//! The engine and the stored format, with no broker around them.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod answers;
mod bounds;
mod calls;
mod clocks;
mod desk;
mod events;
mod flow_control;
mod golden;
mod operating;
mod relatives;
mod safeguards;
mod seeds;
mod selecting;
mod shifts;
mod stepping;
mod tags;
