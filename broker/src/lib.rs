//! The botq broker.
