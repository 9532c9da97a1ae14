//! Real nodes in one process, with real files and sockets.

#![allow(clippy::unwrap_used)]

mod damage;
mod group;
mod leading;
mod members;
mod storage;
