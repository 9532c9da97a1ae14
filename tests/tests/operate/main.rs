//! Operators' actions, erasure, retention and statistics, against the real binary.
#![allow(clippy::unwrap_used, reason = "a failed unwrap in a helper fails its test")]

mod actions;
#[allow(dead_code, reason = "the HTTP tests use the rest")]
#[path = "../http/caller.rs"]
mod caller;
mod command_line;
mod erasure;
mod logs;
mod office;
mod retention;
mod retry;
mod statistics;
