//! Runs the real `botq` binary for black-box tests.
//!
//! Everything here panics on trouble, waits with a generous deadline, and cleans up when dropped.
//! `BOTQ_BINARY` names another binary to test, such as a release build.

mod broker;
mod files;
mod home;
mod ledger;
mod load;
mod port;
mod process;
mod wait;

pub use broker::{Broker, Setup};
pub use files::{csv_rows, files_in, put_files};
pub use home::{Home, binary};
pub use ledger::{Ledger, serial_of};
pub use load::{Load, count, seeded, survive};
pub use port::Port;
pub use process::{Finished, Process};
pub use wait::{PATIENCE, eventually, eventually_some, eventually_within};
