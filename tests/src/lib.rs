//! Runs the real `botq` binary for black-box tests.
//!
//! Everything here panics on trouble, waits with a generous deadline, and cleans up when dropped.
//! `BOTQ_BINARY` names another binary to test, such as a release build.

mod broker;
mod home;
mod port;
mod process;
mod wait;

pub use broker::{Broker, Setup};
pub use home::{Home, binary};
pub use process::{Finished, Process};
pub use wait::{PATIENCE, eventually, eventually_some, eventually_within};
