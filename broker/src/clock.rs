use std::sync::LazyLock;
use std::time::Instant;

use botq_engine::Now;
use botq_protocol::Time;

static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);

pub fn now() -> Now {
    Now { wall: Time::now(), steady: STARTED.elapsed().as_millis() as u64 }
}
