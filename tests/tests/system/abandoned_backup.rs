use botq_protocol::Code;
use botq_protocol::admin::StartBackup;
use botq_tests::{Broker, eventually};

#[tokio::test]
async fn snapshots_that_nobody_reads_are_limited_and_then_released() {
    let broker = Broker::start().await;
    let admin = broker.admin().await;
    for _ in 0..4 {
        admin.call(StartBackup {}).await.unwrap();
    }
    assert_eq!(admin.call(StartBackup {}).await.unwrap_err().code(), Some(Code::LimitExceeded));
    eventually("they are released", async || admin.call(StartBackup {}).await.is_ok()).await;
}
