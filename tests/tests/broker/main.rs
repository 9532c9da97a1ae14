//! What the real broker promises about queues and items, seen from outside.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod adding;
mod bad_input;
mod couriers;
mod crashes;
#[cfg(target_os = "linux")]
mod crowds;
mod deleting;
mod events;
#[cfg(target_os = "linux")]
mod greedy;
mod holding;
mod keys;
mod labels;
mod leases;
mod limits;
mod locking;
mod raw;
mod scene;
mod stops;
mod volume;
mod waiting;
