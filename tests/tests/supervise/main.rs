//! What watches over the work: bots, runs and nodes. The programs that agents run here need a Unix shell.
#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "a failed unwrap in a helper fails its test")]

mod agent;
mod bots;
mod fleet;
mod monitors;
mod monitors_over_weeks;
mod runs;
