//! Shipping logs and backups to a real S3 server: SeaweedFS, as `weed` on PATH or in `BOTQ_WEED`.
#![allow(clippy::unwrap_used, reason = "a failed unwrap in a helper fails its test")]

mod access;
mod backups;
mod leaders;
mod outages;
mod relay;
mod scene;
mod seaweed;
