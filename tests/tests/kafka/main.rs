//! Sources, against librdkafka's mock cluster. The `python3` on PATH must have confluent-kafka.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

#[allow(dead_code, reason = "shared with the tests of HTTP")]
#[path = "../http/caller.rs"]
mod caller;
mod exactly_once;
mod offsets;
mod operating;
mod records;
mod repair;
mod scene;
mod security;
