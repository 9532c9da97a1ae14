//! The HTTP API of the real binary.

mod bad_input;
mod caller;
mod connections;
mod description;
mod operations;
mod resending;
mod search;
mod work;
