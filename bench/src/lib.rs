//! Load generator for botq and its peers.
//!
//! A `workload` is written once against the `driver` trait. `items` makes the bodies and `ledger`
//! checks what comes back. `compare` starts each system as a `server`, and `report` prints.

mod cli;
mod compare;
mod driver;
mod items;
mod ledger;
mod report;
mod server;
mod workload;

pub use cli::Arguments;
