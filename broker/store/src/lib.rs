//! The stored format and group commit.
