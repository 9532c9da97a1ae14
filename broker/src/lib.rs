//! The botq broker.

mod admin;
pub mod cli;
