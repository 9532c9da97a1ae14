//! The native half of the Python package: conversions, and waiting without the GIL.
//!
//! No thread of Rust's ever calls Python. So leases are renewed whoever holds the GIL, and the
//! interpreter can exit at any time.

mod action;
mod add;
mod connection;
mod data;
mod error;
mod held;
mod run;
mod runtime;
mod shift;
mod time;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        action::{Action, Receipt},
        add::{Added, NewItem},
        connection::Connection,
        held::{Delivery, Held},
        run::RunHandle,
        shift::Shift,
        time::span_text,
    };
}
