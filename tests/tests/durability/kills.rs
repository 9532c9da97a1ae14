use botq_tests::{Broker, count, survive};

#[tokio::test]
async fn kills_under_heavy_writes_lose_and_double_nothing() {
    survive(&mut Broker::start().await, count("BOTQ_KILLS", 10), Broker::kill).await;
}
