//! Real nodes, each in a network namespace of its own. These need Linux, root, `ip`, `curl`,
//! `mkfs.ext4`, `xfs_io` and a C compiler.
#![allow(clippy::unwrap_used, reason = "a failed unwrap in a helper fails its test")]

mod cluster;
mod damage;
mod doors;
mod failing_disk;
mod faults;
mod folders;
mod handing_on;
mod members;
#[path = "../system/mount.rs"]
#[allow(dead_code, reason = "the system tests use the rest")]
mod mount;
mod network;
mod no_majority;
mod node;

use std::process::Command;

#[track_caller]
fn run(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {output:?}");
}

/// Fails, instead of hanging, if `future` does not finish.
async fn soon<F: Future>(future: F) -> F::Output {
    tokio::time::timeout(botq_tests::PATIENCE, future).await.expect("it finishes")
}
