//! The client library against the real broker.
#![allow(clippy::unwrap_used, reason = "in a test's helpers too, a panic is the report")]

mod blocking;
mod calls;
mod connecting;
mod examples;
mod merging;
mod proxy;
mod redirects;
mod resending;
mod scene;
mod signals;
mod tls;
mod waiting;
mod worker;
mod worker_ending;
