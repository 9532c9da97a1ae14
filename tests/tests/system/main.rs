//! Faults of the machine itself. These need Linux, root, `mkfs.ext4`, `xfs_io` and a C compiler.
#![allow(clippy::unwrap_used, reason = "a failed unwrap in a helper fails its test")]

mod abandoned_backup;
#[path = "../http/caller.rs"]
#[allow(dead_code, reason = "the tests of the HTTP API use the rest")]
mod caller;
mod damage;
mod exposed;
mod failing_disk;
mod full_disk;
mod mount;
mod owners;
mod power_loss;
mod wear;

use std::process::Command;

use botq_tests::Broker;

#[track_caller]
fn run(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {output:?}");
}

/// A number that Linux keeps of the broker's process, such as `VmHWM` in `status`.
fn process_figure(broker: &Broker, file: &str, name: &str) -> u64 {
    let text = std::fs::read_to_string(format!("/proc/{}/{file}", broker.pid())).unwrap();
    let line = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap();
    line.split_whitespace().next().unwrap().parse().unwrap()
}
