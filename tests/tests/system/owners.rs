//! A data folder, or a file in it, that belongs to another user.

use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;

use botq_tests::{Broker, Process, binary, files_in};

use crate::run;

const NOBODY: u32 = 65534;

#[tokio::test]
async fn another_users_files_are_neither_damaged_nor_taken_over() {
    let mut broker = Broker::start().await;
    broker.kill();
    let home = broker.home().path();
    // The other user may be unable to reach the build's folder.
    std::fs::copy(binary(), home.join("botq")).unwrap();
    run(Command::new("chown").args(["-R", &NOBODY.to_string()]).arg(home));
    let before = files_in(broker.data());
    broker.run(["admin", "compact", "--data", "data"]).await.failed(3, "belongs to user 65534");
    assert!(before == files_in(broker.data()), "the folder was changed");

    let journal = broker.data().join("store/0.jnl");
    chown(&journal, Some(0), Some(0)).unwrap();
    std::fs::set_permissions(&journal, PermissionsExt::from_mode(0o600)).unwrap();
    for verb in ["verify", "compact", "salvage new"] {
        let mut command = Command::new(home.join("botq"));
        command.current_dir(home).uid(NOBODY).gid(NOBODY);
        command.arg("admin").args(verb.split(' ')).args(["--data", "data"]);
        let refusal = Process::run(&mut command).await.failed(1, "0.jnl is denied");
        assert!(!refusal.stderr.contains("salvage"), "{refusal:?}");
    }
}
