//! Who may do what, and the trail that it leaves.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod audit;
#[allow(dead_code, reason = "shared with the tests of HTTP")]
#[path = "../http/caller.rs"]
mod caller;
mod command_line;
mod hidden;
mod limits;
#[allow(dead_code, reason = "shared with the tests of the broker")]
#[path = "../broker/raw.rs"]
mod raw;
mod revoking;
mod rights;
mod roles;
mod scene;
mod users;
