use botq_tests::{Ledger, Setup, count, survive};
use serde_json::json;

use crate::mount::Mount;

#[tokio::test]
async fn power_losses_under_heavy_writes_lose_and_double_nothing() {
    let disk = Mount::ext4();
    let mut broker = Setup::default().data(disk.path().join("new/data")).start().await;
    let losses = count("BOTQ_POWER_LOSSES", 10);
    survive(&mut broker, losses, |broker| disk.lose_power(|| broker.kill())).await;
}

#[tokio::test]
async fn what_a_command_has_reported_as_done_survives_and_unsynced_bytes_do_not() {
    let disk = Mount::ext4();
    let path = |name| disk.path().join(name).to_string_lossy().into_owned();
    let (data, backup, restored) = (path("data"), path("backup"), path("restored"));
    let (mut broker, ledger) = (Setup::default().data(&data).start().await, Ledger::default());
    broker.create_queue(Ledger::QUEUE, json!({})).await;
    ledger.add(&broker.client().await, 100, 1000).await.unwrap();

    for command in [
        vec!["admin", "backup", &backup],
        vec!["admin", "restore", &backup, "--data", &restored],
        vec!["admin", "compact", "--data", &restored],
    ] {
        broker.run(command).await.succeeded();
        std::fs::write(path("unsynced"), "text").unwrap();
        disk.lose_power(|| broker.kill());
        assert!(std::fs::read(path("unsynced")).unwrap_or_default().is_empty());
    }
    ledger.audit(&Setup::default().data(&restored).start().await).await;
}
