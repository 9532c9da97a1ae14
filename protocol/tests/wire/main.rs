//! The bytes on the wire.

mod codec;
mod golden;
mod samples;
